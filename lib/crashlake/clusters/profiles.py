"""The paper's Table 5: how each feature is distributed in each cluster, and that in words."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.clusters.cases import CLUSTER, OUTCOME
from crashlake.clusters.scenarios import Scenarios
from crashlake.clusters.tables import OTHER, OUTCOME_FEATURE, UNKNOWN
from crashlake.learning.encoding import Floats, numbers
from crashlake.learning.shards import add_weights
from crashlake.learning.weights import WEIGHT

QUARTILES = {"p25": 0.25, "median": 0.5, "p75": 0.75}
# A level is listed if it is among the commonest overall, or has this share of some cluster.
LISTED_LEVELS, LISTED_SHARE = 30, 0.05
# A description names this many features at most, each this many standard deviations from the rest.
TRAITS, LEAST_CONTRAST = 3, 0.25


def profile(fit: Scenarios, categorical: Collection[str]) -> pd.DataFrame:
    """A row for each cluster, feature and level or statistic, over all rows of the study."""
    features, is_large = [*fit.model.encoder.features, OUTCOME], fit.census.is_large
    codes = {*categorical, OUTCOME}

    def count(table: pa.Table) -> pa.Table:
        return pa.concat_tables(_count(table, name, name in codes, is_large) for name in features)

    tally = fit.scored.tally(count).to_pandas().query("weight > 0")
    by_feature = dict(iter(tally.groupby("feature")))
    parts = [
        (_levels if name in codes else _statistics)(by_feature[name]).assign(feature=name)
        for name in features
    ]
    profiles = pd.concat(parts, ignore_index=True).replace({"feature": {OUTCOME: OUTCOME_FEATURE}})
    columns = ["cluster", "feature", "level", "share", "overall_share", "value", "overall_value", "contrast"]
    return profiles.reindex(columns=columns).sort_values("cluster", kind="stable", ignore_index=True)


def describe_clusters(profiles: pd.DataFrame, features: Sequence[str]) -> dict[int, str]:
    """A sentence for each cluster, from those of `features` that most set it apart."""
    traits = profiles[profiles["feature"].isin(features) & ~profiles["level"].isin([UNKNOWN, OTHER])]
    # A level that is rarer than usual says less than the one that takes its place.
    strength = traits["contrast"].where(traits["share"].notna(), traits["contrast"].abs())
    traits = traits.assign(strength=strength).query(f"strength >= {LEAST_CONTRAST}")
    traits = traits.sort_values("strength", ascending=False, kind="stable")
    traits = traits.drop_duplicates(["cluster", "feature"]).groupby("cluster").head(TRAITS)
    sentences = {}
    for cluster in profiles["cluster"].unique():
        phrases = [_phrase(trait) for _, trait in traits[traits["cluster"] == cluster].iterrows()]
        sentence = "; ".join(phrases) or "much like the rows as a whole"
        sentences[int(cluster)] = sentence[0].upper() + sentence[1:]
    return sentences


def _count(table: pa.Table, name: str, is_categorical: bool, is_large: bool) -> pa.Table:
    values = table[name]
    if not is_categorical:
        found = numbers(values)
        values = pa.array(_four_digits(found) if is_large else found, mask=~np.isfinite(found))
    sums = add_weights(pa.table({"cluster": table[CLUSTER], "found": values, "weight": table[WEIGHT]}))
    level = sums["found"].cast(pa.string()) if is_categorical else pa.nulls(len(sums), pa.string())
    value = pa.nulls(len(sums), pa.float64()) if is_categorical else sums["found"]
    columns = {"feature": pa.array([name] * len(sums), pa.string()), "level": level, "value": value}
    return pa.table({"cluster": sums["cluster"], **columns, "weight": sums["weight"]})


def _four_digits(values: Floats) -> Floats:
    units = 10.0 ** (np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros_like(values))) - 3)
    return np.asarray(np.round(values / units) * units)


def _levels(tally: pd.DataFrame) -> pd.DataFrame:
    levels = tally["level"].fillna(UNKNOWN)
    weights = tally.groupby([levels, "cluster"])["weight"].sum().unstack(fill_value=0)
    weights = weights.loc[weights.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    is_listed = (weights / weights.sum()).max(axis=1) >= LISTED_SHARE
    is_listed |= (np.arange(len(weights)) < LISTED_LEVELS) | (weights.index == UNKNOWN)
    weights = weights.groupby(weights.index.where(is_listed, OTHER), sort=False).sum()
    shares = (weights / weights.sum()).melt(value_name="share", ignore_index=False).reset_index()
    overall = shares["level"].map(weights.sum(axis=1) / weights.to_numpy().sum())
    contrast = (shares["share"] - overall) / np.sqrt(overall * (1 - overall))
    return shares.assign(overall_share=overall, contrast=contrast)


def _statistics(tally: pd.DataFrame) -> pd.DataFrame:
    known = tally.dropna(subset="value").sort_values("value")
    unknown = _levels(tally.assign(level=np.where(tally["value"].isna(), UNKNOWN, "known")))
    unknown = unknown[unknown["level"] == UNKNOWN]
    if known.empty:
        return unknown
    overall = dict(_summary(known))
    spread = np.sqrt(np.average((known["value"] - overall["mean"]) ** 2, weights=known["weight"]))
    rows = pd.DataFrame(
        {"cluster": cluster, "level": name, "value": value, "overall_value": overall[name]}
        for cluster, part in known.groupby("cluster")
        for name, value in _summary(part)
    )
    contrast = (rows["value"] - rows["overall_value"]) / (spread if known["value"].nunique() > 1 else np.nan)
    return pd.concat([rows.assign(contrast=contrast.where(rows["level"] == "mean")), unknown])


def _summary(ordered: pd.DataFrame) -> Iterator[tuple[str, float]]:
    values, weights = ordered["value"].to_numpy(), ordered["weight"].to_numpy()
    yield "mean", float(np.average(values, weights=weights))
    for name, share in QUARTILES.items():
        yield name, float(values[np.searchsorted(weights.cumsum(), share * weights.sum() * (1 - 1e-12))])


def _phrase(trait: pd.Series) -> str:
    name = trait["feature"].replace("_", " ")
    if pd.isna(trait["share"]):
        side = "high" if trait["contrast"] > 0 else "low"
        mean, overall = (f"{float(f'{trait[key]:.3g}'):,.10g}" for key in ("value", "overall_value"))
        return f"{side} {name} (mean {mean}, against {overall} overall)"
    verb, _, rest = name.partition(" ")
    answers = {("is", "true"): "", ("is", "false"): "not ", ("has", "true"): "with ", ("has", "false"): "no "}
    answer = answers.get((verb, trait["level"]))
    subject = f"{name}: {trait['level']}" if answer is None else answer + rest
    return f"{subject} ({trait['share']:.0%}, against {trait['overall_share']:.0%} overall)"
