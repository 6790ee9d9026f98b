"""Array arithmetic on ranges of milepoints and days.

Milepoints are whole millionths of a mile ("ticks"), so that equal means equal. Many routes are laid
end to end on one number line, which lets one sort or one search serve them all.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.signedinteger]
Floats = NDArray[np.floating]
Numbers = NDArray[np.number]
Flags = NDArray[np.bool_]

TICKS_PER_MILE = 1_000_000
MAX_MILEPOINT = 100_000
EARLIEST_DAY = -719_162  # 0001-01-01, in days since 1970
LATEST_DAY = 2_932_896  # 9999-12-31
_LINE_BITS = 38
_LINE_ZERO = 1 << (_LINE_BITS - 1)


def to_ticks(miles: ArrayLike) -> Ints:
    return np.floor(np.asarray(miles, dtype=float) * TICKS_PER_MILE + 0.5).astype(np.int64)


def position(line: Ints, ticks: Ints) -> Ints:
    """Where a tick of the line with this index falls on the shared number line."""
    return (line.astype(np.int64) << _LINE_BITS) + (ticks + _LINE_ZERO)


def line_of(positions: Ints) -> Ints:
    return positions >> _LINE_BITS


def ticks_of(positions: Ints) -> Ints:
    return (positions & ((1 << _LINE_BITS) - 1)) - _LINE_ZERO


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every integer of every half-open range, as (index of the range, integer)."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, np.arange(len(owners)) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def changes(*columns: NDArray[np.generic]) -> Flags:
    """True on the first row, and wherever a column differs from the row before."""
    changed = np.zeros(len(columns[0]), dtype=bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def bounds(is_first: Flags) -> tuple[Ints, Ints]:
    """First and last row of each group, given the rows that start one."""
    return np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))


def runs(begins: Ints, ends: Ints, tolerance: int) -> tuple[Ints, Ints]:
    """The union of ranges, in order. Ranges that come within the tolerance are joined."""
    order = np.argsort(begins)
    begins, farthest = begins[order], np.maximum.accumulate(ends[order])
    is_first = np.ones(len(begins), dtype=bool)
    is_first[1:] = begins[1:] > farthest[:-1] + tolerance
    first, last = bounds(is_first)
    return begins[first], farthest[last]


def reach(begins: Ints, ends: Ints, tolerance: int) -> tuple[Ints, Ints]:
    """The half-open range of points that belongs to each of these ordered, disjoint pieces.

    A shared boundary belongs to the piece that starts there, and a run keeps its last milepoint.
    """
    starts = begins - tolerance
    stops = ends + tolerance + 1
    stops[:-1] = np.minimum(stops[:-1], starts[1:])
    return starts, stops


def containing(starts: Ints, stops: Ints, points: Ints) -> Ints:
    """Index of the ordered, disjoint, half-open range that holds each point, or -1."""
    found = np.searchsorted(starts, points, side="right") - 1
    return np.where(points < np.append(stops, 0)[found], found, -1)


def overlapping(begins: Numbers, ends: Numbers, lows: Numbers, highs: Numbers) -> tuple[Ints, Ints]:
    """The pairs (query, range) that overlap or touch, in order. The ranges are ordered by beginning.

    In each pair one begins within the other, so the work follows the pairs however long a range is.
    """
    outer_query, inner_range = expand(np.searchsorted(begins, lows), np.searchsorted(begins, highs, "right"))
    by_low = np.argsort(lows)
    outer_range, inner_query = expand(*(np.searchsorted(lows[by_low], x, "right") for x in (begins, ends)))
    queries, found = np.append(by_low[inner_query], outer_query), np.append(outer_range, inner_range)
    order = np.argsort(queries, kind="stable")
    return queries[order], found[order]


def share_time(first_days: Ints, last_days: Ints, is_first: Flags) -> tuple[Ints, Ints]:
    """Stretch each group's ordered, disjoint periods so that any day is in the nearest one.

    A day midway between two periods goes to the earlier.
    """
    midpoints = (last_days + np.roll(first_days, -1)) // 2
    return (
        np.where(is_first, EARLIEST_DAY, np.roll(midpoints, 1) + 1),
        np.where(np.roll(is_first, -1), LATEST_DAY, midpoints),
    )


def days_outside(first_days: Ints, last_days: Ints, days: Ints) -> Ints:
    """How many days each day lies before or after its period."""
    return np.maximum(0, np.maximum(first_days - days, days - last_days))


def batches(weights: Ints, limit: int) -> Iterator[tuple[int, int]]:
    """Consecutive (start, stop) ranges of items, each weighing about `limit` at most."""
    first, last = bounds(changes(np.cumsum(weights) // limit))
    return zip(first.tolist(), (last + 1).tolist(), strict=True)
