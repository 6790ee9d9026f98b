"""A table is declared once; its schema, key, comments and dictionary entry follow from that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from crashlake.lake.marks import Mark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """A Spark SQL type, such as `double` or `array<string>`."""
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    """What one row is."""
    key: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    """The core columns. A job or a source's mapping may add more."""

    def prefixed(self, prefix: str | None) -> Table:
        return replace(self, name=f"{prefix}_{self.name}") if prefix else self

    @property
    def ddl(self) -> str:
        return ", ".join(f"{quoted(column.name)} {column.type}" for column in self.columns)

    def empty(self, spark: SparkSession) -> DataFrame:
        return self.conform(spark.range(0).select())

    def conform(self, frame: DataFrame) -> DataFrame:
        """Core columns first, typed, described and null if absent; then the frame's other columns."""
        from pyspark.sql import functions as F

        fields = {field.name: field for field in frame.schema}
        core = {column.name: column for column in self.columns}
        selected = []
        for name in {**core, **fields}:
            metadata = dict(fields[name].metadata) if name in fields else {}
            metadata.pop(Mark.KEY, None)
            if name in self.key:
                metadata[Mark.KEY.value] = True
            value = quoted(name) if name in fields else "NULL"
            if name in core:
                metadata["comment"] = core[name].description
                value = f"CAST({value} AS {core[name].type})"
            selected.append(F.expr(value).alias(name, metadata=metadata))
        return frame.select(selected)


def quoted(identifier: str) -> str:
    """An identifier that Spark SQL reads as one name, whatever characters it holds."""
    return "`" + identifier.replace("`", "``") + "`"
