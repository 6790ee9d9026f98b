"""Figures of the `carrier_irt` tables, each taken as a pandas DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit, ndtri

from crashlake.lake.words import chance, heading, shortened
from crashlake.report import drawing
from crashlake.report.drawing import BLUE, GREY, ORANGE, PALE, SERIES, canvas, styled

METHODS = {"irt": "Flagged by the score", "sms": "In alert by SMS", "everyone": "All carriers"}
_SCORE = "Safety score, in standard deviations (higher is worse)"
_RATE = "crashes_per_million_mi"
_SCORES = np.linspace(-3, 3, 61)


def worst_cutoff(scores: pd.DataFrame) -> float:
    """The score beyond which a carrier is among the worst, read off the least certain row of `scores`."""
    row = scores.iloc[int((scores["prob_worst"] - 0.5).abs().argmin())]
    return float(row["theta_mean"] - row["theta_sd"] * ndtri(np.clip(row["prob_worst"], 1e-15, 1 - 1e-15)))


def contrasting_carriers(scores: pd.DataFrame, cutoff: float) -> pd.DataFrame:
    """Of `scores`: the worst, a vague high one, a surer lower one, one at the cut-off and a typical one."""
    scores = scores.sort_values(["theta_mean", "dot_number"], ascending=False, ignore_index=True)
    above = scores[scores["theta_mean"] > cutoff]
    chosen: list[Any] = [0, len(scores) // 2]
    if len(above):
        vague = above.index[above["theta_sd"] >= above["theta_sd"].median()][0]
        chosen += [vague, above["prob_worst"].loc[vague:].idxmax(), above.index[-1]]
    return scores.loc[sorted(set(chosen))]


@styled()
def posteriors(scores: pd.DataFrame, cutoff: float) -> Figure:
    """A few carriers' posterior curves, shaded beyond the cut-off for the worst."""
    figure = canvas(3.1)
    axes = figure.subplots()
    for carrier, (colour, line, _) in zip(scores.to_dict("records"), SERIES * len(scores), strict=False):
        mean, sd = carrier["theta_mean"], carrier["theta_sd"]
        score = np.union1d(
            mean + sd * np.linspace(-3.5, 3.5, 99), np.clip(cutoff, mean - 3.5 * sd, mean + 3.5 * sd)
        )
        density = np.exp(-(((score - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        name = f"DOT {shortened(carrier['dot_number'], 14)}: {chance(carrier['prob_worst'])}"
        axes.plot(score, density, line, color=colour, label=name)
        axes.fill_between(score, density, where=score >= cutoff, color=colour, alpha=0.15, linewidth=0)
    axes.axvline(cutoff, color=GREY, linewidth=1)
    axes.text(
        cutoff, 1.01, "cut-off", color=GREY, ha="center", va="bottom", transform=axes.get_xaxis_transform()
    )
    axes.set(xlabel=_SCORE, ylabel="Probability density", ylim=(0, None), yticks=[])
    figure.legend(loc="outside right center", title="Chance of being among the worst", alignment="left")
    return figure


@styled()
def crash_rate(crash_rate_curve: pd.DataFrame, limit: float | None = None) -> Figure:
    """Next year's crash rate against the score, with its band and the limit for a flag."""
    curve = crash_rate_curve[crash_rate_curve["theta"].abs() <= _SCORES[-1]].sort_values("theta")
    figure = canvas(2.9, 6.5)
    axes = figure.subplots()
    axes.fill_between(
        curve["theta"], curve[f"{_RATE}_low"], curve[f"{_RATE}_high"], color=BLUE, alpha=0.15, linewidth=0
    )
    axes.plot(curve["theta"], curve[_RATE], color=BLUE, label="expected rate")
    if limit is not None:
        axes.axhline(limit, color=ORANGE, linestyle="--", label=f"limit of {limit:.2f}")
    axes.set(xlabel=_SCORE, ylabel="Crashes a million miles", ylim=(0, None))
    axes.legend(loc="upper left")
    return figure


@styled()
def item_curves(violation_items: pd.DataFrame, items: int = 4) -> Figure:
    """For each BASIC's most cited items, the chance of a citation against the score."""
    cited = violation_items.sort_values(["citations", "item"], ascending=[False, True])
    cited = cited.assign(name=cited["item"] + (": " + cited["description"].astype("string")).fillna(""))
    basics = cited.groupby("basic").head(min(items, len(SERIES))).groupby("basic")
    figure, grid = drawing.panels(basics.ngroups, 3, 2.1, sharex=True)
    for axes, (basic, rows) in zip(grid, basics, strict=True):
        for item, (colour, line, _) in zip(rows.to_dict("records"), SERIES, strict=False):
            curve = expit(item["intercept"] + item["discrimination"] * _SCORES)
            axes.plot(_SCORES, curve, line, color=colour, label=shortened(item["name"], 34))
        if list(rows["item"]) != [basic]:
            axes.legend(fontsize="x-small", loc="upper left", handlelength=1.8, borderaxespad=0)
            axes.margins(y=0.3)
        axes.set(title=basic_name(str(basic)), ylim=(0, None))
        axes.tick_params(labelbottom=True)
        axes.locator_params("y", nbins=4)
        drawing.as_percent(axes.yaxis)
    figure.supxlabel(_SCORE)
    figure.supylabel("Chance of being cited")
    return figure


@styled()
def against_sms(scores: pd.DataFrame, cutoff: float) -> Figure:
    """Each carrier's `theta_mean` against its SMS `percentile`; those that have none stand apart."""
    ranked, unranked = scores.dropna(subset="percentile"), scores[scores["percentile"].isna()]
    figure = canvas(3.6)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[1, 5])
    left.scatter(
        np.random.default_rng(0).random(len(unranked)),
        unranked["theta_mean"],
        7,
        GREY,
        alpha=0.3,
        linewidths=0,
    )
    left.set(xticks=[], xlabel="Too little data\nfor SMS", ylabel="Safety score (higher is worse)")
    for has_alert, colour, marker, name in (
        (False, BLUE, "o", "no SMS alert"),
        (True, ORANGE, "^", "SMS alert"),
    ):
        some = ranked[ranked["has_alert"] == has_alert]
        right.scatter(
            some["percentile"],
            some["theta_mean"],
            12,
            colour,
            marker=marker,
            alpha=0.55,
            linewidths=0,
            label=name,
        )
    right.set(xlabel="Highest SMS percentile in any BASIC", xlim=(-2, 102))
    for axes in (left, right):
        axes.axhline(
            cutoff,
            color="black",
            linestyle="--",
            linewidth=0.9,
            label="cut-off for the worst" if axes is right else None,
        )
    figure.legend(loc="outside upper right", ncols=3, markerscale=1.8)
    return figure


@styled()
def backtest(carrier_backtest: pd.DataFrame) -> Figure:
    """The next year's crashes of the carriers that each method flagged, by fleet size, with 95% intervals."""
    has_miles = carrier_backtest[_RATE].notna().any()
    sizes = list(by_fleet_size(carrier_backtest)["fleet_size"].unique())
    figure = canvas(3.1)
    axes = figure.subplots()
    for place, (method, colour, hatch) in enumerate(
        zip(METHODS, (BLUE, ORANGE, PALE), ("", "//", ""), strict=True)
    ):
        rows = carrier_backtest[carrier_backtest["method"] == method].set_index("fleet_size").reindex(sizes)
        heights = rows[_RATE if has_miles else "crashes_per_100_units"]
        errors = ndtri(0.975) * rows[f"{_RATE}_se"] if has_miles else None
        places = np.arange(len(sizes)) + 0.26 * (place - 1)
        axes.bar(
            places,
            heights,
            0.25,
            yerr=errors,
            color=colour,
            hatch=hatch,
            edgecolor="white",
            label=METHODS[method],
        )
    axes.set_xticks(range(len(sizes)), [heading(size) for size in sizes])
    unit = "a million miles" if has_miles else "per 100 power units"
    axes.set(xlabel="Power units in the fleet", ylabel=f"Crashes {unit}", ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def by_fleet_size(carrier_backtest: pd.DataFrame) -> pd.DataFrame:
    """All fleets together, then from the smallest up."""
    smallest = carrier_backtest["fleet_size"].str.extract(r"(\d+)")[0].astype(float).fillna(-1)
    return carrier_backtest.loc[smallest.sort_values(kind="stable").index]


def basic_name(basic: str) -> str:
    return "Drugs and alcohol" if basic == "drugs_alcohol" else heading(basic)
