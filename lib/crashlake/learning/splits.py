"""Train, validation and test rows, chosen by a hash so that partitioning does not matter."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.lake.frames import key_fraction
from crashlake.lake.table import quoted

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")


def split_column(group: Sequence[str], *, test: float, validation: float, seed: int) -> Column:
    """Name each row's split. Rows that agree on `group` share one.

    `test` and `validation` are shares of all groups. Pass the table's key to split by row.
    A row keeps its split when other rows come or go.
    """
    fraction = key_fraction(list(group), seed)
    held_out = F.when(fraction < test, TEST).when(fraction < test + validation, VALIDATION)
    return held_out.otherwise(TRAIN)


def with_earlier_split(rows: DataFrame, earlier: DataFrame, key: list[str]) -> DataFrame:
    """Add the `split` that each row had in `earlier`; null for a new row."""
    # A struct, because equal structs may hold nulls: a pedestrian may have no vehicle number.
    identity = F.struct(*map(quoted, key)).alias("_key")
    return rows.select("*", identity).join(earlier.select(identity, "split"), "_key", "left").drop("_key")
