"""Finds the faults that only show when a layer's rows are compared. Knows nothing of Spark."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from crashlake.roads import ranges
from crashlake.roads.ranges import Ints
from crashlake.roads.sheets import Rules, Sheets, Strip, network_runs

RULES = {
    "unusable": "No route, no usable milepoint, or dates out of order: the row is ignored.",
    "placeholder_end": "The end is all nines: crashes get the row's values, but it is not screened.",
    "respelt_route": "Another spelling of a route's id: read as that route.",
    "reversed": "The row runs backwards: its ends are swapped.",
    "zero_length": "The row begins where it ends: it is ignored.",
    "duplicate": "The row repeats another: it counts once.",
    "overlap": "The newer row wins, then the later beginning, the shorter row, the larger value.",
    "gap": "The layer has no row here: its values are null.",
    "drift": "Two ends differ by no more than the tolerance: they are one point.",
    "begin_only": "Rows have no end: each stops at the next row, a gap or its assumed length.",
    "off_network": "No base layer has road here: the row is ignored.",
    "cardinal_only": "Values are kept on the cardinal side: this side borrows those it lacks.",
}

_Found = Iterator[tuple[str, Ints, Ints]]


def find_faults(table: pa.Table, rules: Rules) -> pa.Table:
    """The faults with their days. One that lasts over several batches of sheets has a row in each."""
    sheets = Sheets(table, rules)
    place = ["fault", "layer", "_route", "_begin", "_end"]
    days = {"_first_day": "min", "_last_day": "max"}
    return pa.concat_tables(
        pa.concat_tables(_on_sheets(strips, sheets))
        .group_by(place)
        .aggregate(list(days.items()))
        .select([*place, *map("_".join, days.items())])
        .rename_columns([*place, *days])
        for strips in sheets.batches()
    )


def _on_sheets(strips: list[Strip], sheets: Sheets) -> Iterator[pa.Table]:
    road, count = network_runs(strips, sheets.rules.tolerance), len(sheets.rules.layers)
    for strip, lent in zip(strips[:count], strips[count:], strict=True):
        found = (
            *_between_rows(strip, sheets),
            *_against_road(strip, road),
            ("cardinal_only", *_spans(lent.begin, lent.end)),
        )
        yield from (_rows(strip.source.name, *fault, sheets) for fault in found)


def _between_rows(strip: Strip, sheets: Sheets) -> _Found:
    tolerance = sheets.rules.tolerance
    kept = np.flatnonzero(strip.end - strip.begin > tolerance)
    keys = [strip.begin[kept], strip.end[kept]]
    keys += [sheets.ranks[name][strip.row[kept]] for name in strip.source.columns]
    order = np.lexsort(keys[::-1])
    begin, end = keys[0][order], keys[1][order]
    is_new = ranges.changes(*(key[order] for key in keys))
    yield "duplicate", begin[~is_new], end[~is_new]

    begin, end = begin[is_new], end[is_new]
    covered, begin, end = np.maximum.accumulate(end)[:-1], begin[1:], end[1:]
    step = np.where(ranges.line_of(begin) == ranges.line_of(covered), begin - covered, 0)
    is_overlap = step < -tolerance
    yield "overlap", begin[is_overlap], np.minimum(end, covered)[is_overlap]
    is_gap = (step > tolerance) & ~strip.is_open_ended.any()
    yield "gap", covered[is_gap], begin[is_gap]
    is_drift = (step != 0) & (np.abs(step) <= tolerance)
    yield "drift", np.minimum(begin, covered)[is_drift], np.maximum(begin, covered)[is_drift]


def _against_road(strip: Strip, road: tuple[Ints, Ints]) -> _Found:
    road_begin, road_end = road
    following = np.searchsorted(road_end, strip.begin, side="left")
    is_off = np.append(road_begin, np.iinfo(np.int64).max)[following] > strip.end
    yield "off_network", strip.begin[is_off], strip.end[is_off]
    is_used = strip.is_open_ended & ~is_off
    yield "begin_only", *_spans(strip.begin[is_used], strip.end[is_used])


def _spans(begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """From the first to the last of these rows on each sheet."""
    begin, end = np.sort(begin), np.sort(end)
    first, last = ranges.bounds(ranges.changes(ranges.line_of(begin)))
    return begin[first], end[last]


def _rows(layer: str, fault: str, begin: Ints, end: Ints, sheets: Sheets) -> pa.Table:
    sheet = ranges.line_of(begin)
    return pa.table(
        {
            "fault": pa.repeat(fault, len(begin)),
            "layer": pa.repeat(layer, len(begin)),
            "_route": sheets.route[sheet],
            "_begin": ranges.ticks_of(begin),
            "_end": ranges.ticks_of(end),
            "_first_day": sheets.first_day[sheet],
            "_last_day": sheets.last_day[sheet],
        }
    )
