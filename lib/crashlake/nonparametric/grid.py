"""Kernel sums over cells, factored so that their cost is far below one term for each pair.

The features are cut into two groups. The distinct patterns of one group number the grid's rows,
those of the other its columns, and the sums at every cell are `K_rows @ weights @ K_columns`.
With no features in the second group this is the plain sum over pairs, so there is one algorithm.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil
from typing import Self

import numpy as np

from crashlake.nonparametric.cells import Cells, patterns, refine
from crashlake.nonparametric.features import Array, Positions
from crashlake.nonparametric.kernels import ProductKernel, Terms

BLOCK_ENTRIES = 2**20
MAX_GRID_ENTRIES = 2**22
# Measured: one kernel entry, with its gradient, costs about this many multiply-adds in BLAS.
ENTRY_COST = 100


@dataclass(frozen=True)
class Axis:
    """The distinct patterns that some points have in one group of features."""

    features: Sequence[int]
    terms: Terms
    pattern_of: Positions

    @classmethod
    def of(cls, kernel: ProductKernel, points: Array, features: Sequence[int]) -> Self:
        pattern_of, first = patterns(points[:, features])
        return cls(features, kernel.terms(points[first], features), pattern_of)

    def __len__(self) -> int:
        return len(self.terms.left)


class Grid:
    """Class weights laid out as (row pattern, class, column pattern)."""

    def __init__(self, kernel: ProductKernel, cells: Cells) -> None:
        self.kernel = kernel
        row_features, column_features = _cheapest_cut(cells)
        self.rows = Axis.of(kernel, cells.points, row_features)
        self.columns = Axis.of(kernel, cells.points, column_features)
        self.weights = np.zeros((len(self.rows), cells.weights.shape[1], len(self.columns)))
        self.weights[self.rows.pattern_of, :, self.columns.pattern_of] = cells.weights

    @property
    def cost_in_pairs(self) -> float:
        """The work of one pass, as the number of pairs that a plain sum does in the same time."""
        return _cost(len(self.rows), len(self.columns), self.weights.shape[1]) / ENTRY_COST

    def blocks(self, rows: Axis) -> list[tuple[slice, Positions]]:
        """Runs of row patterns whose kernels fit in one block, each with the points that it holds."""
        longest = max(1, BLOCK_ENTRIES // max(len(self.rows), self.weights[0].size))
        step = ceil(len(rows) / ceil(len(rows) / longest))  # even, so that threads finish together
        starts = range(0, len(rows), step)
        order = np.argsort(rows.pattern_of, kind="stable")
        members = np.split(order, np.searchsorted(rows.pattern_of[order], starts[1:]))
        return [(slice(at, at + step), held) for at, held in zip(starts, members, strict=True)]

    def along_rows(self, row_kernel: Array) -> Array:
        """The weights smoothed over the row features."""
        return np.tensordot(row_kernel, self.weights, 1)

    def sums(self, points: Array, rates: Array) -> Array:
        """The kernel-weighted total of each class at each point."""
        sums = np.empty((len(points), self.weights.shape[1]))
        for chunk in chunks(len(points), self.weights[0].size + self.rows.terms.left.shape[1]):
            sums[chunk] = self._chunk_sums(points[chunk], rates)
        return sums

    def _chunk_sums(self, points: Array, rates: Array) -> Array:
        rows = Axis.of(self.kernel, points, self.rows.features)
        columns = Axis.of(self.kernel, points, self.columns.features)
        column_kernel = columns.terms.kernel(self.columns.terms, rates)
        sums = np.empty((len(points), self.weights.shape[1]))
        for block, held in self.blocks(rows):
            smoothed = self.along_rows(rows.terms[block].kernel(self.rows.terms, rates))
            sums[held] = np.einsum(
                "ikc,ic->ik",
                smoothed[rows.pattern_of[held] - block.start],
                column_kernel[columns.pattern_of[held]],
            )
        return sums


def chunks(length: int, entries_each: int) -> Iterator[slice]:
    """Cuts a range into pieces that fill a few blocks at most."""
    step = max(1, 4 * BLOCK_ENTRIES // entries_each)
    return (slice(start, start + step) for start in range(0, length, step))


def _cost(rows: int, columns: int, classes: int) -> float:
    products = classes * rows * columns * (2 * rows + 3 * columns + ENTRY_COST)
    return ENTRY_COST * (rows**2 + columns**2) + products


def _cheapest_cut(cells: Cells) -> tuple[list[int], list[int]]:
    """Orders the features by their number of values and cuts the list where a pass costs least."""
    columns = cells.points.T
    order = sorted(range(len(columns)), key=lambda index: -len(np.unique(columns[index])))

    def pattern_counts(features: list[int]) -> list[int]:
        one_group = np.zeros(len(cells.points), np.intp)
        numbers = accumulate(columns[features], refine, initial=one_group)
        return [int(number.max()) + 1 for number in numbers]

    before, after = pattern_counts(order), pattern_counts(order[::-1])[::-1]

    def cost_of(cut: int) -> float:
        fewer, more = sorted((before[cut], after[cut]))
        fits = fewer == 1 or fewer * more <= MAX_GRID_ENTRIES
        return _cost(more, fewer, cells.weights.shape[1]) if fits else np.inf

    cut = min(range(len(order)), key=cost_of)
    first, second = order[:cut], order[cut:]
    return (first, second) if before[cut] > after[cut] else (second, first)
