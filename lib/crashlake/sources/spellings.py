"""Recognise the standard columns, and the grades of severity, under an agency's own names."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.defaults import SEVERITY_CODES
from crashlake.sources.mapping import ColumnMapping, Kind, code_key, header_key
from crashlake.sources.values import Conventions, parse

MOST_GRADES = 12
_FEWEST_THAT_FIT = 0.95


@dataclass(frozen=True)
class Sample:
    """The first values of one column."""

    header: str
    texts: pa.Array
    conventions: Conventions

    def parsed(self, kind: Kind) -> pa.Array | None:
        """Its values as `kind`; None if it has none, or if any cannot be read so."""
        if self.texts.type == pa.string() and self.texts.null_count < len(self.texts):
            for is_day_first in (False, True)[: 1 + (kind == "date")]:
                conventions = replace(self.conventions, is_day_first=is_day_first)
                with suppress(CrashlakeError):
                    values, unreadable = parse(self.texts, ColumnMapping(type=kind), conventions)
                    if unreadable is None:
                        return values
        return None

    def are_numbers(self) -> bool:
        return self.parsed("number") is not None

    def are_dates(self) -> bool:
        return self.parsed("date") is not None

    def are_grades(self) -> bool:
        return self.texts.type == pa.string() and 1 < pc.count_distinct(self.texts).as_py() <= MOST_GRADES

    def are_worded_grades(self) -> bool:
        """Whether the values speak of deaths and of lesser injuries, whatever the header says."""
        codes = self.texts.drop_null().unique().to_pylist() if self.are_grades() else []
        letters = {grade(code) for code in codes if len(code) > 1} - {None}
        return "K" in letters and len(letters) > 1

    def are_ids(self) -> bool:
        return pc.count_distinct(self.texts).as_py() >= _FEWEST_THAT_FIT * len(self.texts)


@dataclass(frozen=True)
class _Spelling:
    exact: tuple[str, ...]
    """Patterns for a whole header without its punctuation, most telling first."""
    hints: tuple[str, ...] = ()
    """Patterns for some of a header's words. These count only if the values fit too."""
    fits: Callable[[Sample], bool] = Sample.are_numbers
    unless: str = "$^"
    """Words that overrule a hint."""

    def candidates(self, samples: Collection[Sample]) -> list[Sample]:
        exact = [
            each
            for pattern in self.exact
            for each in samples
            if re.fullmatch(pattern, header_key(each.header))
        ]
        hinted = [
            each
            for pattern in self.hints
            for each in samples
            if re.search(pattern, text := words(each.header)) and not re.search(self.unless, text)
        ]
        return [*exact, *filter(self.fits, hinted)]


_CRASH = "(crash|accident|acc|collision|incident)"
_NUMBER = "(id|no|nbr|num|number|key)"
_MEASURE = (
    r"(mile ?(p|mark)|mp\b|\b([be]?lm|mi|mile|pm|rp|arm|dfo|log|logpt)\b|(log|post|true) ?mile|meas|ref\w* p)"
)
_NOT_A_MEASURE = (
    r"dist|feet|\bft\b|offset|dir|date|y(ea)?r|time|lat|lon|node|\b[xy]\b|speed|len|(te|ra|co|sta)mp"
)
_BEGIN, _END = r"(\b(beg|from|frm|start)|\bb(mp|lm|log)\b)", r"(\b(end|to\b|tom)|\be(mp|lm|log)\b)"

_OF_BOTH = {
    "route_id": _Spelling(
        (
            r"(route|rte|rt|lrs)(id|unique|key)",
            r"(route|rte|rt|highway|hwy|road)(no|nbr|num|number|code)?",
            r"(route|rte|hwy)name",
        )
    ),
    "year": _Spelling((rf"({_CRASH}|inventory|data)?(year|yr)|yearof{_CRASH}",)),
    "aadt": _Spelling(
        (r"a?adt",),
        (r"\ba?adt|(daily|dly) (traf|trf)",),
        unless=r"y(ea)?r|date|truck|trk|comb|single|fut|proj|pct|perc|fact|source|type|code|adtt",
    ),
    "speed_limit_mph": _Spelling(
        (r"(posted)?(speed|spd)(limit|lim|limt)(mph)?|postedspeed",),
        (r"(speed|spd) ?(lim|lmt|max)|(posted|max) (speed|spd)",),
        unless=r"truck|night|min|km|kph|code|\bcd\b",
    ),
    "lanes": _Spelling(
        (r"(num|no|through|thru|total|numberof)?lanes|lanecount",),
        (r"lanes|(lane|ln) (count|cnt|qty)",),
        unless=r"width|wid|turn|hov|bike|aux|peak|toll|left|right|mile|clos",
    ),
    "functional_class": _Spelling(
        (r"(f|func|functional|road)(class|cls|system)",), (r"\bfunc?\w* ?cl",), lambda sample: True
    ),
}
OF_ROADS = {
    "begin_milepoint": _Spelling(
        (
            r"(b|beg|begin|from|start)(mp|milepoint|milepost|mile|measure|logmile)",
            r"(mp|milepost|milepoint)(beg|begin|from|start)",
        ),
        (f"(?=.*{_BEGIN}).*{_MEASURE}", _BEGIN),
        unless=_NOT_A_MEASURE,
    ),
    "end_milepoint": _Spelling(
        (r"(e|end|to)(mp|milepoint|milepost|mile|measure|logmile)", r"(mp|milepost|milepoint)(end|to)"),
        (f"(?=.*{_END}).*{_MEASURE}", _END),
        unless=_NOT_A_MEASURE,
    ),
    "valid_from": _Spelling((r"validfrom|fromdate",)),
    "valid_to": _Spelling((r"validto|todate",)),
    **_OF_BOTH,
}
OF_CRASHES = {
    "vehicle_number": _Spelling((rf"(vehicle|veh|unit){_NUMBER}",)),
    "person_number": _Spelling((rf"(person|per|occupant|occ){_NUMBER}",)),
    "milepoint": _Spelling(
        (r"(crash)?(mp|milepoint|milepost|milept|milemarker|logmile|measure|mile)",),
        (_MEASURE,),
        unless=_NOT_A_MEASURE,
    ),
    "crash_date": _Spelling(
        (rf"{_CRASH}(date|dt|datetime)|dateof{_CRASH}", r"date"),
        (rf"(?=.*{_CRASH}).*(date|\bdt\b)", r"date|\bdt\b|occur"),
        Sample.are_dates,
        unless=r"birth|death|updat|modif|edit|ent(er|ry)|creat|load|extract|approv|from|\bto\b",
    ),
    "severity": _Spelling(
        (
            r"kabco",
            r"(crash|max|injury|inj|maxinjury|worst|highest)?(severity|sev)(code|level)?",
            r"(worst|max|highest)injury",
        ),
        (r"kabco|sev(er|\b)|svrty", r"(worst|max|highest|most).* inj|inj\w* (class|level|status|type)"),
        Sample.are_grades,
        unless=r"damage|count|cnt|total|wind",
    ),
    "latitude": _Spelling((r"lat|latitude",), (r"lat\b|latitude",)),
    "longitude": _Spelling((r"lon|lng|long|longitude",), (r"(lon|lng|\blong)\b|longitud",)),
    "narrative": _Spelling((r"(crash)?narrative",)),
    # A map's OBJECTID and FID start again in each export, so they are no crash's id.
    "crash_id": _Spelling(
        (rf"({_CRASH}|case|report)({_NUMBER}|ref)", r"crn|id"),
        (
            rf"(?=.*({_CRASH}|case|report|doc|record)).*{_NUMBER}\b",
            rf"\b({_NUMBER}|case|serial|[a-z]{{1,2}}n)$",
        ),
        Sample.are_ids,
        unless=r"object|feature|\brow|lic|\b(vin|ssn|dl)|phone|plate|badge|driver|owner|officer",
    ),
    **_OF_BOTH,
}

# The first pattern that fits decides, so "non-incapacitating" comes before "incapacitating".
_GRADES = {
    r"\b(NO[NT]?.?(FATAL|SERIOUS|SEVERE|VISIBLE|EVIDENT)|NOT.?(INCAP|DISABL))|^INJURY (AND|WITH|&) ": None,
    r"NO (APPARENT )?INJ|NO[TN].?INJ|UNINJ|PROPERTY|\bPDO?\b|DAMAGE": "O",
    r"POSSIBLE|COMPLAINT": "C",
    r"NON.?(INCAP|DISABL)|MINOR|EVIDENT|VISIBLE": "B",
    r"SERIOUS|INCAP|DISABL|SEVERE|MAJOR": "A",
    r"FATAL|KILLED": "K",
}


def words(header: str) -> str:
    """`BeginMP` and `BEGIN_MP` as `begin mp`."""
    return re.sub(r"[^a-z0-9]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()).strip()


def standard_names(samples: Collection[Sample], spellings: dict[str, _Spelling]) -> dict[str, str]:
    """The standard name of each header that has one. A header serves the first name that claims it."""
    names: dict[str, str] = {}
    for name, spelling in spellings.items():
        if found := spelling.candidates([each for each in samples if each.header not in names]):
            names[found[0].header] = name
    if "severity" in spellings and "severity" not in names.values():
        graded = [each.header for each in samples if each.header not in names and each.are_worded_grades()]
        names |= dict.fromkeys(graded[:1], "severity")
    return names


def grade(code: str) -> str | None:
    """The KABCO letter that an agency's words stand for. Bare numbers say nothing: agencies count both ways."""
    key = code_key(code)
    if lettered := re.search(r"\(([KABCO])\)|^([KABCO]) ?[-:]", key):
        return lettered[1] or lettered[2]
    worded = (letter for pattern, letter in _GRADES.items() if re.search(pattern, key))
    return SEVERITY_CODES.get(key) or next(worded, None)
