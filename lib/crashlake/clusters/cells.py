"""Identical rows merged into weighted cells, in an order that depends only on their content.

That makes clustering independent of partitioning and row order, with no need for a key, and makes
a row of weight 2 the same as two rows.
"""

import numpy as np
import pyarrow as pa

from crashlake.clusters.kernels import Cells
from crashlake.clusters.space import Space
from crashlake.learning.arrow_tables import as_lists, as_matrix
from crashlake.learning.encoding import numbers
from crashlake.learning.merging import merge_identical, row_hashes
from crashlake.learning.shards import Shards
from crashlake.learning.weights import WEIGHT, Extent

SAMPLE_ROWS = 20_000


def merge_rows(rows: Shards, space: Space, extent: Extent) -> Shards:
    """Encode the rows that have weight, and merge those that are identical."""

    def encode(table: pa.Table) -> pa.Table:
        cells = space.cells(table, numbers(table[WEIGHT]))
        # Standardised values carry rounding from the mean, so the raw ones are hashed.
        raw = [numbers(table[name]) for name in space.scaling]
        hashes = row_hashes([*cells.codes, *raw])
        lists = {"codes": as_lists(cells.codes.T), "values": as_lists(cells.values.T)}
        return pa.table({"hash": hashes, "weight": cells.weights} | lists).filter(cells.weights > 0)

    def by_feature(table: pa.Table) -> pa.Table:
        codes, values = (
            as_matrix(table["codes"], len(space.levels)),
            as_matrix(table["values"], len(space.scaling)),
        )
        features = {str(i): column for i, column in enumerate([*codes.T, *values.T])}
        return pa.table({"hash": table["hash"], "weight": table["weight"]} | features)

    return merge_identical(rows, encode, extent.rows, by_feature)


def read_cells(table: pa.Table, space: Space) -> Cells:
    """The arrays of one table from `merge_rows`."""
    columns = [column.to_numpy() for column in table.columns[2:]]
    split = len(space.levels)
    return Cells(
        np.array(columns[:split], np.int16).reshape(split, len(table)),
        np.array(columns[split:], np.float64).reshape(len(space.scaling), len(table)),
        np.array(table["weight"].to_numpy()),
    )


def sample_cells(cells: Shards, space: Space, extent: Extent) -> Cells:
    """All cells of a small table, or else a sample drawn in proportion to weight.

    A light cell that is drawn stands for the ones that were not, so totals stay unbiased.
    """
    floor = extent.weight / SAMPLE_ROWS if extent.rows > SAMPLE_ROWS else 0.0

    def draw(table: pa.Table) -> pa.Table:
        return table.filter(table["hash"].to_numpy() / 2.0**64 * floor < table["weight"].to_numpy())

    drawn = read_cells(cells.collect(draw).sort_by("hash"), space)
    return drawn._replace(weights=np.maximum(drawn.weights, floor))
