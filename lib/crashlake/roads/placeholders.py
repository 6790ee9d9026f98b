"""Default points, such as the police station, which are reported for crashes on many different roads."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.roads import units
from crashlake.roads.route_ids import name_key

COORDINATES = ["longitude", "latitude"]
_LEAST_ROADS = 6


def has_coordinates(crashes: DataFrame) -> bool:
    return set(COORDINATES) <= set(crashes.columns)


def default_points(crashes: DataFrame, earlier: DataFrame | None = None) -> DataFrame:
    """The default points among these crashes' coordinates, counting any `earlier` located crashes too.

    `was_trusted` says whether one of the earlier crashes was located before that was known.
    """
    reports = _reports(crashes, "route_id", F.lit(False))
    if earlier is not None:
        before = _reports(earlier, "reported_route_id", F.col("coordinate_status") != "placeholder")
        reports = reports.union(before.join(reports, COORDINATES, "semi"))
    points = reports.groupBy(COORDINATES).agg(
        F.collect_set("road").alias("roads"), F.max("was_trusted").alias("was_trusted")
    )
    suspects = points.filter(F.size("roads") >= _LEAST_ROADS)
    return suspects.mapInArrow(_with_many_roads, suspects.schema).drop("roads")


def _with_many_roads(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A busy junction gathers many spellings, but of only a few roads."""
    for batch in batches:
        counts = [len(set(map(name_key, roads))) for roads in batch["roads"].to_pylist()]
        yield batch.filter(pa.array([count >= _LEAST_ROADS for count in counts], pa.bool_()))


def _reports(crashes: DataFrame, route: str, was_trusted: Column) -> DataFrame:
    road = F.coalesce(*(units.optional(crashes, name, "string") for name in (route, "road_name")))
    points = (F.col(name).cast("double") for name in COORDINATES)
    return crashes.select(*points, road.alias("road"), was_trusted.alias("was_trusted")).dropna(
        subset=COORDINATES
    )
