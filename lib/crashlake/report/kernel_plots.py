"""Figures of the `kernel_severity` tables, each taken as a pandas DataFrame."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crashlake.lake.words import amount, heading, label, level_label, shortened
from crashlake.nonparametric.features import MISSING
from crashlake.nonparametric.tables import DENSITY, LOGIT, SINGLE_INDEX
from crashlake.report import drawing
from crashlake.report.drawing import BLUE, GREY, PALE, SERIES, canvas, name_rows, styled

MODELS = {DENSITY: "Kernel density", SINGLE_INDEX: "Single index", LOGIT: "Logit"}
MOST_LEVELS = 12
_STYLES = dict(zip(MODELS, SERIES, strict=False))


@styled()
def comparison(kernel_comparison: pd.DataFrame) -> Figure:
    """The models' cross-validated log loss and AUC, with 95% intervals."""
    scores = kernel_comparison[kernel_comparison["subset"] == "cross_validation"].set_index("model")
    models = [model for model in MODELS if model in scores.index]
    figure = canvas(1.7)
    titles = {
        "log_loss": "Error, as log loss (lower is better)",
        "roc_auc": "Ranking of risk, as AUC (0.5 is guessing)",
    }
    for axes, (metric, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        for row, model in enumerate(models):
            colour, _, marker = _STYLES[model]
            middle, low, high = (scores[f"{metric}{end}"][model] for end in ("", "_low", "_high"))
            axes.plot([low, high], [row, row], color=colour)
            axes.plot(middle, row, marker, color=colour)
        name_rows(axes, map(MODELS.__getitem__, models))
        axes.locator_params("x", nbins=5)
        axes.set_xlabel(title)
    return figure


@styled()
def bandwidths(kernel_bandwidths: pd.DataFrame) -> Figure:
    """Each feature's bandwidth as a share of its bound, beside what the feature adds to the fit."""
    rows = kernel_bandwidths.sort_values("log_likelihood_gain", ascending=False, ignore_index=True)
    colours = list(np.where(rows["is_irrelevant"], PALE, BLUE))
    figure = canvas(0.9 + 0.27 * len(rows))
    widths, gains = figure.subplots(1, 2, sharey=True)
    is_bounded = np.isfinite(rows["upper_bound"])
    widths.barh(rows.index[is_bounded], 1, 0.6, color="white", edgecolor=PALE)
    widths.barh(rows.index, (rows["bandwidth"] / rows["upper_bound"]).fillna(0), 0.6, color=colours)
    for row, feature, bandwidth in rows.loc[~is_bounded, ["feature", "bandwidth"]].itertuples():
        note = f"{amount(feature, bandwidth)}; a number has no bound" if np.isfinite(bandwidth) else "ignored"
        widths.annotate(note, (0.01, row), va="center", color=GREY)
    widths.set(xlim=(0, 1.02), xlabel="Bandwidth as a share of its bound")
    drawing.as_percent(widths.xaxis)
    gain = rows["log_likelihood_gain"]
    gains.bar_label(
        gains.barh(rows.index, gain.clip(lower=0), 0.6, color=colours),
        list(gain.map("{:z,.1f}".format)),
        padding=3,
    )
    gains.set_xlabel("Fit lost without it (log-likelihood)")
    gains.margins(x=0.12)
    for axes in (widths, gains):
        name_rows(axes, map(label, rows["feature"]))
    return figure


@styled()
def effect_curves(kernel_effects: pd.DataFrame) -> Figure:
    """The chance of the outcome along each feature, by each model, with 95% bands."""
    features = kernel_effects.sort_values("step", kind="stable").groupby("feature", sort=False)
    figure, grid = drawing.panels(features.ngroups, 3, 2.0, sharey=True)
    for axes, (feature, curves) in zip(grid, features, strict=True):
        for place, model in enumerate(MODELS):
            curve = curves[curves["model"] == model]
            if curve["value"].notna().any():
                _band(axes, curve.dropna(subset="value"), model)
                axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10], integer=True)
            elif len(curve):
                _levels(axes, curve, model, 0.16 * (place - 1))
        axes.set_title(shortened(heading(str(feature)), 34))
        drawing.as_percent(axes.yaxis)
    grid[0].set_ylim(
        0, min(1, 1.05 * np.nanmax(kernel_effects[["probability", "probability_high"]].to_numpy()))
    )
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supylabel("Chance of the outcome")
    return figure


@styled()
def link_curve(kernel_link: pd.DataFrame) -> Figure:
    """The single index's estimated link, which a logit assumes to be S-shaped."""
    figure = canvas(2.6, 5.4)
    axes = figure.subplots()
    _band(axes, kernel_link.sort_values("value"), SINGLE_INDEX)
    axes.set(xlabel="Index, in units of its first term", ylabel="Chance of the outcome", ylim=(0, None))
    drawing.as_percent(axes.yaxis)
    return figure


def _band(axes: Axes, curve: pd.DataFrame, model: str) -> None:
    colour, line, _ = _STYLES[model]
    low, high = curve["probability_low"], curve["probability_high"]
    axes.fill_between(curve["value"], low, high, color=colour, alpha=0.13, linewidth=0)
    axes.plot(curve["value"], curve["probability"], line, color=colour, label=MODELS[model])


def _levels(axes: Axes, curve: pd.DataFrame, model: str, offset: float) -> None:
    colour, _, marker = _STYLES[model]
    curve = curve.head(MOST_LEVELS).sort_values("level", key=lambda levels: levels == MISSING, kind="stable")
    places = np.arange(len(curve))
    axes.vlines(places + offset, curve["probability_low"], curve["probability_high"], color=colour)
    axes.plot(
        places + offset, curve["probability"], marker, color=colour, markersize=4.5, label=MODELS[model]
    )
    names = [shortened(level_label(level), 18) for level in curve["level"]]
    is_crowded = len(names) * max(map(len, names)) > 32
    axes.set_xticks(places, names, rotation=40 * is_crowded, ha="right" if is_crowded else "center")
    axes.set_xlim(-0.5, len(places) - 0.5)
