"""Apply a mapping to raw rows: typed columns, and for each row that cannot be loaded, the reason."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.words import listed
from crashlake.sources.mapping import TableMapping
from crashlake.sources.raw import MOST_FIELD_BYTES, RawRows
from crashlake.sources.redaction import redacted_codes, redacted_keys, shapes
from crashlake.sources.values import ARROW_TYPES, EXPECTED, Conventions, cleaned, parse, whole_years

NOT_A_RECORD = "not a record"
"""The reason given to blank rows and repeated headers, which only count towards row numbers."""
SEPARATOR = "\x1f"
MOST_CODES_LISTED = 20
_RANGES = {"hour": (0, 24), "year": (1900, 2100)}
_MOST_UNLISTED_SHARE = 0.5
_BOOKKEEPING = {"_row": pa.int64(), "_reason": pa.string(), "_record": pa.string(), "_unlisted": pa.string()}


def record_schema(mapping: TableMapping) -> pa.Schema:
    types = {name: ARROW_TYPES[str(column.type)] for name, column in mapping.read_columns.items()}
    return pa.schema(types | _BOOKKEEPING)


@dataclass(frozen=True)
class Binding:
    """A mapping, tied to the header of one file."""

    mapping: TableMapping
    file_name: str
    header: tuple[str, ...]
    position_of: dict[str, int]
    """Of each mapped column that the file has."""
    conventions: Conventions = field(default_factory=Conventions)

    @property
    def positions(self) -> list[int]:
        return sorted(set(self.position_of.values()))

    @cached_property
    def showable(self) -> list[str]:
        """The columns that may appear in `rejected_rows`."""
        columns = self.mapping.columns
        return [
            name
            for name in self.position_of
            if not columns[name].personal and columns[name].type not in ("narrative", "geometry")
        ]

    @cached_property
    def may_be_personal(self) -> bool:
        """Whether the file has a column that is personal or a narrative, or that the mapping says nothing of."""
        shown = {self.position_of[name] for name in self.showable}
        return any(title and position not in shown for position, title in enumerate(self.header))

    def texts(self, raw: RawRows) -> dict[str, pa.Array]:
        by_position = dict(zip(self.positions, raw.columns, strict=True))
        columns = self.mapping.columns
        return {name: cleaned(by_position[at], columns[name].codes) for name, at in self.position_of.items()}

    def records(self, raw: RawRows) -> pa.RecordBatch:
        """Rows of `record_schema`. `_unlisted` holds `column=code` for each code that is not in its list."""
        schema, texts = record_schema(self.mapping), self.texts(raw)
        columns = {
            each.name: pa.nulls(len(raw.numbers), each.type) for each in schema if each.name not in texts
        }
        reasons, unlisted = raw.faults, columns["_unlisted"]
        for name, text in texts.items():
            column = self.mapping.columns[name]
            columns[name], unreadable = self._parse(name, text)
            if unreadable is not None and column.codes:
                notes = self._note_codes(name, pc.if_else(unreadable, text, None))
                unlisted = pc.coalesce(
                    pc.binary_join_element_wise(unlisted, notes, SEPARATOR), unlisted, notes
                )
            elif unreadable is not None:
                reason = f"{self.header[self.position_of[name]]} is not {EXPECTED[str(column.type)]}"
                reasons = pc.coalesce(reasons, pc.if_else(unreadable, reason, None))
        if "year" in texts and pa.types.is_integer(columns["year"].type):
            columns["year"] = whole_years(columns["year"])
        for name, (low, high) in _RANGES.items():
            if name in texts and pa.types.is_integer(columns[name].type):
                is_outside = pc.or_(pc.less(columns[name], low), pc.greater(columns[name], high))
                reason = f"{self.header[self.position_of[name]]} is not from {low} to {high}"
                reasons = pc.coalesce(reasons, pc.if_else(is_outside, reason, None))
        for name in (name for name in self.mapping.needed_key if name in columns):
            reasons = pc.coalesce(reasons, pc.if_else(columns[name].is_null(), f"has no {name}", None))
        reasons = self._with_non_records(reasons, texts, raw.faults)
        bookkeeping = {"_row": raw.numbers, "_reason": reasons, "_unlisted": unlisted}
        columns |= bookkeeping | {"_record": self._rejects(texts, reasons, raw.faults)}
        return pa.record_batch([columns[name] for name in schema.names], schema)

    def _parse(self, name: str, text: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        column = self.mapping.columns[name]
        try:
            if column.type != "geometry" and (pc.max(pc.binary_length(text)).as_py() or 0) > MOST_FIELD_BYTES:
                raise CrashlakeError(f"has a field over the limit of {MOST_FIELD_BYTES >> 20} MB.")
            return parse(text, column, self.conventions)
        except CrashlakeError as error:
            raise CrashlakeError(
                f"{self.file_name}, column {self.header[self.position_of[name]]}, {error}"
            ) from None

    def _with_non_records(self, reasons: pa.Array, texts: dict[str, pa.Array], faults: pa.Array) -> pa.Array:
        """Mark blank rows, the headers of files that were joined end to end, and rows of totals."""
        is_blank = reduce(pc.and_, [text.is_null() for text in texts.values()], faults.is_null())
        name = min(
            texts, key=lambda name: (name not in (self.mapping.key or ()), texts[name].type != pa.string())
        )
        title = self.header[self.position_of[name]]
        is_header = pc.is_in(texts[name], pa.array([title, f"\ufeff{title}"]))
        leftmost = min(texts, key=lambda name: (texts[name].type != pa.string(), self.position_of[name]))
        is_total = pc.is_in(texts[leftmost], pa.array(["Total", "TOTAL", "Totals", "Grand Total", "Sum"]))
        reasons = pc.if_else(is_total, "is a row of totals", reasons)
        return pc.if_else(pc.or_(is_blank, is_header), NOT_A_RECORD, reasons)

    def _rejects(self, texts: dict[str, pa.Array], reasons: pa.Array, faults: pa.Array) -> pa.Array:
        """The fields of rejected rows. A malformed row shows none, as any of them might be personal."""
        is_shown = pc.and_(pc.not_equal(reasons, NOT_A_RECORD).fill_null(False), faults.is_null())
        records = pa.nulls(len(reasons), pa.string())
        if not pc.any(is_shown).as_py():
            return records
        shown = {name: texts[name].filter(is_shown) for name in self.showable}
        if self.may_be_personal:
            key, is_sound = self.mapping.key or (), reasons.is_null()
            shown = {
                name: redacted_keys(text, texts[name].filter(is_sound)) if name in key else shapes(text)
                for name, text in shown.items()
            }
        rows = [json.dumps(row, ensure_ascii=False) for row in pa.table(shown).to_pylist()]
        return pc.replace_with_mask(records, is_shown, pa.array(rows)) if rows else records

    def _note_codes(self, name: str, unlisted: pa.Array) -> pa.Array:
        codes = pc.utf8_slice_codeunits(unlisted, 0, 40)
        if self.may_be_personal:
            codes = redacted_codes(codes)
        named = codes.drop_null().unique()[: MOST_CODES_LISTED if name in self.showable else 0]
        codes = pc.if_else(pc.and_not(codes.is_valid(), pc.is_in(codes, named)), "...", codes)
        return pc.binary_join_element_wise(name, codes, "=")


def count_unlisted(notes_with_rows: Iterable[tuple[str, int]]) -> dict[str, Counter[str]]:
    """From values of `_unlisted`: for each column, the rows that have each code."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for notes, rows in notes_with_rows:
        for note in notes.split(SEPARATOR):
            name, _, code = note.partition("=")
            counts[name][code] += int(rows)
    return counts


def refuse_mostly_unlisted(
    unlisted: dict[str, Counter[str]], rows: int, mapping: TableMapping, label: str
) -> None:
    """A few new codes are news for `data_quality`; many mean that the code list is the wrong one."""
    for name, codes in unlisted.items():
        if name in (mapping.required or ()) and codes.total() > _MOST_UNLISTED_SHARE * rows:
            raise CrashlakeError(
                f"{label}.columns.{name}: most of its codes are not in its list: "
                f"{listed(sorted(codes), MOST_CODES_LISTED)}. Add them to its `codes` or `missing`."
            )
