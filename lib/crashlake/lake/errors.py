"""Errors that the user can act on. The command prints them without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from crashlake.lake.words import listed

_MOST_NAMES_LISTED = 30


class CrashlakeError(ValueError):
    """Bad input, bad settings or a missing prerequisite; the message names the cause."""


def nearest_name(name: str, valid: Iterable[str]) -> str | None:
    """The valid name that `name` is most likely a misspelling of."""
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def describe_unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Says that a name does not exist, offering the nearest one or else the choices."""
    names = list(valid)
    if nearest := nearest_name(name, names):
        advice = f" Did you mean '{nearest}'?"
    else:
        advice = f" Choose from {listed(names, _MOST_NAMES_LISTED)}." if names else ""
    return f"unknown {kind} '{name}'.{advice}"


def unknown_name(kind: str, name: str, valid: Iterable[str], place: str) -> CrashlakeError:
    return CrashlakeError(f"{place}: {describe_unknown(kind, name, valid)}")


def root_cause(error: Exception) -> Exception:
    """A CrashlakeError that an executor raised, out of Spark's wrapping; any other error as it is."""
    raised = re.search(r"^crashlake\.lake\.errors\.CrashlakeError: (.+)", str(error), re.MULTILINE)
    return CrashlakeError(raised[1]) if raised else error


def without_secrets(text: str) -> str:
    """`text` without the passwords and query strings of the addresses in it."""
    text = re.sub(r"(?<=://)[^/\s\":]+:(?!\d+/)[^\s\"@]+@(?:[^/\s\"@]*@)*", "", text)
    return re.sub(r"(://[^\s\"]+?)\?[^\s\"/?]*=[^\s\"]*", r"\1", text)
