"""Add up arrays over a frame that is read only once, and so is not worth packing into shards."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from crashlake.lake.frames import to_arrow
from crashlake.learning.shards import Sums

_CHUNK_ROWS = 32_768


def total(frame: DataFrame, count: Callable[[pa.Table], Sums]) -> Sums:
    """Add up, name by name, the arrays that `count` returns for each chunk of rows."""

    def count_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        sums = add_up(item for table in chunks(batches) for item in count(table).items())
        for name, values in sums.items():
            flat = pa.ListArray.from_arrays([0, values.size], values.astype(float).ravel())
            shape = pa.array([values.shape], pa.list_(pa.int64()))
            yield pa.RecordBatch.from_pydict({"name": [name], "shape": shape, "values": flat})

    parts = to_arrow(
        frame.mapInArrow(count_partition, "name string, shape array<long>, values array<double>")
    )
    return add_up(
        (name.as_py(), values.values.to_numpy().reshape(shape.as_py()))
        for name, shape, values in zip(*parts.columns, strict=True)
    )


def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Tables that are never empty, and small enough to be made dense."""
    for batch in batches:
        for start in range(0, len(batch), _CHUNK_ROWS):
            yield pa.Table.from_batches([batch.slice(start, _CHUNK_ROWS)])


def add_up(parts: Iterable[tuple[str, np.ndarray]]) -> Sums:
    sums: Sums = {}
    for name, values in parts:
        sums[name] = sums.get(name, 0) + values
    return sums
