"""Small operations on Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_TEXT = (pa.string(), pa.large_string())


def compact(table: pa.Table) -> pa.Table:
    """One chunk to a column, with text as dictionaries, so that later passes compare no strings."""
    columns = [column.combine_chunks() for column in table.columns]
    coded = [pc.dictionary_encode(c) if c.type in _TEXT else c for c in columns]
    return pa.table(coded, names=table.column_names)


def plain(table: pa.Table) -> pa.Table:
    """Undo the dictionaries of `compact`."""
    columns = [c.cast(pa.string()) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return pa.table(columns, names=table.column_names)


def add_weights(table: pa.Table) -> pa.Table:
    """Merge the rows that differ only in their `weight`."""
    keys = [name for name in table.column_names if name != "weight"]
    sums = table.group_by(keys, use_threads=False).aggregate([("weight", "sum")])
    return plain(sums.select(keys)).append_column("weight", sums["weight_sum"])


def as_lists(matrix: NDArray[Any]) -> pa.ListArray:
    """A matrix as one column, with a list for each row."""
    starts = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), matrix.ravel())


def as_matrix(lists: pa.ChunkedArray, width: int) -> NDArray[Any]:
    """Undo `as_lists`."""
    return np.asarray(lists.combine_chunks().flatten()).reshape(len(lists), width)


def side_by_side(*tables: pa.Table) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})
