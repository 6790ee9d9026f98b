"""Numbers and names as a reader would write them."""

import math
from collections.abc import Callable
from typing import Any

Format = Callable[[Any], str]

_SPELLINGS = {"aadt": "AADT", "mph": "(mph)", "ft": "(ft)", "pct": "(%)", "years": "(years)", "oos": "OOS"}


def whole(value: float) -> str:
    return _signed(f"{value:z,.0f}")


def number(value: float) -> str:
    """Two significant digits or, from 10 up, a whole number."""
    if math.isinf(value):
        return "infinite"
    if value == 0 or abs(value) >= 9.95:
        return whole(value)
    return decimals(min(4, 1 - math.floor(math.log10(abs(value)))))(value)


def decimals(places: int) -> Format:
    return lambda value: _signed(f"{value:z,.{places}f}")


def label(name: str) -> str:
    """A column's name or a code, in words."""
    first, *rest = str(name).split("_")
    if rest and first in ("is", "has"):
        first, *rest = rest
    lead = _SPELLINGS[first] if first in ("aadt", "oos") else first
    return " ".join([lead, *(_SPELLINGS.get(word, word) for word in rest)])


def heading(name: str) -> str:
    text = label(name)
    return text[:1].upper() + text[1:]


def condition(feature: str, level: str) -> str:
    """`dark`, `no trailer`, or a feature with its level in quotes."""
    negation = "no" if feature.startswith("has_") else "not"
    flags = {"true": label(feature), "false": f"{negation} {label(feature)}"}
    return flags.get(level.lower(), f"{label(feature)} \u201c{level}\u201d")


def quantity(feature: str, value: float) -> str:
    """`speed limit 35 mph`."""
    name, _, unit = label(feature).partition(" (")
    return f"{name} {number(value)} {unit.rstrip(')')}".rstrip()


def _signed(text: str) -> str:
    return text.replace("-", "\u2212")
