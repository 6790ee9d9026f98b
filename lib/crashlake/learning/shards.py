"""Rows held as Arrow tables, on this machine or on the executors, behind one interface.

An algorithm that passes over its rows many times is written once, as functions of one Arrow
table. On Spark each table is stored as a single binary value, so a pass copies bytes and never
converts rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from crashlake.lake.frames import keep, to_arrow, to_spark
from crashlake.learning.arrow_tables import add_weights, compact
from crashlake.learning.totals import Sums, add_up, total

# A table on the executors has about this many rows or, if it is wide, this many values.
SHARD_ROWS, SHARD_VALUES = 250_000, 8_000_000

Step = Callable[[pa.Table], pa.Table]


class Shards(ABC):
    """A set of Arrow tables with the same columns, in no particular order.

    Use it in a `with` block to free the executors' copy at the end.
    """

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *error: object) -> None: ...

    @abstractmethod
    def map(self, step: Step) -> "Shards":
        """Apply `step` to every table, and keep the results for further passes."""

    @abstractmethod
    def regroup(self, step: Step, by: str, rows: int, merge: Step) -> "Shards":
        """Apply `step`, bring rows with one value of the hash `by` together, and apply `merge`.

        `rows` is about how many rows there are, and sets the number of new tables.
        """

    @abstractmethod
    def collect(self, step: Step) -> pa.Table:
        """Bring the results of `step`, which should be small, to this machine."""

    @abstractmethod
    def tally(self, step: Step, merge: Step = add_weights) -> pa.Table:
        """Collect the results of `step`, which `merge` shrinks whenever some of them meet."""

    @abstractmethod
    def total(self, count: Callable[[pa.Table], Sums]) -> Sums:
        """Add up, name by name, the arrays that `count` returns."""

    @abstractmethod
    def frame(self, spark: SparkSession, step: Step, schema: StructType) -> DataFrame:
        """The results of `step`, whose columns must match `schema`, as a Spark DataFrame."""


@dataclass(frozen=True)
class LocalShards(Shards):
    """All rows as one table on this machine."""

    table: pa.Table

    def __exit__(self, *error: object) -> None:
        """The garbage collector frees a local table."""

    def map(self, step: Step) -> Shards:
        return LocalShards(step(self.table))

    def regroup(self, step: Step, by: str, rows: int, merge: Step) -> Shards:
        return self.map(step).map(merge)

    def collect(self, step: Step) -> pa.Table:
        return step(self.table)

    def tally(self, step: Step, merge: Step = add_weights) -> pa.Table:
        return merge(step(self.table))

    def total(self, count: Callable[[pa.Table], Sums]) -> Sums:
        return count(self.table)

    def frame(self, spark: SparkSession, step: Step, schema: StructType) -> DataFrame:
        return to_spark(spark, step(self.table))


@dataclass(frozen=True)
class SparkShards(Shards):
    """Tables on the executors: a DataFrame with one Arrow stream in each `payload`."""

    payloads: DataFrame
    shard_rows: int

    def __exit__(self, *error: object) -> None:
        self.payloads.unpersist()

    @classmethod
    def pack(cls, frame: DataFrame) -> "SparkShards":
        """Read the rows of `frame`, once."""
        rows = min(SHARD_ROWS, SHARD_VALUES // len(frame.columns))

        def pack_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (_payload(_table_bytes(compact(table))) for table in _gather(batches, rows))

        return cls(keep(frame.mapInArrow(pack_partition, "payload binary")), rows)

    def map(self, step: Step) -> Shards:
        return replace(self, payloads=keep(self._apply(step)))

    def regroup(self, step: Step, by: str, rows: int, merge: Step) -> Shards:
        groups = 2 + rows // self.shard_rows

        def scatter(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in map(step, _tables(batches)):
                group = table[by].to_numpy() % groups
                ordered = table.take(np.argsort(group, kind="stable"))
                numbers, sizes = np.unique(group, return_counts=True)
                parts = list(map(_table_bytes, map(ordered.slice, sizes.cumsum() - sizes, sizes)))
                if parts:
                    yield pa.RecordBatch.from_pydict({"payload": parts, "group": numbers.astype(np.int64)})

        def merge_group(parts: Any) -> Any:
            merged = merge(pa.concat_tables(map(_read_table, parts["payload"])))
            return _payload(_table_bytes(merged)).to_pandas()

        parts = self.payloads.mapInArrow(scatter, "payload binary, group long")
        grouped = parts.repartition(_partitions(groups), "group").groupBy("group")
        return replace(self, payloads=keep(grouped.applyInPandas(merge_group, "payload binary")))

    def collect(self, step: Step) -> pa.Table:
        return _collect(self._apply(step))

    def tally(self, step: Step, merge: Step = add_weights) -> pa.Table:
        def tally_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            parts = (merge(step(table)) for table in _tables(batches))
            if (first := next(parts, None)) is not None:
                yield _payload(_table_bytes(reduce(lambda *two: merge(pa.concat_tables(two)), parts, first)))

        return merge(_collect(self.payloads.mapInArrow(tally_partition, "payload binary")))

    def total(self, count: Callable[[pa.Table], Sums]) -> Sums:
        def count_payloads(payloads: pa.Table) -> Sums:
            return add_up(item for table in _tables(payloads.to_batches()) for item in count(table).items())

        return total(self.payloads, count_payloads)

    def frame(self, spark: SparkSession, step: Step, schema: StructType) -> DataFrame:
        def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in _tables(batches):
                yield from step(table).to_batches(max_chunksize=50_000)

        return self.payloads.mapInArrow(unpack, schema)

    def _apply(self, step: Step) -> DataFrame:
        def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (_payload(_table_bytes(step(table))) for table in _tables(batches))

        return self.payloads.mapInArrow(apply, "payload binary")


def _collect(payloads: DataFrame) -> pa.Table:
    return pa.concat_tables(_tables(to_arrow(payloads).to_batches()))


def _partitions(groups: int) -> int:
    """A Python task has a fixed cost, so each takes several groups where there are many."""
    return max(2, groups // 4)


def _gather(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    for piece in (batch.slice(start, rows) for batch in batches for start in range(0, len(batch), rows)):
        waiting.append(piece)
        if sum(map(len, waiting)) >= rows:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)


def _table_bytes(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(stream, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(stream.getvalue().to_pybytes())


def _read_table(payload: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(payload).read_all()


def _payload(content: bytes) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"payload": [content]})


def _tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    return (_read_table(value.as_buffer()) for batch in batches for value in batch["payload"])
