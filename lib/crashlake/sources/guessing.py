"""Guess a mapping for files in a layout that no built-in format knows."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.defaults import SEVERITY_CODES, kind_by_name
from crashlake.sources.mapping import ColumnMapping, Kind, code_key, header_key
from crashlake.sources.values import Conventions, parse

# Patterns for header keys, most telling first. A header serves the first column that claims it.
_SPELLINGS = {
    "crash_id": (r"(crash|accident|collision|incident|case|report)(id|no|nbr|num|number|key|ref)", r"crn|id"),
    "vehicle_number": (r"(vehicle|veh|unit)(no|nbr|num|number|id)",),
    "person_number": (r"(person|per|occupant|occ)(no|nbr|num|number|id)",),
    "route_id": (
        r"(route|rte|rt|lrs)(id|unique|key)",
        r"(route|rte|rt|highway|hwy|road)(no|nbr|num|number|code)?",
        r"(route|rte|hwy)name",
    ),
    "begin_milepoint": (
        r"(b|beg|begin|from|start)(mp|milepoint|milepost|mile|measure|logmile)",
        r"(mp|milepost|milepoint)(beg|begin|from|start)",
    ),
    "end_milepoint": (
        r"(e|end|to)(mp|milepoint|milepost|mile|measure|logmile)",
        r"(mp|milepost|milepoint)(end|to)",
    ),
    "milepoint": (r"(crash)?(mp|milepoint|milepost|milept|milemarker|logmile|measure|mile)",),
    "crash_date": (
        r"(crash|accident|collision|incident)(date|dt|datetime)|dateof(crash|accident|collision)",
        r"date",
    ),
    "year": (r"(crash|accident|acc|inventory|data)?(year|yr)",),
    "severity": (
        r"kabco",
        r"(crash|max|injury|inj|maxinjury|worst|highest)?(severity|sev)(code|level)?",
        r"(worst|max|highest)injury",
    ),
    "latitude": (r"lat|latitude",),
    "longitude": (r"lon|lng|long|longitude",),
    "aadt": (r"a?adt",),
    "speed_limit_mph": (r"(posted)?(speed|spd)(limit|lim|limt)(mph)?|postedspeed",),
    "lanes": (r"(num|no|through|thru|total|numberof)?lanes|lanecount",),
    "functional_class": (r"(f|func|functional|road)(class|cls|system)",),
    "narrative": (r"(crash)?narrative",),
}
_PERSONAL = re.compile(
    r"(first|last|full|middle|driver|owner|person|officer|legal|sur|passenger|victim|witness|occupant)n(a?me?)"
    r"|^(name|owner|driver|officer|witness|street|tel|mobile|cell|fax|tag)$|addr|phone|email|plate|badge|zip|postal"
    r"|(licen[cs]e|^dl)(no|num|id|$)|^vin|vin$|dob$|birth|ssn"
)
_FREE_TEXT = re.compile(r"narrative|comment|remark|notes|statement")
_OUTCOME = re.compile(r"fatal|killed|injur|death|dead|hospital|transported|ambulance|severity|kabco")
_LAYER_ONLY, _CRASH_ONLY = {"begin_milepoint", "end_milepoint"}, {"crash_date", "severity"}
_KINDS_TO_TRY: tuple[Kind, ...] = ("number", "bool", "date")
_MOST_CODES = 12


def guess_table(samples: dict[str, pa.Array], decimal_mark: str) -> tuple[str | None, dict[str, Any]]:
    """What the file holds (crashes, vehicles, persons, road_layers or None), and a mapping for each column."""
    names = _standard_names(list(samples))
    found = set(names.values())
    if "route_id" in found and "begin_milepoint" in found and not found & _CRASH_ONLY:
        table = "road_layers"
        names = {header: name for header, name in names.items() if name != "crash_id"}
    elif "crash_id" in found:
        table = (
            "persons" if "person_number" in found else "vehicles" if "vehicle_number" in found else "crashes"
        )
    else:
        table = None
    columns: dict[str, Any] = {}
    for header in sorted(samples, key=lambda header: header not in names):
        name = names.get(header) or snake_case(header)
        while name in columns or (
            header not in names and name in (*_SPELLINGS, "source_file", "layer", "extent")
        ):
            name += "_2"
        if name != "geometry":
            columns[name] = _guess_column(
                header, name, samples[header], Conventions(decimal_mark=decimal_mark)
            )
    return table, columns


def snake_case(header: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header).lower()).strip("_")
    return name if name[:1].isalpha() else f"column_{name}"


def _standard_names(headers: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, patterns in _SPELLINGS.items():
        matches = (
            header for pattern in patterns for header in headers if re.fullmatch(pattern, header_key(header))
        )
        if header := next((header for header in matches if header not in names), None):
            names[header] = name
    return names


def _guess_column(header: str, name: str, sample: pa.Array, conventions: Conventions) -> str | dict[str, Any]:
    column: dict[str, Any] = {"from": header}
    values = sample.drop_null().unique()
    if name == "severity":
        if any(code_key(code) not in SEVERITY_CODES for code in values.to_pylist()):
            column["codes"] = {
                code: SEVERITY_CODES.get(code_key(code), "?")
                for code in sorted(values.to_pylist())[:_MOST_CODES]
            }
    elif name not in _SPELLINGS and _PERSONAL.search(re.sub(r"\d", "", header_key(header))):
        column["personal"] = True
    elif name not in _SPELLINGS and _FREE_TEXT.search(header_key(header)):
        column["type"] = "narrative"
    elif name not in _SPELLINGS:
        kind = "text" if name.endswith("_id") else _guess_kind(values, conventions)
        if kind != (kind_by_name(name) or "text") and not name.endswith("_id"):
            column["type"] = kind
        if _OUTCOME.search(header_key(header)):
            column["outcome"] = True
    return column if len(column) > 1 else header


def _guess_kind(values: pa.Array, conventions: Conventions) -> Kind:
    if (
        not len(values)
        or values.type != pa.string()
        or any(re.match(r"0\d+$", text) for text in values.to_pylist())
    ):
        return "text"
    for kind in _KINDS_TO_TRY:
        try:
            if parse(values, ColumnMapping(type=kind), conventions)[1] is None:
                return kind
        except CrashlakeError:
            continue
    return "text"
