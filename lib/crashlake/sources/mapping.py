"""The mapping language: how the columns of an agency's files become the columns of a table."""

import re
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from crashlake.lake.errors import unknown_name
from crashlake.lake.settings import Name, Settings, Texts
from crashlake.sources.tables import PERSONS, ROAD_LAYERS

Kind = Literal["text", "narrative", "id", "int", "number", "bool", "date", "clock", "geometry"]
ColumnName = Annotated[str, StringConstraints(pattern=r"^_?[a-z][a-z0-9_]*$")]
KABCO = ("K", "A", "B", "C", "O")
_MOST_CODES_IN_A_RANGE = 10_000


def code_key(code: str) -> str:
    """One spelling for `01`, `1` and `1.0`, and for `a` and `A`."""
    code = " ".join(code.upper().split())
    whole = re.fullmatch(r"0*(-?\d+)(?:\.0+|,0{1,2})?", code)
    if whole:
        return whole[1]
    return code


@cache
def header_key(name: str) -> str:
    """One spelling for `Crash ID`, `crash_id` and `CRASHID`."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _expand(codes: Any) -> list[str]:
    """The single codes that `60-64, 66` stands for."""
    text = str(codes)
    if not re.fullmatch(r"\d+(-\d+)?(, *\d+(-\d+)?)*", text):
        return [code_key(text)]
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    if any(not 0 <= span[-1] - span[0] < _MOST_CODES_IN_A_RANGE for span in spans):
        return [code_key(text)]
    # The text itself stays too, for files whose cells say 16-20.
    return [code_key(text), *(str(code) for span in spans for code in range(span[0], span[-1] + 1))]


class ColumnMapping(Settings):
    """One column. A bare text, as in `crash_id: CaseNo`, is short for `{from: CaseNo}`."""

    headers: Texts = Field((), alias="from")
    """Its name in the files, or several names if it changes. Case, spaces and punctuation do not matter."""
    sql: str | None = None
    """Instead of `from`: Spark SQL over the columns before it and `source_file`."""
    type: Kind | None = None
    """How to read it. `clock` gives the hour of a time of day. By default this follows the column's name."""
    codes: dict[str, bool | int | str] = {}
    """The label of each code. A key may list several, as in `60-64, 66`. Other codes become null."""
    missing: Texts = ()
    """Codes that mean unknown or not reported, and become null."""
    digits: int | None = Field(None, ge=0, le=40)
    """For a numeric id: pad it with zeros to this many digits. 0 strips leading zeros."""
    outcome: bool = False
    """It gives away the injury outcome, so no model may learn from it."""
    personal: bool = False
    """It identifies a person, and is loaded only if the source's `personal` names it."""
    cardinal: bool = False
    """A roadway value that is kept on the cardinal side of a divided road only."""

    @field_validator("codes", mode="before")
    @classmethod
    def _one_code_a_key(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {code: label for codes, label in given.items() for code in _expand(codes)}

    @field_validator("missing")
    @classmethod
    def _one_code_an_item(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(code for codes in given for code in _expand(codes))

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.sql and (self.headers or self.codes or self.missing):
            raise ValueError("a column with `sql` cannot also have `from`, `codes` or `missing`.")
        return self


def long_form(column: Any) -> Any:
    return column if isinstance(column, dict | ColumnMapping) else {"from": column or ()}


class TableMapping(Settings):
    """One kind of file."""

    into: Name | None = None
    """The warehouse table that it fills, if not the one of its own name. Layers go into `road_layers`."""
    named: Texts = ()
    """Patterns for its files' names, such as `*acc`. A file that matches none is recognised by its header."""
    columns: dict[ColumnName, Annotated[ColumnMapping, BeforeValidator(long_form)]]
    """The columns to load. Those whose names start with `_` only serve other columns."""
    required: Texts | None = None
    """The columns that every file must have. By default all of them."""
    key: Texts | None = None
    """The columns that identify a record. By default the key of the warehouse table."""
    repeats: bool = False
    """The key may repeat within a file, and only its first column must have a value."""
    version: str | None = None
    """A column that is greatest on a record's newest version. Otherwise the newest file wins."""
    parent: Name | None = None
    """The table of the mapping that each row belongs to, by that table's key."""
    refers_to: Name | None = None
    """Like `parent`, but only to count the rows that find no match."""
    parent_summaries: dict[ColumnName, str] = {}
    """Spark SQL aggregates over each parent's rows, which become columns of the parent."""
    stored: bool = True
    """False for a table that serves only its `parent_summaries`."""
    inherits: Texts = ()
    """Tables of the mapping whose columns are added to each row."""
    derive_after_joins: dict[ColumnName, str] = {}
    """Spark SQL columns that use summaries or inherited columns."""
    adds_columns: bool = False
    """Join these rows by key to another kind of file that fills the same table."""
    extent: Literal["interval", "until_next", "point"] = "interval"
    """For a roadway layer with no end milepoints: whether a row lasts until the next one."""

    @model_validator(mode="after")
    def _names_its_own_columns(self) -> Self:
        for setting in ("required", "key", "version"):
            value = getattr(self, setting) or ()
            for name in [value] if isinstance(value, str) else value:
                if name not in self.columns:
                    raise unknown_name("column", name, self.columns, setting)
        if self.parent_summaries and not self.parent:
            raise ValueError("`parent_summaries` need a `parent` to be added to.")
        severity = self.columns.get("severity")
        if severity and (others := set(severity.codes.values()) - set(KABCO)):
            raise ValueError(f"severity must be coded as K, A, B, C or O, not '{others.pop()}'.")
        return self

    @property
    def is_layer(self) -> bool:
        return self.into == ROAD_LAYERS.name

    @property
    def needed_key(self) -> list[str]:
        """The key's columns that a row must have values in. A pedestrian is in no vehicle."""
        key = (self.key or ())[: 1 if self.repeats else None]
        return [name for name in key if (self.into, name) != (PERSONS.name, "vehicle_number")]

    @property
    def read_columns(self) -> dict[str, ColumnMapping]:
        """The columns that come straight from the files."""
        return {name: column for name, column in self.columns.items() if not column.sql}
