"""Small operations on Spark frames that every package needs."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.table import quoted

_FRACTION_STEPS = 2**52
_kept: list[DataFrame] = []


def keep(frame: DataFrame) -> DataFrame:
    """Compute `frame` once, at its first use, and serve later uses from that result.

    Its lineage stays, so a lost executor costs time and not the job.
    """
    _kept.append(frame.persist(StorageLevel.MEMORY_AND_DISK))
    return _kept[-1]


def release_kept() -> None:
    """Free all that `keep` holds. The frames stay usable, and are computed again if they are used."""
    while _kept:
        _kept.pop().unpersist()


def to_spark(spark: SparkSession, rows: pd.DataFrame | pa.Table) -> DataFrame:
    """A Spark frame of local rows. From pandas, NaN becomes null."""
    table = rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
    table = table.cast(pa.schema([(field.name, _plain(field.type)) for field in table.schema]))
    schema = from_arrow_schema(table.schema)
    if hasattr(DataFrame, "toArrow"):
        return spark.createDataFrame(table, schema)
    # Spark 3.5, which keeps NaN for null in a session that has Arrow off.
    local = table.to_pandas(integer_object_nulls=True)
    return spark.createDataFrame(local.astype(object).where(local.notna(), None), schema)


def _plain(kind: pa.DataType) -> pa.DataType:
    """The nearest Arrow type that Spark and Delta both have."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_null(kind) or pa.types.is_large_string(kind):
        return pa.string()
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    return pa.list_(_plain(kind.value_type)) if pa.types.is_list(kind) else kind


def to_arrow(frame: DataFrame) -> pa.Table:
    """All of `frame` on this machine: for aggregates, and training sets under a stated size."""
    if hasattr(frame, "toArrow"):
        return frame.toArrow()
    schema = to_arrow_schema(frame.schema)  # Spark 3.5
    return pa.Table.from_pandas(frame.toPandas(), schema, preserve_index=False).replace_schema_metadata()


def require_columns(frame: DataFrame, names: Iterable[str], place: str) -> None:
    """Fail, with the nearest valid name, unless `frame` has every one of `names`."""
    columns = frame.columns
    for name in names:
        if name not in columns:
            raise unknown_name("column", name, columns, place)


def expression(frame: DataFrame, sql: str, place: str) -> Column:
    """The user's Spark SQL expression, checked against `frame` without running anything."""
    try:
        column = F.expr(sql)
        frame.select(column).schema  # noqa: B018  (Connect analyses only on request)
    except (AnalysisException, ParseException) as error:
        message = str(error)
        if unresolved := re.search(r"UNRESOLVED_COLUMN.*?name `([^`]*)`", message):
            raise unknown_name("column", unresolved[1], frame.columns, place) from None
        cause = re.sub(r"^\[\S+\] | SQLSTATE.*", "", message.strip().splitlines()[0])
        raise CrashlakeError(f"{place}: cannot use `{sql}`. {cause}") from None
    return column


def columns_used(sql: str, columns: Iterable[str]) -> list[str]:
    """Those of `columns` that a Spark SQL expression names."""
    code = re.sub(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", "", sql.lower())
    words = {plain or in_quotes for in_quotes, plain in re.findall(r"`([^`]+)`|(\w+)\b(?!\s*\()", code)}
    return [name for name in columns if name.lower() in words]


def key_fraction(columns: Sequence[str], seed: int) -> Column:
    """A uniform number in [0, 1) that depends only on the row's key and the seed, not on partitioning."""
    hashed = F.xxhash64(F.lit(seed), *(F.col(quoted(name)).cast("string") for name in columns))
    return F.pmod(hashed, F.lit(_FRACTION_STEPS)) / _FRACTION_STEPS
