"""Build the model's `Counts` from the tables that `carrier_matrix` writes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from crashlake.carriers.edits import REPORTED
from crashlake.carriers.irt.counts import Counts, Events, StopKinds
from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.carriers.tally import BASIC_STEP, STATE_STEP
from crashlake.lake.errors import CrashlakeError

# A mileage further than this factor from like carriers' may be true, but is not relied on.
_TRUSTED_FACTOR = 3
_TRUSTED_VARIANCE, _GUESSED_VARIANCE = 0.05, 0.3
_MILES_PER_UNIT = 50_000


def violation_counts(rows: pa.Table, items: pd.DataFrame, states: Sequence[str]) -> Counts:
    """From rows of `carrier_counts`. `states` is empty if the rows are the SMS output's totals."""
    basics = tuple(basic for basic in VIOLATION_BASICS if (items["basic"] == basic).any())
    if not basics:
        raise CrashlakeError("No violation belongs to a BASIC, so there is nothing to score.")
    cited, ordered = (_matrix(rows, "item_ids", c, len(items)) for c in ("item_citations", "item_oos"))
    ordered.eliminate_zeros()

    stops = _matrix(rows, "stop_kinds", "stop_counts", STATE_STEP * max(len(states), 1))
    kinds = np.flatnonzero(np.bincount(stops.indices))
    names = np.array(VIOLATION_BASICS)[kinds % STATE_STEP // BASIC_STEP]
    basic = pd.Index(basics).get_indexer(pd.Index(names))
    kinds, basic = kinds[basic >= 0], basic[basic >= 0]
    return Counts(
        items=items[["item", "basic", "violation_group"]],
        basics=basics,
        states=tuple(states) or ("",),
        cited=cited,
        out_of_service=ordered,
        stops=stops[:, kinds],
        kinds=StopKinds(basic, kinds // STATE_STEP, kinds % BASIC_STEP),
        has_stop_detail=len(states) > 0,
    )


def _matrix(rows: pa.Table, ids: str, values: str, width: int) -> sparse.csr_array:
    columns, counts = (rows[name].combine_chunks() for name in (ids, values))
    starts = columns.offsets.to_numpy()
    entries = counts.flatten().to_numpy().astype(np.float32), columns.flatten().to_numpy().copy()
    return sparse.csr_array((*entries, starts - starts[0]), shape=(len(rows), width))


def trusted_mileage(exposure: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Miles a year as the models take them, and whether each is the carrier's own figure."""
    own, typical = exposure["mileage_mi"], exposure["typical_mileage_mi"]
    is_near = (own / typical).between(1 / _TRUSTED_FACTOR, _TRUSTED_FACTOR)
    is_trusted = (exposure["mileage_rule"] == REPORTED) & is_near
    return own.where(is_trusted, typical).to_numpy(float), is_trusted.to_numpy()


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
