"""Compare like with like, by strata or by adjustment, and measure the two against each other.

Each method gives every carrier the cut-off that its score must exceed to be among the worst.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from crashlake.carriers.ranking import cells, cutoff, worst

# Dynamic strata weigh peers by a normal curve this wide in the log of power units.
_BANDWIDTH = 0.5
_CUTPOINT_SHIFT = 1.5


def size_classes(units: np.ndarray, edges: Sequence[int]) -> pd.Series:
    labels = [f"{low + 1}-{high}" for low, high in pairwise([0, *edges])] + [f"{edges[-1] + 1}+"]
    return pd.Series(pd.Categorical.from_codes(np.digitize(units, edges, right=True), pd.Index(labels)))


@dataclass(frozen=True)
class _Cutoffs:
    own: np.ndarray
    with_one_more_unit: np.ndarray
    peers: np.ndarray
    """The effective number of carriers that each cut-off is estimated from."""


@dataclass(frozen=True)
class Peers:
    """Scored carriers with the traits that they are compared by."""

    mean: np.ndarray
    sd: np.ndarray
    units: np.ndarray
    is_passenger: np.ndarray
    share: float

    def compare(self, edges: Sequence[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`carrier_strata` and `strata_comparison`."""
        fixed = self._fixed(edges)
        methods = {
            "national": self._national(),
            "fixed": fixed,
            "dynamic": self._dynamic(),
            "adjusted": self._adjusted(),
        }
        sizes = size_classes(self.units, edges)
        names = [f"{service} {size}" for service in ("freight", "passenger") for size in sizes.cat.categories]
        strata = pd.Categorical.from_codes(self._stratum(self.units, edges), pd.Index(names))
        chances = {name: ndtr(self._standing(cutoffs)) for name, cutoffs in methods.items()}

        flags = {name: self._flags(cutoffs) for name, cutoffs in methods.items()}
        moved = self._flags(self._fixed(np.array(edges) * _CUTPOINT_SHIFT))
        quantile_sd = np.sqrt(self.share * (1 - self.share)) / NormalDist().pdf(ndtri(self.share))
        comparison = [
            {
                "method": name,
                "share_gap": (pd.Series(chances[name]).groupby(strata.codes).mean() - self.share)
                .abs()
                .mean(),
                "small_flagged_share": np.mean(self.units[flags[name]] <= edges[0]),
                "largest_jump": np.abs(cutoffs.with_one_more_unit - cutoffs.own).max(),
                "cutpoint_turnover": np.mean(~moved[flags[name]]) if cutoffs is fixed else 0.0,
                "cutoff_se": quantile_sd * np.sqrt(np.mean(1 / cutoffs.peers)),
            }
            for name, cutoffs in methods.items()
        ]
        columns = {f"prob_worst_{name}": chances[name] for name in methods if name != "national"}
        return pd.DataFrame({"stratum": strata, **columns}), pd.DataFrame(comparison)

    def _standing(self, cutoffs: _Cutoffs) -> np.ndarray:
        return np.asarray((self.mean - cutoffs.own) / self.sd)

    def _flags(self, cutoffs: _Cutoffs) -> np.ndarray:
        return worst(self._standing(cutoffs), int(np.ceil(self.share * len(self.mean))))

    def _stratum(self, units: np.ndarray, edges: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.asarray(np.digitize(units, edges, right=True) + (len(edges) + 1) * self.is_passenger)

    def _national(self) -> _Cutoffs:
        same = np.full(len(self.mean), cutoff(self.mean, self.sd, self.share))
        return _Cutoffs(same, same, np.full(len(same), len(same)))

    def _fixed(self, edges: Sequence[int] | np.ndarray) -> _Cutoffs:
        stratum, next_up = (self._stratum(units, edges) for units in (self.units, self.units + 1))
        sizes = np.bincount(stratum, minlength=next_up.max() + 1)
        cutoffs = np.zeros(len(sizes))
        for one in np.flatnonzero(sizes):
            cutoffs[one] = cutoff(self.mean[stratum == one], self.sd[stratum == one], self.share)
        next_up = np.where(sizes[next_up] > 0, next_up, stratum)
        return _Cutoffs(cutoffs[stratum], cutoffs[next_up], sizes[stratum])

    def _dynamic(self) -> _Cutoffs:
        own, next_up, peers = np.empty((3, len(self.mean)))
        for service in np.unique(self.is_passenger):
            rows = self.is_passenger == service
            mean, sd, cell = cells(self.mean[rows], self.sd[rows])
            size = np.log(self.units[rows])
            knots = np.unique(np.rint(size / _BANDWIDTH)) * _BANDWIDTH
            at_knots, effective = np.empty((2, len(knots)))
            for k, knot in enumerate(knots):
                weights = np.exp(-0.5 * ((size - knot) / _BANDWIDTH) ** 2)
                at_knots[k] = cutoff(mean, sd, self.share, np.bincount(cell, weights))
                effective[k] = weights.sum() ** 2 / (weights**2).sum()
            own[rows], peers[rows] = np.interp(size, knots, at_knots), np.interp(size, knots, effective)
            next_up[rows] = np.interp(np.log(self.units[rows] + 1), knots, at_knots)
        return _Cutoffs(own, next_up, peers)

    def _adjusted(self) -> _Cutoffs:
        """Regress the true score on the traits, and rank what is left of it."""
        traits, next_up = (
            np.column_stack([np.vander(np.log(units), 3), self.is_passenger])
            for units in (self.units, self.units + 1)
        )
        # A posterior mean shows only this share of the trend; the rest is shrunk away.
        reliability = np.clip(1 - self.sd**2, 0.01, 1)
        inverse = np.linalg.pinv((traits.T * reliability) @ traits)
        trend = inverse @ (self.mean @ traits)
        shift, next_shift = reliability * (traits @ trend), reliability * (next_up @ trend)
        base = cutoff(self.mean - shift, self.sd, self.share)
        leverage = reliability**2 * ((traits @ inverse) * traits).sum(axis=1)
        return _Cutoffs(base + shift, base + next_shift, 1 / (1 / len(shift) + leverage))
