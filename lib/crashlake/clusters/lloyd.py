"""Assign rows, move prototypes, repeat: for many starts in the same passes over the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from crashlake.clusters import kernels
from crashlake.clusters.cells import read_cells
from crashlake.clusters.kernels import TIE, Cells, Indices, Prototypes, Totals
from crashlake.clusters.space import Space
from crashlake.learning.encoding import Floats
from crashlake.learning.shards import Shards
from crashlake.learning.totals import Sums

Pass = Callable[[Prototypes, Indices], Totals]


@dataclass(frozen=True)
class Solution:
    """Where one start ended."""

    centres: Prototypes
    cost: float
    iterations: int

    @property
    def size(self) -> int:
        return len(self.centres.modes)


@dataclass(frozen=True)
class Lloyd:
    """Runs starts to their end, on the sample or on all cells."""

    space: Space
    sample: Cells

    def on_sample(self, starts: Sequence[Prototypes], max_iter: int) -> list[Solution]:
        # Counting only the rows that move leaves rounding in the sums, so a shift is never zero.
        return self._run(starts, _passes(self.sample, self.space, _bounds(starts)), max_iter, 1e-20)

    def on_all(
        self, cells: Shards, starts: Sequence[Prototypes], max_iter: int, tol: float
    ) -> list[Solution]:
        space, bounds = self.space, _bounds(starts)

        def one_pass(centres: Prototypes, active: Indices) -> Totals:
            def count(table: pa.Table) -> Sums:
                return _passes(read_cells(table, space), space, bounds)(centres, active)._asdict()

            return Totals(**cells.total(count))

        return self._run(starts, one_pass, max_iter, max(tol, 1e-20))

    def _run(self, starts: Sequence[Prototypes], one_pass: Pass, max_iter: int, tol: float) -> list[Solution]:
        """A start ends on the prototypes that its last pass measured, so its cost is exact."""
        centres = Prototypes(*(np.concatenate(part) for part in zip(*starts, strict=True)))
        bounds, ended = _bounds(starts), dict[int, Solution]()
        active = np.arange(len(starts))
        for iteration in range(max_iter + 1):
            totals = one_pass(centres, active)
            moved = self._centres_of(totals, centres)
            sizes = np.minimum.reduceat(totals.sizes, bounds[:-1])
            for start in active[sizes[active] == 0]:
                own = slice(bounds[start], bounds[start + 1])
                self._refill(_part(moved, own), totals.sizes[own] == 0)
            is_settled = _is_settled(centres, moved, bounds, tol) | (iteration == max_iter)
            for start in active[is_settled[active]]:
                own = slice(bounds[start], bounds[start + 1])
                ended[start] = Solution(_part(centres, own), float(totals.costs[start]), iteration)
            centres, active = moved, active[~is_settled[active]]
            if not active.size:
                break
        return [ended[start] for start in range(len(starts))]

    def _centres_of(self, totals: Totals, old: Prototypes) -> Prototypes:
        """Modes and means of the known values. Where a cluster has none, its old value stays."""
        modes, least = old.modes.copy(), self.sample.weights.min() * TIE
        for feature, (low, high) in enumerate(pairwise(self.space.offsets)):
            weights = totals.levels[:, low : high - 2]
            most = weights.max(axis=1, keepdims=True)
            commonest = (weights >= most * (1 - TIE)).argmax(axis=1)
            np.copyto(modes[:, feature], commonest, "unsafe", where=most[:, 0] > least)
        means = old.means.copy()
        np.divide(totals.sums, totals.known, out=means, where=totals.known > least)
        return Prototypes(modes, means)

    def _refill(self, centres: Prototypes, is_empty: np.ndarray) -> None:
        """Move each empty prototype, in place, to the sampled row that is worst served."""
        gaps: Floats = kernels.distances(self.sample, centres, self.space.gammas)[~is_empty].min(0)
        for centre in np.flatnonzero(is_empty):
            row = np.argmax(gaps >= gaps.max() * (1 - TIE), keepdims=True)
            new = self.space.as_prototypes(self.sample.take(row))
            centres.modes[centre], centres.means[centre] = new.modes[0], new.means[0]
            gaps = np.minimum(gaps, kernels.distances(self.sample, new, self.space.gammas)[0])


def _passes(cells: Cells, space: Space, bounds: Indices) -> Pass:
    """Passes over `cells` that remember, from one to the next, where each row is."""
    starts, centres = len(bounds) - 1, bounds[-1]
    members = np.full((starts, len(cells.weights)), -1, np.int16)
    totals = Totals(
        sizes=np.zeros(centres, np.int64),
        levels=np.zeros((centres, space.offsets[-1])),
        sums=np.zeros((centres, len(space.scaling))),
        known=np.zeros((centres, len(space.scaling))),
        costs=np.zeros(starts),
    )

    def one_pass(centres: Prototypes, active: Indices) -> Totals:
        kernels.reassign(cells, centres, bounds, active, space.gammas, space.offsets, members, totals)
        return totals

    return one_pass


def _is_settled(old: Prototypes, new: Prototypes, bounds: Indices, tol: float) -> np.ndarray:
    changes = np.add.reduceat((old.modes != new.modes).sum(axis=1), bounds[:-1])
    shifts = np.add.reduceat(np.square(old.means - new.means).sum(axis=1), bounds[:-1])
    return np.asarray((changes == 0) & (shifts <= tol))


def _bounds(starts: Sequence[Prototypes]) -> Indices:
    return np.cumsum([0, *(len(start.modes) for start in starts)])


def _part(centres: Prototypes, rows: slice) -> Prototypes:
    return Prototypes(centres.modes[rows], centres.means[rows])
