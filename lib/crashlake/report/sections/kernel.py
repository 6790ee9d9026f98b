"""Severe injury by three models, two of which assume little about its shape."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd

from crashlake.lake.words import (
    amount,
    bare_label,
    condition,
    counted,
    decimals,
    factor,
    heading,
    in_quotes,
    interval,
    label,
    listed,
    outcome_words,
    percent,
    span,
    whole,
)
from crashlake.nonparametric.features import MISSING
from crashlake.nonparametric.tables import DENSITY, LOGIT
from crashlake.report import kernel_plots
from crashlake.report.kernel_plots import MODELS
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

_THOUSANDTHS = decimals(3)
_TOLD_FEATURES = 3
_SIGNIFICANCE = 0.05
_MOST_CURVES = 18
_SUBSETS = {"cross_validation": "cross-validation", "test": "balanced test sample", "train": "training"}


def describe(found: Gathered) -> Section:
    comparison = found["kernel_comparison"]
    folded = comparison[comparison["subset"] == "cross_validation"].set_index("model")
    bandwidths = found["kernel_bandwidths"].sort_values("log_likelihood_gain", ascending=False)
    outcome = outcome_words(found.settings["outcome"])
    is_pedestrians = "pedestrian" in json.dumps(found.settings["rows"]["filters"]).lower()
    best = str(folded["log_loss"].idxmin())
    section = Section(
        "Pedestrians" if is_pedestrians else "Severity models",
        f"What goes with {outcome} among "
        f"{counted(folded['rows'].max(), 'pedestrian' if is_pedestrians else 'record')}. Three models are "
        "compared: the usual one (a logit) assumes the shape of each effect, the single index assumes less, "
        f"and the kernel density lets the data choose. The chances below are by the {MODELS[best].lower()}, "
        "which scored best, with the other features held at typical values. They are not proof of cause.",
    )
    curves = found["kernel_effects"][found["kernel_effects"]["model"] == best]
    effects = [
        sentence
        for feature in bandwidths["feature"][bandwidths["feature"].isin(found.settings["features"])]
        for sentence in _effect(curves[curves["feature"] == feature], outcome)
    ]
    section.findings += effects[:_TOLD_FEATURES] or [
        f"No one feature clearly changes the chance of {outcome}."
    ]
    section.findings += [*_idle(found), _verdict(folded)]
    section.exhibits += [
        *_charts(found, bandwidths["feature"], outcome),
        _comparison(comparison),
        _coefficients(found),
    ]
    return section


def _effect(curve: pd.DataFrame, outcome: str) -> Iterator[str]:
    """The ends of a continuous feature, or the extreme levels of a discrete one, if they clearly differ."""
    points = curve[curve["level"] != MISSING].dropna(subset="probability")
    if is_continuous := points["value"].notna().any():
        points = points.dropna(subset="value").sort_values("value").iloc[[0, -1]]
    if len(points) < 2:
        return
    lesser, greater = (points.sort_values("probability").iloc[end] for end in (0, -1))
    if not lesser["probability_high"] < greater["probability_low"]:
        return
    ends = interval(greater["probability_low"], greater["probability_high"], percent)
    high = f"{percent(greater['probability'])} ({ends})"
    low = f"{percent(lesser['probability'])} ({span(lesser['probability_low'], lesser['probability_high'], percent)})"
    feature = greater["feature"]
    if is_continuous:
        first, second = (amount(feature, point["value"]) for point in (greater, lesser))
        here, there = f"where {bare_label(feature)} is {first}", f"where it is {second}"
    elif greater["level"].lower() in ("true", "false"):
        here, there = (f"for {in_quotes(condition(feature, point['level']))}" for point in (greater, lesser))
    else:
        first, second = (in_quotes(point["level"]) for point in (greater, lesser))
        here, there = f"where {label(feature)} is {first}", f"where it is {second}"
    yield f"The chance of {outcome} is {high} {here}, and {low} {there}."


def _idle(found: Gathered) -> Iterator[str]:
    bandwidths, terms = found["kernel_bandwidths"], found["kernel_coefficients"]
    # A term with no p-value separates the outcome, which is a strong effect.
    is_unclear = terms["p_value"] >= _SIGNIFICANCE
    clear = set(terms["feature"][(terms["model"] == LOGIT) & ~is_unclear])
    irrelevant = set(bandwidths["feature"][bandwidths["is_irrelevant"]]) - clear
    if idle := [bare_label(name) for name in found.settings["features"] if name in irrelevant]:
        yield f"Neither the kernel density nor the logit finds a clear effect of: {listed(idle, 8)}."


def _verdict(folded: pd.DataFrame) -> str:
    def against_logit(model: str) -> str:
        gap, low, high = (folded[f"log_loss_minus_logit{end}"][model] for end in ("", "_low", "_high"))
        verdict = "better than" if high < 0 else "worse than" if low > 0 else "about as well as"
        ends = interval(low, high, _THOUSANDTHS)
        size = f"the gap in error (log loss) is {_THOUSANDTHS(gap)} ({ends})"
        return f"The {MODELS[model].lower()} predicts new records {verdict} the logit: {size}."

    return " ".join(against_logit(model) for model in MODELS if model != LOGIT and model in folded.index)


def _charts(found: Gathered, strongest_first: pd.Series, outcome: str) -> Iterator[Chart]:
    effects = found["kernel_effects"]
    place = effects["feature"].map({feature: place for place, feature in enumerate(strongest_first)})
    effects = effects.loc[place[place < _MOST_CURVES].sort_values(kind="stable").index]
    held = effects[effects["model"] == DENSITY].drop_duplicates("feature")
    held_at = "; ".join(factor(feature, at) for feature, at in held[["feature", "held_at"]].to_numpy())
    is_cut = bool((effects["level"].notna() & (effects["step"] >= kernel_plots.MOST_LEVELS)).any())
    yield Chart(
        "Effect curves",
        f"The chance of {outcome} along each feature, with 95% bands. The kernel's bands also allow for what "
        f"it blurs, so they can be lopsided. The other features are held fixed ({held_at})."
        + f" Only a feature's first {kernel_plots.MOST_LEVELS} levels are drawn."
        * is_cut,
        partial(kernel_plots.effect_curves, effects),
    )
    yield Chart(
        "The models compared",
        "On records that they were not fitted to, with 95% intervals. The models share their records, so a "
        "difference can be clear even where these overlap.",
        partial(kernel_plots.comparison, found["kernel_comparison"]),
    )
    yield Chart(
        "Bandwidths against their bounds",
        "Which features the kernel density uses. Left: how far it blurs each one (the bandwidth); at 100% "
        "the feature is ignored. Right: how much worse it fits without the feature. Grey features add too "
        "little to matter.",
        partial(kernel_plots.bandwidths, found["kernel_bandwidths"]),
    )
    if len(found["kernel_link"]):
        yield Chart(
            "The single index's link",
            "How the chance of the outcome follows the index, with a 95% band. A logit assumes an S-shaped "
            "curve.",
            partial(kernel_plots.link_curve, found["kernel_link"]),
            is_folded=True,
        )


def _comparison(comparison: pd.DataFrame) -> Listing:
    rows = comparison.assign(model=comparison["model"].map(MODELS), subset=comparison["subset"].map(_SUBSETS))
    fields = [
        Field("Judged on", "subset"),
        Field("Model", "model"),
        Field("Records", "rows", whole),
        Field("Right overall", "accuracy", percent),
        Field("Right among severe", "recall", percent),
        Field("Right among others", "specificity", percent),
        Field("Log loss", "log_loss", _THOUSANDTHS, has_interval=True),
        Field("AUC", "roc_auc", _THOUSANDTHS, has_interval=True),
    ]
    return Listing("Each model's scores", rows.sort_values(["subset", "model"]), fields, is_folded=True)


def _coefficients(found: Gathered) -> Listing:
    rows = found["kernel_coefficients"]
    fields = [
        Field("Model", "model"),
        Field("Term", "term"),
        Field("Compared with", "reference"),
        Field("Coefficient", "coefficient", _THOUSANDTHS),
        Field("Standard error", "standard_error", _THOUSANDTHS),
        Field("p-value", "p_value", _THOUSANDTHS),
    ]
    caption = "The logit's are log odds. The single index's are relative to its first term."
    return Listing(
        "Coefficients",
        rows.assign(model=rows["model"].map(MODELS), term=rows["term"].map(heading)),
        fields,
        caption,
        is_folded=True,
    )
