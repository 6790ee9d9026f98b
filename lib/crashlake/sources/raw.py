"""Rows as a file holds them, all text, before any mapping is applied."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOST_FIELD_BYTES = 1 << 20


@dataclass(frozen=True)
class RawRows:
    columns: list[pa.Array]
    numbers: pa.Array
    """Each row's place in its piece of the file."""
    faults: pa.Array
    """Why a row could not be split into fields; null for the others."""
    is_all_text: bool = False
    """Whether these columns of a workbook are known to hold no fraction as a true number."""

    @classmethod
    def numbered(
        cls,
        columns: Sequence[pa.Array | pa.ChunkedArray],
        rows_before: int,
        count: int,
        skipped: Sequence[int] = (),
    ) -> "RawRows":
        """Rows 1 to `count` of a block, less the `skipped` ones."""
        numbers = np.delete(np.arange(1, count + 1), np.array(skipped, dtype=int) - 1) + rows_before
        return cls(
            [as_text(column) for column in columns], pa.array(numbers), pa.nulls(len(numbers), pa.string())
        )

    def faulted(self, is_faulty: pa.Array, fault: str) -> "RawRows":
        return replace(self, faults=pc.if_else(_contiguous(is_faulty), fault, self.faults))

    def with_records(self, records: dict[int, list[str]], positions: Sequence[int], width: int) -> "RawRows":
        """Add records by their numbers. One that is not `width` fields wide is a fault, and its fields are dropped."""
        if not records:
            return self
        whole = [fields if len(fields) == width else None for fields in records.values()]
        faults = [
            None
            if len(fields) == width
            else f"has {'more' if len(fields) > width else 'fewer'} fields than the header"
            for fields in records.values()
        ]
        columns = [
            pa.concat_arrays(
                [column, pa.array([fields and fields[position] for fields in whole], pa.string())]
            )
            for column, position in zip(self.columns, positions, strict=True)
        ]
        numbers = pa.concat_arrays([self.numbers, pa.array(list(records), pa.int64())])
        return RawRows(columns, numbers, pa.concat_arrays([self.faults, pa.array(faults, pa.string())]))


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Typed values spelt as a text file would have them, so that one parser serves all files. WKB stays binary."""
    column = _contiguous(column)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return column.cast(pa.binary())
    if pa.types.is_nested(column.type):
        return pa.array(
            [None if value is None else json.dumps(value, default=str) for value in column.to_pylist()],
            pa.string(),
        )
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(whole, column.cast(pa.string()))
    return column.cast(pa.string())


def _contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
