"""Matching route ids and road names across spellings."""

import hashlib
import re

_FLOAT_ENDING = re.compile(r"\.0+$")
_PADDING = re.compile(r"&NBSP;|\s")
# Hyphens, underscores and spaces only separate, but a hyphen at the end is a direction.
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[^\w -]|-$")
_LEADING_ZEROS = re.compile(r"^0+(?=\d)")
_MAINLINE_SECTION = re.compile(r"^(\d+-[A-Z]{1,2}-\d+(?:-[A-Z]{1,2})?)-0$")
_SHIELD = re.compile(r"(?:^|-)([A-Z]{1,2}-\d+)(?:-|$)")

_STREET_TYPE = (
    "ALY|ALLEY|AVE|AVENUE|BLVD|BOULEVARD|BYP|BYPASS|CIR|CIRCLE|CT|COURT|DR|DRIVE|EXPY|HWY|HIGHWAY|"
    "LN|LANE|LOOP|PIKE|PKWY|PARKWAY|PL|PLACE|PLZ|RD|ROAD|ST|STREET|TER|TRCE|TRL|TRAIL|WAY"
)
_DIRECTION = "[NSEW]B?|NORTH|SOUTH|EAST|WEST|NC"
_NAME = re.compile(
    rf"(?:(?:{_DIRECTION})-(?!(?:{_STREET_TYPE})$))?(.+?)(?:-(?:{_STREET_TYPE}|{_DIRECTION}))*"
)


def route_key(route_id: str) -> str:
    """The form that all spellings of a route id share.

    Case, padding, separators, leading zeros and the `.0` of an id that was once a float are
    dropped, and so is the mainline's section in an id shaped like Kentucky's.

    >>> route_key("087-US-0460  -000"), route_key("87 us-460"), route_key("10000.0")
    ('87-US-460', '87-US-460', '10000')
    """
    return _MAINLINE_SECTION.sub(r"\1", _tokens(_FLOAT_ENDING.sub("", route_id.strip())))


def route_code(key: str) -> int:
    """A route's 64-bit number, the same in every run, so that Spark shuffles no text for it."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)


def cardinal_key(route_id: str, cardinal_suffix: str, non_cardinal_suffix: str) -> str:
    """The key of a divided road's cardinal side. Any other route is its own."""
    stem = route_id.strip().removesuffix(non_cardinal_suffix)
    return route_key(route_id if stem == route_id.strip() else stem + cardinal_suffix)


def name_key(road_name: str) -> str:
    """A road's name without its direction and street type: `N Main St` gives `MAIN`."""
    match = _NAME.fullmatch(_tokens(road_name.replace(".", " ").replace("'", "")))
    return match[1].replace("-", "") if match else ""


def number_key(route_id_or_name: str) -> str:
    """The number on a road's shield: `087-KY-1050  -000` and `KY1050 N` give `KY-1050`."""
    match = _SHIELD.search(_tokens(route_id_or_name))
    return match[1] if match else ""


def _tokens(text: str) -> str:
    tokens = _TOKEN.findall(_PADDING.sub(" ", text.upper()).strip())
    return "-".join(_LEADING_ZEROS.sub("", token) for token in tokens)
