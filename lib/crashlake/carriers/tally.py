"""Turn inspections and violations into counts by carrier. Each call must see whole carriers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from crashlake.carriers.rules import is_relevant, sms_rules
from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.carriers.tables import LEVELS

# A kind of stop is written as STATE_STEP x state + BASIC_STEP x BASIC + items cited.
STATE_STEP, BASIC_STEP = 1_000, 100
SMS_SUMS = ("relevant_inspections", "events", "points", "time_weights", "recent_events", "latest_events")
_RECENT_TIME_WEIGHT = 2


@dataclass(frozen=True)
class Stops:
    """Inspections, as parallel arrays."""

    carrier: np.ndarray
    """Position among the carriers."""
    day: np.ndarray
    level: np.ndarray
    state: np.ndarray
    is_hazmat: np.ndarray
    is_combination: np.ndarray
    is_post_crash: np.ndarray


@dataclass(frozen=True)
class Citations:
    """Violations, as parallel arrays."""

    stop: np.ndarray
    """Position among the stops."""
    code: np.ndarray
    """Position among the codes."""
    is_out_of_service: np.ndarray
    points: np.ndarray
    """The severity weight, plus that of an out-of-service order which still stands."""


class Tally:
    """Counts for any window, from stops and their citations of `codes` (see `class_codes`)."""

    def __init__(self, dot_numbers: Sequence[str], stops: Stops, cited: Citations, codes: pd.DataFrame):
        self._dot_numbers, self._stops = pa.array(dot_numbers, pa.string()), stops
        self._relevant = [is_relevant(b, stops.level, stops.is_hazmat) for b in VIOLATION_BASICS]
        # An inspection that follows a crash did not see the driving.
        self._relevant[VIOLATION_BASICS.index("unsafe_driving")] &= ~stops.is_post_crash
        code_basic = pd.Index(VIOLATION_BASICS).get_indexer(pd.Index(codes["basic"]))
        code_item = codes["item_id"].fillna(0).to_numpy(int)
        self._items = int(code_item.max(initial=0)) + 1

        basic = code_basic[cited.code]
        counts = np.flatnonzero((basic >= 0) & np.array(self._relevant)[basic, cited.stop])
        # A code counts once at a stop, and as out of service if any of its rows is.
        stop, code, is_oos, points = _once(
            cited.stop[counts], cited.code[counts], cited.is_out_of_service[counts], cited.points[counts]
        )
        shape = (len(VIOLATION_BASICS), len(stops.day))
        cell = code_basic[code] * shape[1] + stop
        points = np.bincount(cell, points, np.prod(shape))
        self._points = np.minimum(points, sms_rules().severity_cap).astype(np.int8).reshape(shape)

        self._stop, self._item, self._is_oos, cell = _once(stop, code_item[code], is_oos, cell)
        found = np.bincount(cell, minlength=np.prod(shape))
        self._found = np.minimum(found, BASIC_STEP - 1).astype(np.int8).reshape(shape)

    def window(self, last_day: date) -> pa.Table:
        """A row for each carrier inspected in the 24 months to `last_day`.

        The columns are those of `carrier_counts`, inspections by level, and each BASIC's `SMS_SUMS`.
        """
        stops, carriers = self._stops, len(self._dot_numbers)
        weight = sms_rules().time_weight(stops.day, last_day)
        inside = weight > 0
        columns = {
            "dot_number": self._dot_numbers,
            "inspections": np.bincount(stops.carrier[inside], minlength=carriers),
            "combination_inspections": np.bincount(stops.carrier, inside & stops.is_combination, carriers),
            **self._item_counts(inside),
        }
        for level in LEVELS:
            at_level = stops.carrier[inside & (stops.level == level)]
            columns[f"level_{level}_inspections"] = np.bincount(at_level, minlength=carriers)
        rows, kinds = [], []
        for position, basic in enumerate(VIOLATION_BASICS):
            at = np.flatnonzero(inside & self._relevant[position])
            rows.append(stops.carrier[at])
            place = STATE_STEP * stops.state[at].astype(np.int32) + BASIC_STEP * position
            kinds.append(place + self._found[position, at])
            sums = self._sms_sums(position, at, weight[at])
            columns |= {f"{basic}_{name}": sum_ for name, sum_ in zip(SMS_SUMS, sums, strict=True)}
        starts, kind, counts = _count_pairs(np.concatenate(rows), np.concatenate(kinds), carriers)
        columns |= {"stop_kinds": _lists(starts, kind), "stop_counts": _lists(starts, counts)}
        narrow = {k: v.astype(np.int32) if isinstance(v, np.ndarray) else v for k, v in columns.items()}
        return pa.table(narrow).filter(narrow["inspections"] > 0)

    def _item_counts(self, inside: np.ndarray) -> dict[str, pa.Array]:
        at = inside[self._stop]
        # The imaginary part counts out-of-service orders, so that both share one sparsity pattern.
        counts = sparse.csr_array(
            (1 + 1j * self._is_oos[at], (self._stops.carrier[self._stop[at]], self._item[at])),
            shape=(len(self._dot_numbers), self._items),
        )
        return {
            "item_ids": _lists(counts.indptr, counts.indices),
            "item_citations": _lists(counts.indptr, counts.data.real),
            "item_oos": _lists(counts.indptr, counts.data.imag),
        }

    def _sms_sums(self, basic: int, at: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
        carrier, carriers = self._stops.carrier[at], len(self._dot_numbers)
        day = self._stops.day[at].view(np.int64)
        latest = np.full(carriers, np.iinfo(np.int64).min)
        np.maximum.at(latest, carrier, day)
        hit = np.flatnonzero(self._found[basic, at])
        cited, cited_weight = carrier[hit], weight[hit]
        return [
            np.bincount(carrier, minlength=carriers),
            np.bincount(cited, minlength=carriers),
            np.bincount(cited, self._points[basic, at[hit]] * cited_weight, carriers),
            np.bincount(carrier, weight, carriers),
            np.bincount(cited, cited_weight >= _RECENT_TIME_WEIGHT, carriers),
            np.bincount(cited, day[hit] == latest[cited], carriers),
        ]


def _once(stop: np.ndarray, what: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
    """Each distinct pair of `stop` and `what`, with the largest of each of its `values`."""
    key = stop.astype(np.int64) << 24 | what
    order = np.argsort(key)
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    largest = [np.maximum.reduceat(value[order], firsts) for value in values]
    return [stop[order[firsts]], what[order[firsts]], *largest]


def _count_pairs(row: np.ndarray, column: np.ndarray, rows: int) -> list[np.ndarray]:
    """Row starts, columns and counts of the sparse matrix that counts each pair."""
    pairs, counts = np.unique(row.astype(np.int64) << 32 | column, return_counts=True)
    return [np.searchsorted(pairs >> 32, np.arange(rows + 1)), pairs & 0xFFFFFFFF, counts]


def _lists(starts: np.ndarray, values: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(starts.astype(np.int32), values.astype(np.int32))
