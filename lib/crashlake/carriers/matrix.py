"""Count inspections and violations by carrier on Spark. One shuffle brings each carrier together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.carriers.codes import FACTS
from crashlake.carriers.rules import months_before, sms_rules
from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.carriers.tables import CARRIER_COUNTS, CURRENT, EARLIER, LEVELS
from crashlake.carriers.tally import BASIC_STEP, SMS_SUMS, Citations, Stops, Tally
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow, to_spark

SUM_COLUMNS = [
    "combination_inspections",
    *(f"level_{level}_inspections" for level in LEVELS),
    *(f"{basic}_{name}" for basic in VIOLATION_BASICS for name in SMS_SUMS),
]
SCHEMA = ", ".join([CARRIER_COUNTS.ddl, *(f"{name} int" for name in SUM_COLUMNS)])
YEAR_MONTHS = 12
_INSPECTIONS_PER_TASK = 750_000
_MIN_EARLIER_MONTHS = 6
_BULK_SHARE, _STRAY_GAP = 0.995, timedelta(days=90)
_NO_CODE = -1
_HAZMAT, _COMBINATION, _POST_CRASH = 1, 2, 4
# The SMS output counts these inspections in place of each BASIC's relevant ones.
_OUTPUT_RELEVANT = dict.fromkeys(VIOLATION_BASICS[:4], "driver_inspections") | {
    "vehicle_maintenance": "vehicle_inspections"
}


@dataclass(frozen=True)
class Coverage:
    """What the inspections span."""

    spans: dict[str, tuple[date, date]]
    """First and last day of each period."""
    states: list[str]
    inspections: int
    unusable: int
    """Inspections without a carrier or a date."""
    later: int
    """Inspections after the current window."""


def survey(inspections: DataFrame, as_of: date | None) -> Coverage:
    """Find the windows: the current one, and one a year earlier if the data reaches back to it."""
    day = F.when(F.col("dot_number").isNotNull(), F.col("inspection_date"))
    days = to_arrow(inspections.groupBy(_state().alias("state"), day.alias("day")).count()).to_pandas()
    usable = days.dropna(subset="day")
    if usable.empty:
        raise CrashlakeError("No inspection has both a DOT number and a date.")
    last = as_of or _last_day(usable.groupby("day")["count"].sum())
    spans = {}
    for period, end in ((CURRENT, last), (EARLIER, months_before(last, YEAR_MONTHS))):
        inside = usable["day"][usable["day"].between(_window_start(end), end)]
        if len(inside) and (period == CURRENT or inside.min() <= months_before(end, _MIN_EARLIER_MONTHS)):
            spans[period] = (inside.min(), end)
    if CURRENT not in spans:
        raise CrashlakeError(
            f"carrier_matrix.as_of: no inspection falls in the 24 months to {last}. "
            f"The inspections run from {usable['day'].min()} to {usable['day'].max()}."
        )
    total = int(usable["count"].sum())
    later = int(usable["count"][usable["day"] > last].sum())
    return Coverage(spans, sorted(set(usable["state"])), total, int(days["count"].sum()) - total, later)


def _last_day(by_day: pd.Series) -> date:
    """The latest day of inspections, passing over a few mistyped dates long after the others."""
    days = pd.Series(by_day.index)
    bulk_end = days[(by_day.cumsum() >= _BULK_SHARE * by_day.sum()).to_numpy()].min()
    latest: date = days[days <= bulk_end + _STRAY_GAP].max()
    return latest


def _window_start(last_day: date) -> date:
    return months_before(last_day, sms_rules().window_months)


def _state() -> Column:
    return F.coalesce("state", F.lit(""))


def cited_codes(violations: DataFrame) -> pd.DataFrame:
    """The `rows` of each code with each set of facts, and how many are `unowned` by a carrier."""
    counts = violations.where(F.col("violation_code").isNotNull()).groupBy("violation_code", *FACTS)
    unowned = F.count_if(F.col("dot_number").isNull()).alias("unowned")
    return to_arrow(counts.agg(F.count("*").alias("rows"), unowned)).to_pandas()


def events(
    inspections: DataFrame, violations: DataFrame, codes: pd.DataFrame, states: Sequence[str]
) -> DataFrame:
    """Inspections and violations stacked as narrow rows.

    A violation counts only if it has the `dot_number` of its inspection.
    """
    spark = inspections.sparkSession
    places = pd.DataFrame({"state": states, "place": np.arange(len(states), dtype=np.int16)})
    stops = inspections.withColumn("state", _state()).join(F.broadcast(to_spark(spark, places)), "state")
    stops = stops.where(F.col("inspection_date").isNotNull()).select(
        "dot_number",
        F.xxhash64("dot_number", "inspection_id").alias("inspection"),
        F.lit(_NO_CODE).alias("code"),
        F.coalesce("level", F.lit(0)).alias("level_or_points"),
        _stop_flags(inspections).alias("flags"),
        "inspection_date",
        "place",
    )
    oos_weights = {name: basic.oos_weight for name, basic in sms_rules().basics.items()}
    numbered = pa.table(
        {
            "violation_code": pa.array(codes["violation_code"], pa.string()),
            "code": np.arange(len(codes), dtype=np.int32),
            "usual_weight": codes["severity_weight"].to_numpy(np.int32),
            "usual_oos_weight": codes["basic"].map(oos_weights).fillna(0).to_numpy(np.int32),
        }
    )
    # Only the files that have this column know of orders that were set aside.
    own_oos_weight = F.col("oos_weight") if "oos_weight" in violations.columns else F.lit(None)
    oos_weight = F.coalesce(
        own_oos_weight, F.when(F.col("is_out_of_service"), F.col("usual_oos_weight")), F.lit(0)
    )
    citations = violations.join(F.broadcast(to_spark(spark, numbered)), "violation_code").select(
        "dot_number",
        F.xxhash64("dot_number", "inspection_id").alias("inspection"),
        "code",
        (F.coalesce("severity_weight", "usual_weight") + oos_weight).alias("level_or_points"),
        _bit(F.col("is_out_of_service"), 1).alias("flags"),
    )
    stacked = stops.unionByName(citations, allowMissingColumns=True)
    return stacked.where(F.col("dot_number").isNotNull())


def _stop_flags(inspections: DataFrame) -> Column:
    """Three flags in one column, as each column slows the hand-over to Python."""
    flags = _bit(F.col("is_hazmat"), _HAZMAT)
    if "unit_type" in inspections.columns:
        unit = F.upper("unit_type")
        flags += _bit(unit.contains("TRACTOR") | unit.contains("COACH"), _COMBINATION)
    if "is_post_crash" in inspections.columns:
        flags += _bit(F.col("is_post_crash"), _POST_CRASH)
    return flags


def _bit(condition: Column, value: int) -> Column:
    return F.when(condition, value).otherwise(0)


def with_owners(violations: DataFrame, inspections: DataFrame) -> DataFrame:
    """Violations with the DOT number of their inspection, which MCMIS files leave out."""
    owners = inspections.select("inspection_id", F.col("dot_number").alias("owner"))
    return violations.join(owners, "inspection_id").withColumn(
        "dot_number", F.coalesce("dot_number", "owner")
    )


def count_by_carrier(
    stacked: DataFrame, codes: pd.DataFrame, last_days: Mapping[str, date], inspections: int
) -> DataFrame:
    """`carrier_counts` from `events`, with the `SUM_COLUMNS` that SMS and the exposure need."""
    slim = codes[["basic", "item_id"]]

    def count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if rows := list(batches):
            yield from tally_events(pa.Table.from_batches(rows), slim, last_days).to_batches()

    tasks = -(-inspections // _INSPECTIONS_PER_TASK)
    return stacked.repartition(tasks, "dot_number").mapInArrow(count, SCHEMA)


def tally_events(rows: pa.Table, codes: pd.DataFrame, last_days: Mapping[str, date]) -> pa.Table:
    """Count rows of `events` that hold all of some carriers, for each period."""
    is_stop = pc.equal(rows["code"], _NO_CODE)
    stops = rows.filter(is_stop)
    cited = rows.select(["inspection", "code", "flags", "level_or_points"]).filter(pc.invert(is_stop))
    stop = pc.index_in(cited["inspection"], stops["inspection"].combine_chunks())
    cited = cited.append_column("stop", stop).filter(pc.is_valid(stop))
    carriers = stops["dot_number"].combine_chunks().dictionary_encode()
    day, level, place, flags = _arrays(stops, "inspection_date", "level_or_points", "place", "flags")
    traits = [flags & bit > 0 for bit in (_HAZMAT, _COMBINATION, _POST_CRASH)]
    tally = Tally(
        carriers.dictionary,
        Stops(carriers.indices.to_numpy(), day, level, place, *traits),
        Citations(*_arrays(cited, "stop", "code", "flags", "level_or_points")),
        codes,
    )
    windows = []
    for period, last_day in last_days.items():
        window = tally.window(last_day)
        windows.append(window.append_column("period", pa.repeat(period, len(window))))
    names = [column.name for column in CARRIER_COUNTS.columns]
    return pa.concat_tables(windows).select(names + SUM_COLUMNS)


def _arrays(table: pa.Table, *names: str) -> list[np.ndarray]:
    return [table[name].to_numpy() for name in names]


def output_basics(carriers: DataFrame) -> list[str]:
    """The BASICs that `carriers` has counts of, if the SMS output was among its sources."""
    return [b for b in _OUTPUT_RELEVANT if f"{b}_violation_inspections" in carriers.columns]


def counts_from_output(carriers: DataFrame) -> DataFrame:
    """`carrier_counts` from the SMS output, where each BASIC is one item and states are unknown."""
    items, stops, sums = [], [], []
    for item, basic in enumerate(output_basics(carriers)):
        cited = F.coalesce(f"{basic}_violation_inspections", F.lit(0))
        relevant = F.greatest(_OUTPUT_RELEVANT[basic], cited)
        # A driver's order could belong to any of four BASICs; a vehicle's is one of maintenance.
        is_vehicle = _OUTPUT_RELEVANT[basic] == "vehicle_inspections"
        ordered = F.least(cited, F.coalesce("vehicle_oos_inspections", F.lit(0))) * int(is_vehicle)
        items.append(F.struct(F.lit(item).alias("id"), cited.alias("n"), ordered.alias("oos")))
        kind = F.lit(VIOLATION_BASICS.index(basic) * BASIC_STEP)
        stops.append(F.struct(kind.alias("kind"), relevant.alias("n")))
        sums += [
            relevant.alias(f"{basic}_relevant_inspections"),
            cited.alias(f"{basic}_events"),
            F.col(f"{basic}_measure"),
        ]
    cited_items, stop_kinds = (F.filter(F.array(*x), lambda s: s["n"] > 0) for x in (items, stops))
    return carriers.where(F.col("inspections") > 0).select(
        "dot_number",
        F.lit(CURRENT).alias("period"),
        "inspections",
        cited_items["id"].alias("item_ids"),
        cited_items["n"].alias("item_citations"),
        cited_items["oos"].alias("item_oos"),
        stop_kinds["kind"].alias("stop_kinds"),
        stop_kinds["n"].alias("stop_counts"),
        *sums,
    )


def long_form(counts: DataFrame, items: pd.DataFrame) -> DataFrame:
    """`carrier_violations`: the current window's item counts, one to a row."""
    names = pa.table({name: pa.array(items[name], pa.string()) for name in ("item", "basic")})
    names = names.append_column("item_ids", pa.array(np.arange(len(items), dtype=np.int32)))
    rows = counts.where(F.col("period") == CURRENT).select(
        "dot_number", F.inline(F.arrays_zip("item_ids", "item_citations", "item_oos"))
    )
    return rows.join(F.broadcast(to_spark(counts.sparkSession, names)), "item_ids").select(
        "dot_number",
        "item",
        "basic",
        F.col("item_citations").alias("citations"),
        F.col("item_oos").alias("oos_citations"),
    )
