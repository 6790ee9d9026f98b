"""Network screening on Spark frames. Only the segments and counts of crashes come to one machine."""

import datetime
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import expression, require_columns, to_arrow, to_spark
from crashlake.roads import units
from crashlake.roads.ranking import Screening, rank_sites
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.tables import SITE_RANKINGS
from crashlake.roads.tracing import with_geometry

_PARCEL_ROWS = 25_000
_EPOCH = datetime.date(1970, 1, 1)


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
    period = _study_period(located_crashes, settings)
    in_force = (F.col("_first_day") <= period[1]) & (F.col("_last_day") >= period[0])
    local = to_arrow(inputs.filter(in_force).limit(settings.max_segments + 1))
    if len(local) > settings.max_segments:
        raise CrashlakeError(
            f"screen_network: the network has more than max_segments ({settings.max_segments:,}) segments. "
            "Screen one state or district at a time, or raise it if this machine has the memory."
        )
    counts = _crash_counts(located_crashes, period)
    found = rank_sites(local.to_pandas(), counts, period, settings)
    spark = segments.sparkSession
    rankings = _drawn(_spread(spark, found.rankings), segments, period[1])
    return Screening(
        SITE_RANKINGS.conform(rankings),
        to_spark(spark, found.models),
        to_spark(spark, found.residuals),
        found.coverage,
        found.period,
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
    return segments.select(*_place(), "route_id", "is_ramp_route", road_class(segments, settings), *terms)


def road_class(segments: DataFrame, settings: ScreenSettings) -> Column:
    column = expression(segments, settings.road_class, "screen_network.road_class")
    return column.cast("string").alias("road_class")


def is_intersection(crashes: DataFrame) -> Column:
    return units.optional(crashes, "is_intersection", "boolean").eqNullSafe(True).alias("is_intersection")


def _place() -> list[Column]:
    ends = (units.ticks(f"{end}_milepoint").alias(f"_{end}") for end in ("begin", "end"))
    return [*ends, *units.validity_days()]


def _study_period(crashes: DataFrame, settings: ScreenSettings) -> tuple[int, int]:
    """First and last day: the whole months that have crashes, within the years that were asked for."""
    date = units.optional(crashes, "crash_date", "date")
    year = F.coalesce(F.year(date), units.optional(crashes, "year", "int"))
    asked = crashes.filter(year.between(settings.first_year or 1, settings.last_year or 9999))
    first, last = asked.agg(
        F.min(F.coalesce(F.trunc(date, "month"), F.make_date(year, F.lit(1), F.lit(1)))),
        F.max(F.coalesce(F.last_day(date), F.make_date(year, F.lit(12), F.lit(31)))),
    ).collect()[0]
    if first is None:
        raise CrashlakeError(
            "screen_network: no crash has a date in the study period. Check first_year and last_year, "
            "and that the crash source maps crash_date or year."
        )
    return (first - _EPOCH).days, (last - _EPOCH).days


def _crash_counts(crashes: DataFrame, period: tuple[int, int]) -> pd.DataFrame:
    day = units.crash_day(crashes)
    left_out = (
        F.when(day.isNull(), "no date")
        .when(~day.between(*period), "outside the study period")
        .when(F.col("segment_id").isNull(), F.concat(F.lit("not located: "), "match_status"))
    )
    is_placed = left_out.isNull()
    groups = crashes.groupBy(
        left_out.alias("left_out"),
        F.when(is_placed, F.col("route_id")).alias("route_id"),
        F.when(is_placed, units.ticks("milepoint")).alias("_tick"),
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
    if lines.isEmpty():
        return rankings
    targets = rankings.select("*", route, *_place()[:2], F.lit(day).alias("_day"))
    return with_geometry(targets, "site_id", lines).select(*rankings.columns, "geometry")
