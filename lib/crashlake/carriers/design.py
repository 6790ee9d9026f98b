"""Build the model's `Counts` from the tables that `carrier_matrix` writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from crashlake.carriers.edits import REPORTED, trusted_mileage
from crashlake.carriers.irt.counts import Counts, Events, StopKinds
from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.carriers.tally import BASIC_STEP, STATE_STEP
from crashlake.lake.errors import CrashlakeError

_TRUSTED_VARIANCE, _GUESSED_VARIANCE = 0.05, 0.3
_MILES_PER_UNIT = 50_000


@dataclass(frozen=True)
class Window:
    """One window's carriers, as the model and the rankings need them."""

    counts: Counts
    carriers: pd.DataFrame
    """Their rows of the exposure, in the order of `counts`."""

    @classmethod
    def of(cls, rows: pa.Table, exposure: pd.DataFrame, items: pd.DataFrame, window: Any) -> Self:
        """From rows of `carrier_counts`, and the row of `carrier_windows` that they belong to."""
        places = pd.Index(exposure["dot_number"]).get_indexer(rows["dot_number"].to_pandas())
        carriers = exposure.iloc[places].reset_index(drop=True)
        counts = with_events(
            _violation_counts(rows, items, window.states),
            carriers,
            rows["inspections"].to_numpy(),
            carriers["crashes"].to_numpy(int) if window.has_crashes else None,
            window.years,
        )
        return cls(counts, carriers)


def cited_items(rows: pa.Table, items: pd.DataFrame) -> pd.DataFrame:
    """Those of `items` that `rows` of `carrier_counts` cite."""
    return items[items.index.isin(pc.unique(pc.list_flatten(rows["item_ids"])).to_numpy())]


def _violation_counts(rows: pa.Table, items: pd.DataFrame, states: Sequence[str]) -> Counts:
    """`items` is indexed by `item_id`. `states` is empty if the rows are the SMS output's totals."""
    basics = tuple(basic for basic in VIOLATION_BASICS if (items["basic"] == basic).any())
    if not basics:
        raise CrashlakeError("No violation belongs to a BASIC, so there is nothing to score.")
    cited, ordered = (_matrix(rows, "item_ids", c, items.index) for c in ("item_citations", "item_oos"))
    ordered.eliminate_zeros()

    stops = _matrix(rows, "stop_kinds", "stop_counts", pd.RangeIndex(STATE_STEP * max(len(states), 1)))
    kinds = np.flatnonzero(np.bincount(stops.indices))
    names = np.array(VIOLATION_BASICS)[kinds % STATE_STEP // BASIC_STEP]
    basic = pd.Index(basics).get_indexer(pd.Index(names))
    kinds, basic = kinds[basic >= 0], basic[basic >= 0]
    return Counts(
        items=items[["item", "basic", "violation_group"]].reset_index(drop=True),
        basics=basics,
        states=tuple(states) or ("",),
        cited=cited,
        out_of_service=ordered,
        stops=stops[:, kinds],
        kinds=StopKinds(basic, kinds // STATE_STEP, kinds % BASIC_STEP),
        has_stop_detail=len(states) > 0,
    )


def _matrix(rows: pa.Table, ids: str, values: str, columns: pd.Index) -> sparse.csr_array:
    id_lists, counts = (rows[name].combine_chunks() for name in (ids, values))
    starts = id_lists.offsets.to_numpy()
    places = columns.get_indexer(pd.Index(id_lists.flatten().to_numpy())).astype(np.int32)
    entries = counts.flatten().to_numpy().astype(np.float32), places, starts - starts[0]
    return sparse.csr_array(entries, shape=(len(rows), len(columns)))


def with_events(
    counts: Counts,
    exposure: pd.DataFrame,
    inspections: np.ndarray,
    crashes: np.ndarray | None,
    years: float,
) -> Counts:
    """Add the regressions of inspections and crashes, if fleet sizes are known."""
    units = exposure["power_units"].to_numpy(float)
    if np.isnan(units).any():
        return counts
    miles, is_trusted = trusted_mileage(exposure)
    miles = np.where(np.isnan(miles), units * _MILES_PER_UNIT, miles) / _MILES_PER_UNIT
    traits = np.column_stack(
        [
            np.ones(len(units)),
            exposure["is_passenger"],
            exposure["is_hazmat"],
            ~is_trusted,
            exposure["power_units_rule"] != REPORTED,
            np.log(units / miles),
            np.log(miles),
        ]
    )
    # The inspection count has a spread of its own, which takes in the exposure's error.
    counts = replace(counts, inspections=Events(inspections, traits, years, np.zeros(len(units))))
    if crashes is None:
        return counts
    # Where the mileage is a guess, how often a carrier is stopped says how much it drives.
    activity = ~is_trusted * np.log(inspections / years / miles)
    variance = np.where(is_trusted, _TRUSTED_VARIANCE, _GUESSED_VARIANCE)
    return replace(counts, crashes=Events(crashes, np.insert(traits, 1, activity, axis=1), years, variance))
