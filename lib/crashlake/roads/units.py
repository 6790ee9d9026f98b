"""Spark columns to and from the whole ticks and days that the kernels work in."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.lake.table import quoted
from crashlake.roads.ranges import EARLIEST_DAY, LATEST_DAY, MAX_MILEPOINT, TICKS_PER_MILE

_LONGEST_ROW_MI = 100


def ticks(name: str) -> Column:
    """A milepoint column in ticks; null where it is not a plausible number."""
    miles = F.col(name).cast("double")
    return F.when(F.abs(miles) < MAX_MILEPOINT, F.floor(miles * TICKS_PER_MILE + 0.5))


def miles(ticks: Column) -> Column:
    return ticks / TICKS_PER_MILE


def has_placeholder_end() -> Column:
    """Whether `_end` is all nines and far from `_begin`, which is how files say that it is not known."""
    nines = [
        round((top - 0.1**decimals) * TICKS_PER_MILE) for top in (1e3, 1e4, 1e5) for decimals in range(5)
    ]
    return (F.col("_end") - F.col("_begin") > _LONGEST_ROW_MI * TICKS_PER_MILE) & F.col("_end").isin(nines)


def validity_days() -> list[Column]:
    """`_first_day` and `_last_day`, from `valid_from` and `valid_to`."""
    return [
        F.greatest(F.unix_date("valid_from"), F.lit(EARLIEST_DAY)).alias("_first_day"),
        F.least(F.unix_date("valid_to"), F.lit(LATEST_DAY)).alias("_last_day"),
    ]


def extent_columns() -> list[Column]:
    """Milepoints and dates as tables have them, from `_begin`, `_end` and the two days."""
    first, last = F.col("_first_day").cast("int"), F.col("_last_day").cast("int")
    return [
        miles(F.col("_begin")).alias("begin_milepoint"),
        miles(F.col("_end")).alias("end_milepoint"),
        F.when(first > EARLIEST_DAY, F.date_from_unix_date(first)).alias("valid_from"),
        F.when(last < LATEST_DAY, F.date_from_unix_date(last)).alias("valid_to"),
    ]


def crash_day(crashes: DataFrame) -> Column:
    """The day of each crash, or the middle of its year if only that is known, or null."""
    midyear = F.make_date(optional(crashes, "year", "int"), F.lit(7), F.lit(1))
    return F.unix_date(F.coalesce(optional(crashes, "crash_date", "date"), midyear))


def optional(frame: DataFrame, name: str, kind: str) -> Column:
    """A column that only some agencies have; null for the others."""
    return (F.col(quoted(name)) if name in frame.columns else F.lit(None)).cast(kind).alias(name)
