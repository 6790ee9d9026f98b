"""Say what moved one carrier's score, by scoring it again without each piece of evidence."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.carriers.design import Window
from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.irt.estimator import CarrierIRT
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.matrix import tally_events
from crashlake.carriers.settings import CRASH_INDICATOR, OVERALL, VIOLATION_BASICS
from crashlake.carriers.tables import CURRENT
from crashlake.carriers.tally import BASIC_STEP, STATE_STEP

Row = dict[str, Any]
"""A row of `carrier_counts`."""

_ITEM_LISTS = ("item_ids", "item_citations", "item_oos")
_STOP_LISTS = ("stop_kinds", "stop_counts")
_LISTS = (*_ITEM_LISTS, *_STOP_LISTS)
_SCHEMA = pa.schema(
    [
        ("dot_number", pa.string()),
        ("inspections", pa.int32()),
        *((name, pa.list_(pa.int32())) for name in _LISTS),
    ]
)
_MOST_ITEMS = 40


class Inspections:
    """A carrier's rows of `matrix.events`, which say what fell at one stop."""

    def __init__(self, events: pa.Table, codes: pd.DataFrame, last_day: date):
        self._events, self._codes, self._last_day = events.combine_chunks(), codes, last_day
        rows = events.select(["inspection", "code", "inspection_date"]).to_pandas(date_as_object=False)
        self._stop = pd.factorize(rows["inspection"])[0]
        days = rows["inspection_date"].groupby(self._stop).transform("first")
        self._cited = pd.DataFrame({"code": rows["code"], "day": days})[rows["code"] >= 0].dropna()
        self.row = self._tally(events)

    @property
    def violations(self) -> set[str]:
        """Each `CODE` for all of its citations, and each `CODE@YYYY-MM-DD` for those of one day."""
        distinct = self._cited.drop_duplicates()
        names = self._codes["violation_code"].iloc[distinct["code"]]
        return {*names, *map("{}@{:%Y-%m-%d}".format, names, distinct["day"])}

    def without(self, violations: Collection[str]) -> Row:
        """Counts add up over stops, so only those that lose a citation are counted again."""
        is_dropped, is_touched = np.zeros((2, len(self._stop)), bool)
        for name, _, day in (violation.partition("@") for violation in violations):
            code = pd.Index(self._codes["violation_code"]).get_loc(name)
            cited = self._cited[self._cited["code"] == code]
            is_dropped[cited.index[cited["day"] == day] if day else cited.index] = True
        is_touched[self._stop[is_dropped]] = True
        rows = is_touched[self._stop]
        before, after = (self._tally(self._events.filter(kept)) for kept in (rows, rows & ~is_dropped))
        changed: dict[Any, Any] = dict(self.row)
        for ids, *counts in (_ITEM_LISTS, _STOP_LISTS):
            whole, old, new = (
                pd.DataFrame(row, columns=[ids, *counts], dtype=int) for row in (self.row, before, after)
            )
            sums = (
                pd.concat([whole.set_index(ids), -old.set_index(ids), new.set_index(ids)]).groupby(ids).sum()
            )
            changed |= sums[sums[counts[0]] > 0].reset_index().to_dict("list")
        return changed

    def _tally(self, events: pa.Table) -> Row:
        """Empty if no inspection falls in the window."""
        return next(iter(tally_events(events, self._codes, {CURRENT: self._last_day}).to_pylist()), {})


class Totals:
    """A carrier's totals in the SMS output."""

    def __init__(self, row: Row, codes: pd.DataFrame):
        self.row = row
        self._names = codes.set_index("item_id")["violation_code"][row["item_ids"]]

    @property
    def violations(self) -> set[str]:
        return set(self._names)

    def without(self, violations: Collection[str]) -> Row:
        is_kept = ~self._names.isin(violations).to_numpy()
        return self.row | {name: np.array(self.row[name], int)[is_kept] for name in _ITEM_LISTS}


@dataclass(frozen=True)
class Explainer:
    model: CarrierIRT
    codes: pd.DataFrame
    items: pd.DataFrame
    exposure: pd.DataFrame
    """The carrier's row of `carrier_exposure`."""
    window: Any
    record: Inspections | Totals

    def evidence(self) -> pd.DataFrame:
        """Each BASIC's clean inspections and each cited item, with what it adds to the scores."""
        row = self.record.row
        cited = self.items.take(row["item_ids"]).assign(count=row["item_citations"], oos=row["item_oos"])
        pieces = []
        for item_id, item in cited.nlargest(_MOST_ITEMS, "count").iterrows():
            codes = self.codes["violation_code"][self.codes["item_id"] == item_id]
            pieces.append((item.to_dict(), self.record.without(set(codes))))
        for basic in self.model.structure_.basics:
            clean, without = self._without_clean(row, basic, cited)
            if clean:
                pieces.append(({"basic": basic, "count": clean}, without))

        changes = self._changes(row, [without for _, without in pieces])
        facts = pd.DataFrame(
            [fact for fact, _ in pieces], columns=["item", "basic", "description", "count", "oos"]
        )
        own = [changes[basic][at] if basic in changes else np.nan for at, basic in facts["basic"].items()]
        return facts.assign(basic_effect=-np.array(own), overall_effect=-changes[OVERALL])

    def change_without(self, codes: Collection[str]) -> Mapping[Any, float]:
        """How each score would move had `codes` never been cited."""
        return self._changes(self.record.row, [self.record.without(codes)]).iloc[0].to_dict()

    def crash_effect(self) -> float | None:
        """What the carrier's crash record adds to its overall score."""
        if CRASH_INDICATOR not in self.model.structure_.factors:
            return None
        counts = self._window([self.record.row]).counts
        with_crashes, without = (
            self._predict(c).of(OVERALL)[0][0] for c in (counts, replace(counts, crashes=None))
        )
        return float(with_crashes - without)

    def _without_clean(self, row: Row, basic: str, cited: pd.DataFrame) -> tuple[int, Row]:
        kinds, counts = np.array(row["stop_kinds"], int), np.array(row["stop_counts"], int)
        clean = counts * (kinds % STATE_STEP == VIOLATION_BASICS.index(basic) * BASIC_STEP)
        if not self.window.states:  # Totals file every inspection as clean, and the citations apart.
            clean = np.maximum(clean - cited["count"][cited["basic"] == basic].sum(), 0)
        return int(clean.sum()), row | {"stop_counts": counts - clean}

    def _changes(self, row: Row, variants: list[Row]) -> pd.DataFrame:
        scores = self._predict(self._window([row, *variants]).counts)
        return pd.DataFrame(scores.mean[1:] - scores.mean[0], columns=list(scores.dimensions))

    def _predict(self, counts: Counts) -> Scores:
        return self.model.predict(counts, item_uncertainty=False)

    def _window(self, rows: list[Row]) -> Window:
        return Window.of(pa.Table.from_pylist(rows, _SCHEMA), self.exposure, self.items, self.window)
