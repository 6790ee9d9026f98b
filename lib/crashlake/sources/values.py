"""Text to typed values, as agencies write them and as spreadsheets re-save them."""

import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.mapping import ColumnMapping, code_key

ARROW_TYPES = {
    "text": pa.string(),
    "narrative": pa.string(),
    "id": pa.string(),
    "int": pa.int32(),
    "number": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "clock": pa.int32(),
    "geometry": pa.binary(),
}
EXPECTED = {
    "int": "a whole number",
    "number": "a number",
    "bool": "yes or no",
    "date": "a date",
    "clock": "a time of day",
    "geometry": "a geometry",
}
NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b")
_NO_TEXT = [
    "",
    "NULL",
    "null",
    "#N/A",
    "N/A",
    "n/a",
    "<Null>",
    "\\N",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "NaN",
    "nan",
]
_NO_VALUE = {".", "-", "--", "\u2013", "\u2014", "?", "NA", "NAN", "UNKNOWN"}
_TRUTH = dict.fromkeys(["Y", "YES", "TRUE", "T", "1"], True) | dict.fromkeys(
    ["N", "NO", "FALSE", "F", "0"], False
)
_DATE_FORMATS = ("%Y %m %d", "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_EXCEL_EPOCH = date(1899, 12, 30)
_LARGEST_INT = 2**31 - 1


@dataclass(frozen=True)
class Conventions:
    """How one file writes its values."""

    is_day_first: bool = False
    decimal_mark: str = "."
    crs: str | None = None


def cleaned(raw: pa.Array, codes: Collection[str] = ()) -> pa.Array:
    """Without padding, and null where there is nothing, unless that spelling is among `codes`."""
    if raw.type != pa.string():
        return raw
    text = pc.utf8_trim_whitespace(raw)
    is_nothing = pc.is_in(text, pa.array([blank for blank in _NO_TEXT if blank.upper() not in codes]))
    return pc.if_else(is_nothing, None, text) if pc.any(is_nothing).as_py() else text


def parse(
    text: pa.Array, column: ColumnMapping, conventions: Conventions
) -> tuple[pa.Array, pa.Array | None]:
    """The values of `cleaned` text, and a mask of those that could not be read, if there are any."""
    if column.type == "geometry":
        return _geometries(text, conventions.crs)
    if column.type == "id":
        text = _ids(text, column.digits)
    if column.type in ("text", "narrative", "id") and not column.codes and not column.missing:
        return text, None
    if column.type in ("int", "number") and not column.codes:
        return _numbers(text, column, conventions)
    return _by_distinct_value(text, column, _parser(column, conventions))


def _numbers(
    text: pa.Array, column: ColumnMapping, conventions: Conventions
) -> tuple[pa.Array, pa.Array | None]:
    values = unreadable = None
    if conventions.decimal_mark == ".":
        with suppress(pa.ArrowInvalid):
            values = text.cast(ARROW_TYPES[str(column.type)])
    if values is None or not pc.all(pc.is_finite(values), min_count=0).as_py():
        values, unreadable = _by_distinct_value(text, column, _parser(column, conventions))
    # Compared as numbers, so that 9999 also covers 9,999 and 9999.0.
    if missing := [float(code) for code in column.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)]:
        values = pc.if_else(pc.is_in(values.cast(pa.float64()), pa.array(missing)), None, values)
    return values, unreadable


def _is_missing(text: str, column: ColumnMapping) -> bool:
    key = code_key(text)
    if key in column.codes:
        return False
    if column.type in ("int", "number") and key.isdigit() and not column.codes:
        return False
    is_free_text = column.type == "text" and not column.codes
    return key in column.missing or (key in _NO_VALUE and not is_free_text)


def _by_distinct_value(
    text: pa.Array, column: ColumnMapping, parser: Callable[[str], Any]
) -> tuple[pa.Array, pa.Array | None]:
    """Codes, dates and times have few distinct values, so Python parses each of them once."""
    encoded = text.dictionary_encode()
    values, failed = [], []
    for distinct in encoded.dictionary.to_pylist():
        try:
            values.append(None if _is_missing(distinct, column) else parser(distinct))
            failed.append(False)
        except (ValueError, KeyError, OverflowError):
            values.append(None)
            failed.append(True)
    unreadable = pa.array(failed).take(encoded.indices).fill_null(False) if any(failed) else None
    return pa.array(values, ARROW_TYPES[str(column.type)]).take(encoded.indices), unreadable


def _parser(column: ColumnMapping, conventions: Conventions) -> Callable[[str], Any]:
    if column.codes:
        labels = {
            code: str(label) if column.type == "text" else label for code, label in column.codes.items()
        }
        return lambda text: labels[code_key(text)]
    parsers: dict[str | None, Callable[[str], Any]] = {
        "int": partial(parse_int, decimal_mark=conventions.decimal_mark),
        "number": partial(parse_number, decimal_mark=conventions.decimal_mark),
        "bool": lambda text: _TRUTH[code_key(text)],
        "date": partial(parse_date, is_day_first=conventions.is_day_first),
        "clock": parse_hour,
    }
    return parsers.get(column.type, str)


def parse_number(text: str, decimal_mark: str = ".") -> float:
    grouping = "," if decimal_mark == "." else "."
    text = re.sub(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", text.replace("\u2212", "-"))
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{grouping} \u00a0\u202f']\d{{3}})+([{decimal_mark}]\d*)?", text):
        text = re.sub(rf"[{grouping}\s']", "", text)
    if grouping in text or "_" in text or not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(text)
    return number


def parse_int(text: str, decimal_mark: str = ".") -> int:
    number = parse_number(text, decimal_mark)
    if not number.is_integer() or abs(number) > _LARGEST_INT:
        raise ValueError(text)
    return int(number)


def parse_date(text: str, is_day_first: bool = False) -> date:
    """Any time of day is dropped. Two-digit years run from 1969 to 2068."""
    return _parse_day(
        re.sub(r"(?:[ :]|(?<=\d)T)\d{1,2}:\d\d.*|(?<=^\d{8}) \d{4}$|(?<=^\d{5})[.,]\d+$", "", text),
        is_day_first,
    )


@lru_cache(maxsize=50_000)
def _parse_day(text: str, is_day_first: bool) -> date:
    if re.fullmatch(r"\d{8}", code_key(text)):
        return datetime.strptime(text[:8], "%Y%m%d").date()
    if re.fullmatch(r"[2-6]\d{4}", text):
        return _EXCEL_EPOCH + timedelta(int(text))
    formats: tuple[str, ...] = _DATE_FORMATS
    if numeric := NUMERIC_DATE.fullmatch(text):
        formats = (f"{'%d %m' if is_day_first else '%m %d'} {'%Y' if len(numeric[4]) == 4 else '%y'}",)
    words = " ".join(re.findall(r"\d+|[^\W\d]+", text))
    for layout in formats:
        try:
            return datetime.strptime(words, layout).date()
        except ValueError:
            continue
    raise ValueError(text)


def whole_years(years: pa.Array) -> pa.Array:
    """Two-digit years as `parse_date` reads them."""
    century = pc.if_else(pc.less(years, 69), 2000, pc.if_else(pc.less(years, 100), 1900, 0))
    return pc.add(years, century).cast(years.type)


def parse_hour(text: str) -> int:
    """The hour of `0356`, `45` (Excel's 0045), `4:30 PM`, or a spreadsheet's fraction of a day."""
    if clock := re.search(r"(\d{1,2}):(\d\d)(?::[\d.]+)?\s*([AP]\b|[AP](?=M))?", text.upper()):
        hour, minute = int(clock[1]), int(clock[2])
        if clock[3]:
            hour = hour % 12 + 12 * (clock[3] == "P")
    elif re.fullmatch(r"0[.,]\d*[1-9]\d*", text):
        hour, minute = divmod(round(float(text.replace(",", ".")) * 24 * 60), 60)
    else:
        hour, minute = divmod(parse_int(text), 100)
    if not (0 <= hour <= 24 and minute < 60):
        raise ValueError(text)
    return hour % 24


def _ids(text: pa.Array, digits: int | None) -> pa.Array:
    is_numeric = pc.ascii_is_decimal(text)
    if not pc.all(is_numeric, min_count=0).as_py():
        if pc.any(pc.match_substring_regex(text, r"^\d([.,]\d+)?[eE]\+\d+$")).as_py():
            raise CrashlakeError(
                "has ids that a spreadsheet rounded to a form like 2.02E+11, so their digits are lost. "
                "Use the original download, or import the column as text."
            )
        text = pc.replace_substring_regex(text, r'^(?:(\d+)[.,]0{1,2}|\'(.+)|="(.*)")$', r"\1\2\3")
        is_grouped = pc.match_substring_regex(
            text, r"^[1-9]\d{0,2}(([,\x{a0}\x{202f}]\d{3})+|(\.\d{3}){2,})$"
        )
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, r"\D", ""), text)
        text = pc.if_else(pc.is_in(text, pa.array(["-", "--", ".", "?"])), None, text)
        is_numeric = pc.ascii_is_decimal(text)
    if digits is None:
        return text
    text = pc.if_else(is_numeric, pc.ascii_lpad(pc.ascii_ltrim(text, "0"), digits, "0"), text)
    return pc.if_else(pc.equal(text, ""), None, text)


def _geometries(raw: pa.Array, crs: str | None) -> tuple[pa.Array, pa.Array | None]:
    """WKB or WKT in any coordinate system, as flat WKB in longitude and latitude."""
    import numpy as np
    import pyproj
    import shapely

    if raw.null_count == len(raw):
        return pa.nulls(len(raw), pa.binary()), None
    read = shapely.from_wkt if raw.type == pa.string() else shapely.from_wkb
    shapes = read(raw.to_numpy(zero_copy_only=False), on_invalid="ignore")
    try:
        to_degrees = pyproj.Transformer.from_crs(crs or "EPSG:4326", "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise CrashlakeError(f"is in a coordinate system that is not known: {crs}.") from None
    shapes = shapely.transform(shapes, lambda points: np.column_stack(to_degrees.transform(*points.T)))
    if (np.abs(shapely.get_coordinates(shapes)) > (180, 90)).any():
        raise CrashlakeError(
            "has coordinates that are not degrees. Give the source its `crs`, such as EPSG:3089."
        )
    unreadable = pc.and_(pa.array(shapely.is_missing(shapes)), raw.is_valid())
    return pa.array(shapely.to_wkb(shapes), pa.binary()), unreadable
