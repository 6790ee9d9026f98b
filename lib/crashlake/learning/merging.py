"""Identical rows as one row that has their summed weight. Sums over rows do not change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crashlake.learning.shards import Shards, Step

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    """64 bits for each row, so that even 30 million rows hardly ever share one by chance."""
    hashes = np.full(len(columns[0]), _MIXER)
    for column in columns:
        if column.dtype.kind == "f":
            # NaN has many bit patterns, and zero has two.
            column = np.where(np.isnan(column), np.inf, column + 0.0).view(f"u{column.itemsize}")
        hashes ^= column.astype(np.uint64)
        for _ in range(2):
            hashes *= _MIXER
            hashes ^= hashes >> np.uint64(32)
    return hashes


def merge_identical(rows: Shards, step: Step, count: int, finish: Step = lambda table: table) -> Shards:
    """Merge the results of `step` that share a `hash`, adding up their `weight`, and apply `finish`.

    `count` is about how many rows `step` returns in all. Each new table is in order of hash.
    The rows travel in many small pieces, so `step` should pack them into few columns.
    """
    return rows.regroup(step, "hash", count, lambda table: finish(_merge(table)))


def _merge(table: pa.Table) -> pa.Table:
    _, first, cell_of_row = np.unique(table["hash"].to_numpy(), return_index=True, return_inverse=True)
    weights = pa.array(np.bincount(cell_of_row, table["weight"].to_numpy()), pa.float64())
    return table.take(first).set_column(table.column_names.index("weight"), "weight", weights)
