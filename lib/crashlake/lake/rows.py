"""Build the rows that a model learns from: join, derive, filter, and keep one for each unit."""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import columns_used, expression, require_columns
from crashlake.lake.marks import Mark, mark_only, marked
from crashlake.lake.settings import Rows
from crashlake.lake.table import quoted

Reader = Callable[[str], DataFrame]


def select_rows(read: Reader, rows: Rows, place: str) -> DataFrame:
    """The rows that `rows` describes, with their key columns marked."""
    frame, conditions = _before_filters(read, rows, place)
    for condition in conditions.values():
        frame = frame.where(condition)
    if not rows.one_per:
        return frame
    order = [expression(frame, sql, f"{place}.order_by").asc_nulls_last() for sql in rows.order_by]
    unit = Window.partitionBy(*rows.one_per).orderBy(*order, *marked(frame, Mark.KEY) or frame.columns)
    first = frame.withColumn("_rank", F.row_number().over(unit)).where("_rank = 1").drop("_rank")
    return mark_only(first, Mark.KEY, rows.one_per)


def filter_counts(read: Reader, rows: Rows, place: str) -> dict[str, int]:
    """How many rows (or `one_per` units) there are under "all rows", and how many each filter leaves."""
    frame, conditions = _before_filters(read, rows, place)
    unit = F.struct(*rows.one_per) if rows.one_per else F.lit(1)
    count = F.count_distinct if rows.one_per else F.count
    passes, counts = F.lit(True), [count(unit)]
    for condition in conditions.values():
        passes = passes & condition
        counts.append(count(F.when(passes, unit)))
    return dict(zip(["all rows", *conditions], frame.agg(*counts).collect()[0], strict=True))


def derive(
    frame: DataFrame, name: str, sql: str, place: str, marks: dict[str, bool] | None = None
) -> DataFrame:
    """Add a column from Spark SQL, with `marks` and those that it inherits."""
    metadata = inherited_marks(frame, sql) | (marks or {})
    # Through Spark Connect, withColumn would drop the metadata.
    others = [quoted(other) for other in frame.columns if other.lower() != name.lower()]
    return frame.select(*others, expression(frame, sql, place).alias(name, metadata=metadata))


def inherited_marks(frame: DataFrame, sql: str) -> dict[str, bool]:
    """An expression is as revealing as the columns that it is made from."""
    used = set(columns_used(sql, frame.columns))
    return {mark.value: True for mark in (Mark.OUTCOME, Mark.PERSONAL) if used & set(marked(frame, mark))}


def join_by_key(frame: DataFrame, other: DataFrame, key: list[str]) -> DataFrame:
    """Add the columns of `other` that `frame` lacks. `key` is unique in `other`, so no row fans out."""
    present = set(frame.columns)
    added = [name for name in other.columns if name not in present]
    joined = frame.join(other.select(*map(quoted, key + added)), key, "left")
    return joined.select(*map(quoted, frame.columns + added))


def _before_filters(read: Reader, rows: Rows, place: str) -> tuple[DataFrame, dict[str, Column]]:
    frame = read(rows.table)
    for join in rows.join:
        name, other = join.table, read(join.table)
        require_columns(frame, join.by.values(), f"{place}.join.by")
        require_columns(other, join.by, f"{place}.join.by")
        key = [join.by.get(column, column) for column in marked(other, Mark.KEY)]
        other = other.withColumnsRenamed(join.by)
        if not key or not set(key) <= set(frame.columns):
            raise CrashlakeError(
                f"{place}.join: joining '{name}' would repeat rows of '{rows.table}'. "
                f"Start from '{name}' instead, and use one_per if you need fewer rows."
            )
        frame = join_by_key(frame, other, key)
    for name, sql in rows.derive.items():
        frame = derive(frame, name, sql, f"{place}.derive.{name}")
    require_columns(frame, rows.one_per, f"{place}.one_per")
    conditions = {}
    for label, sql in rows.filters.items():
        conditions[label] = expression(frame, sql, f"{place}.filters.{label}")
        if frame.select(conditions[label]).schema[0].dataType != BooleanType():
            raise CrashlakeError(f"{place}.filters.{label}: `{sql}` is not a true-or-false condition.")
    return frame, conditions
