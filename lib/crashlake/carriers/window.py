"""One window's carriers, as the model and the rankings need them."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from crashlake.carriers.design import violation_counts, with_events
from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.tables import CURRENT


@dataclass(frozen=True)
class Window:
    counts: Counts
    carriers: pd.DataFrame
    """Their rows of `carrier_exposure`, in the order of `counts`."""

    @classmethod
    def of(cls, rows: pa.Table, exposure: pd.DataFrame, items: pd.DataFrame, window: Any) -> Self:
        """From rows of `carrier_counts`, and the row of `carrier_windows` that they belong to."""
        places = pd.Index(exposure["dot_number"]).get_indexer(rows["dot_number"].to_pandas())
        carriers = exposure.iloc[places].reset_index(drop=True)
        crashes = carriers["crashes" if window.period == CURRENT else "earlier_crashes"]
        counts = with_events(
            violation_counts(rows, items, window.states),
            carriers,
            rows["inspections"].to_numpy(),
            crashes.to_numpy(int) if window.has_crashes else None,
            window.years,
        )
        return cls(counts, carriers)
