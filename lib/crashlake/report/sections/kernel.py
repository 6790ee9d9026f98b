"""Severe injury by three models, two of which assume little about its shape."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd

from crashlake.nonparametric.tables import DENSITY, LOGIT
from crashlake.report import kernel_plots
from crashlake.report.kernel_plots import MODELS
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section
from crashlake.report.words import (
    condition,
    counted,
    decimals,
    factor,
    heading,
    interval,
    label,
    listed,
    outcome_words,
    percent,
    quantity,
    span,
    whole,
)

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
    section = Section(
        "Pedestrians" if is_pedestrians else "Severity models",
        f"What goes with {outcome} among "
        f"{counted(folded['rows'].max(), 'pedestrian' if is_pedestrians else 'record')}. A logit assumes "
        "the shape of each effect; the single index assumes less, and the kernel density lets the data "
        "choose. The effects are associations, with the other features held at typical values.",
    )
    best = str(folded["log_loss"].idxmin())
    curves = found["kernel_effects"][found["kernel_effects"]["model"] == best]
    effects = [
        sentence
        for feature in bandwidths["feature"][bandwidths["feature"].isin(found.settings["features"])]
        for sentence in _effect(curves[curves["feature"] == feature], outcome, best)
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


def _effect(curve: pd.DataFrame, outcome: str, model: str) -> Iterator[str]:
    """The ends of a continuous feature, or the extreme levels of a discrete one, if they clearly differ."""
    if curve["value"].notna().any():
        points = curve.dropna(subset=["value", "probability"]).sort_values("value")
        places = [quantity(name, value) for name, value in points[["feature", "value"]].to_numpy()]
    else:
        points = curve[curve["level"] != "(missing)"].dropna(subset="probability").sort_values("probability")
        places = [condition(*pair) for pair in points[["feature", "level"]].to_numpy()]
    if len(points) < 2:
        return
    first, last = points.iloc[0], points.iloc[-1]
    if not (
        first["probability_high"] < last["probability_low"]
        or last["probability_high"] < first["probability_low"]
    ):
        return
    low, high = first["probability_low"], first["probability_high"]
    yield (
        f"From {places[0]} to {places[-1]}, the chance of {outcome} goes from "
        f"{percent(first['probability'])} ({interval(low, high, percent)}) to {percent(last['probability'])} "
        f"({span(last['probability_low'], last['probability_high'], percent)}), by the "
        f"{MODELS[model].lower()} model."
    )


def _idle(found: Gathered) -> Iterator[str]:
    bandwidths, terms = found["kernel_bandwidths"], found["kernel_coefficients"]
    # A term with no p-value separates the outcome, which is a strong effect.
    is_unclear = terms["p_value"] >= _SIGNIFICANCE
    clear = set(terms["feature"][(terms["model"] == LOGIT) & ~is_unclear])
    irrelevant = set(bandwidths["feature"][bandwidths["is_irrelevant"]]) - clear
    if idle := [label(name) for name in found.settings["features"] if name in irrelevant]:
        yield f"Neither the kernel density nor the logit finds a clear effect of: {listed(idle, 8)}."


def _verdict(folded: pd.DataFrame) -> str:
    def against_logit(model: str) -> str:
        gap, low, high = (folded[f"log_loss_minus_logit{end}"][model] for end in ("", "_low", "_high"))
        verdict = "better than" if high < 0 else "worse than" if low > 0 else "about as well as"
        ends = interval(low, high, _THOUSANDTHS)
        size = f"difference in log loss {_THOUSANDTHS(gap)}, {ends}"
        return f"{MODELS[model].lower()} predicts {verdict} the logit ({size})"

    others = [against_logit(model) for model in MODELS if model != LOGIT and model in folded.index]
    return f"On records that they were not fitted to, the {'; the '.join(others)}."


def _charts(found: Gathered, strongest_first: pd.Series, outcome: str) -> Iterator[Chart]:
    effects = found["kernel_effects"]
    place = effects["feature"].map({feature: place for place, feature in enumerate(strongest_first)})
    effects = effects.loc[place[place < _MOST_CURVES].sort_values(kind="stable").index]
    held = effects[effects["model"] == DENSITY].drop_duplicates("feature")
    held_at = "; ".join(factor(feature, at) for feature, at in held[["feature", "held_at"]].to_numpy())
    yield Chart(
        "Effect curves",
        f"The chance of {outcome} along each feature, with 95% bands. The others are held fixed ({held_at}).",
        partial(kernel_plots.effect_curves, effects),
    )
    yield Chart(
        "The models compared",
        "By cross-validation, with 95% intervals. The models share their records, so a difference can be "
        "clear even where these overlap.",
        partial(kernel_plots.comparison, found["kernel_comparison"]),
    )
    yield Chart(
        "Bandwidths against their bounds",
        "The kernel ignores a feature whose bandwidth reaches its bound. Grey features add too little to "
        "matter.",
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
