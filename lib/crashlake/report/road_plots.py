"""Figures of the `screen_network` tables, each taken as a pandas DataFrame."""

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crashlake.lake.words import heading, in_quotes, label, shortened
from crashlake.report.drawing import BLUE, GREY, ORANGE, PALE, canvas, panels, styled, with_commas

_MILES_PER_DEGREE = 69.09
_CALLED_OUT = 10
_CURVE = ["location_type", "road_class", "against"]
_QUANTITIES = {"aadt": "vehicles a day", "predicted": "predicted crashes at a site"}
_STRIP_BARS = 150
_ROUND_LENGTHS = np.array([step * 10.0**power for power in range(-1, 9) for step in (1, 2, 5)])


@styled()
def site_map(sites: pd.DataFrame, network: pd.DataFrame) -> Figure:
    """`sites` (rank, geometry) on the lines of `network`, with a close-up if the worst are bunched."""
    sites = sites.dropna(subset="geometry").sort_values("rank")
    lines = shapely.from_wkb(sites["geometry"])
    points = shapely.get_coordinates(shapely.point_on_surface(lines))
    roads = _path(shapely.from_wkb(network["geometry"].dropna()))
    stretch = 1 / np.cos(np.radians(points[:, 1].mean()))
    everything = np.vstack([roads, points])
    is_bunched = _reach(points[:_CALLED_OUT], stretch) < _reach(everything, stretch) / 4

    figure = canvas(4.8)
    views = [everything, points[:_CALLED_OUT]] if is_bunched else [everything]
    grid = figure.subplots(1, len(views), squeeze=False, width_ratios=[3, 2][: len(views)])
    for axes, view in zip(grid.flat, views, strict=True):
        axes.plot(*roads.T, color="#a9a9a9", linewidth=0.8, rasterized=True)
        axes.scatter(*points[_CALLED_OUT:].T, 26, "white", edgecolors=BLUE, linewidths=1.4, zorder=3)
        axes.scatter(*points[:_CALLED_OUT].T, 46, ORANGE, edgecolors="white", linewidths=0.6, zorder=4)
        _frame(axes, view, stretch)
    if is_bunched:
        grid[0, 1].set_title("Close-up of the worst")
    _call_out(grid[0, -1], points[:_CALLED_OUT], sites.head(_CALLED_OUT))
    return figure


@styled()
def strip_chart(segments: pd.DataFrame, sites: pd.DataFrame | None = None) -> Figure:
    """Crashes a mile along one route's `segments`, over its traffic. `sites` are shaded, with their ranks."""
    segments = segments.sort_values("begin_milepoint")
    ends = segments[["begin_milepoint", "end_milepoint"]].to_numpy()
    step = _round_length((ends.max() - ends.min()) / _STRIP_BARS)
    edges = step * np.arange(np.floor(ends.min() / step + 1e-9), np.ceil(ends.max() / step - 1e-9) + 1)

    def in_bars(amounts: np.ndarray) -> np.ndarray:
        totals = np.cumsum(amounts)
        return np.diff(np.interp(edges, ends.ravel(), np.column_stack([totals - amounts, totals]).ravel()))

    miles = in_bars(ends[:, 1] - ends[:, 0])
    miles[miles < 1e-6] = np.nan
    observed, predicted, expected = (
        in_bars(segments[name].to_numpy(float)) / miles for name in ("observed", "predicted", "expected")
    )
    has_traffic = bool(segments["aadt"].notna().any())
    figure = canvas(3.2 + 0.9 * has_traffic)
    grid = figure.subplots(
        1 + has_traffic, sharex=True, squeeze=False, height_ratios=[3, 1][: 1 + has_traffic]
    )
    top, bottom = grid[0, 0], grid[-1, 0]
    top.stairs(observed, edges, fill=True, color=PALE, label="observed")
    top.stairs(expected, edges, baseline=None, color=BLUE, linewidth=1.4, label="expected here")
    top.stairs(predicted, edges, baseline=None, color="black", linestyle="--", label="typical of such roads")
    if sites is not None:
        _shade(top, sites, edges[-1] - edges[0])
    top.set(ylabel="Crashes a mile", xlim=edges[[0, -1]])
    if has_traffic:
        vehicle_miles = in_bars(segments["aadt"].fillna(0).to_numpy() * (ends[:, 1] - ends[:, 0]))
        bottom.stairs(vehicle_miles / miles, edges, fill=True, color="#cfe3f0")
        bottom.set_ylabel("Vehicles\na day")
    bottom.set_xlabel(f"Milepoint, in steps of {step:g} mi")
    with_commas(top.yaxis, bottom.yaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


@styled()
def residuals(spf_residuals: pd.DataFrame, against: str | None = None) -> Figure:
    """Each function's cumulative residual (CURE) curve `against` a quantity; by default its worst curve."""
    points = spf_residuals[spf_residuals["against"] == against] if against else _worst_curves(spf_residuals)
    curves = points.sort_values("value").groupby(_CURVE)
    figure, grid = panels(curves.ngroups, 2 if curves.ngroups == 4 else 3, 2.1)
    for axes, ((location_type, road_class, quantity), curve) in zip(grid, curves, strict=True):
        axes.fill_between(curve["value"], -curve["bound"], curve["bound"], color="#e2e2e2", linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.plot(curve["value"], curve["cumulative_residual"], color=BLUE, linewidth=1.2)
        axes.set_title(f"{heading(str(location_type))}\n{shortened(road_class, 34)}")
        axes.set_xlabel(_QUANTITIES.get(str(quantity), label(str(quantity))), color=GREY)
        axes.locator_params(nbins=3)
        with_commas(axes.xaxis, axes.yaxis)
    figure.supylabel("Crashes less those predicted")
    return figure


def class_name(location_type: str, road_class: str) -> str:
    return label(location_type) + ("" if road_class == "all roads" else f" {in_quotes(road_class)}")


def _worst_curves(points: pd.DataFrame) -> pd.DataFrame:
    """For each function, the curve that is most often outside its bounds."""
    outside = points.assign(share=points["cumulative_residual"].abs() > points["bound"])
    shares = outside.groupby(_CURVE, as_index=False)[["share"]].mean()
    worst = shares.sort_values("share", ascending=False, kind="stable").drop_duplicates(_CURVE[:2])
    return points.merge(worst[_CURVE])


def _path(lines: np.ndarray) -> np.ndarray:
    """All the lines as one, broken by NaN, which draws far faster than a collection."""
    points, part = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    return np.insert(points, np.flatnonzero(np.diff(part)) + 1, np.nan, axis=0)


def _reach(points: np.ndarray, stretch: float) -> float:
    """The longer side of the points' box, in degrees of longitude."""
    return float(((np.nanmax(points, axis=0) - np.nanmin(points, axis=0)) * [1, stretch]).max())


def _frame(axes: Axes, points: np.ndarray, stretch: float) -> None:
    """Show `points` undistorted, with a scale in place of axes."""
    reach = max(_reach(points, stretch), 0.02)
    margin = 0.06 * reach
    low, high = np.nanmin(points, axis=0) - margin, np.nanmax(points, axis=0) + margin
    # A long thin view would leave no room for the labels.
    short = np.maximum(np.array([0.7, 0.7 / stretch]) * reach - (high - low), 0) / 2
    low, high = low - short, high + short
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect=stretch, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=PALE)
    width_mi = (high[0] - low[0]) * _MILES_PER_DEGREE / stretch
    miles = _round_length(width_mi / 10)
    axes.plot([0.03, 0.03 + miles / width_mi], [0.03] * 2, color="black", transform=axes.transAxes)
    axes.text(0.03, 0.04, f"{miles:g} mi", va="bottom", fontsize="small", transform=axes.transAxes)


def _call_out(axes: Axes, points: np.ndarray, sites: pd.DataFrame) -> None:
    """Name the sites in a column beside the map, from north to south, so that no names collide."""
    names = [
        f"#{site['rank']:.0f}: {shortened(site['route_id'], 24)}, mile {site['begin_milepoint']:g}"
        for site in sites.to_dict("records")
    ]
    leader = {"arrowstyle": "-", "color": ORANGE, "linewidth": 0.5, "alpha": 0.7, "relpos": (0, 0.5)}
    for place, site in enumerate(np.argsort(-points[:, 1], kind="stable")):
        beside = 1.04, 1 - (place + 0.5) / len(points)
        axes.annotate(
            names[site], points[site], beside, textcoords="axes fraction", va="center", arrowprops=leader
        )


def _shade(axes: Axes, sites: pd.DataFrame, length_mi: float) -> None:
    labelled: list[float] = []
    for site in sites.sort_values("rank").to_dict("records"):
        begin, end = site["begin_milepoint"], site["end_milepoint"]
        axes.axvspan(begin, end, color=ORANGE, alpha=0.18, zorder=0)
        if all(abs(begin - other) > length_mi / 28 for other in labelled):
            labelled.append(begin)
            above = axes.get_xaxis_transform()
            axes.text(
                (begin + end) / 2,
                1.01,
                f"#{site['rank']:.0f}",
                color=ORANGE,
                ha="center",
                va="bottom",
                transform=above,
            )


def _round_length(least_mi: float) -> float:
    return float(_ROUND_LENGTHS[min(int(np.searchsorted(_ROUND_LENGTHS, least_mi)), len(_ROUND_LENGTHS) - 1)])
