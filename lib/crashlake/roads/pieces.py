"""The overlay itself: cuts whole routes into uniform pieces. Knows nothing of Spark."""

import numpy as np
import pyarrow as pa

from crashlake.roads import ranges
from crashlake.roads.ranges import Flags, Ints
from crashlake.roads.sheets import Rules, Sheets, Strip

Pieces = dict[str, Ints]
"""Arrays of equal length. Under a value column's name is the table row that supplies it, or -1."""

PIECE_COLUMNS = (
    "_route",
    "_begin",
    "_end",
    "_first_day",
    "_last_day",
    "_start",
    "_stop",
    "_since",
    "_until",
    "_has_cardinal_side",
)


def overlay_routes(table: pa.Table, rules: Rules) -> pa.Table:
    """Overlay the rows of whole routes (see `Sheets` for the columns).

    A result row describes the segment from `_begin` to `_end` between `_first_day` and
    `_last_day`, and answers for points in [`_start`, `_stop`) on days from `_since` to `_until`.
    No two rows answer for the same point and day. A segment has one row for its own days, and
    further rows where it stands in for days on which a place has no road.
    """
    sheets = Sheets(table, rules)
    # Merging each batch first keeps a long route with many dates from filling the memory.
    batches = [_merge_in_time(_cut(strips, sheets), sheets) for strips in sheets.batches()]
    pieces = _merge_in_time(_concatenate(batches), sheets) if batches[1:] else batches[0]
    pieces |= {"_since": pieces["_first_day"], "_until": pieces["_last_day"]}
    if (pieces["_until"] - pieces["_since"] < ranges.LATEST_DAY - ranges.EARLIEST_DAY).any():
        pieces = _concatenate([pieces, *_stand_ins(pieces)])
    pieces["_has_cardinal_side"] = _has_cardinal_side(pieces, table).astype(np.int64)
    values = {name: table[name].take(pa.array(pieces[name], mask=pieces[name] < 0)) for name in rules.columns}
    return pa.table({name: pieces[name] for name in PIECE_COLUMNS} | values)


def _cut(strips: list[Strip], sheets: Sheets) -> Pieces:
    """Cut at every row's ends, then join the neighbours that have equal values."""
    cuts, spans = _cut_points(strips, sheets.rules.tolerance)
    is_road = np.zeros(len(cuts), dtype=bool)
    suppliers: Pieces = {}
    for strip, (first, stop) in zip(strips, spans, strict=True):
        if not len(strip.row) and all(name in suppliers for name in strip.source.columns):
            continue
        owners, covered = ranges.expand(first, stop)
        winner = np.full(len(cuts), -1, dtype=np.int32)
        winner[covered] = strip.row[owners]  # of repeated indices, NumPy assigns the last
        if strip.source.is_base:
            is_road[covered[~strip.is_open_ended[owners]]] = True
        for name in strip.source.columns:
            known = suppliers.get(name)
            suppliers[name] = (
                winner if known is None else np.where(sheets.ranks[name][known] < 0, winner, known)
            )

    ranks = (sheets.ranks[name][rows] for name, rows in suppliers.items())
    first, last = ranges.bounds(ranges.changes(is_road, *ranks))
    first, last = first[is_road[first]], last[is_road[first]]
    begin, end = cuts[first], cuts[last + 1]
    start, stop = ranges.reach(begin, end, sheets.rules.tolerance)
    sheet = ranges.line_of(begin)
    return {
        "_route": sheets.route[sheet],
        "_first_day": sheets.first_day[sheet],
        "_last_day": sheets.last_day[sheet],
        "_begin": ranges.ticks_of(begin),
        "_end": ranges.ticks_of(end),
        "_start": ranges.ticks_of(start),
        "_stop": ranges.ticks_of(stop),
    } | {name: rows[first] for name, rows in suppliers.items()}


def _cut_points(strips: list[Strip], tolerance: int) -> tuple[Ints, list[tuple[Ints, Ints]]]:
    """The distinct ends of all rows, and each row's begin and end as indices into them."""
    ends = [end for strip in strips for end in (strip.begin, strip.end)]
    points = np.concatenate(ends)
    order = np.argsort(points, kind="stable")  # merges the nearly sorted strips
    points = points[order]
    is_new = np.ones(len(points), dtype=bool)
    is_new[1:] = np.diff(points) > tolerance
    index = np.empty(len(points), dtype=np.int64)
    index[order] = np.cumsum(is_new) - 1
    parts = np.split(index, np.cumsum([len(end) for end in ends])[:-1])
    return points[is_new], list(zip(parts[::2], parts[1::2], strict=True))


def _merge_in_time(pieces: Pieces, sheets: Sheets) -> Pieces:
    """Make one segment of a piece that stays the same from one sheet to the next."""
    if not sheets.is_dated:
        return pieces
    place = ("_route", "_begin", "_end", "_stop")
    # The sheets of a route are already in order of time, and the sort is stable.
    pieces = _take(pieces, np.lexsort([pieces[name] for name in reversed(place)]))
    is_first = ranges.changes(
        *(pieces[name] for name in place),
        *(ranks[pieces[name]] for name, ranks in sheets.ranks.items()),
    )
    is_first[1:] |= pieces["_first_day"][1:] != pieces["_last_day"][:-1] + 1
    first, last = ranges.bounds(is_first)
    return _take(pieces, first) | {"_last_day": pieces["_last_day"][last]}


def _stand_ins(pieces: Pieces) -> list[Pieces]:
    """Rows that answer, with the segment nearest in time, for days when a place has no road."""
    line = np.unique(pieces["_route"], return_inverse=True)[1]
    start, stop = ranges.position(line, pieces["_start"]), ranges.position(line, pieces["_stop"])
    cuts = np.unique(np.concatenate([start, stop]))
    piece, cell = ranges.expand(np.searchsorted(cuts, start), np.searchsorted(cuts, stop))
    order = np.argsort(ranges.position(cell, pieces["_first_day"][piece]))
    piece, cell = piece[order], cell[order]
    first_day, last_day = pieces["_first_day"][piece], pieces["_last_day"][piece]
    since, until = ranges.share_time(first_day, last_day, ranges.changes(cell))

    def answering(since: Ints, until: Ints) -> Pieces:
        needed = since <= until
        return _take(pieces, piece[needed]) | {
            "_start": ranges.ticks_of(cuts[cell[needed]]),
            "_stop": ranges.ticks_of(cuts[cell[needed] + 1]),
            "_since": since[needed],
            "_until": until[needed],
        }

    return [answering(since, first_day - 1), answering(last_day + 1, until)]


def _has_cardinal_side(pieces: Pieces, table: pa.Table) -> Flags:
    """Whether each piece is on a non-cardinal side, beside road that the cardinal side has on some day."""
    route, cardinal = (table[name].to_numpy() for name in ("_route", "_cardinal_route"))
    other_sides, example = np.unique(route[route != cardinal], return_index=True)
    cardinals, line_of_side = np.unique(cardinal[route != cardinal][example], return_inverse=True)

    def place(rows: Flags, line: Ints) -> list[Ints]:
        return [ranges.position(line, pieces[end][rows]) for end in ("_begin", "_end")]

    is_other, is_cardinal = (np.isin(pieces["_route"], routes) for routes in (other_sides, cardinals))
    begin, end = place(is_other, line_of_side[np.searchsorted(other_sides, pieces["_route"][is_other])])
    lows, highs = place(is_cardinal, np.searchsorted(cardinals, pieces["_route"][is_cardinal]))
    is_beside = np.zeros_like(is_other)
    # Of the pieces that begin before its end, not all have ended by its beginning.
    is_beside[is_other] = np.searchsorted(np.sort(lows), end) > np.searchsorted(
        np.sort(highs), begin, "right"
    )
    return is_beside


def _take(pieces: Pieces, rows: Ints) -> Pieces:
    return {name: column[rows] for name, column in pieces.items()}


def _concatenate(parts: list[Pieces]) -> Pieces:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
