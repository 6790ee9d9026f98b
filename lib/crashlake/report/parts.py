"""What a report is made of, and what its sections are made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from crashlake.lake.tables import MODEL_METRICS
from crashlake.lake.words import Format, shortened, span
from crashlake.report.settings import ReportSettings

_LONGEST_CELL = 300


@dataclass(frozen=True)
class Gathered:
    """One job's results, cut down to what a report shows."""

    settings: dict[str, Any]
    frames: dict[str, pd.DataFrame]
    report: ReportSettings

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.frames[name]

    @property
    def metrics(self) -> pd.DataFrame:
        """The job's rows of `model_metrics`."""
        return self.frames[MODEL_METRICS.name]

    def metric(self, model: str, subset: str, metric: str) -> float:
        """NaN if the job did not measure it."""
        rows = self.metrics
        found = rows["value"][
            (rows["model"] == model) & (rows["subset"] == subset) & (rows["metric"] == metric)
        ]
        return float(found.iloc[0]) if len(found) else float("nan")

    def by_subset(self, model: str, metric: str) -> pd.Series:
        rows = self.metrics[(self.metrics["model"] == model) & (self.metrics["metric"] == metric)]
        return rows.set_index("subset")["value"]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    """How to read it."""
    draw: Callable[[], Figure]
    is_folded: bool = False
    """Whether it is detail, which stays closed until it is asked for."""


@dataclass(frozen=True)
class Field:
    """A column of a listing. Without a format, it holds text."""

    heading: str
    column: str
    show: Format | None = None
    has_interval: bool = False
    """Whether to add `<column>_low` and `<column>_high`."""


@dataclass(frozen=True)
class Cell:
    text: str = ""
    interval: str = ""
    order: float | None = None


@dataclass(frozen=True)
class Listing:
    """A table that the reader can sort and search. Columns with no values are left out."""

    title: str
    rows: pd.DataFrame
    fields: Sequence[Field]
    caption: str = ""
    is_folded: bool = False
    most_rows: int = 1000

    @property
    def shown(self) -> list[Field]:
        return [
            each for each in self.fields if each.column in self.rows and self.rows[each.column].notna().any()
        ]

    def cells(self) -> list[list[Cell]]:
        fields = self.shown
        return [
            [_cell(row, each) for each in fields] for row in self.rows.head(self.most_rows).to_dict("records")
        ]


@dataclass
class Section:
    title: str
    about: str
    """What question the section answers, and how."""
    findings: list[str] = field(default_factory=list)
    """Plain sentences. The first also stands at the top of the report."""
    exhibits: list[Chart | Listing] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    """The job's closing summary."""


def _cell(row: dict[Any, Any], column: Field) -> Cell:
    value = row[column.column]
    if pd.isna(value):
        return Cell()
    if column.show is None:
        return Cell(shortened(value, _LONGEST_CELL))
    ends = [row[f"{column.column}_{end}"] for end in ("low", "high") if column.has_interval]
    interval = span(ends[0], ends[1], column.show) if ends and not any(map(pd.isna, ends)) else ""
    return Cell(column.show(value), interval, float(value))
