"""Numbers and names as a reader would write them."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

Format = Callable[[Any], str]

SEVERITIES = {"K": "Fatal", "A": "Serious", "B": "Minor", "C": "Possible", "O": "No injury"}
_ACRONYMS = {name: name.upper() for name in ("aadt", "oos", "bac", "sms", "gvwr", "dot", "id")}
_UNITS = {name: f"({name})" for name in ("mph", "kmh", "ft", "mi", "cm", "lb", "kg", "years")} | {
    "pct": "(%)",
    "vpd": "(vehicles a day)",
}


def whole(value: float) -> str:
    return _signed(f"{value:z,.0f}")


def number(value: float) -> str:
    """Two significant digits or, from 10 up, a whole number."""
    if math.isinf(value):
        return "infinite"
    if value == 0 or abs(value) >= 9.95:
        return whole(value)
    return decimals(min(4, 1 - math.floor(math.log10(abs(value)))))(value)


def roughly(count: float) -> str:
    """An estimated count: to three significant digits at most, and to tenths at the finest."""
    return (
        decimals(1)(count) if abs(count) < 1 else number(float(f"{count:.3g}") if abs(count) > 999 else count)
    )


def decimals(places: int) -> Format:
    return lambda value: _signed(f"{value:z,.{places}f}")


def percent(share: float) -> str:
    """Never rounds to all or none a share that is not."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    is_fine = 0 < abs(share) < 0.0995 or 0.99 < share < 1
    return _signed(f"{share:z,.{int(is_fine)}%}")


def chance(probability: float) -> str:
    """A model's probability, which is never a certainty."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def dollars(value: float) -> str:
    size, unit = next(
        (size, unit)
        for size, unit in ((1e9, " billion"), (1e6, " million"), (1, ""))
        if abs(value) >= size or size == 1
    )
    return _signed(f"{'-' * int(value < 0)}${number(abs(value) / size)}{unit}")


def span(low: float, high: float, show: Format = number) -> str:
    return f"{show(low)} to {show(high)}"


def interval(low: float, high: float, show: Format = number, level: float = 0.95) -> str:
    return f"{100 * level:g}% interval {span(low, high, show)}"


def counted(count: float, one: str, many: str | None = None) -> str:
    return f"{whole(count)} {one if round(count) == 1 else many or one + 's'}"


def listed(items: Iterable[str], most: int = 5) -> str:
    """`a, b and c`, or the first few and how many more. Items that hold commas are parted by semicolons."""
    names = list(items)
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if any(", " in name for name in names):
        return "; and ".join(filter(None, ["; ".join(names[:-1]), names[-1]]))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def label(name: str) -> str:
    """A column's name or a code, in words."""
    if (column := str(name).removesuffix("_is_missing")) != str(name):
        return f"{bare_label(column)} is missing"
    first, *rest = re.sub(r"^((?:truck|major|minor)_)?aadt$", r"\1traffic_vpd", str(name)).split("_")
    if rest and first in ("is", "has"):
        first, *rest = rest
    unit = [_UNITS.get(word, word) for word in rest[-1:]]
    return " ".join(_ACRONYMS.get(word, word) for word in [first, *rest[:-1], *unit])


def heading(name: str) -> str:
    text = label(name)
    return text[:1].upper() + text[1:]


def level_label(level: str) -> str:
    return {"true": "yes", "false": "no"}.get(level.lower(), level)


def factor(feature: str, level: str) -> str:
    return f"{label(feature)}: {level_label(level)}"


def condition(feature: str, level: str) -> str:
    """`dark`, `no trailer`, or a feature with its level in quotes."""
    negation = "no" if feature.startswith("has_") else "not"
    flags = {"true": label(feature), "false": f"{negation} {label(feature)}"}
    return flags.get(level.lower(), f"{label(feature)} {in_quotes(level)}")


def bare_label(feature: str) -> str:
    """`speed limit`, without its unit."""
    return label(feature).partition(" (")[0]


def more_or_less(feature: str, is_more: bool) -> str:
    """`higher speed limit`, or `fewer lanes`."""
    name = bare_label(feature)
    less, more = ("fewer", "more") if re.search("[^su]s$", name) else ("lower", "higher")
    return f"{more if is_more else less} {name}"


def amount(feature: str, value: float, show: Format = number) -> str:
    """`35 mph`, in the unit that the feature's name ends with."""
    unit = label(feature).partition(" (")[2].rstrip(")")
    return f"{show(value)} {unit}".rstrip().replace(" %", "%")


def in_quotes(text: str) -> str:
    return f"\u201c{text}\u201d"


def shortened(text: object, width: int) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= width else line[: width - 1] + "\u2026"


def day(when: date) -> str:
    return f"{when:%B} {when.day}, {when.year}"


def outcome_words(sql: str) -> str:
    """What a study's `outcome` stands for."""
    known = {"severityin('k','a')": "fatal or serious injury", "severity='k'": "fatal injury"}
    if sql.isidentifier():
        return f"the outcome {in_quotes(label(sql))}"
    return known.get("".join(sql.lower().split()), f"the outcome {in_quotes(sql)}")


def plain(value: float) -> str:
    """A year or a milepoint: all its digits, and no commas."""
    return f"{value:.8g}"


def fine_percent(share: float) -> str:
    return f"{share:.1%}"


def _signed(text: str) -> str:
    return text.replace("-", "\u2212")
