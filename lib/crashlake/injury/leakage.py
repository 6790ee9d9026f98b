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
    labels, half = np.asarray(table[LABEL]), np.asarray(table[FOLD]) % 2 == 0
    for name in features.names:
        cells = encoder.codes(table, name) + 1 if name in encoder.levels else _bins(numbers(table[name]))
        rules = {int(label): _held_out_rule(cells, labels == label, half) for label in np.unique(labels)}
        if revealed := [
            (_strength(rule, labels == label), label)
            for label, rule in rules.items()
            if _reveals(rule, labels == label)
        ]:
            strength, label = max(revealed)
            yield name, label, strength


def _reveals(called: Labels, is_class: Labels) -> bool:
    hits = (called & is_class).sum()
    # A crash's count of deaths points at the survivors too, but it misses none of the dead.
    corners_it = hits >= 0.95 * is_class.sum() and called.mean() <= 0.1
    return bool(hits >= _MIN_HITS and (corners_it or _strength(called, is_class) >= MAX_CORRELATION))


def _strength(called: Labels, is_class: Labels) -> float:
    return float(_phi((called & is_class).sum(), called.sum(), is_class.sum(), len(called)))


def _bins(values: np.ndarray) -> Labels:
    known = np.sort(values[~np.isnan(values)])
    edges = np.unique(known)
    if len(edges) > min(BOOSTER_LEVELS, len(known) // _MIN_HITS):
        edges = np.unique(known[:: max(len(known) // BOOSTER_LEVELS, _MIN_HITS)])
    # Odd cells hold the edges themselves, so that a common value such as 0 stands alone.
    cells = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.where(np.isnan(values), 0, cells + 1)


def _held_out_rule(cells: Labels, is_class: Labels, half: Labels) -> Labels:
    """Whether each row is in the cells that best pick out the class in the other half."""
    called = np.empty(len(cells), bool)
    for learn in (half, ~half):
        hits = np.bincount(cells[learn], is_class[learn], cells.max() + 1)
        sizes = np.bincount(cells[learn], minlength=len(hits))
        order = np.argsort(-hits / np.maximum(sizes, 1), kind="stable")
        by_cut = _phi(hits[order].cumsum(), sizes[order].cumsum(), hits.sum(), sizes.sum())
        called[~learn] = (np.argsort(order) <= by_cut.argmax())[cells[~learn]]
    return called


def _phi(both: Labels, called: Labels, actual: float, total: float) -> Labels:
    spread = np.sqrt(1.0 * called * (total - called) * actual * (total - actual))
    return (1.0 * both * total - 1.0 * called * actual) / np.maximum(spread, 1)
