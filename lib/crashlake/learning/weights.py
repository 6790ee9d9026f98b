"""Weighted rows: the column that carries the weight, its check, and weighted summaries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import require_columns
from crashlake.lake.table import quoted
from crashlake.learning.encoding import Summary, merge_parts, numbers, summarise
from crashlake.learning.shards import Shards
from crashlake.learning.totals import Sums

WEIGHT = "_weight"


@dataclass(frozen=True)
class Extent:
    """How many rows have weight, and how much in all."""

    rows: int
    weight: float


def weight_column(frame: DataFrame, name: str | None, place: str) -> Column:
    """The named column as doubles, or 1 if none is named."""
    if name is None:
        return F.lit(1.0)
    require_columns(frame, [name], place)
    if not isinstance(frame.schema[name].dataType, NumericType):
        raise CrashlakeError(f"{place}: '{name}' does not hold numbers, so it cannot be the weight.")
    return F.col(quoted(name)).cast("double")


def measure(rows: Shards) -> Extent:
    """Add up the `WEIGHT` column, and refuse weights that cannot be used."""

    def count(table: pa.Table) -> Sums:
        weights = numbers(table[WEIGHT])
        usable = weights[np.isfinite(weights) & (weights >= 0)]
        return {"sums": np.array([len(weights) - len(usable), (usable > 0).sum(), usable.sum()])}

    unusable, counted, weight = rows.total(count).get("sums", (0, 0, 0))
    if unusable:
        raise CrashlakeError(
            f"{unusable:,.0f} rows have a weight that is missing, negative or infinite. "
            "Filter them out, or give them a weight."
        )
    if not counted:
        raise CrashlakeError("There are no rows to fit, or none with a weight above zero.")
    return Extent(int(counted), float(weight))


def describe(rows: Shards, features: Sequence[str], categorical: Collection[str]) -> Summary:
    """Summarise the features in one pass."""

    def step(table: pa.Table) -> pa.Table:
        return summarise(table, features, categorical, numbers(table[WEIGHT]))

    return Summary.from_parts(rows.tally(step, merge_parts), features, categorical)
