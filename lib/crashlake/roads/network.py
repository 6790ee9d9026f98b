"""Overlays stacked roadway layers on Spark, each partition holding whole routes."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd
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
from crashlake.roads.survey import overlay_rules, route_spellings, survey, value_fields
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
        self._rows = _in_kernel_units(layers, self.values)
        summary = survey(self._rows)
        self.rules = overlay_rules(summary, self.values, self.settings)
        self.spellings = route_spellings(summary, self.settings)
        self._kept_pieces: DataFrame | None = None

    def keep(self) -> "Network":
        """Overlay only once, when both the segments and the crashes will be wanted."""
        self._kept_pieces = keep(self.pieces())
        return self

    def around(self, routes: list[int]) -> "Network":
        """A network that has at least these routes, and no more overlaying to do than they need."""
        cardinal = self.spellings["_cardinal_route"]
        is_needed = cardinal.isin(cardinal[self.spellings["_route"].isin(routes)])
        if self._kept_pieces is not None or is_needed.all():
            return self
        part = copy.copy(self)
        part.spellings = self.spellings[is_needed]
        return part

    def routes(self, *facts: str) -> DataFrame:
        """`_route` and these columns of `route_spellings`, to be broadcast."""
        return self._broadcast(self.spellings[["_route", *facts]].drop_duplicates("_route"))

    def pieces(self) -> DataFrame:
        """The rows of `overlay_routes`, each with the code of its `_segment`."""
        if self._kept_pieces is not None:
            return self._kept_pieces
        schema = [*(StructField(name, LongType()) for name in PIECE_COLUMNS), *self.values]
        identity = F.xxhash64("_route", "_begin", "_end", "_first_day")
        return self._over_routes(overlay_routes, schema).withColumn("_segment", identity)

    @property
    def has_measured_lines(self) -> bool:
        return bool(self.spellings["_has_measured_line"].any())

    def segments(self) -> DataFrame:
        """The `road_segments` table."""
        routes = self.routes("_route_id", "_cardinal_route_id", "_is_ramp_route")
        own = self.pieces().filter(F.col("_since") == F.col("_first_day"))
        own = own.join(routes, "_route", "inner").withColumn("_day", F.col("_last_day"))
        if self.has_measured_lines or self.spellings["_uses_bare_line"].any():
            own = with_geometry(own, "_segment", self.lines())
        return ROAD_SEGMENTS.conform(
            own.select(
                segment_id(),
                F.col("_route_id").alias("route_id"),
                *units.extent_columns(),
                units.miles(F.col("_end") - F.col("_begin")).alias("length_mi"),
                F.col("_is_ramp_route").alias("is_ramp_route"),
                F.when(F.col("_has_cardinal_side") == 1, F.col("_cardinal_route_id")).alias(
                    "cardinal_route_id"
                ),
                units.optional(own, "geometry", "binary"),
                *renamed_values(self.values, []),
            )
        )

    def faults(self) -> DataFrame:
        """The `network_faults` table."""
        between_rows = (
            self._over_routes(faults.find_faults, _FAULT_FIELDS)
            .join(self.routes("_route_id"), "_route", "inner")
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

    def lines(self) -> DataFrame:
        """The centrelines, in their own direction. A route's only line spans it if it has no milepoints."""
        facts = self._spelt("_route", "_route_id", "_is_ramp_route", "_uses_bare_line", "_low", "_high")
        rows = self._rows.join(facts, "spelling", "inner")
        return rows.filter("_is_measured_line OR _is_bare_line AND _uses_bare_line").select(
            "_route",
            F.coalesce("_from", "_low").alias("_begin"),
            F.coalesce("_to", "_high").alias("_end"),
            "_first_day",
            "_last_day",
            "geometry",
            F.col("_route_id").alias("route_id"),
            F.col("_is_ramp_route").alias("is_ramp"),
            units.optional(rows, "road_name", "string"),
            "_is_measured_line",
        )

    def _spelt(self, *facts: str) -> DataFrame:
        return self._broadcast(self.spellings[["spelling", *facts]])

    def _broadcast(self, rows: pd.DataFrame) -> DataFrame:
        return F.broadcast(to_spark(self._rows.sparkSession, rows))

    def _row_faults(self) -> DataFrame:
        rows = self._rows.join(self._spelt("_route_id", "_uses_bare_line"), "spelling", "left")
        is_usable, length = F.col("_is_usable"), F.col("_end") - F.col("_begin")
        tests = {
            "unusable": ~is_usable & ~(F.col("_is_bare_line") & F.col("_uses_bare_line").eqNullSafe(True)),
            "placeholder_end": is_usable & units.has_placeholder_end(),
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
        usable = self._rows.filter("_is_usable")
        rows = usable.join(self._spelt("_route", "_cardinal_route"), "spelling", "inner").select(
            _look_up("layer", pairs).alias("_layer"),
            *_KERNEL_COLUMNS,
            *(quoted(field.name) for field in self.values),
        )
        schema = StructType(fields)
        apply = partial(_apply, kernel, self.rules, to_arrow_schema(schema))
        partitions = int(self.spellings["rows"].sum()) // _ROWS_PER_PARTITION + 1
        return rows.repartition(partitions, "_cardinal_route").mapInArrow(apply, schema)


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
    is_named = (F.trim("spelling") != "").eqNullSafe(True) & F.col("layer").isNotNull()
    is_usable = (
        is_named & begin.isNotNull() & (end.isNotNull() | (extent != INTERVAL)) & (first_day <= last_day)
    )
    rows = rows.select(
        "*",
        extent.alias("_extent"),
        (declared == INTERVAL).alias("_needs_end"),
        begin.alias("_from"),
        end.alias("_to"),
        F.least(begin, end).alias("_begin"),
        F.greatest(begin, end).alias("_end"),
        first_day,
        last_day,
        is_usable.alias("_is_usable"),
    )
    is_line = is_named & F.col("geometry").isNotNull()
    is_measured = F.col("_is_usable") & (F.col("_begin") < F.col("_end")) & ~units.has_placeholder_end()
    return rows.withColumns(
        {"_is_measured_line": is_line & is_measured, "_is_bare_line": is_line & F.col("_begin").isNull()}
    )
