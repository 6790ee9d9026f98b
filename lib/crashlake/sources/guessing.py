"""Guess a mapping for files in a layout that no built-in format knows."""

import re
from dataclasses import dataclass, field
from typing import Any

from crashlake.sources.defaults import SEVERITY_CODES, kind_by_name
from crashlake.sources.mapping import Kind, code_key, header_key
from crashlake.sources.spellings import (
    MOST_GRADES,
    OF_CRASHES,
    OF_ROADS,
    Sample,
    grade,
    standard_names,
    words,
)

_PERSONAL = re.compile(
    r"(first|last|full|middle|driver|owner|person|officer|legal|sur|passenger|victim|witness|occupant)n(a?me?)"
    r"|^(name|owner|driver|officer|witness|street|tel|mobile|cell|fax|tag)$|addr|phone|email|plate|badge|zip|postal"
    r"|(licen[cs]e|^dl)(no|num|id|$)|^vin|vin$|dob$|birth|ssn"
)
_FREE_TEXT = re.compile(r"narrative|comment|remark|notes|statement")
_OUTCOME = re.compile(r"fatal|killed|inj|death|dead|hospital|transported|ambulance|severity|kabco")
_NOT_KNOWN = re.compile(r"(?i)\b(unk|not (known|reported|stated))")
_RESERVED = {*OF_CRASHES, *OF_ROADS, "source_file", "layer", "extent"}
_KINDS_TO_TRY: tuple[Kind, ...] = ("number", "bool", "date")


@dataclass
class Guess:
    """What one layout seems to hold."""

    table: str | None
    """crashes, vehicles, persons or road_layers."""
    samples: dict[str, Sample]
    names: dict[str, str]
    """The standard name of each header that has one."""
    route_parts: list[str] = field(default_factory=list)
    """The headers that together name the route, if no one header does."""

    @classmethod
    def of(cls, samples: list[Sample]) -> "Guess":
        by_header = {sample.header: sample for sample in samples}
        as_crashes, as_roads = standard_names(samples, OF_CRASHES), standard_names(samples, OF_ROADS)
        of_crashes, of_roads = set(as_crashes.values()), set(as_roads.values())
        is_dated_point = "crash_date" in of_crashes and "end_milepoint" not in of_roads
        if "begin_milepoint" in of_roads and "severity" not in of_crashes and not is_dated_point:
            return cls("road_layers", by_header, as_roads)
        if "crash_id" not in of_crashes:
            return cls(None, by_header, as_crashes)
        units = {"person_number": "persons", "vehicle_number": "vehicles"}
        return cls(
            next((units[name] for name in units if name in of_crashes), "crashes"), by_header, as_crashes
        )

    def named(self, name: str) -> Sample | None:
        return next((self.samples[header] for header in self.names if self.names[header] == name), None)

    def has(self, name: str) -> bool:
        return name in self.names.values() or (name == "route_id" and bool(self.route_parts))

    def take_as_route(self, headers: list[str]) -> None:
        self.names = {header: name for header, name in self.names.items() if name != "route_id"}
        if len(headers) == 1:
            self.names = {headers[0]: "route_id", **self.names}
        else:
            self.route_parts = headers

    def columns(self) -> dict[str, Any]:
        """A mapping for each column, the standard ones first."""
        columns: dict[str, Any] = {}
        parts = {}
        for header in sorted(self.samples, key=lambda header: header not in self.names):
            name = self.names.get(header) or snake_case(header)
            while name in columns or (header not in self.names and name in _RESERVED):
                name += "_2"
            if header in self.route_parts:
                parts[header] = name
                columns[name] = {"from": header, "type": "id"}
            elif name != "geometry":
                column = {"from": header, **_options(name, self.samples[header])}
                columns[name] = column if len(column) > 1 else header
        if not parts:
            return columns
        joined = ", ".join(parts[header] for header in self.route_parts)
        return {"route_id": {"sql": f"nullif(concat_ws('-', {joined}), '')"}, **columns}


def snake_case(header: str) -> str:
    name = words(header).replace(" ", "_")
    return name if name[:1].isalpha() else f"column_{name}"


def _options(name: str, sample: Sample) -> dict[str, Any]:
    key = header_key(sample.header)
    if name in _RESERVED:
        return _severity_codes(sample) if name == "severity" else {}
    if _PERSONAL.search(re.sub(r"\d", "", key)):
        return {"personal": True}
    if _FREE_TEXT.search(key):
        return {"type": "narrative"}
    options: dict[str, Any] = {}
    if not name.endswith("_id") and (kind := _kind(sample)) != (kind_by_name(name) or "text"):
        options["type"] = kind
    return options | ({"outcome": True} if _OUTCOME.search(key) or sample.are_worded_grades() else {})


def _severity_codes(sample: Sample) -> dict[str, Any]:
    codes = sorted(sample.texts.drop_null().unique().to_pylist())[:MOST_GRADES]
    if all(code_key(code) in SEVERITY_CODES for code in codes):
        return {}
    missing = [code for code in codes if _NOT_KNOWN.search(code)]
    graded = {code: grade(code) or "?" for code in codes if code not in missing}
    return {"codes": graded} | ({"missing": missing} if missing else {})


def _kind(sample: Sample) -> Kind:
    is_padded = any(re.fullmatch(r"0\d+", str(text)) for text in sample.texts.unique().to_pylist())
    return next((kind for kind in _KINDS_TO_TRY if not is_padded and sample.parsed(kind) is not None), "text")
