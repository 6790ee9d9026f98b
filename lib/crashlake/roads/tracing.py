"""Brings milepoints and centrelines together on the executors, a bucket of routes at a time."""

import pandas as pd
import shapely
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.group_ops import PandasCogroupedOps

from crashlake.roads.lines import cut_lines, distances_m

_BUCKETS = 16
_LINE_COLUMNS = ("_route", "_begin", "_end", "_first_day", "_last_day", "geometry")
_TARGET_COLUMNS = ("_route", "_begin", "_end", "_day")


def with_geometry(targets: DataFrame, key: str, lines: DataFrame) -> DataFrame:
    """Add each target's stretch of centreline. See `crashlake.roads.lines` for the columns."""

    def cut(targets: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
        return as_objects(targets[[key]]).assign(geometry=shapely.to_wkb(cut_lines(targets, lines)))

    schema = f"{key} {targets.schema[key].dataType.simpleString()}, geometry binary"
    shapes = _by_route(targets, [key], lines).applyInPandas(cut, schema)
    return targets.join(shapes, key, "left")


def location_gaps(points: DataFrame, lines: DataFrame) -> DataFrame:
    """`crash_id`, `coordinate_status` and `location_gap_m`, from coordinates to the `_tick`."""
    kept = ["crash_id", "coordinate_status"]

    def measure(points: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
        return as_objects(points[kept]).assign(location_gap_m=distances_m(points, lines))

    targets = points.withColumns({"_begin": F.col("_tick"), "_end": F.col("_tick")})
    return _by_route(targets, [*kept, "longitude", "latitude"], lines).applyInPandas(
        measure, "crash_id string, coordinate_status string, location_gap_m double"
    )


def as_objects(columns: pd.DataFrame) -> pd.DataFrame:
    """PySpark cannot return pandas 3's own text columns when they are empty."""
    return columns.astype(object)


def _by_route(targets: DataFrame, columns: list[str], lines: DataFrame) -> PandasCogroupedOps:
    def grouped(frame: DataFrame, names: list[str]) -> DataFrame:
        bucket = F.pmod("_route", F.lit(_BUCKETS)).alias("_bucket")
        return frame.select(bucket, *names)

    left = grouped(targets, [*columns, *_TARGET_COLUMNS]).groupBy("_bucket")
    return left.cogroup(grouped(lines, list(_LINE_COLUMNS)).groupBy("_bucket"))
