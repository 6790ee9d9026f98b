"""SHAP values summed up by feature and level: the paper's summary plots and its Table 7."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.clusters.cases import CLUSTER, DRAW, labelled
from crashlake.clusters.scenario_model import model_name
from crashlake.clusters.scenarios import Scenarios
from crashlake.clusters.tables import OTHER, POOLED_MODEL, UNKNOWN, WHOLE_FEATURE
from crashlake.learning.encoding import Encoder, numbers
from crashlake.learning.splits import TEST
from crashlake.learning.weights import WEIGHT

TOP_FACTORS = 15
# Below this share of a model's strongest factor, a place in the top 15 means nothing.
LEAST_IMPORTANCE = 0.05
NUMERIC_BANDS = 5
DOTS = 200


@dataclass(frozen=True)
class Explanation:
    """A sample of test rows: their features, and their SHAP values by each model."""

    levels: pd.DataFrame
    """Each feature's level, or the band of its value."""
    values: pd.DataFrame
    """The numeric features."""
    weights: pd.Series
    shap: dict[str, pd.DataFrame]
    """By model. A cluster's model explains only the rows of its cluster."""

    @classmethod
    def of(cls, fit: Scenarios, rows_per_cluster: int) -> "Explanation":
        model, names = fit.model, fit.model.encoder.features
        shares = np.ones(max(fit.clusters) + 1)
        for cluster in fit.clusters:
            shares[cluster] = min(1, rows_per_cluster / max(1, fit.census.rows(TEST, cluster=cluster)))

        def explain(table: pa.Table) -> pa.Table:
            is_drawn = table[DRAW].to_numpy() <= shares[table[CLUSTER].to_numpy()]
            table = table.filter(labelled(table, TEST) & is_drawn)
            clusters = table[CLUSTER].to_numpy()
            columns = {
                CLUSTER: clusters,
                DRAW: table[DRAW],
                WEIGHT: numbers(table[WEIGHT]) / shares[clusters],
            }
            pooled, own = model.explain(table, clusters)
            for i, name in enumerate(names):
                found = model.encoder.codes(table, name) if name in model.encoder.levels else table[name]
                columns |= {f"found {i}": found, f"pooled {i}": pooled[:, i], f"own {i}": own[:, i]}
            return pa.table(columns)

        sample = fit.scored.collect(explain).sort_by(DRAW).to_pandas()
        found, pooled, own = (
            sample.filter(regex=f"^{part} ").set_axis(names, axis=1) for part in ("found", "pooled", "own")
        )
        by_cluster = {model_name(int(c)): own[sample[CLUSTER] == c] for c in np.unique(sample[CLUSTER])}
        values = found.drop(columns=list(model.encoder.levels)).astype(float)
        values = values.where(np.isfinite(values))
        levels = pd.DataFrame({n: _levels(values.get(n, found[n]), n, model.encoder) for n in names})
        return cls(levels, values, sample[WEIGHT], {POOLED_MODEL: pooled} | by_cluster)

    def effects(self) -> pd.DataFrame:
        """A row for each model, feature and level, with the top factors ranked and compared."""
        rows = [row for model, shap in self.shap.items() for row in self._effects(model, shap)]
        effects = pd.DataFrame(rows)
        # A factor is one level of a categorical feature, or a numeric feature as a whole.
        is_factor = effects["feature"].isin(self.values.columns) == (effects["level"] == WHOLE_FEATURE)
        importance = effects["importance"].where(is_factor & effects["direction"].notna())
        strongest = importance.groupby(effects["model"]).transform("max")
        # Rounding lets the two levels of a binary feature tie, whatever the order of additions.
        relative = (importance / strongest).round(9).where(importance >= LEAST_IMPORTANCE * strongest)
        ranks = relative.groupby(effects["model"]).rank(method="first", ascending=False)
        effects["factor_rank"] = ranks.where(ranks <= TOP_FACTORS).astype("Int32")
        clusters = effects["model"].str.extract(r"(\d+)$")[0].astype("Int32")
        return effects.assign(scope=_scopes(effects), cluster=clusters)

    def dots(self, effects: pd.DataFrame) -> pd.DataFrame:
        """The points of the summary plots: some rows' SHAP values for each top factor."""
        parts = [pd.DataFrame({"shap": []})]
        top = effects.dropna(subset="factor_rank")
        for model, feature, level in top[["model", "feature", "level"]].itertuples(index=False):
            shap = self.shap[model][feature]
            if level != WHOLE_FEATURE:
                shap = shap[self.levels[feature].loc[shap.index] == level]
            shap = shap.head(DOTS)
            value = self.values[feature].loc[shap.index] if level == WHOLE_FEATURE else np.nan
            columns = {"model": model, "feature": feature, "level": level, "point": np.arange(len(shap))}
            parts.append(pd.DataFrame(columns | {"value": value, "shap": shap}))
        return pd.concat(parts[1:] or parts, ignore_index=True)

    def _effects(self, model: str, shap: pd.DataFrame) -> Iterator[dict[str, object]]:
        weights = self.weights.loc[shap.index].to_numpy()
        weights = weights / weights.sum()
        for feature in shap.columns:
            values = shap[feature].to_numpy()
            centred = values - weights @ values
            positions, levels = pd.factorize(self.levels[feature].loc[shap.index], sort=True)
            parts = (np.ones(len(values)), values, np.abs(values), np.abs(centred), centred)
            sums = np.array([np.bincount(positions, weights * part) for part in parts])
            trend = self._trend(feature, shap.index, weights * centred)
            whole = (*sums[:-1].sum(axis=1), trend)
            for level, found in ((WHOLE_FEATURE, whole), *zip(levels, sums.T, strict=True)):
                share, total, size, importance, lean = found
                yield {
                    "model": model,
                    "feature": feature,
                    "level": level,
                    "share": share,
                    "mean_shap": total / share,
                    "mean_abs_shap": size / share,
                    "importance": importance,
                    "direction": None if abs(lean) < 1e-9 else "raises" if lean > 0 else "lowers",
                }

    def _trend(self, feature: str, rows: pd.Index, weighted_shap: np.ndarray) -> float:
        """Positive where SHAP values rise with the rank of a numeric feature; 0 for the others."""
        if feature not in self.values:
            return 0.0
        ranks = self.values[feature].loc[rows].rank(pct=True)
        return float((ranks - ranks.mean()).fillna(0).to_numpy() @ weighted_shap)


def _levels(found: pd.Series, name: str, encoder: Encoder) -> pd.Series:
    if name in encoder.levels:
        # The code of an unseen level is one past the last, and that of a missing one is -1.
        return pd.Series(np.array([*encoder.levels[name], OTHER, UNKNOWN], object)[found])
    if found.nunique() <= 2 * NUMERIC_BANDS:
        return found.map("{:.10g}".format, na_action="ignore").astype(object).fillna(UNKNOWN)
    edges = found.quantile(np.arange(1, NUMERIC_BANDS) / NUMERIC_BANDS, interpolation="lower").unique()
    bands = found.groupby(np.searchsorted(edges, found)).agg(["min", "max"])
    names = {i: f"{low:g}" if low == high else f"{low:g} to {high:g}" for i, low, high in bands.itertuples()}
    return pd.Series(np.searchsorted(edges, found)).map(names).where(found.notna(), UNKNOWN)


def _scopes(effects: pd.DataFrame) -> pd.Series:
    """In how many of the clusters each top factor is a top factor, with the same direction."""
    in_cluster = effects["model"] != POOLED_MODEL
    top = effects[effects["factor_rank"].notna()]
    sharing = in_cluster[top.index].groupby([top["feature"], top["level"], top["direction"]]).transform("sum")
    names = {0: "pooled_only", 1: "particular"} | {effects["model"][in_cluster].nunique(): "common"}
    return sharing.map(lambda clusters: names.get(clusters, "shared")).astype("string")
