"""What all figures share: colours, style, a few common shapes, and their form in the page."""

import io
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from crashlake.lake.words import shortened

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9"
GREY, PALE = "#6b6b6b", "#c4c4c4"
# Series also differ in line and marker, for printing in black and white.
SERIES = ((BLUE, "-", "o"), (ORANGE, "--", "s"), (GREEN, ":", "^"), (PINK, "-.", "D"), ("black", "-", "v"))
WIDTH = 9.0

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "figure.labelsize": "medium",
    "text.parse_math": False,  # A dollar sign in the data is not the start of a formula.
    "svg.fonttype": "none",
    "agg.path.chunksize": 20_000,  # A whole state's roads are too many to draw as one line.
}
_DENSE_POINTS = 100
_RASTER_DPI = 150


def styled() -> Any:
    """The report's look, as a decorator of a plot function or as a context."""
    return matplotlib.rc_context(_STYLE)


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """Small multiples, `height` inches to a line of them."""
    columns = min(count, columns)
    lines = -(-count // columns)
    figure = canvas(0.6 + height * lines, WIDTH if columns > 1 else WIDTH * 0.6)
    grid = list(figure.subplots(lines, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def name_rows(axes: Axes, names: Iterable[str], width: int = 48, lines: int = 1) -> None:
    """Label the rows 0, 1, ... from the top down."""
    labels = [textwrap.fill(shortened(name, width * lines), width) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e8e8e8")


def dots_with_intervals(
    axes: Axes,
    middle: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    no_effect: float = 0,
    below_and_above: tuple[str, str] = (ORANGE, BLUE),
) -> None:
    """A row for each estimate. Those whose interval holds `no_effect` are hollow."""
    middle, low, high = (np.asarray(values, float) for values in (middle, low, high))
    rows, is_clear = np.arange(len(middle)), (low > no_effect) | (high < no_effect)
    colours = np.where(is_clear, np.where(middle < no_effect, *below_and_above), GREY)
    axes.axvline(no_effect, color=GREY, linewidth=0.8)
    axes.hlines(rows, low, high, colors=list(colours))
    axes.scatter(
        middle, rows, c=list(np.where(is_clear, colours, "white")), edgecolors=list(colours), zorder=3
    )


def as_percent(*axes: matplotlib.axis.Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def with_commas(*axes: matplotlib.axis.Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "\u2212")))


def to_svg(figure: Figure, salt: str) -> str:
    """The figure as an element of a page, in which `salt` keeps its ids apart from other figures'."""
    for axes in figure.axes:
        dots = [marks for marks in axes.collections if isinstance(marks, PathCollection)]
        if sum(np.shape(marks.get_offsets())[0] for marks in dots) > _DENSE_POINTS:
            for marks in dots:
                marks.set_rasterized(True)
    text = io.StringIO()
    with styled(), matplotlib.rc_context({"svg.hashsalt": salt}):
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", dpi=_RASTER_DPI, metadata=unsigned)
    svg = text.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
