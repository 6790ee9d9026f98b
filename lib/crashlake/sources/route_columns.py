"""Find the columns by which a crash file and road files name the same routes, from the values that they share."""

import re
from functools import cache

import numpy as np
import pandas as pd

from crashlake.sources.guessing import Guess
from crashlake.sources.mapping import header_key
from crashlake.sources.spellings import words

_ROUTE = re.compile(r"route|\b(rte?|hwy|highway|road|rdwy|roadway|lrs|corridor|control|section)")
_QUALIFIER = re.compile(r"county|\b(cnty|cty|co|parish|district|dist|town|system|sys|prefix|suffix|dir)")
_FEWEST_SHARED, _NEARLY_ALL = 0.5, 0.8
_SLACK_MI = 0.01
Pair = tuple[str, str]


def match_routes(crashes: Guess, layers: list[Guess]) -> None:
    """Name the route alike in all of them. Where no values are shared, the headers' word stands."""
    chosen: list[str] = []
    for layer in layers:
        pairs = _pairs(crashes, layer)
        if chosen:
            partners = dict(reversed(pairs))
            if set(chosen) <= set(partners):
                layer.take_as_route([partners[header] for header in chosen])
        elif best := _enough_to_tell_routes_apart(pairs, layer):
            chosen = [header for header, _ in best]
            crashes.take_as_route(chosen)
            layer.take_as_route([header for _, header in best])


def _pairs(crashes: Guess, layer: Guess) -> list[Pair]:
    """Headers of the crashes and of the layer that share most of their values, likeliest first."""
    in_crashes, in_layer = _candidates(crashes), _candidates(layer)
    scores = {}
    for left, ours in in_crashes.items():
        for right, theirs in in_layer.items():
            if _are_alike(left, right, ours, theirs):
                is_named = (crashes.names.get(left), layer.names.get(right)).count("route_id")
                scores[left, right] = (len(ours & theirs), is_named, header_key(left) == header_key(right))
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _candidates(guess: Guess) -> dict[str, set[str]]:
    """The values of each column that has no other meaning, without separators or leading zeros."""
    values = {
        header: {_plain(str(text)) for text in sample.texts.drop_null().unique().to_pylist()}
        for header, sample in guess.samples.items()
        if guess.names.get(header, "route_id") == "route_id" and header_key(header) != "geometry"
    }
    return {header: found for header, found in values.items() if found}


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", text.upper()))


def _are_alike(left: str, right: str, ours: set[str], theirs: set[str]) -> bool:
    """Any two columns of small numbers share values, so the headers or the values must also look the part."""
    shared = ours & theirs
    if _roles(left) & _roles(right) or all(re.search(r"[A-Z] \d|\d [A-Z]", text) for text in shared):
        return len(shared) >= _FEWEST_SHARED * min(len(ours), len(theirs))
    return bool(_roles(left) | _roles(right)) and len(shared) >= max(2, _NEARLY_ALL * len(ours | theirs))


@cache
def _roles(header: str) -> set[re.Pattern[str]]:
    return {role for role in (_ROUTE, _QUALIFIER) if role.search(words(header))}


def _enough_to_tell_routes_apart(pairs: list[Pair], layer: Guess) -> list[Pair]:
    """Where milepoints start again in each county, or I 5 and SR 5 share a number, one column is too few."""
    spans = _spans(layer)

    def overlaps(*chosen: Pair) -> int:
        route = [spans["year"], *(layer.samples[header].texts.to_pandas() for _, header in chosen)]
        return int((spans["low"] + _SLACK_MI < spans.groupby(route, dropna=False)["high"].shift()).sum())

    if not (routes := [pair for pair in pairs if {_QUALIFIER} not in map(_roles, pair)]):
        return []
    chosen = [min(routes, key=overlaps)]
    while others := [(a, b) for a, b in pairs if all(a != left and b != right for left, right in chosen)]:
        best = min(others, key=lambda pair: overlaps(pair, *chosen))
        if overlaps(best, *chosen) >= overlaps(*chosen):
            break
        chosen.insert(0, best)
    by_header = layer.named("route_id")
    return [] if by_header and overlaps(("", by_header.header)) < overlaps(*chosen) else chosen


def _spans(layer: Guess) -> pd.DataFrame:
    """Each row's year and its lower and higher milepoint, in the order of the lower."""

    def numbers(name: str) -> np.ndarray:
        values = sample.parsed("number") if (sample := layer.named(name)) else None
        rows = len(next(iter(layer.samples.values())).texts)
        return np.full(rows, np.nan) if values is None else values.to_numpy(zero_copy_only=False)

    begin, end = numbers("begin_milepoint"), numbers("end_milepoint")
    spans = {"year": numbers("year"), "low": np.fmin(begin, end), "high": np.fmax(begin, end)}
    return pd.DataFrame(spans).sort_values("low")
