"""Work out from a file's first rows how it writes dates and decimals, or say that it cannot be told."""

import re
from collections.abc import Iterable
from itertools import filterfalse

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.settings import Source
from crashlake.sources.values import NUMERIC_DATE

_FEWEST_HOURS_TO_TELL = 3
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def is_day_first(dates: Iterable[str], source: Source, delimiter: str | None) -> bool:
    found = [match for text in dates if (match := NUMERIC_DATE.match(text))]
    day_first = sum(int(match[1]) > 12 >= int(match[3]) for match in found)
    month_first = sum(int(match[3]) > 12 >= int(match[1]) for match in found)
    if source.date_order:
        return source.date_order == "day_first"
    if day_first and month_first:
        raise CrashlakeError(
            "has both day-first and month-first dates. Mend it, or set the source's `date_order`."
        )
    if day_first or month_first:
        return bool(day_first)
    ambiguous = next((match for match in found if int(match[1]) != int(match[3])), None)
    # Semicolons and dots are signs of a spreadsheet in another locale, which reorders dates too.
    if ambiguous and not (source.agency_date_order and delimiter != ";" and ambiguous[2] != "."):
        raise CrashlakeError(
            f"has dates such as {ambiguous[0]} that could be month first or day first. "
            "Set the source's `date_order` to month_first or day_first."
        )
    return source.agency_date_order == "day_first"


def decimal_votes(numbers: Iterable[str]) -> dict[str, int]:
    """How many of the numbers can only be read with each decimal mark."""
    votes = {".": 0, ",": 0}
    for text in filterfalse(_EITHER_MARK.fullmatch, numbers):
        if grouped := re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})+", text):
            votes["," if grouped[1] == "." else "."] += 1
        elif fraction := re.fullmatch(r"[-+]?[\d., ]*([.,])\d+", text):
            votes[fraction[1]] += 1
    return votes


def decimal_mark(numbers: list[str], source: Source, delimiter: str | None, is_all_text: bool = False) -> str:
    if source.decimal_mark:
        return source.decimal_mark
    votes = decimal_votes(numbers)
    if delimiter is None:
        has_point = any(re.fullmatch(r"[-+]?\d+\.\d+", text) for text in numbers)
        # Cells that hold true numbers always arrive with a point, so one of them settles it.
        return "," if votes[","] and not votes["."] and (is_all_text or not has_point) else "."
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    ambiguous = max(filter(_EITHER_MARK.fullmatch, numbers), key=lambda text: "," in text, default=None)
    if ambiguous and (delimiter == ";" or (delimiter != "," and "," in ambiguous)):
        raise CrashlakeError(
            f"has numbers such as {ambiguous}, whose mark could separate thousands or decimals. "
            "Set the source's `decimal_mark` to '.' or ','."
        )
    return "."


def refuse_bare_hours(column: str, times: list[str]) -> None:
    """Read as times without their leading zeros, hours would all fall just after midnight."""
    are_hours = all(time.isdigit() and len(time) <= 2 and (int(time) <= 24 or time == "99") for time in times)
    if are_hours and len(times) >= _FEWEST_HOURS_TO_TELL:
        raise CrashlakeError(f"holds hours, not times of day, in {column}. Give that column `type: int`.")
