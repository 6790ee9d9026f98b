"""Locates crashes by route and milepoint, and by their coordinates where that fails."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyproj
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import keep, require_columns
from crashlake.roads import snapping, units
from crashlake.roads.join import describe, identify, known_routes, match
from crashlake.roads.network import Network, check_layers, renamed_values
from crashlake.roads.placeholders import COORDINATES, default_points, has_coordinates
from crashlake.roads.ranges import LATEST_DAY
from crashlake.roads.settings import LocateSettings
from crashlake.roads.survey import value_fields
from crashlake.roads.tables import LOCATED_CRASHES, ROAD_SEGMENTS
from crashlake.roads.tracing import as_objects, location_gaps

_TILE = ["_column", "_row"]


def locate_crashes(crashes: DataFrame, network: Network) -> DataFrame:
    """The `located_crashes` table: every crash once, with how it was located or why it was not.

    Args:
        crashes: unique on `crash_id`, with `route_id` and `milepoint`, or `longitude` and
            `latitude`, or all four. `crash_date` or `year`, `road_name` and `is_ramp` help.
        network: the overlaid layers.
    """
    _check_crashes(crashes, network.settings)
    return _locate(crashes, network, default_points(crashes) if _can_snap(crashes, network) else None)


def locate_new_crashes(crashes: DataFrame, network: Network, earlier: DataFrame) -> DataFrame | None:
    """The rows to add to `earlier` located crashes; None if they show that a point of those is a default."""
    if not _can_snap(crashes, network):
        return _locate(crashes, network, None)
    defaults = keep(default_points(crashes, earlier))
    return _locate(crashes, network, defaults) if defaults.filter("was_trusted").isEmpty() else None


def empty_results(
    crashes: DataFrame, layers: DataFrame, settings: LocateSettings
) -> tuple[DataFrame, DataFrame]:
    """Check the inputs, and give `road_segments` and `located_crashes` without rows or work."""
    check_layers(layers)
    _check_crashes(crashes, settings)
    values, none = value_fields(layers), layers.limit(0)
    located = LOCATED_CRASHES.conform(crashes)
    return (
        ROAD_SEGMENTS.conform(none.select(renamed_values(values, []))),
        located.crossJoin(none.select(renamed_values(values, located.columns))),
    )


def _can_snap(crashes: DataFrame, network: Network) -> bool:
    return has_coordinates(crashes) and network.has_measured_lines


def _locate(crashes: DataFrame, network: Network, defaults: DataFrame | None) -> DataFrame:
    """Without `default_points`, the coordinates are not used."""
    codes = known_routes(crashes, network)
    points = identify(crashes, codes)
    if defaults is None:
        network = network.around(list(codes.values()))
    else:
        points = _use_coordinates(points, defaults.select(COORDINATES), network)
    return describe(match(points, network), crashes.columns, network)


def _check_crashes(crashes: DataFrame, settings: LocateSettings) -> None:
    require_columns(
        crashes, ["crash_id", *([] if has_coordinates(crashes) else ["route_id", "milepoint"])], "crashes"
    )
    try:
        pyproj.CRS(settings.coordinate_crs)
    except pyproj.exceptions.CRSError:
        raise CrashlakeError(
            f"locate.coordinate_crs: '{settings.coordinate_crs}' is not a known reference system. "
            "Give a code such as EPSG:3089."
        ) from None


def _use_coordinates(points: DataFrame, defaults: DataFrame, network: Network) -> DataFrame:
    """Move the points that their milepoints do not locate, and measure the others' disagreement."""
    settings = network.settings
    lines = network.lines().filter("_is_measured_line")
    tiles = keep(_tiles(lines, settings))
    extremes = tiles.agg(*map(F.min, _TILE), *(F.max(name) + 1 for name in _TILE)).collect()[0]
    if extremes[0] is None:
        return points
    west, south, east, north = (edge * snapping.TILE_DEGREES for edge in extremes)

    tried = match(points, network).select(
        *("crash_id", "_route", "_tick"),
        *(F.col(name).cast("double") for name in COORDINATES),
        F.coalesce("_day", F.lit(LATEST_DAY)).alias("_day"),
        F.col("reported_route_id").alias("route_id"),
        F.col("_is_ramp").alias("is_ramp"),
        units.optional(points, "road_name", "string"),
        F.col("_segment").isNotNull().alias("is_located"),
    )
    tried = tried.join(defaults.withColumn("coordinate_status", F.lit("placeholder")), COORDINATES, "left")
    checked = keep(_check_coordinates(tried, settings, (west, south, east, north)))
    is_usable = F.col("longitude").isNotNull()
    findings = (
        checked.filter(~is_usable)
        .select("crash_id", "coordinate_status")
        .unionByName(location_gaps(checked.filter(is_usable & F.col("is_located")), lines), True)
        .unionByName(_snap(checked.filter(is_usable & ~F.col("is_located")), tiles, settings), True)
    )
    return points.join(findings, "crash_id", "left").withColumns(
        {
            "_route": F.coalesce("_snapped_route", "_route"),
            "_tick": F.coalesce("_snapped_tick", "_tick"),
            "has_location_conflict": F.col("location_gap_m") > settings.disagreement_m,
        }
    )


def _tiles(lines: DataFrame, settings: LocateSettings) -> DataFrame:
    def spread(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            yield as_objects(snapping.spread_over_tiles(batch, settings.snap_tolerance_m))

    schema = lines.withColumns({name: F.lit(0).cast("long") for name in _TILE}).schema
    return lines.mapInPandas(spread, schema)


def _check_coordinates(points: DataFrame, settings: LocateSettings, bounds: snapping.Bounds) -> DataFrame:
    # pandas would round a 64-bit code in a column that also has nulls.
    points = points.fillna(0, ["_route", "_tick"])

    def repair(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            x, y = batch[COORDINATES].to_numpy(float).T
            is_default = batch["coordinate_status"].notna().to_numpy()
            repaired = snapping.repair_coordinates(x, y, is_default, settings.coordinate_crs, bounds)
            yield batch.assign(**{str(name): column.to_numpy() for name, column in repaired.items()})

    return points.mapInPandas(repair, points.schema)


def _snap(points: DataFrame, tiles: DataFrame, settings: LocateSettings) -> DataFrame:
    def snap(tile: tuple[int, int], points: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
        found = snapping.snap_points(tile, points, lines, settings).convert_dtypes(convert_floating=False)
        result = as_objects(points[["crash_id", "coordinate_status"]]).join(found)
        result.loc[result["snap_distance_m"].isna(), "coordinate_status"] = "no_road_near"
        return result.rename(columns={"_route": "_snapped_route", "_tick": "_snapped_tick"})

    tile_of = {
        name: F.floor(F.col(axis) / snapping.TILE_DEGREES)
        for name, axis in zip(_TILE, COORDINATES, strict=True)
    }
    return (
        points.withColumns(tile_of)
        .groupBy(_TILE)
        .cogroup(tiles.groupBy(_TILE))
        .applyInPandas(
            snap,
            "crash_id string, coordinate_status string, "
            "_snapped_route long, _snapped_tick long, snap_distance_m double",
        )
    )
