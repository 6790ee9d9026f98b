"""Delimited text, parsed by Arrow in blocks that end between records.

Spark's own CSV reader matches files by position, cannot both split a file and allow quoted line
breaks, hides malformed rows and skips some names. This one runs on the executors in its place.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import EncodingDetector, UnicodeDammit

from crashlake.sources.files import SourceFile, refuse_non_data
from crashlake.sources.mapping import header_key
from crashlake.sources.raw import MOST_FIELD_BYTES, RawRows

PIECE_BYTES = 64 << 20
BLOCK_BYTES = 16 << 20
_HEAD_BYTES = 256 << 10
_MOST_BLOCK_BYTES = 256 << 20
MOST_TITLE_ROWS = 30
_RECORDS_TO_CONFIRM_A_BOUNDARY = 12


@dataclass(frozen=True)
class Layout:
    header: tuple[str, ...]
    delimiter: str
    width: int
    """Fields in a record: more or fewer than the header's where only one of them has a trailing comma."""
    header_rows: int
    data_start: int
    is_splittable: bool


@contextmanager
def _open(file: SourceFile) -> Iterator[IO[bytes]]:
    """The file as a stream that can be cut at its line breaks, which UTF-16 cannot."""
    with file.open() as stream:
        encoding = EncodingDetector.strip_byte_order_mark(stream.read(4))[1] or "utf-8"
        stream.seek(0)
        yield pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")


def _decoded(block: bytes) -> str:
    return UnicodeDammit(block, known_definite_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def find_layout(file: SourceFile, wanted: Collection[str]) -> Layout:
    """The header is the early row that holds the most `wanted` names, or failing that the most words."""
    with _open(file) as stream:
        head, is_splittable = stream.read(_HEAD_BYTES), file.is_seekable and stream.seekable()
    refuse_non_data(file, head)
    if re.match(rb"[^\r\n]*\0", head):
        raise file.error("is not text. If it is a workbook or an archive, give it its proper ending.")
    lines = head.splitlines(keepends=True)[: -1 if len(head) == _HEAD_BYTES else None][:1000]
    if not lines:
        raise file.error(f"has no line break in its first {_HEAD_BYTES >> 10} kB.")
    texts = io.StringIO(_decoded(b"".join(lines)), newline="").readlines()
    candidates = []
    for delimiter in ",;\t|":
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=delimiter != "\t")
        for number, row in enumerate(islice(_leniently(reader), MOST_TITLE_ROWS), 1):
            words = {header_key(name) for name in row if re.search(r"[^\W\d]", name)}
            score = (len(words.intersection(wanted)), len(words), -number)
            candidates.append((score, delimiter, row, number, reader.line_num))
    if not candidates:
        raise file.error("has an unclosed quote in its first row.")
    _, delimiter, row, number, header_lines = max(candidates, key=lambda candidate: candidate[0])
    header = tuple(name.strip() for name in row)
    width = _width(header, _leniently(csv.reader(texts[header_lines:], delimiter=delimiter)))
    data_start = sum(map(len, lines[:header_lines]))
    return Layout(header, delimiter, width, number, data_start, is_splittable)


def _leniently(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    """Rows up to the first that cannot be parsed; reading the file proper will name that fault."""
    try:
        yield from rows
    except csv.Error:
        return


def _named_width(fields: Sequence[str]) -> int:
    return max((position for position, field in enumerate(fields, 1) if field.strip()), default=0)


def _width(header: tuple[str, ...], rows: Iterator[list[str]]) -> int:
    named = _named_width(header)
    widths = Counter(len(row) for row in rows if 0 < _named_width(row) <= named <= len(row))
    return widths.most_common(1)[0][0] if widths else len(header)


def _record_start(data: bytes, after: int, layout: Layout) -> int | None:
    """The first line start past `after` that a run of whole records follows, and so is not inside quotes."""
    delimiter = re.escape(layout.delimiter.encode())
    field = rb'(?:"(?:[^"]++|"")*+"|[^"\r\n%b]*+)' % delimiter
    record = rb"%b(?:%b%b){%d}[\r\n]++" % (field, delimiter, field, layout.width - 1)
    run = re.compile(rb"(?:\n|\r(?!\n))(?=(?:%b){%d})" % (record, _RECORDS_TO_CONFIRM_A_BOUNDARY))
    if found := run.search(data, after):
        return found.end()
    # Where no record is tidy, a stretch that has no quotes at all can be cut at any line.
    line_end = data.find(b"\n", after)
    return line_end + 1 if line_end >= 0 and b'"' not in data else None


def split(file: SourceFile, layout: Layout) -> list[tuple[int, int | None]]:
    """Byte ranges that each hold whole records. The last one is open."""
    starts = [layout.data_start]
    if layout.is_splittable:
        with file.open() as stream:
            for offset in range(layout.data_start + PIECE_BYTES, file.size, PIECE_BYTES):
                stream.seek(offset)
                start = _record_start(stream.read(_HEAD_BYTES), 0, layout)
                if start is not None and offset + start > starts[-1]:
                    starts.append(offset + start)
    return list(zip(starts, [*starts[1:], None], strict=True))


def read_range(
    file: SourceFile, layout: Layout, positions: Sequence[int], start: int, end: int | None, block_bytes: int
) -> Iterator[RawRows]:
    """The fields at `positions` of the records in a byte range, with rows numbered from 1."""
    rows_before = 0
    for block, is_last in _blocks(file, layout, start, end, block_bytes):
        if not block.isascii():
            block = _decoded(block).encode()
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # Fixed-width exports pad with NUL, and DOS ends a file with Ctrl-Z.
        if block := block.replace(b"\0", b"").rstrip(b"\x1a"):
            rows = _parse(file, block, layout, positions, rows_before, is_last and end is None)
            rows_before += len(rows.numbers)
            yield rows


def _blocks(
    file: SourceFile, layout: Layout, start: int, end: int | None, block_bytes: int
) -> Iterator[tuple[bytes, bool]]:
    with _open(file) as stream:
        if layout.is_splittable:
            stream.seek(start)
        else:
            stream.read(start)
        position, pending = start, b""
        while more := stream.read(block_bytes if end is None else min(block_bytes, end - position)):
            position, pending = position + len(more), pending + more
            file.refuse_expansion(position, file.size)
            if len(more) > MOST_FIELD_BYTES and b"\n" not in more and b"\r" not in more:
                raise file.error(f"has a line of over {MOST_FIELD_BYTES >> 20} MB, the limit for a field.")
            if len(pending) > _MOST_BLOCK_BYTES:
                raise file.error("has a long stretch without whole records. Look for an unclosed quote.")
            is_full = len(more) == block_bytes
            if is_full and (
                cut := _record_start(pending, len(pending) - min(_HEAD_BYTES, block_bytes // 2), layout)
            ):
                yield pending[:cut], False
                pending = pending[cut:]
        yield pending, True


def _parse(
    file: SourceFile,
    block: bytes,
    layout: Layout,
    positions: Sequence[int],
    rows_before: int,
    ends_file: bool,
) -> RawRows:
    misfits: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits[row.number] = row.text
        return "skip"

    named = _named_width(layout.header)
    unnamed = range(named, layout.width)
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        # On one thread and in one block, Arrow knows the numbers of the rows that it skips.
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(layout.width))), use_threads=False, block_size=len(block) + 1
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=list(map(str, {*positions, max(named - 1, 0), *unnamed})),
            column_types=dict.fromkeys(map(str, range(layout.width)), pa.string()),
        ),
    )
    count = table.num_rows + len(misfits)
    is_unfinished = not block.endswith(b"\n")
    # A quote that opens on the last line leaves the count of lines as it should be.
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
    if count != block.count(b"\n") + is_unfinished or last_line.count(b'"') % 2:
        _refuse_unclosed_quote(file, block, layout, ends_file and is_unfinished)

    columns = [table[str(position)] for position in positions]
    rows = RawRows.numbered(columns, rows_before, count, skipped=list(misfits))
    for position in unnamed:
        rows = rows.faulted(_is_filled(table[str(position)]), "has more fields than the header")
    mended = {number: _mend(text, layout) for number, text in misfits.items()}
    # A short last line with no line break is a cut record, unless it is a footer of words.
    last = mended.get(count, [])
    if ends_file and is_unfinished and 0 < len(last) < layout.width and (last[1:] or last[0].isdigit()):
        raise file.error("ends in the middle of a record, so it was probably cut off. Download it again.")
    # A stray delimiter pushes the last field out of the row, and if that was empty it looks like a
    # trailing delimiter. So only where the last field is never empty can the two be told apart.
    if mended and named and table.num_rows:
        is_record = reduce(pc.or_, map(_is_filled, table.columns))
        may_end_empty = pc.any(pc.and_not(is_record, _is_filled(table[str(named - 1)]))).as_py()
        for number, fields in mended.items():
            if _named_width(fields) == named and (len(fields) < layout.width or not may_end_empty):
                mended[number] = fields[:named] + [""] * len(unnamed)
    return rows.with_records(
        {rows_before + number: fields for number, fields in mended.items()}, positions, layout.width
    )


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "")


def _mend(text: str, layout: Layout) -> list[str]:
    """A record's fields. Old FMCSA files leave the commas in prose, as in `Brakes, All Others`, unquoted."""
    fields = (
        next(csv.reader([text], delimiter=layout.delimiter), [])
        if len(text) < csv.field_size_limit()
        else [text]
    )
    if not "".join(fields).strip():
        return [""] * layout.width
    joined = fields[:1]
    for field in fields[1:]:
        if field.startswith(" ") and field.strip():
            joined[-1] += layout.delimiter + field
        else:
            joined.append(field)
    fits = len(joined) == layout.width and _named_width(joined) <= _named_width(layout.header)
    return joined if fits else fields + [""] * (len(fields) == layout.width)


def _holds_whole_records(row: list[str], layout: Layout) -> bool:
    """Between two stray quotes, every line still has a record's fields. In a narrative that is most unlikely."""
    first, *others = layout.delimiter.join(row).split("\n")
    are_records = all(line.count(layout.delimiter) == layout.width - 1 for line in (first, *others))
    return bool(others) and are_records and layout.width > 3 and f"{layout.delimiter} " not in "".join(others)


def _refuse_unclosed_quote(file: SourceFile, block: bytes, layout: Layout, may_be_cut_off: bool) -> None:
    """Quoted line breaks are fine, but a quote that never closes would swallow the records after it."""
    csv.field_size_limit(MOST_FIELD_BYTES)
    reader = csv.reader(io.StringIO(block.decode(), newline=""), delimiter=layout.delimiter, strict=True)
    last_good = layout.header
    try:
        for row in reader:
            if _holds_whole_records(row, layout):
                raise csv.Error
            last_good = tuple(row) or last_good
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"has an unclosed quote, or a field over the limit of {MOST_FIELD_BYTES >> 20} MB,"
        elif may_be_cut_off and "end of data" in str(error):
            problem = "was cut off, or has an unclosed quote,"
        else:
            problem = "has an unclosed or stray quote"
        # Only a number is safe to quote: any other first field might be personal.
        where = (
            f"the one that starts with {last_good[0]}"
            if last_good[0].isdigit()
            else f"line {reader.line_num}"
        )
        raise file.error(
            f"{problem} in the record {'after' if last_good[0].isdigit() else 'near'} {where}."
        ) from None
