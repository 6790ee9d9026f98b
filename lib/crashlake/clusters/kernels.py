"""The inner loops of k-prototypes, compiled.

Rows are columns of `codes` (categorical) and `values` (numeric). They are taken in blocks that
fit the processor's first cache, and every loop over a block compiles to vector instructions.
Categories are compared, never expanded, so a column of thousands of levels costs no more than one
of two.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crashlake.learning.compiling import compiled
from crashlake.learning.encoding import MISSING, Floats

BLOCK = 512
# Differences this small come from the order of additions. Ties go to the lower number.
TIE = 1e-9

Codes = NDArray[np.int16]
Indices = NDArray[np.int64]


class Cells(NamedTuple):
    """Distinct rows with their weights."""

    codes: Codes
    """(categorical features, rows); `MISSING` where unknown."""
    values: Floats
    """(numeric features, rows); NaN where unknown."""
    weights: Floats

    def take(self, rows: Indices) -> "Cells":
        return Cells(self.codes.take(rows, 1), self.values.take(rows, 1), self.weights[rows])


class Prototypes(NamedTuple):
    """Cluster centres, one to a row."""

    modes: Codes
    means: Floats


class Totals(NamedTuple):
    """What the rows of each prototype add up to."""

    sizes: Indices
    levels: Floats
    """The weight of every level, with the features side by side."""
    sums: Floats
    known: Floats
    """The weight of the rows in each of `sums`."""
    costs: Floats
    """One for each start."""


@compiled
def _measure(cells: Cells, first: int, modes: Codes, means: Floats, gammas: Floats, out: Floats) -> None:
    """Fill `out` with the distances from one prototype to the rows from `first` on."""
    out[:] = 0.0
    for feature in range(len(modes)):
        codes, mode, gamma = cells.codes[feature, first:], modes[feature], gammas[feature]
        for row in range(len(out)):
            out[row] += gamma if (codes[row] != mode) & (codes[row] != MISSING) else 0.0
    for feature in range(len(means)):
        values, mean = cells.values[feature, first:], means[feature]
        for row in range(len(out)):
            gap = values[row] - mean
            out[row] += 0.0 if np.isnan(gap) else gap * gap


@compiled
def _nearest_in_block(
    cells: Cells, first: int, centres: Prototypes, gammas: Floats, labels: Indices, best: Floats
) -> None:
    found = np.empty(len(best))
    best[:] = np.inf
    for centre in range(len(centres.modes)):
        _measure(cells, first, centres.modes[centre], centres.means[centre], gammas, found)
        for row in range(len(best)):
            is_nearer = found[row] < best[row] * (1 - TIE)
            labels[row] = centre if is_nearer else labels[row]
            best[row] = found[row] if is_nearer else best[row]


@compiled
def distances(cells: Cells, centres: Prototypes, gammas: Floats) -> Floats:
    """From every prototype to every row."""
    out = np.empty((len(centres.modes), len(cells.weights)))
    for centre in range(len(out)):
        _measure(cells, 0, centres.modes[centre], centres.means[centre], gammas, out[centre])
    return out


@compiled
def nearest(cells: Cells, centres: Prototypes, gammas: Floats) -> tuple[Indices, Floats]:
    """Each row's nearest prototype, and the distance to it."""
    labels, best = np.zeros(len(cells.weights), np.int64), np.empty(len(cells.weights))
    for first in range(0, len(best), BLOCK):
        block = slice(first, first + BLOCK)
        _nearest_in_block(cells, first, centres, gammas, labels[block], best[block])
    return labels, best


@compiled
def _add_rows(
    cells: Cells, rows: Indices, centres: Indices, sign: int, offsets: Indices, totals: Totals
) -> None:
    codes, values = cells.codes, cells.values
    sizes, levels, sums, known, _ = totals
    for position in range(len(rows)):
        row, centre = rows[position], centres[position]
        weight = sign * cells.weights[row]
        sizes[centre] += sign
        for feature in range(len(codes)):
            levels[centre, offsets[feature] + codes[feature, row]] += weight
        for feature in range(len(values)):
            if not np.isnan(values[feature, row]):
                sums[centre, feature] += weight * values[feature, row]
                known[centre, feature] += weight


@compiled
def reassign(
    cells: Cells,
    centres: Prototypes,
    bounds: Indices,
    starts: Indices,
    gammas: Floats,
    offsets: Indices,
    members: Codes,
    totals: Totals,
) -> None:
    """Move rows to their nearest prototype in each of `starts`, and keep `totals` in step.

    Start s owns the prototypes from `bounds[s]` up to `bounds[s + 1]`. `members[s]` holds each
    row's last cluster, or -1, so only the rows that move are counted again.
    """
    totals.costs[starts] = 0.0
    for first in range(0, len(cells.weights), BLOCK):
        size = min(BLOCK, len(cells.weights) - first)
        labels, best = np.zeros(size, np.int64), np.empty(size)
        moved, left, joined = np.empty((3, size), np.int64)
        for start in starts:
            low, high = bounds[start], bounds[start + 1]
            own = Prototypes(centres.modes[low:high], centres.means[low:high])
            _nearest_in_block(cells, first, own, gammas, labels, best)
            last, weights, cost, count = members[start, first:], cells.weights[first:], 0.0, 0
            is_placed = last[0] >= 0
            for row in range(size):
                cost += weights[row] * best[row]
                if last[row] != labels[row]:
                    moved[count], left[count] = first + row, low + last[row]
                    joined[count], last[row] = low + labels[row], labels[row]
                    count += 1
            totals.costs[start] += cost
            if is_placed:
                _add_rows(cells, moved[:count], left, -1, offsets, totals)
            _add_rows(cells, moved[:count], joined, 1, offsets, totals)
