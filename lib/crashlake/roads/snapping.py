"""Checks coordinates and moves them to the right centreline. Knows nothing of Spark."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray

from crashlake.roads import ranges
from crashlake.roads.lines import short_lines
from crashlake.roads.ranges import Flags, Floats
from crashlake.roads.route_ids import name_key, number_key
from crashlake.roads.settings import LocateSettings

TILE_DEGREES = 0.25
_METRES_PER_DEGREE = 110_000  # rounded down, so that margins err on the wide side
_OTHER_DATE_M = 10  # about as far as two editions draw the same road apart

Bounds = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""


def repair_coordinates(x: Floats, y: Floats, is_placeholder: Flags, crs: str, bounds: Bounds) -> pd.DataFrame:
    """`longitude` and `latitude` in EPSG:4326, NaN if unusable, and `coordinate_status`.

    A point outside the bounds is tried with its axes swapped, and with its signs mended.
    """
    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    is_whole = (x == np.round(x)) & (y == np.round(y)) & pyproj.CRS(crs).is_geographic
    is_placeholder = is_placeholder | is_whole | (x == 0) | (y == 0) | (np.abs(x) == np.abs(y))
    status = np.select(
        [np.isnan(x) | np.isnan(y), is_placeholder],
        ["missing", "placeholder"],
        "outside_network",
    ).astype(object)
    west, south, east, north = bounds
    repaired = np.full((2, len(x)), np.nan)
    readings = (
        ("as_reported", x, y),
        ("swapped", y, x),
        ("sign_mended", -x, y),
        ("sign_mended", x, -y),
        ("swapped", -y, x),
    )
    for reading, across, up in readings:
        rows = np.flatnonzero(status == "outside_network")
        longitude, latitude = to_degrees.transform(across[rows].tolist(), up[rows].tolist())
        points = np.array([longitude, latitude])
        fits = (((west, south) <= points.T) & ((east, north) >= points.T)).all(axis=1)
        repaired[:, rows[fits]], status[rows[fits]] = points[:, fits], reading
    return pd.DataFrame({"longitude": repaired[0], "latitude": repaired[1], "coordinate_status": status})


def spread_over_tiles(lines: pd.DataFrame, tolerance_m: float) -> pd.DataFrame:
    """Each stretch of line once for every tile (`_column`, `_row`) whose points may snap to it."""
    lines = short_lines(lines)
    west, south, east, north = shapely.bounds(shapely.from_wkb(lines["geometry"])).T
    tall = tolerance_m / _METRES_PER_DEGREE
    wide = tall / np.cos(np.radians(np.maximum(np.abs(south), np.abs(north))))
    west, south, east, north = (
        np.floor(edge / TILE_DEGREES).astype(np.int64)
        for edge in (west - wide, south - tall, east + wide, north + tall)
    )
    line, column = ranges.expand(west, east + 1)
    pair, row = ranges.expand(south[line], north[line] + 1)
    return lines.iloc[line[pair]].assign(_column=column[pair], _row=row)


def snap_points(
    tile: tuple[int, int], points: pd.DataFrame, lines: pd.DataFrame, settings: LocateSettings
) -> pd.DataFrame:
    """`_route`, `_tick` and `snap_distance_m` of the points that have a line within tolerance.

    The points are on one tile, given as (column, row). Both frames have `_route`, `route_id`,
    `road_name` and `is_ramp`; the rest is as in `crashlake.roads.lines`.
    """
    longitude, latitude = points[["longitude", "latitude"]].to_numpy().T
    west, south = (edge * TILE_DEGREES for edge in tile)
    to_metres = pyproj.Proj(proj="tmerc", lon_0=west, lat_0=south, ellps="WGS84")
    spots = shapely.points(*to_metres(longitude.tolist(), latitude.tolist()))
    roads = shapely.transform(shapely.from_wkb(lines["geometry"]), to_metres, interleaved=False)
    point, line = shapely.STRtree(roads).query(spots, "dwithin", settings.snap_tolerance_m)

    allowed = lines["is_ramp"].to_numpy(bool)[line] | ~points["is_ramp"].to_numpy(bool)[point]
    point, line = point[allowed], line[allowed]
    crash, road = points.iloc[point], lines.iloc[line]
    distance = shapely.distance(spots[point], roads[line])
    days = (road["_first_day"], road["_last_day"], crash["_day"])
    away = ranges.days_outside(*(column.to_numpy(np.int64) for column in days))
    route, begin, end = (road[c].to_numpy(np.int64) for c in ("_route", "_begin", "_end"))
    nearest = pd.Series(away).groupby(point).transform("min").to_numpy()
    cost = distance - settings.junction_radius_m * _likeness(crash, road) + _OTHER_DATE_M * (away > nearest)
    is_superseded = away > pd.Series(away).groupby([point, route]).transform("min").to_numpy()
    order = np.lexsort((begin, route, cost.round(6), is_superseded, point))
    best = order[ranges.changes(point[order])]

    share = shapely.line_locate_point(roads[line[best]], spots[point[best]], normalized=True)
    ticks = np.rint(begin[best] + share * (end[best] - begin[best])).astype(np.int64)
    return pd.DataFrame(
        {"_route": route[best], "_tick": ticks, "snap_distance_m": distance[best]},
        index=points.index[point[best]],
    )


def _likeness(crash: pd.DataFrame, road: pd.DataFrame) -> Floats:
    """1 for the reported road, 0 for another, and a half less for a ramp that was not reported."""

    def same(key: Callable[[str], str], ours: str, theirs: str) -> Flags:
        reported = _keys(crash[ours], key)
        return (reported != "") & (reported == _keys(road[theirs], key))

    is_reported = (
        same(str, "route_id", "route_id")
        | same(number_key, "route_id", "route_id")
        | same(number_key, "road_name", "route_id")
        | same(name_key, "road_name", "road_name")
    )
    return is_reported - (road["is_ramp"].to_numpy(bool) & ~crash["is_ramp"].to_numpy(bool)) / 2


def _keys(texts: pd.Series, key: Callable[[str], str]) -> NDArray[np.object_]:
    codes, distinct = pd.factorize(texts)
    return np.array([*map(key, distinct), ""], dtype=object)[codes]
