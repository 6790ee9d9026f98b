"""The counts that the model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from crashlake.lake.errors import CrashlakeError


@dataclass(frozen=True)
class StopKinds:
    """What each column of `Counts.stops` counts: inspections alike in these three ways."""

    basic: np.ndarray
    state: np.ndarray
    cited: np.ndarray
    """Number of the BASIC's items cited at the stop."""


@dataclass(frozen=True)
class Events:
    """A count for each carrier, with the terms of its log-linear regression."""

    observed: np.ndarray
    traits: np.ndarray
    """Carriers x traits; the first is the constant and the last the log of exposure."""
    years: float
    exposure_variance: np.ndarray
    """Relative variance of the error in each carrier's exposure."""

    def __getitem__(self, rows: np.ndarray) -> "Events":
        return Events(self.observed[rows], self.traits[rows], self.years, self.exposure_variance[rows])


@dataclass(frozen=True)
class Counts:
    """Sufficient statistics of every carrier's inspections, one row for each carrier."""

    items: pd.DataFrame
    """Columns `item`, `basic` and `violation_group`."""
    basics: tuple[str, ...]
    states: tuple[str, ...]
    cited: sparse.csr_array
    """Inspections that cited each item."""
    out_of_service: sparse.csr_array
    """Those of them at which the item put the driver or vehicle out of service."""
    stops: sparse.csr_array
    """Inspections that could have cited a BASIC, by kind."""
    kinds: StopKinds
    has_stop_detail: bool
    """Whether `kinds.cited` is known. Totals by carrier do not say what fell at one stop."""
    inspections: Events | None = None
    crashes: Events | None = None

    @classmethod
    def from_totals(
        cls,
        cited: ArrayLike,
        inspections: ArrayLike = 1,
        basics: Sequence[str] | None = None,
        out_of_service: ArrayLike | None = None,
    ) -> Self:
        """Build counts from a carriers x items array.

        `basics` names each item's BASIC. `inspections` counts those that could have cited an
        item: one number, one for each carrier, or carriers x BASICs in order of first mention.
        """
        totals = np.asarray(cited)
        if totals.ndim != 2 or totals.size == 0:
            raise CrashlakeError("The counts must be a carriers x items array that is not empty.")
        names = [str(item) for item in getattr(cited, "columns", range(totals.shape[1]))]
        item_basics = ["violations"] * len(names) if basics is None else list(basics)
        if len(item_basics) != len(names):
            raise CrashlakeError(f"`basics` must name the BASIC of each of {len(names)} items.")
        basic_of_item, distinct = pd.factorize(np.array(item_basics))
        eligible = np.asarray(inspections)
        eligible = eligible[:, None] if eligible.ndim == 1 else eligible
        eligible = np.broadcast_to(eligible, (len(totals), len(distinct)))
        if not ((totals >= 0) & (totals <= eligible[:, basic_of_item])).all():
            raise CrashlakeError("Each count must lie between 0 and the carrier's inspections.")
        orders = sparse.csr_array(
            totals.shape if out_of_service is None else np.asarray(out_of_service), dtype=np.float32
        )
        citations = sparse.csr_array(totals, dtype=np.float32)
        if orders.nnz and (orders.min() < 0 or (citations - orders).min() < 0):
            raise CrashlakeError("Each out-of-service count must lie between 0 and its violations.")
        unknown = np.zeros(len(distinct), dtype=int)
        return cls(
            items=pd.DataFrame({"item": names, "basic": item_basics, "violation_group": item_basics}),
            basics=tuple(map(str, distinct)),
            states=("",),
            cited=citations,
            out_of_service=orders,
            stops=sparse.csr_array(eligible, dtype=np.float32),
            kinds=StopKinds(np.arange(len(distinct)), unknown, unknown),
            has_stop_detail=False,
        )

    def __len__(self) -> int:
        return int(self.cited.shape[0])

    def __getitem__(self, rows: np.ndarray) -> "Counts":
        return replace(
            self,
            cited=self.cited[rows],
            out_of_service=self.out_of_service[rows],
            stops=self.stops[rows],
            inspections=self.inspections[rows] if self.inspections else None,
            crashes=self.crashes[rows] if self.crashes else None,
        )

    @cached_property
    def item_basic(self) -> np.ndarray:
        """Each item's position in `basics`."""
        return pd.Index(self.basics).get_indexer(pd.Index(self.items["basic"]))

    @cached_property
    def eligible(self) -> np.ndarray:
        """Carriers x BASICs: inspections that could have cited the BASIC."""
        return np.asarray(self.stops @ np.eye(len(self.basics), dtype=np.float32)[self.kinds.basic])

    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Return one row for each distinct set of counts, and each carrier's place among them."""
        # Two random projections stand in for the rows, which are too wide to sort.
        random = np.random.default_rng(0)
        blocks = [self.cited, self.out_of_service, self.stops]
        for events in filter(None, (self.inspections, self.crashes)):
            blocks.append(
                sparse.csr_array(np.column_stack([events.observed, events.exposure_variance, events.traits]))
            )
        prints = sum(block @ random.random((block.shape[1], 2)) for block in blocks)
        _, first, place = np.unique(np.ravel(prints).view(complex), return_index=True, return_inverse=True)
        return first, place
