"""Find features that nearly determine a class, which usually means that they record it."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from crashlake.injury.training import FOLD, LABEL, Features, Labels
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.encoding import BOOSTER_LEVELS, numbers

# Ejection and entrapment, the strongest honest predictors, stay below half of 1.
MAX_CORRELATION = 0.7
_MIN_HITS = 10


def refuse_giveaways(
    table: pa.Table, features: Features, classes: list[str], accepted: Collection[str], place: str
) -> None:
    found = [
        f"'{name}' nearly determines severity {classes[label]} (correlation {strength:.2f})"
        for name, label, strength in giveaways(table, features)
        if name not in accepted
    ]
    if found:
        raise CrashlakeError(
            f"{place}: {'; '.join(found)}. A column that records the outcome belongs under `drop`; "
            "one that is a true cause, under `accept`."
        )


def giveaways(table: pa.Table, features: Features) -> Iterator[tuple[str, int, float]]:
    """Each such feature, the class that it reveals best, and how well."""
    encoder = features.encoder(table, BOOSTER_LEVELS)
    labels, halves = np.asarray(table[LABEL]), np.asarray(table[FOLD]) % 2
    for name in features.names:
        cells = encoder.codes(table, name) + 1 if name in encoder.levels else _bins(numbers(table[name]))
        shape = (labels.max() + 1, 2, cells.max() + 1)
        places = np.ravel_multi_index((labels, halves, cells), shape)
        counts = np.bincount(places, minlength=np.prod(shape)).reshape(shape)
        strengths = [_strength_if_revealed(of_class, counts.sum(axis=0)) for of_class in counts]
        if any(strengths):
            yield name, int(np.argmax(strengths)), max(strengths)


def _strength_if_revealed(hits: Labels, sizes: Labels) -> float:
    """Learn in each half which cells pick out a class, and try them in the other. 0 if they do not.

    `hits` counts the class's rows and `sizes` all rows, by half and cell.
    """
    is_called = np.array([_best_cells(hits[half], sizes[half]) for half in (1, 0)])
    caught, called = hits[is_called].sum(), sizes[is_called].sum()
    strength = float(_phi(caught, called, hits.sum(), sizes.sum()))
    # A crash's count of deaths points at the survivors too, but it misses none of the dead.
    corners_it = caught >= 0.95 * hits.sum() and called <= 0.1 * sizes.sum()
    return strength if caught >= _MIN_HITS and (corners_it or strength >= MAX_CORRELATION) else 0.0


def _bins(values: np.ndarray) -> Labels:
    known = np.sort(values[~np.isnan(values)])
    edges = np.unique(known)
    if len(edges) > min(BOOSTER_LEVELS, len(known) // _MIN_HITS):
        edges = np.unique(known[:: max(len(known) // BOOSTER_LEVELS, _MIN_HITS)])
    # Odd cells hold the edges themselves, so that a common value such as 0 stands alone.
    cells = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.where(np.isnan(values), 0, cells + 1)


def _best_cells(hits: Labels, sizes: Labels) -> Labels:
    order = np.argsort(-hits / np.maximum(sizes, 1), kind="stable")
    by_cut = _phi(hits[order].cumsum(), sizes[order].cumsum(), hits.sum(), sizes.sum())
    return np.argsort(order) <= by_cut.argmax()


def _phi(both: Labels, called: Labels, actual: float, total: float) -> Labels:
    spread = np.sqrt(1.0 * called * (total - called) * actual * (total - actual))
    return (1.0 * both * total - 1.0 * called * actual) / np.maximum(spread, 1)
