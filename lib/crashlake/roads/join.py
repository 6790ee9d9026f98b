"""The route and milepoint join.

The overlay's pieces are disjoint in place and time, so a crash matches at most one. Each piece is
filed under the bins of its route that it touches, which turns the range join into a hash join with
a handful of candidates for each crash, and spreads a long route over all partitions.
"""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.table import quoted
from crashlake.roads import units
from crashlake.roads.network import Network, renamed_values, segment_id
from crashlake.roads.ranges import EARLIEST_DAY, LATEST_DAY
from crashlake.roads.route_ids import route_code, route_key
from crashlake.roads.tables import LOCATED_CRASHES

BY_MILEPOINT = "route_milepoint"
BY_COORDINATES = "coordinates"
_CORE = [column.name for column in LOCATED_CRASHES.columns]


def known_routes(crashes: DataFrame, network: Network) -> dict[str, int]:
    """The crashes' route ids that the network has, with their codes. They are few beside the crashes."""
    reported = crashes.select(units.optional(crashes, "route_id", "string"))
    spellings = to_arrow(reported.dropna().distinct())["route_id"].to_pylist()
    known = set(network.spellings["_route"][network.spellings["_has_road"]])
    return {name: code for name in spellings if (code := route_code(route_key(name))) in known}


def identify(crashes: DataFrame, codes: dict[str, int]) -> DataFrame:
    """Add `_route` (null unless it is among the codes), `_tick`, `_day` and `_is_ramp`."""
    lookup = pa.table(
        {
            "reported_route_id": pa.array(codes.keys(), pa.string()),
            "_route": pa.array(codes.values(), pa.int64()),
        }
    )
    rows = crashes.withColumns(
        {
            "reported_route_id": units.optional(crashes, "route_id", "string"),
            "reported_milepoint": units.optional(crashes, "milepoint", "double"),
            "_day": units.crash_day(crashes),
            "_is_ramp": units.optional(crashes, "is_ramp", "boolean").eqNullSafe(True),
        }
    ).withColumn("_tick", units.ticks("reported_milepoint"))
    return rows.join(F.broadcast(to_spark(crashes.sparkSession, lookup)), "reported_route_id", "left")


def match(points: DataFrame, network: Network) -> DataFrame:
    """Add the piece that answers for each identified point: `_segment`, the values and more."""
    routes = network.routes("_low", "_bin_width", "_last_bin", "_is_ramp_route", "_route_id")
    points = points.join(routes.drop("_route_id"), "_route", "left")
    is_misplaced = F.col("_is_ramp") & ~F.col("_is_ramp_route")
    is_eligible = F.col("_route").isNotNull() & F.col("_tick").isNotNull() & ~is_misplaced
    points = points.withColumns(
        {
            "_is_misplaced": F.coalesce(is_misplaced, F.col("_is_ramp")),
            "_point": F.when(is_eligible, F.col("_tick")),
            # Crashes that cannot match get scattered keys; null would send them all to one task.
            "_key": F.when(is_eligible, _key(_bin("_tick"))).otherwise(F.xxhash64("crash_id")),
        }
    )

    pieces = network.pieces().join(routes, "_route", "inner")
    pieces = pieces.withColumn("_bin", F.explode(F.sequence(_bin("_start"), _bin("_stop"))))
    filed = pieces.select(
        _key(F.col("_bin")).alias("_piece_key"),
        *("_start", "_stop", "_segment", "_route_id"),
        *(F.col(day).cast("int") for day in ("_since", "_until")),
        (F.col("_since") != F.col("_first_day")).alias("_is_stand_in"),
        *(F.col(quoted(field.name)).alias(f"_value_{i}") for i, field in enumerate(network.values)),
    )
    answers = (
        (F.col("_key") == F.col("_piece_key"))
        & (F.col("_point") >= F.col("_start"))
        & (F.col("_point") < F.col("_stop"))
        & F.coalesce("_day", F.lit(LATEST_DAY)).between(F.col("_since"), F.col("_until"))
    )
    return points.join(filed.hint("shuffle_hash"), answers, "left")


def describe(matched: DataFrame, crash_columns: list[str], network: Network) -> DataFrame:
    """The `located_crashes` table, from matched points."""
    is_located = F.col("_segment").isNotNull()
    is_snapped = units.optional(matched, "snap_distance_m", "double").isNotNull() & is_located
    status = (
        F.when(is_snapped, BY_COORDINATES)
        .when(is_located, BY_MILEPOINT)
        .when(F.col("_is_misplaced"), "ramp_not_on_network")
        .when(F.coalesce(F.trim("reported_route_id"), F.lit("")) == "", "no_route")
        .when(F.col("_route").isNull(), "unknown_route")
        .when(F.col("_tick").isNull(), "no_milepoint")
        .otherwise("off_route")
    )
    is_nearest = F.col("_is_stand_in") | _lacks_a_layer(network)
    core = {
        "route_id": F.coalesce("_route_id", "reported_route_id"),
        "milepoint": F.when(is_snapped, units.miles(F.col("_tick"))).otherwise(F.col("reported_milepoint")),
        "segment_id": segment_id(),
        "match_status": status,
        "is_nearest_in_time": F.when(is_located, is_nearest),
    }
    stored = [f"_value_{i}" for i in range(len(network.values))]
    return LOCATED_CRASHES.conform(
        matched.select(
            *(column.alias(name) for name, column in core.items()),
            *(
                quoted(c)
                for c in dict.fromkeys([*crash_columns, *_CORE])
                if c in matched.columns and c not in core
            ),
            *renamed_values(network.values, [*crash_columns, *_CORE], stored),
        )
    )


def _bin(tick: str) -> Column:
    index = F.expr(f"({tick} - _low) div _bin_width")
    return F.greatest(F.lit(0), F.least(index, F.col("_last_bin")))


def _key(bin_index: Column) -> Column:
    """Route codes are random, so this one number tells route and bin, and hashes fastest."""
    return F.col("_route").bitwiseXOR(bin_index)


def _lacks_a_layer(network: Network) -> Column:
    """Whether some layer has no rows on the crash's day. An undated crash gets the latest road."""
    dated = {layer.periods for layer in network.rules.layers} - {((EARLIEST_DAY, LATEST_DAY),)}
    covers = [
        " OR ".join(f"_day BETWEEN {first} AND {last}" for first, last in periods)
        for periods in sorted(dated)
    ]
    is_covered = F.expr(" AND ".join(["true", *(f"({cover})" for cover in covers)]))
    return ~F.coalesce(is_covered, F.lit(False))
