"""The kinds of case, and what goes with the outcome in each."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from crashlake.clusters.tables import OTHER, PER_CLUSTER_MODEL, POOLED_MODEL, UNKNOWN, WHOLE_FEATURE
from crashlake.lake.words import (
    condition,
    counted,
    decimals,
    fine_percent,
    interval,
    label,
    listed,
    more_or_less,
    outcome_words,
    percent,
    whole,
)
from crashlake.report import scenario_plots
from crashlake.report.intervals import share_bounds
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

_MOST_SHAP_PLOTS = 9
_NAMED_FACTORS = 4
_WEAK_AUC = 0.6
_SCOPES = {
    "common": "all clusters",
    "shared": "some clusters",
    "particular": "one cluster",
    "pooled_only": "pooled model only",
}
_THOUSANDTHS = decimals(3)


def describe(found: Gathered) -> Section:
    outcome = outcome_words(found.settings["outcome"])
    clusters = _with_intervals(found["cluster_summaries"].sort_values("cluster"))
    effects = found["feature_effects"]
    section = Section(
        "Scenarios",
        f"{counted(clusters['row_count'].sum(), 'record')} are grouped into clusters of similar cases. A "
        f"model of {outcome} is then fitted to all of them (pooled) and to each cluster. Its factors go "
        "with the outcome; they are not shown to cause it, and their order has no interval.",
    )
    factors = list(_factors(found, outcome))
    # Clusters with much the same rate are no headline.
    factors.insert(0 if _rates_differ(clusters) else 1, _rates(clusters, outcome))
    section.findings += [*factors, *_comparison(found)]
    section.cautions += _cautions(found)
    weighted = " Shares are weighted; the intervals ignore the survey's design, so they are too narrow."
    section.exhibits.append(
        Listing(
            "The clusters",
            clusters,
            [
                Field("Cluster", "cluster", whole),
                Field("What sets it apart", "description"),
                Field("Records", "row_count", whole),
                Field("Share", "share", percent),
                Field(f"With {outcome}", "outcome_rate", fine_percent, has_interval=True),
            ],
            "Small figures are 95% intervals." + weighted * bool(found.settings["weight"]),
        )
    )
    section.exhibits += [*_charts(found), _factor_listing(effects), _filters(found)]
    return section


def _with_intervals(clusters: pd.DataFrame) -> pd.DataFrame:
    known = clusters.dropna(subset="outcome_rate")
    bounds = [
        share_bounds(rate * rows, rows) for rate, rows in known[["outcome_rate", "known_count"]].to_numpy()
    ]
    return clusters.join(pd.DataFrame(bounds, known.index, ["outcome_rate_low", "outcome_rate_high"]))


def _rates_differ(clusters: pd.DataFrame) -> bool:
    return bool(clusters["outcome_rate_low"].max() > clusters["outcome_rate_high"].min())


def _rates(clusters: pd.DataFrame, outcome: str) -> str:
    def rate(cluster: pd.Series) -> str:
        ends = interval(cluster["outcome_rate_low"], cluster["outcome_rate_high"], fine_percent)
        return f"{fine_percent(cluster['outcome_rate'])} ({ends})"

    ordered = clusters.dropna(subset="outcome_rate").sort_values("outcome_rate")
    low, high = ordered.iloc[0], ordered.iloc[-1]
    if len(ordered) == 1:
        return f"The records form one cluster, in which the rate of {outcome} is {rate(high)}."
    overlap = "" if _rates_differ(clusters) else "; the gap may be chance"
    traits = "; ".join(trait.rpartition(" (")[0] or trait for trait in high["description"].split("; "))
    if not traits[:2].isupper():
        traits = traits[:1].lower() + traits[1:]
    return (
        f"Of {len(clusters)} clusters of similar cases, {outcome} is commonest in cluster {high['cluster']} "
        f"({traits}): {rate(high)}. It is rarest in cluster {low['cluster']}: "
        f"{rate(low)}{overlap}."
    )


def _factors(found: Gathered, outcome: str) -> Iterator[str]:
    top = found["feature_effects"].dropna(subset="factor_rank").sort_values("factor_rank")
    # A gap in the records is no condition that anyone can act on.
    top = top[~top["level"].isin([UNKNOWN, OTHER, "other"]) & ~top["level"].str.startswith("unknown")]
    harmful = top[(top["direction"] == "raises") | (top["level"] == WHOLE_FEATURE)]
    if len(pooled := harmful[harmful["model"] == POOLED_MODEL]):
        common = pooled[pooled["scope"] == "common"]
        scope, factors = ("In every cluster", common) if len(common) else ("Over all records", pooled)
        yield f"{scope}, {outcome} is more likely with: {_named(factors)}.{_skill(found)}"
    clusters = found["cluster_summaries"].set_index("cluster")
    particular = harmful[(harmful["scope"] == "particular") & (harmful["model"] != POOLED_MODEL)]
    for cluster, rows in particular.groupby("cluster"):
        cases = counted((clusters["known_count"] * clusters["outcome_rate"]).loc[cluster], "such case")
        size = "" if found.settings["weight"] else f", which has about {cases}"
        yield f"In cluster {cluster:.0f} alone{size}, it is also more likely with: {_named(rows)}."


def _skill(found: Gathered) -> str:
    """The area under the ROC curve, in words."""
    if pd.isna(auc := found.metric(POOLED_MODEL, "test", "roc_auc")):
        return ""
    return f" Shown one such case and one other, the model tells which is which {percent(auc)} of the time."


def _named(factors: pd.DataFrame) -> str:
    rows = factors[["feature", "level", "direction"]].head(_NAMED_FACTORS).to_numpy()
    return listed(
        more_or_less(feature, direction == "raises") if level == WHOLE_FEATURE else condition(feature, level)
        for feature, level, direction in rows
    )


def _comparison(found: Gathered) -> Iterator[str]:
    own, pooled = (
        found.metric(model, "test", "average_precision") for model in (PER_CLUSTER_MODEL, POOLED_MODEL)
    )
    low, high = (
        found.metric(PER_CLUSTER_MODEL, "test", f"average_precision_difference_{end}")
        for end in ("low", "high")
    )
    if pd.isna(low):
        return
    verdict = "better than" if low > 0 else "worse than" if high < 0 else "about as well as"
    yield (
        f"A model for each cluster predicts {verdict} one pooled model. On the same test records they score "
        f"{_THOUSANDTHS(own)} and {_THOUSANDTHS(pooled)} (difference: {interval(low, high, _THOUSANDTHS)}) "
        "for average precision, on which 1 is perfect and guessing scores "
        f"{_THOUSANDTHS(found.metric(POOLED_MODEL, 'test', 'positive_rate'))}."
    )


def _cautions(found: Gathered) -> Iterator[str]:
    if (auc := found.metric(POOLED_MODEL, "test", "roc_auc")) < _WEAK_AUC:
        yield (
            f"The models barely beat guessing (area under the ROC curve {auc:.2f}), so their factors may be "
            "noise."
        )
    lacking = found.metrics[found.metrics["model"] == "lacking_features"].sort_values("subset")
    if gaps := [
        f"{label(str(name))} in {listed(rows['subset'])}" for name, rows in lacking.groupby("metric")
    ]:
        yield (
            f"Some features were not recorded in some years ({'; '.join(gaps)}). As a factor, "
            "\u201cunknown\u201d may only mark such a year."
        )


def _charts(found: Gathered) -> Iterator[Chart]:
    effects, curves = found["feature_effects"], found["cluster_curves"]
    if found["cluster_profiles"]["contrast"].notna().any():
        yield Chart(
            "Cluster profiles",
            "The share or the mean in each cluster. Orange is above that of all records, and purple below.",
            partial(scenario_plots.profiles, found["cluster_profiles"]),
        )
    yield Chart(
        "How many clusters?",
        "Left: records differ less within their clusters as clusters are added; past the bend (the elbow), "
        "more add little. Right: how well the clusters are separated, and how far runs from different "
        "starts find the same ones. For both, 1 is best.",
        partial(scenario_plots.elbow, found["cluster_costs"]),
    )
    if len(curves):
        yield Chart(
            "Per-cluster against pooled models",
            "On the same test records. The more cases a model is made to find, the more false alarms it "
            "raises. The higher line is the better model; where one line shows, they agree.",
            partial(scenario_plots.precision_recall, curves),
        )
    explained = (
        effects.dropna(subset="factor_rank").sort_values("cluster", na_position="first")["model"].unique()
    )
    for model in explained[:_MOST_SHAP_PLOTS]:
        yield Chart(
            f"Factors in {'all records' if model == POOLED_MODEL else label(model)}",
            "The strongest factor is first. Each dot is a record; to the right of the line, the factor "
            "raised its predicted chance of the outcome. Orange dots are records that have the named trait.",
            partial(scenario_plots.shap_summary, effects, found["shap_samples"], model),
            is_folded=model != POOLED_MODEL,
        )


def _factor_listing(effects: pd.DataFrame) -> Listing:
    ranks = scenario_plots.factor_table(effects)
    models = sorted(ranks.columns, key=lambda model: (model != POOLED_MODEL, len(model), model))
    rows = ranks.reset_index().sort_values(
        "scope", key=lambda scopes: scopes.map(list(_SCOPES).index), kind="stable"
    )
    return Listing(
        "Common and particular factors",
        rows.assign(scope=rows["scope"].map(_SCOPES)),
        [
            Field("Factor", "factor"),
            Field("Effect", "direction"),
            Field("A top factor in", "scope"),
            *(Field(label(model).capitalize(), model, whole) for model in models),
        ],
        "Each factor's rank in the models where it is a top one. For a number, the effect is that of a "
        "higher value.",
    )


def _filters(found: Gathered) -> Listing:
    steps = pd.DataFrame(
        {name: found.by_subset("filters", name) for name in ("step", "rows_dropped", "rows_left")}
    )
    fields = [
        Field("Filter", "subset"),
        Field("Dropped", "rows_dropped", whole),
        Field("Left", "rows_left", whole),
    ]
    return Listing(
        "Records that were studied", steps.sort_values("step").reset_index(), fields, is_folded=True
    )
