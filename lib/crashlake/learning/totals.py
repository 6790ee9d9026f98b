"""Add up arrays over a frame that is read only once, and so is not worth packing into shards."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from crashlake.lake.frames import to_arrow

Sums = dict[str, np.ndarray]

_CHUNK_ROWS, _CHUNK_BYTES = 32_768, 2**25
_SCHEMA = "name string, shape array<long>, values array<double>"


def total(frame: DataFrame, count: Callable[[pa.Table], Sums], *, are_large: bool = False) -> Sums:
    """Add up, name by name, the arrays that `count` returns for each chunk of rows.

    If they `are_large`, the partitions' sums meet on an executor, and only one set is collected.
    """

    def count_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return _encode(add_up(item for table in chunks(batches) for item in count(table).items()))

    parts = frame.mapInArrow(count_partition, _SCHEMA)
    if are_large:
        parts = parts.repartition(1).mapInArrow(lambda batches: _encode(add_up(_decode(batches))), _SCHEMA)
    return add_up(_decode(to_arrow(parts).to_batches()))


def _encode(sums: Sums) -> Iterator[pa.RecordBatch]:
    for name, values in sums.items():
        flat = pa.ListArray.from_arrays([0, values.size], values.astype(float).ravel())
        shape = pa.array([values.shape], pa.list_(pa.int64()))
        yield pa.RecordBatch.from_pydict({"name": [name], "shape": shape, "values": flat})


def _decode(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, np.ndarray]]:
    for batch in batches:
        for name, shape, values in zip(*batch.columns, strict=True):
            yield name.as_py(), values.values.to_numpy().reshape(shape.as_py())


def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Tables that are never empty, and small enough to be made dense."""
    for batch in batches:
        # Spark 3.5 bounds a batch's rows but not its bytes, and narratives can be long.
        rows = max(1, min(_CHUNK_ROWS, len(batch) * _CHUNK_BYTES // max(1, batch.nbytes)))
        for start in range(0, len(batch), rows):
            yield pa.Table.from_batches([batch.slice(start, rows)])


def add_up(parts: Iterable[tuple[str, np.ndarray]]) -> Sums:
    sums: Sums = {}
    for name, values in parts:
        sums[name] = sums.get(name, 0) + values
    return sums
