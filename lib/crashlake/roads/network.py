"""Overlays stacked roadway layers on Spark, each partition holding whole routes."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import LongType, StringType, StructField, StructType

from crashlake.lake.frames import keep, require_columns, to_spark
from crashlake.lake.table import quoted
from crashlake.roads import faults, units
from crashlake.roads.pieces import PIECE_COLUMNS, overlay_routes
from crashlake.roads.settings import LocateSettings
from crashlake.roads.sheets import EXTENTS, INTERVAL, POINT, UNTIL_NEXT, Rules
from crashlake.roads.survey import survey_layers, survey_routes, value_fields
from crashlake.roads.tables import NETWORK_FAULTS, ROAD_SEGMENTS
from crashlake.roads.tracing import with_geometry

_ROWS_PER_PARTITION = 250_000
_KERNEL_COLUMNS = ("_route", "_cardinal_route", "_extent", "_begin", "_end", "_first_day", "_last_day")
_FAULT_FIELDS = [
    *(StructField(name, StringType()) for name in ("fault", "layer")),
    *(StructField(name, LongType()) for name in ("_route", "_begin", "_end", "_first_day", "_last_day")),
]
_RESERVED = {column.name for column in ROAD_SEGMENTS.columns}


def check_layers(layers: DataFrame) -> None:
    require_columns(layers, ("layer", "route_id", "begin_milepoint"), "road_layers")


def renamed_values(
    values: list[StructField], taken: list[str], stored_as: list[str] | None = None
) -> list[Column]:
    """The value columns with their marks; `segment_` goes before a name that is already taken."""
    names = {name.lower() for name in (*taken, *_RESERVED)}
    return [
        F.col(quoted(stored_as[index] if stored_as else field.name)).alias(
            f"segment_{field.name}" if field.name.lower() in names else field.name,
            metadata=field.metadata,
        )
        for index, field in enumerate(values)
    ]


class Network:
    """The overlay of some roadway layers.

    Args:
        layers: the layers stacked, with `layer`, `route_id`, `begin_milepoint`, `end_milepoint`,
            and optionally `extent`, `valid_from`, `valid_to` and `geometry`. Every other column is
            a value of the road.
        settings: tolerances, and what the agency's route ids look like.
    """

    def __init__(self, layers: DataFrame, settings: LocateSettings | None = None) -> None:
        check_layers(layers)
        self.settings = settings or LocateSettings()
        self.values = value_fields(layers)
        self._all_rows = _in_kernel_units(layers, self.values)
        usable = self._all_rows.filter("_is_usable")
        self.rules = survey_layers(usable, self.values, self.settings)
        spellings = survey_routes(usable, self.settings)
        self.route_facts = spellings.drop(columns=["spelling", "rows"]).drop_duplicates("_route")
        self.routes = F.broadcast(to_spark(layers.sparkSession, self.route_facts))
        self._spellings = F.broadcast(to_spark(layers.sparkSession, spellings))
        self._partitions = int(spellings["rows"].sum()) // _ROWS_PER_PARTITION + 1
        self._rows = usable.join(self._spellings, "spelling", "inner")

        schema = [*(StructField(name, LongType()) for name in PIECE_COLUMNS), *self.values]
        identity = F.xxhash64("_route", "_begin", "_end", "_first_day")
        self.pieces = self._over_routes(overlay_routes, schema).withColumn("_segment", identity)

    def keep(self) -> "Network":
        """Overlay only once, when both the segments and the crashes will be wanted."""
        self.pieces = keep(self.pieces)
        return self

    def segments(self) -> DataFrame:
        """The `road_segments` table."""
        own = self.pieces.filter(F.col("_since") == F.col("_first_day"))
        own = own.join(self.routes, "_route", "inner").withColumn("_day", F.col("_last_day"))
        if self.has_lines:
            own = with_geometry(own, "_segment", self.lines)
        return ROAD_SEGMENTS.conform(
            own.select(
                segment_id(),
                F.col("_route_id").alias("route_id"),
                *units.extent_columns(),
                units.miles(F.col("_end") - F.col("_begin")).alias("length_mi"),
                F.col("_is_ramp_route").alias("is_ramp_route"),
                units.optional(own, "geometry", "binary"),
                *renamed_values(self.values, []),
            )
        )

    def faults(self) -> DataFrame:
        """The `network_faults` table."""
        between_rows = (
            self._over_routes(faults.find_faults, _FAULT_FIELDS)
            .join(self.routes, "_route", "inner")
            .withColumnRenamed("_route_id", "route_id")
        )
        place = ["fault", "layer", "route_id", "_begin", "_end"]
        columns = [*place, "_first_day", "_last_day"]
        found = between_rows.select(columns).unionByName(self._row_faults().select(columns))
        found = found.groupBy(place).agg(
            F.min("_first_day").alias("_first_day"), F.max("_last_day").alias("_last_day")
        )
        rule = _look_up("fault", faults.RULES.items()).alias("rule")
        return NETWORK_FAULTS.conform(found.select(*place[:3], *units.extent_columns(), rule))

    @cached_property
    def lines(self) -> DataFrame:
        """The centrelines, in their own direction. One with no milepoints spans its whole route."""
        rows = self._all_rows.filter(F.col("geometry").isNotNull())
        rows = rows.join(self._spellings, "spelling", "inner")
        is_measured = F.col("_is_usable") & (F.col("_begin") < F.col("_end"))
        is_bare = F.col("_from").isNull() & F.col("_to").isNull()
        return rows.filter(is_measured | is_bare).select(
            "_route",
            F.coalesce("_from", "_low").alias("_begin"),
            F.coalesce("_to", "_high").alias("_end"),
            "_first_day",
            "_last_day",
            "geometry",
            F.col("_route_id").alias("route_id"),
            F.col("_is_ramp_route").alias("is_ramp"),
            units.optional(rows, "road_name", "string"),
            is_measured.alias("is_measured"),
        )

    @cached_property
    def has_lines(self) -> bool:
        return not self.lines.isEmpty()

    def _row_faults(self) -> DataFrame:
        rows = self._all_rows.join(self._spellings, "spelling", "left")
        is_usable, length = F.col("_is_usable"), F.col("_end") - F.col("_begin")
        is_bare_line = F.col("geometry").isNotNull() & F.coalesce("_from", "_to").isNull()
        tests = {
            "unusable": ~is_usable & ~is_bare_line,
            "respelt_route": F.col("spelling") != F.col("_route_id"),
            "reversed": is_usable & (F.col("_from") > F.col("_to")),
            "zero_length": is_usable & (F.col("_extent") == INTERVAL) & (length <= self.rules.tolerance),
        }
        found = F.array_compact(F.array(*(F.when(test, name) for name, test in tests.items())))
        return rows.withColumn("fault", F.explode(found)).withColumnRenamed("spelling", "route_id")

    def _over_routes(
        self, kernel: Callable[[pa.Table, Rules], pa.Table], fields: list[StructField]
    ) -> DataFrame:
        pairs = ((layer.name, index) for index, layer in enumerate(self.rules.layers))
        rows = self._rows.select(
            _look_up("layer", pairs).alias("_layer"),
            *_KERNEL_COLUMNS,
            *(quoted(field.name) for field in self.values),
        )
        schema = StructType(fields)
        apply = partial(_apply, kernel, self.rules, to_arrow_schema(schema))
        return rows.repartition(self._partitions, "_cardinal_route").mapInArrow(apply, schema)


def segment_id() -> Column:
    return F.lpad(F.hex("_segment"), 16, "0").alias("segment_id")


def _look_up(name: str, pairs: Iterable[tuple[str, object]]) -> Column:
    return F.create_map(*(F.lit(item) for pair in pairs for item in pair))[F.col(name)]


def _apply(
    kernel: Callable[[pa.Table, Rules], pa.Table],
    rules: Rules,
    schema: pa.Schema,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if rows := list(batches):
        result = kernel(pa.Table.from_batches(rows), rules)
        # A column that no layer supplies is all null.
        columns = [
            result[field.name] if field.name in result.column_names else pa.nulls(len(result), field.type)
            for field in schema
        ]
        yield from pa.table(columns, schema=schema).to_batches(max_chunksize=65_536)


def _in_kernel_units(layers: DataFrame, values: list[StructField]) -> DataFrame:
    """Adds `_from` and `_to` in ticks as the row has them, and `_begin` and `_end` in order."""
    rows = layers.select(
        F.col("layer").cast("string"),
        F.col("route_id").cast("string").alias("spelling"),
        "begin_milepoint",
        units.optional(layers, "end_milepoint", "double"),
        units.optional(layers, "extent", "string"),
        units.optional(layers, "valid_from", "date"),
        units.optional(layers, "valid_to", "date"),
        units.optional(layers, "geometry", "binary"),
        *(quoted(field.name) for field in values),
    )
    declared = F.lit(INTERVAL)
    for code in (UNTIL_NEXT, POINT):
        declared = F.when(F.col("extent") == EXTENTS[code], code).otherwise(declared)
    begin, end = units.ticks("begin_milepoint"), units.ticks("end_milepoint")
    # A row that has an end uses it, even in a layer that need not give one.
    extent = F.when(end != begin, INTERVAL).otherwise(declared)
    first_day, last_day = units.validity_days()
    is_usable = (
        (F.trim("spelling") != "")
        & F.col("layer").isNotNull()
        & begin.isNotNull()
        & (end.isNotNull() | (extent != INTERVAL))
        & (first_day <= last_day)
    )
    return rows.select(
        "*",
        extent.alias("_extent"),
        (declared == INTERVAL).alias("_needs_end"),
        begin.alias("_from"),
        end.alias("_to"),
        F.least(begin, end).alias("_begin"),
        F.greatest(begin, end).alias("_end"),
        first_day,
        last_day,
        F.coalesce(is_usable, F.lit(False)).alias("_is_usable"),
    )
