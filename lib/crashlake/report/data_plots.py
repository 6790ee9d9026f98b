"""Figures of the `ingest` and `locate` tables, each taken as a pandas DataFrame."""

import pandas as pd
from matplotlib.figure import Figure

from crashlake.lake.words import SEVERITIES, whole
from crashlake.report.drawing import BLUE, ORANGE, PALE, SKY, canvas, styled, with_commas

_MOST_YEARS, _MOST_LABELLED_YEARS = 50, 12


@styled()
def crashes_by_year(counts: pd.DataFrame) -> Figure:
    """All crashes by worst injury, beside the severe ones. `counts` has year, severity and crashes."""
    names = counts["severity"].map(SEVERITIES).fillna("Unknown")
    wide = counts.assign(severity=names).pivot_table("crashes", "year", "severity", "sum", fill_value=0)
    wide = wide.tail(_MOST_YEARS)
    colours = dict(zip(SEVERITIES.values(), ("black", ORANGE, BLUE, SKY, "#d6e8f4"), strict=True))
    years = [str(int(year)) for year in wide.index]
    figure = canvas(2.9)
    stacks = {"All crashes": [*colours, "Unknown"], "Fatal and serious crashes": list(colours)[:2]}
    for axes, (title, levels) in zip(figure.subplots(1, 2), stacks.items(), strict=True):
        base = pd.Series(0, wide.index)
        for level in filter(wide.columns.__contains__, levels):
            axes.bar(years, wide[level], 0.7, base, color=colours.get(level, PALE), label=level)
            base = base + wide[level]
        if len(years) <= _MOST_LABELLED_YEARS:
            axes.bar_label(
                axes.bar(years, 0, bottom=base), list(base.map(whole)), padding=2, fontsize="small"
            )
        axes.set(title=title, ylim=(0, 1.12 * max(base.max(), 1)), xlim=(-0.8, len(years) - 0.2))
        axes.set_xticks(years[:: -(-len(years) // 8)])
        axes.locator_params("y", integer=True)
        with_commas(axes.yaxis)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure
