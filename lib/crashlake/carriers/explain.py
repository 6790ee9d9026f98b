"""Say what moved one carrier's score, by scoring it again without each piece of evidence."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.irt.estimator import CarrierIRT
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.matrix import tally_events
from crashlake.carriers.settings import CRASH_INDICATOR, OVERALL, VIOLATION_BASICS
from crashlake.carriers.tables import CURRENT
from crashlake.carriers.tally import BASIC_STEP, STATE_STEP
from crashlake.carriers.window import Window

Row = dict[str, Any]
"""A row of `carrier_counts`."""
Recount = Callable[[Collection[str]], Row]
"""Gives the carrier's row as it would be without some violations: each `CODE` for all of its
citations, or `CODE@YYYY-MM-DD` for those of one day."""

_ITEM_LISTS = ("item_ids", "item_citations", "item_oos")
_LISTS = (*_ITEM_LISTS, "stop_kinds", "stop_counts")
_SCHEMA = pa.schema(
    [
        ("dot_number", pa.string()),
        ("inspections", pa.int32()),
        *((name, pa.list_(pa.int32())) for name in _LISTS),
    ]
)
_MOST_ITEMS = 40


def citation_names(events: pa.Table, codes: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each row of `matrix.events` as `CODE` and as `CODE@YYYY-MM-DD`; null for an inspection."""
    rows = events.select(["inspection", "code", "inspection_date"]).to_pandas()
    names = rows["code"].map(codes["violation_code"].reset_index(drop=True)).astype("string")
    return names, names + "@" + rows.groupby("inspection")["inspection_date"].transform("first").astype(
        "string"
    )


def recount_events(events: pa.Table, codes: pd.DataFrame, last_day: date) -> Recount:
    """Count again from the carrier's own inspections, which say what fell at one stop."""
    names, dated = citation_names(events, codes)

    def recount(dropped: Collection[str]) -> Row:
        kept = events.filter(~(names.isin(dropped) | dated.isin(dropped)).to_numpy())
        return dict(tally_events(kept, codes, {CURRENT: last_day}).to_pylist()[0])

    return recount


def recount_totals(row: Row, codes: pd.DataFrame) -> Recount:
    """Count again from the SMS output's totals."""

    def recount(dropped: Collection[str]) -> Row:
        is_kept = ~np.isin(row["item_ids"], codes["item_id"][codes["violation_code"].isin(dropped)])
        return row | {name: np.array(row[name], int)[is_kept] for name in _ITEM_LISTS}

    return recount


@dataclass(frozen=True)
class Explainer:
    model: CarrierIRT
    codes: pd.DataFrame
    items: pd.DataFrame
    exposure: pd.DataFrame
    """The carrier's row of `carrier_exposure`."""
    window: Any
    recount: Recount
    disputable: Collection[str]
    """The violations that `recount` can leave out."""

    def evidence(self) -> pd.DataFrame:
        """Each BASIC's clean inspections and each cited item, with what it adds to the scores."""
        row = self.recount(())
        cited = self.items.take(row["item_ids"]).assign(count=row["item_citations"], oos=row["item_oos"])
        pieces = []
        for item_id, item in cited.nlargest(_MOST_ITEMS, "count").iterrows():
            codes = self.codes["violation_code"][self.codes["item_id"] == item_id]
            pieces.append((item.to_dict(), self.recount(set(codes))))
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
        return self._changes(self.recount(()), [self.recount(codes)]).iloc[0].to_dict()

    def crash_effect(self) -> float | None:
        """What the carrier's crash record adds to its overall score."""
        if CRASH_INDICATOR not in self.model.structure_.factors:
            return None
        counts = self._window([self.recount(())]).counts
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
