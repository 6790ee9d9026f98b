"""One way to read every kind of file: its header, its pieces, and the rows of a piece."""

import json
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from crashlake.sources import delimited
from crashlake.sources.files import SourceFile, archive_entries, refuse_non_data
from crashlake.sources.mapping import header_key
from crashlake.sources.raw import RawRows

Span = tuple[int, int | None]
TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".tab", ".dat", ".psv", "")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAPS = (".shp", ".geojson", ".gpkg")
DATA_SUFFIXES = (*TEXT_SUFFIXES, *_WORKBOOKS, *_MAPS, ".parquet", ".json")
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 20, 5_000
_BATCH_ROWS = 65_536


class Reader(Protocol):
    @property
    def header(self) -> tuple[str, ...]: ...

    @property
    def header_rows(self) -> int: ...

    @property
    def delimiter(self) -> str | None: ...

    @property
    def crs(self) -> str | None: ...

    def spans(self) -> list[Span]:
        """Pieces that can be read apart from one another."""

    def read(self, positions: Sequence[int], span: Span) -> Iterator[RawRows]: ...

    def sample(self, positions: Sequence[int]) -> RawRows | None:
        """The first rows."""


def sheets(file: SourceFile) -> list[SourceFile]:
    """Each sheet of a workbook or layer of a GeoPackage as a file of its own; any other file as it is."""
    if file.suffix in _WORKBOOKS:
        names = _workbook(file).sheet_names
    elif file.suffix == ".gpkg":
        names = list(_with_gdal(file, "list_layers")[:, 0])
    else:
        return [file]
    if len(names) == 1:
        return [file]
    return [replace(file, name=f"{file.name}/{name}", sheet=name) for name in names]


def open_reader(file: SourceFile, wanted: Collection[str]) -> Reader:
    """`wanted` are header keys, which tell the header from any title rows above it."""
    if file.suffix in TEXT_SUFFIXES:
        return TextReader(file, delimited.find_layout(file, wanted))
    if file.suffix == ".parquet":
        return ParquetReader.of(file)
    return WholeFileReader.of(file, frozenset(wanted))


@dataclass(frozen=True)
class TextReader:
    file: SourceFile
    layout: delimited.Layout
    crs = None

    @property
    def header(self) -> tuple[str, ...]:
        return self.layout.header

    @property
    def header_rows(self) -> int:
        return self.layout.header_rows

    @property
    def delimiter(self) -> str:
        return self.layout.delimiter

    def spans(self) -> list[Span]:
        return delimited.split(self.file, self.layout)

    def read(self, positions: Sequence[int], span: Span) -> Iterator[RawRows]:
        return delimited.read_range(self.file, self.layout, positions, *span, delimited.BLOCK_BYTES)

    def sample(self, positions: Sequence[int]) -> RawRows | None:
        start = self.layout.data_start
        return next(delimited.read_range(self.file, self.layout, positions, start, None, _SAMPLE_BYTES), None)


@dataclass(frozen=True)
class ParquetReader:
    file: SourceFile
    header: tuple[str, ...]
    row_groups: int
    crs: str | None
    header_rows = 0
    delimiter = None

    @classmethod
    def of(cls, file: SourceFile) -> "ParquetReader":
        with file.open() as stream:
            refuse_non_data(file, stream.read(1024))
            try:
                parquet = pq.ParquetFile(stream)
            except pa.ArrowInvalid:
                raise file.error("is not a whole Parquet file; it may have been cut off.") from None
            schema = parquet.schema_arrow
            crs = None
            if geo := json.loads((schema.metadata or {}).get(b"geo", "{}")):
                stated = geo["columns"][geo["primary_column"]].get("crs", "OGC:CRS84")
                crs = json.dumps(stated) if isinstance(stated, dict) else stated
            return cls(file, tuple(schema.names), parquet.num_row_groups, crs)

    def spans(self) -> list[Span]:
        step = max(1, self.row_groups * delimited.PIECE_BYTES // (4 * self.file.size))
        return [(first, min(first + step, self.row_groups)) for first in range(0, self.row_groups, step)]

    def read(self, positions: Sequence[int], span: Span) -> Iterator[RawRows]:
        names, rows_before = [self.header[position] for position in positions], 0
        groups = range(self.row_groups)[slice(*span)]
        with self.file.open() as stream:
            for batch in pq.ParquetFile(stream).iter_batches(_BATCH_ROWS, groups, names):
                yield RawRows.numbered([batch[name] for name in names], rows_before, len(batch))
                rows_before += len(batch)

    def sample(self, positions: Sequence[int]) -> RawRows | None:
        return next(self.read(positions, (0, None)), None)


@dataclass(frozen=True)
class WholeFileReader:
    """Workbooks, maps and JSON, which are small enough for one task."""

    file: SourceFile
    header: tuple[str, ...]
    header_rows: int
    crs: str | None
    delimiter = None

    @classmethod
    def of(cls, file: SourceFile, wanted: frozenset[str]) -> "WholeFileReader":
        if file.suffix in _WORKBOOKS:
            rows = _cells(file)
            first_rows = [
                {header_key(_cell_text(cell)) for cell in row if cell}
                for row in rows[: delimited.MOST_TITLE_ROWS]
            ]
            scores = [(len(names & wanted), len(names)) for names in first_rows]
            number = scores.index(max(scores)) + 1 if rows else 0
            return cls(file, tuple(map(_cell_text, rows[number - 1])) if rows else (), number, None)
        table, crs = _features(file, _SAMPLE_ROWS)
        return cls(file, tuple(table.column_names), 0, crs)

    def spans(self) -> list[Span]:
        return [(0, None)]

    def read(self, positions: Sequence[int], span: Span) -> Iterator[RawRows]:
        if self.file.suffix in _WORKBOOKS:
            rows = _cells(self.file)[self.header_rows :]
            cells = [[row[position] for row in rows] for position in positions]
            columns = [pa.array(map(_cell_text, each[slice(*span)]), pa.string()) for each in cells]
            is_all_text = not any(isinstance(cell, float) and cell % 1 for each in cells for cell in each)
        else:
            table, is_all_text = _features(self.file, span[1])[0], False
            columns = [table[self.header[position]] for position in positions]
        yield replace(RawRows.numbered(columns, 0, len(columns[0])), is_all_text=is_all_text)

    def sample(self, positions: Sequence[int]) -> RawRows | None:
        return next(self.read(positions, (0, _SAMPLE_ROWS)))


def _workbook(file: SourceFile) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        refuse_non_data(file, stream.read(1024))
        if zipfile.is_zipfile(stream):
            archive_entries(file)
        stream.seek(0)
        try:
            return CalamineWorkbook.from_filelike(stream)
        except CalamineError:
            raise file.error("is a damaged or cut-off workbook, or has a password.") from None


@lru_cache(maxsize=1)
def _cells(file: SourceFile) -> list[list[Any]]:
    workbook = _workbook(file)
    return workbook.get_sheet_by_name(
        file.sheet or workbook.sheet_names[0], load_merged_cells=False
    ).to_python(skip_empty_area=False)


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _features(file: SourceFile, most: int | None) -> tuple[pa.Table, str | None]:
    """The rows of a map or of JSON, and the coordinate system of any geometry."""
    if file.suffix == ".json":
        with file.open() as stream:
            text = stream.read()
        refuse_non_data(file, text[:1024])
        if b'"FeatureCollection"' not in text[:1024]:
            return _json_table(file, text), None
    about, table = _with_gdal(file, "read_arrow", layer=file.sheet, max_features=most)
    geometry = about["geometry_name"] or "wkb_geometry"
    return table.rename_columns(
        ["geometry" if name == geometry else name for name in table.column_names]
    ), about["crs"]


def _json_table(file: SourceFile, text: bytes) -> pa.Table:
    """A list of records, or an object whose keys become the column `key` and whose plain values `value`."""
    try:
        content = json.loads(text)
    except ValueError as error:
        raise file.error(f"is not valid JSON, or was cut off: {error}.") from None
    if isinstance(content, dict):
        content = [
            {"key": key, **(item if isinstance(item, dict) else {"value": item})}
            for key, item in content.items()
        ]
    records = [item for item in content if isinstance(item, dict)] if isinstance(content, list) else []
    names = dict.fromkeys(name for record in records for name in record)
    texts = {
        name: [None if record.get(name) is None else str(record[name]) for record in records]
        for name in names
    }
    return pa.table({name: pa.array(values, pa.string()) for name, values in texts.items()})


def _with_gdal(file: SourceFile, function: str, **options: Any) -> Any:
    import pyogrio

    path = file.address.removeprefix("file://")
    for member in file.members:
        path = f"/vsizip/{{{path}}}/{member}"
    with file.open() as stream:
        refuse_non_data(file, stream.read(1024))
    try:
        return getattr(pyogrio, function)(f"/vsigzip/{path}" if file.is_gzip else path, **options)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise file.error(f"cannot be read as a map: {error}") from None
