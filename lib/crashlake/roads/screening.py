"""Network screening on Spark frames. Only the segments and counts of crashes come to one machine."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import expression, require_columns, to_arrow, to_spark
from crashlake.roads import units
from crashlake.roads.period import study_period
from crashlake.roads.ranking import Screening, rank_sites
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.tables import SITE_RANKINGS
from crashlake.roads.tracing import with_geometry

_PARCEL_ROWS = 25_000


def screen_network(
    located_crashes: DataFrame, segments: DataFrame, settings: ScreenSettings | None = None
) -> Screening[DataFrame]:
    """Fit safety performance functions, and rank segments and windows by empirical Bayes.

    Args:
        located_crashes: as `locate_crashes` gives them.
        segments: as `Network.segments` gives them.
        settings: the period, the road classes and the functions' terms.
    """
    settings = settings or ScreenSettings()
    inputs = model_inputs(segments, settings)
    period = study_period(_dates(located_crashes), settings)
    in_force = (F.col("_first_day") <= period[1]) & (F.col("_last_day") >= period[0])
    local = to_arrow(inputs.filter(in_force).limit(settings.max_segments + 1))
    if len(local) > settings.max_segments:
        raise CrashlakeError(
            f"screen_network: the network has more than max_segments ({settings.max_segments:,}) segments. "
            "Screen one state or district at a time, or raise it if this machine has the memory."
        )
    counts = _crash_counts(on_screened_road(located_crashes, segments), period)
    found = rank_sites(local.to_pandas(), counts, period, settings)
    rankings = _spread(segments.sparkSession, found.rankings)
    if pc.any(local["has_line"]).as_py():
        rankings = _drawn(rankings, segments, period[1])
    return Screening(
        SITE_RANKINGS.conform(rankings), found.models, found.residuals, found.coverage, found.period
    )


def model_inputs(segments: DataFrame, settings: ScreenSettings) -> DataFrame:
    """The segments as `rank_sites` takes them. Checks the settings' expressions."""
    require_columns(segments, ("route_id", "begin_milepoint", "end_milepoint"), "road_segments")
    terms = [
        expression(segments, sql, f"screen_network.covariates.{name}").cast("double").alias(name)
        for name, sql in settings.covariates.items()
    ]
    if settings.aadt:
        if settings.aadt == "aadt" and "aadt" not in segments.columns:
            raise CrashlakeError(
                "screen_network: no roadway layer has aadt. Add the traffic layer, or set "
                "`aadt: null` to predict from class and length alone."
            )
        aadt = expression(segments, settings.aadt, "screen_network.aadt").cast("double")
        terms.append(F.when(aadt > 0, aadt).alias("aadt"))
    has_line = F.col("geometry").isNotNull().alias("has_line")
    return (
        segments.filter(F.col("cardinal_route_id").isNull())
        .select(*_place(), "route_id", "is_ramp_route", has_line, road_class(segments, settings), *terms)
        .filter(~units.has_placeholder_end())
    )


def on_screened_road(crashes: DataFrame, segments: DataFrame, *road_columns: Column) -> DataFrame:
    """Add where screening counts each crash, as `_site_route` and `_tick`, and columns of its segment.

    Traffic is counted for both sides of a divided road, so its crashes all go to the cardinal side.
    """
    route = F.coalesce("cardinal_route_id", "route_id").alias("_site_route")
    roads = segments.select("segment_id", route, *_place()[:2], *road_columns)
    # A crash may have been located from just beyond the road's end.
    tick = F.least(F.greatest(units.ticks("milepoint"), F.col("_begin")), F.col("_end"))
    return crashes.join(roads, "segment_id", "left").withColumn("_tick", tick)


def road_class(segments: DataFrame, settings: ScreenSettings) -> Column:
    column = expression(segments, settings.road_class, "screen_network.road_class")
    return column.cast("string").alias("road_class")


def is_intersection(crashes: DataFrame) -> Column:
    return units.optional(crashes, "is_intersection", "boolean").eqNullSafe(True).alias("is_intersection")


def _place() -> list[Column]:
    ends = (units.ticks(f"{end}_milepoint").alias(f"_{end}") for end in ("begin", "end"))
    return [*ends, *units.validity_days()]


def _dates(crashes: DataFrame) -> pd.DataFrame:
    date = units.optional(crashes, "crash_date", "date")
    year = F.coalesce(F.year(date), units.optional(crashes, "year", "int"))
    months = crashes.groupBy(year.alias("year"), F.month(date).alias("month"))
    return to_arrow(months.agg(F.count("*").alias("crashes"))).to_pandas()


def _crash_counts(crashes: DataFrame, period: tuple[int, int]) -> pd.DataFrame:
    day = units.crash_day(crashes)
    left_out = (
        F.when(day.isNull(), "no date")
        .when(~day.between(*period), "outside the study period")
        .when(F.col("segment_id").isNull(), F.concat(F.lit("not located: "), "match_status"))
        .when(units.has_placeholder_end(), "on road with a placeholder end")
    )
    is_placed = left_out.isNull()
    groups = crashes.groupBy(
        left_out.alias("left_out"),
        F.when(is_placed, F.col("_site_route")).alias("route_id"),
        F.when(is_placed, F.col("_tick")).alias("_tick"),
        units.optional(crashes, "severity", "string"),
        is_intersection(crashes),
    )
    return to_arrow(groups.agg(F.count("*").alias("crashes"))).to_pandas()


def _spread(spark: SparkSession, rankings: pd.DataFrame) -> DataFrame:
    """The rankings on Spark, sent in compressed parcels: as plain local rows they swamp the driver's JVM."""
    table = pa.Table.from_pandas(rankings, preserve_index=False)
    schema = from_arrow_schema(table.schema)
    table = table.cast(to_arrow_schema(schema))
    parcels = []
    for start in range(0, len(table), _PARCEL_ROWS):
        parcel = pa.BufferOutputStream()
        pq.write_table(table.slice(start, _PARCEL_ROWS), parcel, compression="zstd")
        parcels.append(parcel.getvalue().to_pybytes())

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for parcel in batch["parcel"]:
                yield from pq.read_table(pa.BufferReader(parcel.as_buffer())).to_batches()

    return to_spark(spark, pa.table({"parcel": parcels})).mapInArrow(unpack, schema)


def _drawn(rankings: DataFrame, segments: DataFrame, day: int) -> DataFrame:
    route = F.xxhash64("route_id").alias("_route")
    lines = segments.filter(F.col("geometry").isNotNull()).select(route, *_place(), "geometry")
    lines = lines.filter(F.lit(day).between(F.col("_first_day"), F.col("_last_day")))
    targets = rankings.select("*", route, *_place()[:2], F.lit(day).alias("_day"))
    return with_geometry(targets, "site_id", lines).select(*rankings.columns, "geometry")
