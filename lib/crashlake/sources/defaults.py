"""Fill in what a mapping leaves unsaid, from the project's vocabulary of column names."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from crashlake.lake.errors import CrashlakeError, nearest_name
from crashlake.sources.mapping import KABCO, ColumnMapping, Kind, TableMapping
from crashlake.sources.tables import DATA_TABLES

_UNITS = ("mph", "mi", "ft", "pct", "deg", "years", "kg", "cm")
_KIND_BY_NAME: dict[Kind, tuple[str, ...]] = {
    "bool": ("is_*", "has_*"),
    "id": ("*_id", "dot_number"),
    "date": ("*_date", "valid_from", "valid_to"),
    "int": ("*_count", "*year", "month", "day", "hour", "lanes", "vehicle_number", "person_number"),
    "number": (
        "*milepoint",
        "latitude",
        "longitude",
        "aadt",
        "sample_weight",
        *(f"*_{unit}" for unit in _UNITS),
    ),
    "narrative": ("*narrative*",),
    "geometry": ("geometry",),
}
_KIND_BY_LABEL: dict[type, Kind] = {bool: "bool", int: "int", str: "text"}
_KIND_BY_SQL_TYPE: dict[str, Kind] = {"int": "int", "bigint": "int", "double": "number"}
_SEVERITY_WORDS = {
    "K": ("FATAL", "FATAL INJURY", "KILLED"),
    "A": ("SERIOUS INJURY", "SUSPECTED SERIOUS INJURY", "INCAPACITATING INJURY"),
    "B": ("MINOR INJURY", "SUSPECTED MINOR INJURY", "NON-INCAPACITATING INJURY"),
    "C": ("POSSIBLE INJURY",),
    "O": ("NONE", "NO INJURY", "NO APPARENT INJURY", "PDO", "PROPERTY DAMAGE ONLY"),
}
SEVERITY_CODES = {word: letter for letter in KABCO for word in (letter, *_SEVERITY_WORDS[letter])}
_LAYER_KEY = ("route_id", "begin_milepoint", "end_milepoint", "valid_from")
_OUTCOME_NAMES = ("severity", "fatalities", "injuries", "killed_count", "injured_count", "sample_weight")


def completed(name: str, mapping: TableMapping, personal: Collection[str]) -> TableMapping:
    """`mapping` with every default spelt out, and with no personal column but those asked for."""
    into = mapping.into or name
    declared = DATA_TABLES.get(into)
    core = {column.name: column.type for column in declared.columns} if declared else {}
    columns = {
        column: _completed_column(column, given, core.get(column))
        for column, given in mapping.columns.items()
        if not given.personal or column in personal
    }
    required = [column for column, given in columns.items() if not given.sql and not given.personal]
    changes: dict[str, Any] = {"into": into, "key": declared.key if declared else ()}
    if mapping.model_copy(update=changes).is_layer:
        columns |= _layer_columns(name, mapping, columns)
        changes |= {"key": tuple(column for column in _LAYER_KEY if column in columns), "repeats": True}
    if "crash_date" in columns and "year" in core:
        columns.setdefault("year", ColumnMapping(sql="year(crash_date)"))
    if mapping.key is not None:
        changes["key"] = mapping.key
    for column in changes["key"]:
        _require(column, columns, name)
    changes["required"] = tuple(required) if mapping.required is None else mapping.required
    return mapping.model_copy(update=changes | {"columns": columns})


def _completed_column(name: str, column: ColumnMapping, core_type: str | None) -> ColumnMapping:
    changes: dict[str, Any] = {"outcome": column.outcome or name in _OUTCOME_NAMES}
    if name == "severity" and not column.codes and not column.sql:
        changes["codes"] = SEVERITY_CODES
    if name == "dot_number" and column.digits is None:
        changes["digits"] = 0
    if not column.sql:
        changes["headers"] = column.headers or (name.lstrip("_"),)
        changes["type"] = _kind(name, column, core_type)
    return column.model_copy(update=changes)


def _kind(name: str, column: ColumnMapping, core_type: str | None) -> Kind:
    if column.codes:
        label_types = {type(label) for label in column.codes.values()}
        return _KIND_BY_LABEL[label_types.pop()] if len(label_types) == 1 else "text"
    return column.type or kind_by_name(name) or _KIND_BY_SQL_TYPE.get(core_type or "", "text")


def kind_by_name(name: str) -> Kind | None:
    for kind, patterns in _KIND_BY_NAME.items():
        if any(fnmatchcase(name.lstrip("_"), pattern) for pattern in patterns):
            return kind
    return None


def _layer_columns(
    name: str, mapping: TableMapping, columns: dict[str, ColumnMapping]
) -> dict[str, ColumnMapping]:
    _require("route_id", columns, name)
    if "begin_milepoint" in columns and "end_milepoint" not in columns and mapping.extent == "interval":
        _require("end_milepoint", columns, name, ", or an `extent` of until_next or point")
    added = {
        "layer": ColumnMapping(sql=f"'{name}'"),
        "extent": ColumnMapping(sql=f"'{mapping.extent}'"),
        "geometry": ColumnMapping(headers=("geometry",), type="geometry"),
    }
    if year := next((column for column in ("year", "_year") if column in columns), None):
        added["valid_from"] = ColumnMapping(sql=f"make_date({year}, 1, 1)")
        added["valid_to"] = ColumnMapping(sql=f"make_date({year}, 12, 31)")
    return {column: given for column, given in added.items() if column not in columns}


def _require(column: str, columns: Collection[str], table: str, otherwise: str = "") -> None:
    if column not in columns:
        nearest = nearest_name(column, (name for name in columns if name not in _LAYER_KEY))
        hint = f" Is '{nearest}' a misspelling of it?" if nearest else ""
        raise CrashlakeError(f"the table '{table}' needs a column named '{column}'{otherwise}.{hint}")
