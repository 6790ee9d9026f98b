"""Lays layer rows out on sheets. A sheet is one route over a period in which no row changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crashlake.roads import ranges
from crashlake.roads.ranges import EARLIEST_DAY, LATEST_DAY, Flags, Ints

EXTENTS = ("interval", "until_next", "point")
INTERVAL, UNTIL_NEXT, POINT = range(len(EXTENTS))
_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Layer:
    """What is known of a whole layer, beyond the routes in one partition."""

    name: str
    columns: tuple[str, ...]
    cardinal_columns: tuple[str, ...] = ()
    is_base: bool = True
    periods: tuple[tuple[int, int], ...] = ((EARLIEST_DAY, LATEST_DAY),)
    """The ordered, inclusive spans of days on which the layer has rows."""


@dataclass(frozen=True)
class Rules:
    """Everything that the overlay needs besides the rows. Lengths are in ticks."""

    layers: tuple[Layer, ...]
    tolerance: int
    point_length: int

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for layer in self.layers for name in layer.columns))

    @property
    def sources(self) -> tuple[Layer, ...]:
        """The layers, and then each one again as the non-cardinal side borrows it."""
        borrowed = (replace(x, columns=x.cardinal_columns, is_base=False) for x in self.layers)
        return (*self.layers, *borrowed)


@dataclass(frozen=True)
class Strip:
    """One source's rows on a batch of sheets. Where rows overlap, the later one wins."""

    source: Layer
    row: Ints
    begin: Ints
    end: Ints
    is_open_ended: Flags


class Sheets:
    """The rows of some whole routes, and the sheets that they make.

    `table` has the value columns, and `_route`, `_cardinal_route`, `_layer`, `_extent`, `_begin`,
    `_end` (not below `_begin`), `_first_day` and `_last_day` as integers without nulls.
    """

    def __init__(self, table: pa.Table, rules: Rules) -> None:
        self.rules = rules
        self.ranks = {name: _ranks(table[name]) for name in rules.columns}
        self._row, route, self._source = _with_borrowed_rows(table, rules)
        self._extent, self._begin, self._end, self._since, until = (
            table[name].to_numpy().astype(np.int64, copy=False)[self._row]
            for name in ("_extent", "_begin", "_end", "_first_day", "_last_day")
        )
        first_day, last_day = _stretch_editions(self._source, self._since, until, rules)

        encoded = pc.dictionary_encode(pa.array(route))
        line = encoded.indices.to_numpy()
        opens, closes = ranges.position(line, first_day), ranges.position(line, last_day + 1)
        breaks = np.sort(pc.unique(pa.array(np.concatenate([opens, closes]))).to_numpy())
        self._first_sheet = np.searchsorted(breaks, opens)
        self._stop_sheet = np.searchsorted(breaks, closes)
        self.route: Ints = encoded.dictionary.to_numpy()[ranges.line_of(breaks)]
        self.first_day = ranges.ticks_of(breaks)
        self.last_day = np.roll(self.first_day, -1) - 1
        self.is_dated = len(breaks) > 2 * len(encoded.dictionary)

    def batches(self) -> Iterator[list[Strip]]:
        """A strip for each source, a bounded number of rows at a time."""
        count = len(self.route)
        entering = np.bincount(self._first_sheet, minlength=count)
        rows_on_sheet = np.cumsum(entering - np.bincount(self._stop_sheet, minlength=count))
        members = [np.flatnonzero(self._source == i) for i in range(len(self.rules.sources))]
        for start, stop in ranges.batches(rows_on_sheet, _ROWS_AT_ONCE):
            strips = [
                self._strip(source, rows, start, stop)
                for source, rows in zip(self.rules.sources, members, strict=True)
            ]
            yield _close_open_ends(strips, self.rules)

    def _strip(self, source: Layer, members: Ints, start: int, stop: int) -> Strip:
        owners, sheet = ranges.expand(
            np.maximum(self._first_sheet[members], start),
            np.minimum(self._stop_sheet[members], stop),
        )
        members = members[owners]
        row, extent = self._row[members], self._extent[members]
        is_open_ended = extent != INTERVAL
        begin = ranges.position(sheet, self._begin[members])
        end = ranges.position(sheet, self._end[members])
        if is_open_ended.any():
            end = np.where(extent == POINT, begin + self.rules.point_length, end)
            end = np.where(extent == UNTIL_NEXT, ranges.position(sheet + 1, np.zeros_like(sheet)), end)
        values = [self.ranks[name][row] for name in reversed(source.columns)]
        order = np.lexsort((*values, -end, begin, self._since[members]))
        return Strip(source, row[order], begin[order], end[order], is_open_ended[order])


def network_runs(strips: list[Strip], tolerance: int) -> tuple[Ints, Ints]:
    """The unbroken stretches of road, according to the base layers."""
    begins, ends = [], []
    for strip in strips:
        counts = strip.source.is_base & ~strip.is_open_ended & (strip.end - strip.begin > tolerance)
        begins.append(strip.begin[counts])
        ends.append(strip.end[counts])
    return ranges.runs(np.concatenate(begins), np.concatenate(ends), tolerance)


def _close_open_ends(strips: list[Strip], rules: Rules) -> list[Strip]:
    """End each begin-only row at the next row or the next gap in the road, if not before."""
    if not any(strip.is_open_ended.any() for strip in strips):
        return strips
    _, run_ends = network_runs(strips, rules.tolerance)
    never = np.iinfo(np.int64).max

    def close(strip: Strip) -> Strip:
        begins = np.sort(strip.begin)
        following = np.searchsorted(begins, strip.begin + rules.tolerance, side="right")
        run = np.searchsorted(run_ends, strip.begin - rules.tolerance)
        run_end = np.append(run_ends, never)[run]
        has_road = ranges.line_of(run_end) == ranges.line_of(strip.begin)
        end = np.minimum(strip.end, np.minimum(np.append(begins, never)[following], run_end))
        end = np.where(has_road, np.maximum(end, strip.begin), strip.begin)
        return replace(strip, end=np.where(strip.is_open_ended, end, strip.end))

    return [close(strip) if strip.is_open_ended.any() else strip for strip in strips]


def _ranks(column: pa.ChunkedArray) -> Ints:
    """Each value's rank among the column's values, -1 for null. Row -1 reads as null too."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    rank = np.argsort(pc.sort_indices(encoded.dictionary).to_numpy()).astype(np.int32)
    ranks = np.full(len(column) + 1, -1, dtype=np.int32)
    is_known = encoded.indices.is_valid().to_numpy(zero_copy_only=False)
    ranks[:-1][is_known] = rank[encoded.indices.drop_null().to_numpy()]
    return ranks


def _with_borrowed_rows(table: pa.Table, rules: Rules) -> tuple[Ints, Ints, Ints]:
    """(row, route, source) of every row, and of its copy on the road's non-cardinal side."""
    route, cardinal, layer = (table[c].to_numpy() for c in ("_route", "_cardinal_route", "_layer"))
    is_other_side = route != cardinal
    divided, example = np.unique(cardinal[is_other_side], return_index=True)
    lends = np.array([bool(x.cardinal_columns) for x in rules.layers])[layer]
    lent = np.flatnonzero(lends & np.isin(route, divided))
    other_side = route[is_other_side][example][np.searchsorted(divided, route[lent])]
    return (
        np.concatenate([np.arange(len(route)), lent]),
        np.concatenate([route, other_side]),
        np.concatenate([layer, layer[lent] + len(rules.layers)]),
    )


def _stretch_editions(source: Ints, first: Ints, last: Ints, rules: Rules) -> tuple[Ints, Ints]:
    """On days when a layer has no rows at all, those in force on its nearest day stand in."""
    first, last = first.copy(), last.copy()
    for index, layer in enumerate(rules.sources):
        if layer.periods == ((EARLIEST_DAY, LATEST_DAY),):
            continue
        opens, closes = np.array(layer.periods).T
        since, until = ranges.share_time(opens, closes, np.arange(len(opens)) == 0)
        rows = np.flatnonzero(source == index)
        period = np.searchsorted(closes, first[rows])
        first[rows] = np.where(first[rows] == opens[period], since[period], first[rows])
        last[rows] = np.where(last[rows] == closes[period], until[period], last[rows])
    return first, last
