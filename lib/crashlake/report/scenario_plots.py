"""Figures of the `cluster_boost` tables, each taken as a pandas DataFrame."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crashlake.clusters.tables import PER_CLUSTER_MODEL, POOLED_MODEL, WHOLE_FEATURE
from crashlake.lake.words import factor, label, number
from crashlake.report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    as_percent,
    canvas,
    name_rows,
    panels,
    styled,
    with_commas,
)

VALUE_COLOURS = "cividis"


@styled()
def elbow(costs: pd.DataFrame) -> Figure:
    """The cost of each number of clusters, beside its silhouette and stability."""
    costs = costs.sort_values("n_clusters")
    figure = canvas(2.8)
    left, right = figure.subplots(1, 2, sharex=True)
    sizes = costs["n_clusters"]
    left.fill_between(sizes, costs["cost"], costs["worst_cost"], color=BLUE, alpha=0.15, label="other starts")
    left.plot(sizes, costs["cost"], "o-", color=BLUE, label="best start")
    right.plot(sizes, costs["silhouette"], "o-", color=BLUE, label="separation (silhouette)")
    right.plot(sizes, costs["stability"], "s--", color=ORANGE, label="agreement")
    left.set_ylabel("Spread within clusters (cost)")
    with_commas(left.yaxis)
    for axes in (left, right):
        axes.axvline(sizes[costs["is_chosen"]].item(), color=GREY, linestyle=":", label="chosen")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_xlabel("Number of clusters")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small", columnspacing=1)
    return figure


@styled()
def profiles(cluster_profiles: pd.DataFrame, traits: int = 15) -> Figure:
    """The shares and means that most set the clusters apart, coloured by how far."""
    rows = cluster_profiles.dropna(subset="contrast")
    rows = rows[rows["level"] != "false"]  # It mirrors the row for "true".
    is_share = rows["share"].notna()
    traits_named = _names(rows).where(is_share, "average " + rows["feature"].map(label))
    rows = rows.assign(trait=traits_named, is_share=is_share)
    strength = rows["contrast"].where(rows["is_share"], rows["contrast"].abs()).groupby(rows["trait"]).max()
    chosen = sorted(strength.nlargest(traits).index)
    contrast = rows.pivot(index="trait", columns="cluster", values="contrast").loc[chosen]

    figure = canvas(0.6 + 0.27 * len(chosen), 5 + 0.9 * contrast.shape[1])
    axes = figure.subplots()
    image = axes.imshow(contrast, cmap="PuOr_r", vmin=-2, vmax=2, aspect="auto")
    for row in rows[rows["trait"].isin(chosen)].to_dict("records"):
        place = contrast.columns.get_loc(row["cluster"]), chosen.index(row["trait"])
        text = f"{row['share']:.0%}" if row["is_share"] else number(row["value"])
        colour = "white" if abs(row["contrast"]) > 1.2 else "black"
        axes.annotate(text, place, ha="center", va="center", color=colour)
    axes.set_xticks(range(contrast.shape[1]), [f"Cluster {cluster}" for cluster in contrast.columns])
    name_rows(axes, chosen)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Against all records\n(standard deviations)")
    return figure


@styled()
def precision_recall(curves: pd.DataFrame) -> Figure:
    """Per-cluster against pooled models on the same test rows: all of them, then each cluster's."""
    points = curves[curves["curve"] == "precision_recall"].sort_values("point")
    by_model = dict(iter(points.groupby("model")))
    clusters = sorted(points["model"].str.extract(r"^cluster_(\d+)$")[0].dropna().unique(), key=int)
    pairs = [("All test records", PER_CLUSTER_MODEL, POOLED_MODEL)]
    pairs += [(f"Cluster {c}", f"cluster_{c}", f"pooled_on_cluster_{c}") for c in clusters]
    figure, grid = panels(len(pairs), len(pairs) if len(pairs) <= 5 else 3, 2.1, sharey=True)
    for axes, (title, own, pooled) in zip(grid, pairs, strict=True):
        axes.set(title=title, xlim=(0, 1), ylim=(0, 1.02), xticks=[0, 0.5, 1])
        axes.plot(by_model[own]["x"], by_model[own]["y"], color=BLUE, label="per cluster")
        axes.plot(by_model[pooled]["x"], by_model[pooled]["y"], "--", color=ORANGE, label="pooled")
        as_percent(axes.xaxis, axes.yaxis)
    figure.axes[0].legend()
    figure.supxlabel("Share of the cases found (recall)")
    figure.supylabel("Alarms that are right (precision)")
    return figure


@styled()
def shap_summary(effects: pd.DataFrame, samples: pd.DataFrame, model: str = POOLED_MODEL) -> Figure:
    """A model's top factors, a dot for each sampled row. A level shows the rows that have it."""
    top = effects[effects["model"] == model].dropna(subset="factor_rank").sort_values("factor_rank")
    dots = samples[samples["model"] == model].groupby(["feature", "level"])
    figure = canvas(1 + 0.27 * len(top))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    for line, key in enumerate(zip(top["feature"], top["level"], strict=True)):
        _swarm(axes, line, dots.get_group(key))
    name_rows(axes, _names(top), 56)
    axes.set_xlabel("Lowers or raises the chance (SHAP value, in log odds)")
    bar = figure.colorbar(
        ScalarMappable(cmap=VALUE_COLOURS), ax=axes, aspect=40, label="For a number, its value"
    )
    bar.set_ticks([0, 1], labels=["low", "high"])
    return figure


def factor_table(effects: pd.DataFrame) -> pd.DataFrame:
    """The paper's Table 7: each top factor's rank in the models where it is one."""
    top = effects.dropna(subset="factor_rank")
    top = top.assign(factor=_names(top))
    ranks = top.pivot(index=["direction", "scope", "factor"], columns="model", values="factor_rank")
    order = ranks.min(axis=1).rename("best").reset_index()
    order = order.sort_values(["direction", "scope", "best"], ascending=[False, True, True])
    return ranks.iloc[order.index].astype("Int32")


def _swarm(axes: Axes, line: int, dots: pd.DataFrame) -> None:
    heights = line + np.random.default_rng(0).uniform(-0.3, 0.3, len(dots))
    has_value = dots["value"].notna().to_numpy()
    ranks = dots["value"][has_value].rank(pct=True)
    axes.scatter(dots["shap"][has_value], heights[has_value], 8, ranks, cmap=VALUE_COLOURS, vmin=0, vmax=1)
    colour = GREY if has_value.any() else ORANGE
    axes.scatter(dots["shap"][~has_value], heights[~has_value], 8, colour, alpha=0.6)


def _names(rows: pd.DataFrame) -> pd.Series:
    pairs = rows[["feature", "level"]].to_numpy()
    names = [label(feature) if level == WHOLE_FEATURE else factor(feature, level) for feature, level in pairs]
    plain = pd.Series(names, rows.index, dtype=object)
    # `ramp` and `is_ramp` read alike, but must stay apart.
    is_shared = rows["feature"].groupby(plain).transform("nunique") > 1
    return plain.mask(is_shared, rows["feature"] + ": " + rows["level"])
