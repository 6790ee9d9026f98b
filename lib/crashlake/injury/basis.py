"""Features as the columns of a linear model: indicators of levels, and bent lines for numbers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crashlake.injury.training import Features
from crashlake.learning.encoding import Encoder, Floats, numbers

MAX_LEVELS = 40
MIN_ROWS = 10


@dataclass(frozen=True)
class Term:
    """One column: a level's indicator, a number's line, the change of slope at a knot, or its absence."""

    feature: str
    kind: Literal["level", "line", "bend", "missing"]
    at: float = 0.0
    """The level's code, the line's centre, or the knot."""
    scale: float = 1.0
    limits: tuple[float, float] | None = None

    def values(self, column: NDArray[Any]) -> NDArray[Any]:
        if self.kind == "level":
            return column == self.at
        if self.kind == "missing":
            return ~np.isfinite(column)
        distance = ((column.clip(*self.limits) if self.limits else column) - self.at) / self.scale
        return np.where(np.isfinite(distance), distance.clip(0) if self.kind == "bend" else distance, 0)


@dataclass(frozen=True)
class Basis:
    encoder: Encoder
    terms: list[Term]

    @classmethod
    def fit(cls, table: pa.Table, features: Features, exact: Collection[str] = ()) -> "Basis":
        """Rare levels get no column and outliers are clipped, except in the `exact` features."""
        encoder, terms = features.encoder(table, MAX_LEVELS, exact), []
        for name in features.names:
            if name in encoder.levels:
                codes, rows = np.unique(encoder.codes(table, name), return_counts=True)
                # The commonest level is the reference.
                kept = (rows >= (1 if name in exact else MIN_ROWS)) & (codes != codes[rows.argmax()])
                terms += [Term(name, "level", float(code)) for code in codes[kept]]
            else:
                terms += _number_terms(name, numbers(table[name]), name in exact)
        return cls(encoder, terms)

    @cached_property
    def features(self) -> NDArray[np.str_]:
        """The feature behind each column."""
        return np.array([term.feature for term in self.terms], str)

    def matrix(self, table: pa.Table) -> NDArray[np.float32]:
        columns = np.empty((len(self.terms), len(table)), np.float32)
        for name in dict.fromkeys(self.features):
            values = self.encoder.codes(table, name) if name in self.encoder.levels else numbers(table[name])
            for position in np.flatnonzero(self.features == name):
                columns[position] = self.terms[position].values(values)
        return columns.T


def _number_terms(name: str, values: Floats, is_exact: bool) -> Iterator[Term]:
    known = values[np.isfinite(values)]
    if min(len(known), len(values) - len(known)) >= MIN_ROWS:
        yield Term(name, "missing")
    if not len(known) or known.min() == known.max():
        return
    low, high = np.quantile(known, [0.002, 0.998]).tolist()
    limits = None if is_exact or low == high else (low, high)
    known = known.clip(*limits) if limits else known
    scale = float(known.std())
    yield Term(name, "line", float(known.mean()), scale, limits)
    for knot in np.unique(np.quantile(known, [0.2, 0.5, 0.8], method="nearest")):
        if known.min() < knot < known.max():
            yield Term(name, "bend", float(knot), scale, limits)
