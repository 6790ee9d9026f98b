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
_FEWEST_SHARED = 0.5
_SLACK_MI = 0.01
_PLACE = ("begin_milepoint", "end_milepoint", "year")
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
            shared = ours & theirs
            if len(shared) >= _FEWEST_SHARED * min(len(ours), len(theirs)) and _are_alike(
                left, right, shared
            ):
                is_named = (crashes.names.get(left), layer.names.get(right)).count("route_id")
                scores[left, right] = (len(shared), is_named, header_key(left) == header_key(right))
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


def _are_alike(left: str, right: str, shared: set[str]) -> bool:
    """Any two columns of small numbers share values, so either the headers or the values must look the part."""
    return bool(_roles(left) & _roles(right)) or all(re.search(r"[A-Z] \d|\d [A-Z]", text) for text in shared)


@cache
def _roles(header: str) -> set[re.Pattern[str]]:
    return {role for role in (_ROUTE, _QUALIFIER) if role.search(words(header))}


def _enough_to_tell_routes_apart(pairs: list[Pair], layer: Guess) -> list[Pair]:
    """Where milepoints start again in each county, or I 5 and SR 5 share a number, one column is too few."""
    rows = pd.DataFrame({header: layer.samples[header].texts.to_pandas() for _, header in pairs})
    numbers = {name: (sample := layer.named(name)) and sample.parsed("number") for name in _PLACE}
    if not pairs or numbers["begin_milepoint"] is None:
        return pairs[:1]
    begin, end, year = (None if values is None else values.to_numpy(False) for values in numbers.values())
    end = begin + 2 * _SLACK_MI if end is None else end
    spans = pd.DataFrame({"low": np.fmin(begin, end), "high": np.fmax(begin, end), "year": year})
    spans = spans.sort_values("low")

    def overlaps(chosen: list[Pair]) -> int:
        route = [spans["year"], *(rows[header] for _, header in chosen)]
        return int((spans["low"] + _SLACK_MI < spans.groupby(route, dropna=False)["high"].shift()).sum())

    chosen = [
        min(
            [pair for pair in pairs if _roles(pair[1]) != {_QUALIFIER}] or pairs,
            key=lambda pair: overlaps([pair]),
        )
    ]
    while others := [
        pair for pair in pairs if all(pair[0] != left and pair[1] != right for left, right in chosen)
    ]:
        best = min(others, key=lambda pair: overlaps([pair, *chosen]))
        if overlaps([best, *chosen]) >= overlaps(chosen):
            break
        chosen.insert(0, best)
    return chosen
