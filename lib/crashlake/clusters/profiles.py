"""The paper's Table 5: how each feature is distributed in each cluster."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.clusters.cases import CLUSTER, DRAW, OUTCOME
from crashlake.clusters.scenarios import Scenarios
from crashlake.clusters.tables import CLUSTER_PROFILES, OTHER, OUTCOME_FEATURE, UNKNOWN
from crashlake.learning.encoding import Floats, distinct, numbers
from crashlake.learning.totals import Sums
from crashlake.learning.weights import WEIGHT

QUARTILES = {"p25": 0.25, "median": 0.5, "p75": 0.75}
# Quartiles come from about this many rows of a cluster at most, and this many values in all.
SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 10_000_000
# A level is listed if it is among the commonest overall, or has this share of some cluster.
LISTED_LEVELS, LISTED_SHARE = 30, 0.05


def profile(fit: Scenarios) -> pd.DataFrame:
    """A row for each cluster, feature and level or statistic, over all rows of the study."""
    encoder = fit.model.encoder
    numeric = [name for name in encoder.features if name not in encoder.levels]
    profiles = _shares(_weigh_levels(fit, numeric), fit.census.sizes()["weight"])
    if numeric:
        profiles = pd.DataFrame([*_statistics(fit, numeric), *profiles.to_dict("records")])
    position = {name: i for i, name in enumerate([*encoder.features, OUTCOME])}
    profiles = profiles.iloc[np.lexsort([profiles["feature"].map(position), profiles["cluster"]])]
    profiles = profiles.replace({"feature": {OUTCOME: OUTCOME_FEATURE}}).reset_index(drop=True)
    return profiles.reindex(columns=[column.name for column in CLUSTER_PROFILES.columns])


def _weigh_levels(fit: Scenarios, numeric: Sequence[str]) -> pd.DataFrame:
    """The weight of each feature's levels in each cluster. A number's one level is `UNKNOWN`."""
    categorical, width = [*fit.model.encoder.levels, OUTCOME], max(fit.clusters) + 1

    def count(table: pa.Table) -> pa.Table:
        clusters, weights, parts = table[CLUSTER].to_numpy(), numbers(table[WEIGHT]), []
        for name in [*categorical, *numeric]:
            if name in categorical:
                levels, positions = distinct(table[name])
                counted = weights
            else:
                levels, positions = pa.array([], pa.string()), np.zeros(len(table), int)
                counted = weights * ~np.isfinite(numbers(table[name]))
            sums = np.bincount(positions * width + clusters, counted)
            level, cluster = np.divmod(np.flatnonzero(sums), width)
            names = pa.concat_arrays([levels, pa.array([UNKNOWN])]).take(level)
            found = [pa.repeat(name, len(level)), names, cluster, sums[sums > 0].astype(float)]
            parts.append(pa.table(found, names=["feature", "level", "cluster", "weight"]))
        return pa.concat_tables(parts)

    tally: pd.DataFrame = fit.scored.tally(count).to_pandas()
    return tally.groupby(["feature", "level", "cluster"])["weight"].sum().unstack(fill_value=0)


def _shares(weights: pd.DataFrame, cluster_weights: pd.Series) -> pd.DataFrame:
    # Single precision keeps the order of equal weights free of the order in which they were added.
    weights = weights.iloc[np.argsort(-weights.sum(axis=1).to_numpy(np.float32), kind="stable")]
    features, levels = (weights.index.get_level_values(name) for name in ("feature", "level"))
    is_listed = (weights / cluster_weights).max(axis=1) >= LISTED_SHARE
    is_listed |= (weights.groupby("feature").cumcount() < LISTED_LEVELS) | (levels == UNKNOWN)
    weights = weights.groupby([features, levels.where(is_listed.to_numpy(), OTHER)], sort=False).sum()
    overall = weights.sum(axis=1) / cluster_weights.sum()
    shares = (weights / cluster_weights).assign(overall_share=overall).reset_index()
    shares = shares.melt(["feature", "level", "overall_share"], var_name="cluster", value_name="share")
    # A level that every row has sets no cluster apart, whatever the rounding.
    variance = (shares["overall_share"] * (1 - shares["overall_share"])).where(
        shares["overall_share"] < 1 - 1e-9
    )
    contrast = (shares["share"] - shares["overall_share"]) / variance**0.5
    return shares.assign(contrast=contrast).astype({"cluster": int})


def _statistics(fit: Scenarios, names: Sequence[str]) -> Iterator[dict[str, object]]:
    sample, sums = _sample(fit, names), _sums(fit, names)
    for name in names:
        known, total = sums[name]
        values = numbers(sample[name])
        order = np.argsort(values)
        order = order[np.isfinite(values[order])]
        if not order.size:
            continue
        values, weights, clusters = (
            values[order],
            numbers(sample[WEIGHT])[order],
            numbers(sample[CLUSTER])[order],
        )
        overall = {"mean": total.sum() / known.sum()} | _quartiles(values, weights)
        spread = np.average((values - overall["mean"]) ** 2, weights=weights) ** 0.5
        for cluster in np.flatnonzero(known):
            mean, is_member = total[cluster] / known[cluster], clusters == cluster
            contrast = (mean - overall["mean"]) / spread if values[0] < values[-1] else np.nan
            for level, value in ({"mean": mean} | _quartiles(values[is_member], weights[is_member])).items():
                yield {
                    "cluster": cluster,
                    "feature": name,
                    "level": level,
                    "value": value,
                    "overall_value": overall[level],
                    "contrast": contrast if level == "mean" else np.nan,
                }


def _sums(fit: Scenarios, names: Sequence[str]) -> Sums:
    """For each feature, by cluster: the weight of its known values, and their weighted sum."""
    width = max(fit.clusters) + 1

    def count(table: pa.Table) -> Sums:
        clusters, weights, sums = table[CLUSTER].to_numpy(), numbers(table[WEIGHT]), {}
        for name in names:
            values = numbers(table[name])
            parts = (np.isfinite(values), np.nan_to_num(values, posinf=0, neginf=0))
            sums[name] = np.array([np.bincount(clusters, weights * part, width) for part in parts])
        return sums

    return fit.scored.total(count)


def _sample(fit: Scenarios, names: Sequence[str]) -> pa.Table:
    """Rows of each cluster, whose weights also stand for the rows that were not drawn."""
    rows, shares = fit.census.sizes()["rows"], np.ones(max(fit.clusters) + 1)
    shares[rows.index] = np.minimum(1, min(SAMPLE_ROWS, SAMPLE_VALUES / len(names) / len(rows)) / rows)

    def draw(table: pa.Table) -> pa.Table:
        share, weights = shares[table[CLUSTER].to_numpy()], numbers(table[WEIGHT])
        columns = table.select([*names, CLUSTER]).append_column(WEIGHT, pa.array(weights / share))
        return columns.filter((table[DRAW].to_numpy() <= share) & (weights > 0))

    return fit.scored.collect(draw)


def _quartiles(ordered: Floats, weights: Floats) -> dict[str, float]:
    if not ordered.size:
        return {}
    below = weights.cumsum()
    return {
        name: ordered[np.searchsorted(below, q * below[-1] * (1 - 1e-9))] for name, q in QUARTILES.items()
    }
