"""Read a part's files on the executors, and give every record a status: loaded, rejected or superseded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from crashlake.lake.marks import Mark
from crashlake.lake.rows import derive
from crashlake.lake.table import quoted
from crashlake.sources import delimited
from crashlake.sources.files import SourceFile
from crashlake.sources.mapping import TableMapping
from crashlake.sources.plan import Input, Part
from crashlake.sources.raw import RawRows
from crashlake.sources.readers import Span
from crashlake.sources.records import NOT_A_RECORD, SEPARATOR, record_schema

LOADED, REJECTED, SUPERSEDED, IGNORED = range(4)
BOOKKEEPING = ("_file", "_piece", "_row", "_reason", "_record", "_unlisted", "_status", "_is_collision")
_OPENING_BYTES = 32 << 10
_SQL_TYPES = {
    "int": "int",
    "clock": "int",
    "number": "double",
    "bool": "boolean",
    "date": "date",
    "geometry": "binary",
}


@dataclass(frozen=True)
class Piece:
    """What one task reads at a time. Pieces are numbered in file order, oldest file first."""

    number: int
    file_number: int
    input: Input
    span: Span

    def labelled(self, raw: RawRows) -> pa.RecordBatch:
        batch = self.input.binding.records(raw)
        for name, value in (("_file", self.file_number), ("_piece", self.number)):
            batch = batch.append_column(name, pa.repeat(pa.scalar(value, pa.int32()), len(batch)))
        return batch

    def read(self) -> Iterator[pa.RecordBatch]:
        assert self.input.reader
        return map(self.labelled, self.input.reader.read(self.input.binding.positions, self.span))


def pieces_of(part: Part) -> list[Piece]:
    spans = [
        (number, each, span)
        for number, each in enumerate(part.inputs)
        for span in (each.reader.spans() if each.reader else [(0, None)])
    ]
    return [Piece(number, *piece) for number, piece in enumerate(spans)]


def open_table(spark: SparkSession, file: SourceFile) -> DataFrame:
    try:
        table = spark.table(f"delta.{quoted(file.address)}" if "://" in file.address else file.address)
        table.schema  # noqa: B018  (Connect analyses only on request)
    except AnalysisException as error:
        raise file.error(f"cannot be opened as a table: {str(error).splitlines()[0]}") from None
    return table


def read_records(
    spark: SparkSession, part: Part, pieces: list[Piece], outdated: DataFrame | None = None
) -> DataFrame:
    """The mapping's columns and `BOOKKEEPING` for every row of `pieces`. See `outdated_parents` for `outdated`."""
    mapping = part.mapping
    records = _parsed(spark, mapping, pieces)
    marks = {name: marks for name in mapping.read_columns if (marks := _marks(mapping, name))}
    records = records.select(
        *(
            F.col(name).alias(name, metadata=marks[name]) if name in marks else name
            for name in records.columns
        ),
        by_file([each.file.name for each in part.inputs]).alias("source_file"),
    )
    for name, column in mapping.columns.items():
        if column.sql:
            sql = (
                f"CAST(({column.sql}) AS {_SQL_TYPES.get(column.type, 'string')})"
                if column.type
                else column.sql
            )
            records = derive(records, name, sql, f"{part.label}.columns.{name}", _marks(mapping, name))
    records = _reject_keyless(records, mapping)
    if outdated is None:
        records = records.withColumn("_is_outdated", F.lit(False))
    else:
        located = records.withColumn("_download", by_file([each.file.download for each in part.inputs]))
        flagged = located.join(outdated.withColumn("_is_outdated", F.lit(True)), outdated.columns, "left")
        records = flagged.select(*records.columns, F.col("_is_outdated").isNotNull().alias("_is_outdated"))
    return _with_status(records, mapping, len(part.inputs)).drop("_is_outdated")


def by_file(values: list[str]) -> Column:
    """The value that belongs to each row's file."""
    return literals(values)[F.col("_file")]


def literals(values: list[str]) -> Column:
    """An array in one call to Spark, where `lit` would make one for each value."""
    return F.split(F.lit(SEPARATOR.join(values)), SEPARATOR)


def _marks(mapping: TableMapping, name: str) -> dict[str, bool]:
    column = mapping.columns[name]
    marks = {Mark.OUTCOME: column.outcome, Mark.PERSONAL: column.personal, Mark.CARDINAL: column.cardinal}
    return {mark.value: True for mark, applies in marks.items() if applies}


def _parsed(spark: SparkSession, mapping: TableMapping, pieces: list[Piece]) -> DataFrame:
    schema = from_arrow_schema(
        pa.schema([*record_schema(mapping), ("_file", pa.int32()), ("_piece", pa.int32())])
    )
    if not pieces:
        return spark.range(0).selectExpr(
            *(f"CAST(NULL AS {f.dataType.simpleString()}) AS `{f.name}`" for f in schema)
        )
    frames = [
        _parsed_table(spark, piece).mapInArrow(_table_reader(piece), schema)
        for piece in pieces
        if not piece.input.reader
    ]
    if in_files := [piece for piece in pieces if piece.input.reader]:

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for number in batch["id"].to_pylist():
                    yield from in_files[number].read()

        # Small files share a task, but opening each takes as long as reading some kilobytes.
        files = {piece.input.file for piece in in_files}
        size = sum(file.text_size + _OPENING_BYTES for file in files)
        tasks = min(len(in_files), ceil(4 * size / delimited.PIECE_BYTES))
        frames.append(spark.range(len(in_files), numPartitions=tasks).mapInArrow(read, schema))
    return reduce(DataFrame.unionByName, frames)


def _parsed_table(spark: SparkSession, piece: Piece) -> DataFrame:
    binding = piece.input.binding
    columns = [
        F.col(quoted(binding.header[position])).alias(f"c{position}") for position in binding.positions
    ]
    return open_table(spark, piece.input.file).select(*columns, F.monotonically_increasing_id() + 1)


def _table_reader(piece: Piece) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            raw = RawRows.numbered(batch.columns[:-1], 0, len(batch))
            yield piece.labelled(replace(raw, numbers=batch.columns[-1]))

    return read


def _reject_keyless(records: DataFrame, mapping: TableMapping) -> DataFrame:
    """For keys made by `sql`. The others were checked as they were read."""
    lacks = [
        F.when(F.col(name).isNull(), f"has no {name}")
        for name in mapping.needed_key
        if mapping.columns[name].sql
    ]
    return records.withColumn("_reason", F.coalesce("_reason", *lacks)) if lacks else records


def _with_status(records: DataFrame, mapping: TableMapping, file_count: int) -> DataFrame:
    is_superseded = is_collision = F.lit(False)
    if mapping.key and (file_count > 1 or not mapping.repeats):
        # Rows that are out already compete with no others. Their position spreads them over the tasks.
        is_out = F.col("_reason").isNotNull() | F.col("_is_outdated")
        same_record = Window.partitionBy(*mapping.key, F.when(is_out, F.col("_row")))
        if mapping.repeats:
            is_superseded = F.rank().over(same_record.orderBy(F.desc("_file"))) > 1
        else:
            order = [mapping.version, "_piece", "_row"] if mapping.version else ["_piece", "_row"]
            newest_first = same_record.orderBy(*map(F.desc, order))
            is_superseded = F.row_number().over(newest_first) > 1
            if "year" in mapping.columns:
                is_collision = F.lag("year").over(newest_first) != F.col("year")
    status = (
        F.when(F.col("_reason") == NOT_A_RECORD, IGNORED)
        .when(F.col("_reason").isNotNull(), REJECTED)
        .when(is_superseded | F.col("_is_outdated"), SUPERSEDED)
        .otherwise(LOADED)
    )
    return records.withColumns({"_status": status, "_is_collision": is_collision})


def outdated_parents(part: Part, parent: Part, parents: DataFrame) -> DataFrame | None:
    """The parent's key and `_download` of each crash or inspection that a newer download repeats.

    Its rows in `part` from the older download are superseded with it.
    """
    downloads, parent_downloads = ([each.file.download for each in one.inputs] for one in (part, parent))
    if len(set(downloads) & set(parent_downloads)) < 2:
        return None
    key = list(parent.mapping.key or ())
    versions = parents.select(*key, by_file(parent_downloads).alias("_download"), "_status")
    has_rows_in_part = F.array_contains(literals(downloads), F.col("_download"))
    newest = versions.where((F.col("_status") == LOADED) & has_rows_in_part)
    return (
        versions.where(F.col("_status") == SUPERSEDED)
        .join(newest.select(*key, F.col("_download").alias("_newest")), key, "inner")
        .where(F.col("_download") != F.col("_newest"))
        .select(*key, "_download")
        .distinct()
    )


def loaded(records: DataFrame) -> DataFrame:
    return records.where(F.col("_status") == LOADED).drop(*BOOKKEEPING)
