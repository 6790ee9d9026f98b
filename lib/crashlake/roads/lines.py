"""Finds the places on centrelines that milepoints stand for. Knows nothing of Spark.

Both kinds of frame have `_route`, and `_begin` and `_end` in ticks. Lines add `_first_day`,
`_last_day` and WKB `geometry` in EPSG:4326, and may run backwards. Targets add `_day`.
"""

import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray

from crashlake.roads import ranges
from crashlake.roads.ranges import Floats, Ints

Shapes = NDArray[np.object_]
_EARTH = pyproj.Geod(ellps="WGS84")
_STEPS_PER_STRETCH = 32


def cut_lines(targets: pd.DataFrame, lines: pd.DataFrame) -> Shapes:
    """Each target's stretch of centreline, towards rising milepoints; None where there is none."""
    target, line, begin, end = _matches(targets, lines)
    target, line, begin, end = (column[end > begin] for column in (target, line, begin, end))
    shapes = np.full(len(targets), None, dtype=object)
    if len(target):
        match, parts = _Vertices(lines).between(line, begin, end)
        shapely.multilinestrings(parts, indices=target[match], out=shapes)
    return shapely.line_merge(shapes, directed=True)


def distances_m(targets: pd.DataFrame, lines: pd.DataFrame) -> Floats:
    """From each target's `longitude` and `latitude` to its `_begin`; NaN where no line is there."""
    target, line, begin, _ = _matches(targets, lines)
    distances = np.full(len(targets), np.nan)
    if len(target):
        vertices = _Vertices(lines)
        x, y = vertices.at(vertices.along(line, begin)).T
        reported = targets[["longitude", "latitude"]].to_numpy()[target].T
        distances[target] = _EARTH.inv(x, y, *reported)[2]
    return distances


def short_lines(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines in unbroken stretches of few vertices, each with its own `_begin` and `_end`."""
    lines = lines[shapely.length(shapely.from_wkb(lines["geometry"])) > 0]
    if lines.empty:
        return lines
    line, begin, end, shapes = _Vertices(lines).stretches()
    return lines.iloc[line].assign(_begin=begin, _end=end, geometry=shapely.to_wkb(shapes))


def _matches(targets: pd.DataFrame, lines: pd.DataFrame) -> tuple[Ints, Ints, Ints, Ints]:
    """(target, line, begin, end) of the disjoint stretches of line that make up each target.

    Of the lines at a target's milepoints, only those nearest in time count.
    """
    routes = pd.factorize(np.concatenate([targets["_route"], lines["_route"]]))[0]
    target_route, line_route = np.split(routes, [len(targets)])
    low, high = (ranges.position(target_route, targets[c].to_numpy()) for c in ("_begin", "_end"))
    ends = np.sort(lines[["_begin", "_end"]].to_numpy(np.int64), axis=1)
    begins, stops = (ranges.position(line_route, end) for end in ends.T)
    first_day, last_day = (lines[c].to_numpy(np.int64) for c in ("_first_day", "_last_day"))
    order = np.lexsort((first_day, stops, begins))
    target, found = ranges.overlapping(begins[order], stops[order], low, high)
    line = order[found]
    begin, end = np.maximum(low[target], begins[line]), np.minimum(high[target], stops[line])

    away = ranges.days_outside(first_day[line], last_day[line], targets["_day"].to_numpy()[target])
    away = np.where((end > begin) | (low == high)[target], away, np.inf)
    is_nearest = away == pd.Series(away).groupby(target).transform("min").to_numpy()
    target, line = target[is_nearest], line[is_nearest]
    begin, end = (ranges.position(target, ranges.ticks_of(x[is_nearest])) for x in (begin, end))
    begin[1:] = np.maximum(begin[1:], np.maximum.accumulate(end)[:-1])
    return target, line, ranges.ticks_of(begin), ranges.ticks_of(end)


class _Vertices:
    """All lines' vertices, towards rising milepoints, with the distance along one shared path."""

    def __init__(self, lines: pd.DataFrame) -> None:
        parts, owner = shapely.get_parts(shapely.from_wkb(lines["geometry"]), return_index=True)
        xy, part = shapely.get_coordinates(parts, return_index=True)
        line, index = owner[part], np.arange(len(part))
        ends = lines[["_begin", "_end"]].to_numpy(np.int64)
        order = np.lexsort((np.where(ends[line, 0] > ends[line, 1], -index, index), line))
        self._xy, self._part, self._line = xy[order], part[order], line
        self._low, self._high = np.sort(ends, axis=1).T

        # The jump between a line's parts counts as distance: milepoints run on through such gaps.
        steps = np.append(0, _EARTH.line_lengths(*self._xy.T))
        self._distance = np.cumsum(np.where(ranges.changes(line), 1, steps))
        every = np.arange(len(lines))
        self._from = self._distance[np.searchsorted(line, every).clip(max=len(line) - 1)]
        self._to = self._distance[np.searchsorted(line, every, side="right") - 1]

    def along(self, line: Ints, ticks: Ints) -> Floats:
        share = (ticks - self._low[line]) / (self._high[line] - self._low[line])
        return self._from[line] * (1 - share) + self._to[line] * share

    def at(self, distance: Floats) -> Floats:
        return np.column_stack([np.interp(distance, self._distance, axis) for axis in self._xy.T])

    def stretches(self) -> tuple[Ints, Ints, Ints, Shapes]:
        """(line, begin, end, line string) of each run of `_STEPS_PER_STRETCH` steps within a part."""
        opens, closes = ranges.bounds(ranges.changes(self._part))
        part, index = ranges.expand(np.zeros_like(opens), -((opens - closes) // _STEPS_PER_STRETCH))
        first = opens[part] + index * _STEPS_PER_STRETCH
        last = np.minimum(first + _STEPS_PER_STRETCH, closes[part])
        has_length = self._distance[last] > self._distance[first]
        first, last = first[has_length], last[has_length]
        line = self._line[first]
        share = (self._distance[[first, last]] - self._from[line]) / (self._to - self._from)[line]
        begin, end = np.rint(self._low[line] + share * (self._high - self._low)[line]).astype(np.int64)
        stretch, vertex = ranges.expand(first, last + 1)
        return line, begin, end, shapely.linestrings(self._xy[vertex], indices=stretch)

    def between(self, line: Ints, begin: Ints, end: Ints) -> tuple[Ints, Shapes]:
        """The line strings from each begin to its end, with the index that each one answers."""
        first, last = ranges.bounds(ranges.changes(self._part))
        opens, closes = self._distance[first], self._distance[last]
        low, high = self.along(line, begin), self.along(line, end)
        match, part = ranges.overlapping(opens, closes, low, high)
        low, high = np.maximum(low[match], opens[part]), np.minimum(high[match], closes[part])
        match, low, high = match[high > low], low[high > low], high[high > low]
        piece, vertex = ranges.expand(
            np.searchsorted(self._distance, low, side="right") - 1,
            np.searchsorted(self._distance, high, side="left") + 1,
        )
        points = self.at(self._distance[vertex].clip(low[piece], high[piece]))
        # Rounding to about a centimetre lets neighbouring parts meet exactly.
        return match, shapely.linestrings(points.round(7), indices=piece)
