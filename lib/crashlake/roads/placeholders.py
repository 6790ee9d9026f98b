"""Default points, such as the police station, which are reported for crashes on many different roads."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.roads import units

COORDINATES = ["longitude", "latitude"]
_LEAST_ROADS = 6


def has_coordinates(crashes: DataFrame) -> bool:
    return set(COORDINATES) <= set(crashes.columns)


def default_points(crashes: DataFrame, earlier: DataFrame | None = None) -> DataFrame:
    """The default points among these crashes' coordinates, counting any `earlier` located crashes too."""
    reports = _reports(crashes, "route_id")
    if earlier is not None:
        reports = reports.union(_reports(earlier, "reported_route_id").join(reports, COORDINATES, "semi"))
    roads = reports.groupBy(COORDINATES).agg(F.count_distinct("road").alias("roads"))
    return roads.filter(F.col("roads") >= _LEAST_ROADS).select(COORDINATES)


def discredits_earlier(crashes: DataFrame, earlier: DataFrame) -> bool:
    """Whether these new crashes show that a point which an earlier one was given is a default."""
    if not has_coordinates(crashes):
        return False
    trusted = earlier.filter(F.col("coordinate_status") != "placeholder")
    return not trusted.join(default_points(crashes, earlier), COORDINATES, "semi").isEmpty()


def _reports(crashes: DataFrame, route: str) -> DataFrame:
    road = F.coalesce(*(units.optional(crashes, name, "string") for name in (route, "road_name")))
    points = (F.col(name).cast("double") for name in COORDINATES)
    return crashes.select(*points, road.alias("road")).dropna()
