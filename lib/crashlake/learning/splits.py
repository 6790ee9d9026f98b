"""Train, validation and test rows, chosen by a hash so that partitioning does not matter."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from crashlake.lake.frames import key_fraction

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")


def split_column(group: Sequence[str], *, test: float, validation: float, seed: int) -> Column:
    """Name each row's split. Rows that agree on `group` share one.

    `test` and `validation` are shares of all groups. Pass the table's key to split by row.
    A row keeps its split when other rows come or go.
    """
    fraction = key_fraction(list(group), seed)
    held_out = F.when(fraction < test, TEST).when(fraction < test + validation, VALIDATION)
    return held_out.otherwise(TRAIN)
