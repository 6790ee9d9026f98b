"""Relative ranking (5-1), from each carrier's posterior mean and standard deviation alone."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

_REACH = 8
_MEAN_STEP, _LOG_SD_STEP = 0.01, 0.05
_RANK_GRID = 200


def cutoff(mean: np.ndarray, sd: np.ndarray, share: float, weights: np.ndarray | None = None) -> float:
    """The score that `share` of the carriers' true scores are expected to exceed."""

    def excess(score: float) -> float:
        return float(np.average(ndtr((mean - score) / sd), weights=weights)) - share

    return float(brentq(excess, (mean - _REACH * sd).min(), (mean + _REACH * sd).max(), xtol=1e-11))


def cells(mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge carriers with nearly the same posterior: each cell's mean and sd, each carrier's cell."""
    key = np.rint(mean / _MEAN_STEP) * 10_000 + np.rint(np.log(sd) / _LOG_SD_STEP)
    cell = pd.factorize(key)[0]
    size = np.bincount(cell)
    return np.bincount(cell, mean) / size, np.bincount(cell, sd) / size, cell


def relative_ranking(mean: np.ndarray, sd: np.ndarray, share: float, interval: float) -> pd.DataFrame:
    """The columns of `carrier_scores` for one dimension. `prob_worst` adds up to `share` of the rows."""
    standing = (mean - cutoff(mean, sd, share)) / sd
    # Likely carriers go by their standing, which tells them apart where the probability rounds to 1.
    # The others go by their scores, or a well-measured fleet just under the cut-off would come last.
    order = np.where(standing >= ndtri(share), mean.max() + 1 + standing - ndtri(share), mean)
    reach = ndtri((1 + interval) / 2)
    rank_low, rank_high = _rank_interval(mean, sd, reach)
    return pd.DataFrame(
        {
            "theta_mean": mean,
            "theta_sd": sd,
            "theta_low": mean - reach * sd,
            "theta_high": mean + reach * sd,
            "prob_worst": ndtr(standing),
            "rank": pd.Series(order).rank(method="min", ascending=False).astype(np.int32),
            "rank_low": rank_low,
            "rank_high": rank_high,
        }
    )


def _rank_interval(mean: np.ndarray, sd: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """A rank is 1 plus the number of worse carriers, which is near normal at any given score."""
    cell_mean, cell_sd, cell = cells(mean, sd)
    grid = np.linspace((mean - reach * sd).min(), (mean + reach * sd).max(), _RANK_GRID)
    above, size = ndtr((cell_mean[:, None] - grid) / cell_sd[:, None]), np.bincount(cell)
    worse, variance = size @ above, size @ (above * (1 - above))

    def others_worse(steps: float) -> np.ndarray:
        return np.interp(cell_mean + steps * cell_sd, grid, worse) - ndtr(-steps)

    middle, chance = others_worse(0), reach * np.sqrt(np.interp(cell_mean, grid, variance))
    low = 1 + middle - np.hypot(middle - others_worse(reach), chance)
    high = 1 + middle + np.hypot(others_worse(-reach) - middle, chance)
    low, high = (np.clip(np.rint(end), 1, len(mean)).astype(np.int32)[cell] for end in (low, high))
    return low, high


def worst(standing: np.ndarray, count: int) -> np.ndarray:
    """Flags for the `count` carriers with the highest `standing`."""
    flags = np.zeros(len(standing), bool)
    flags[np.argsort(-standing, kind="stable")[:count]] = True
    return flags
