"""Absolute ranking (5-2, 5-3): next year's crash rate as a smooth, rising function of the score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import minimize
from scipy.special import ndtr

from crashlake.carriers.ranking import cells

GRID = np.linspace(-6, 6, 121)
MILLION = 1e6
_RISE_IN_ERRORS = 1.645
_DRAWS = 200
# Relative variance of a carrier's rate about the curve: it keeps the largest fleets from deciding it.
_OVERDISPERSION = 0.1


def _ramps(knots: np.ndarray) -> np.ndarray:
    """Grid x knots. The curve's slope is linear between the knots, and these are its integrals."""
    slopes = np.column_stack([np.interp(GRID, knots, unit) for unit in np.eye(len(knots))])
    ramps = cumulative_trapezoid(slopes, GRID, axis=0, initial=0)
    return np.asarray(ramps - ramps[len(GRID) // 2])


_RAMPS = _ramps(np.linspace(-3, 3, 5))
_RISE = _RAMPS[np.searchsorted(GRID, 1.99)] - _RAMPS[np.searchsorted(GRID, -2.01)]


def _on_grid(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Each posterior's mass at each point of the grid."""
    edges = np.concatenate([[-np.inf], (GRID[1:] + GRID[:-1]) / 2, [np.inf]])
    return np.diff(ndtr((edges - mean[:, None]) / sd[:, None]), axis=1)


@dataclass(frozen=True)
class CrashCurve:
    """Poisson regression of crashes on a score that is known only through its posterior."""

    rise: float
    """Of the log rate from a score of -2 to one of 2, in the fit that was free to fall."""
    rise_se: float
    average_rate: float
    draws: list[list[float]]
    """Of the intercept and the log slopes. There are none if crashes do not rise with the score."""

    @classmethod
    def fit(cls, mean: np.ndarray, sd: np.ndarray, crashes: np.ndarray, miles: np.ndarray, seed: int) -> Self:
        if not crashes.any():
            return cls(0.0, 0.0, 0.0, [])
        regression = _Regression(mean, sd, crashes, miles / MILLION)
        free, covariance = regression.fit(lambda x: (x, np.ones_like(x)), centre=0, level_sd=2, step_sd=0.2)
        rise, rise_se = _RISE @ free[1:], np.sqrt(_RISE @ covariance[1:, 1:] @ _RISE)
        if rise <= _RISE_IN_ERRORS * rise_se:
            return cls(rise, rise_se, regression.pooled, [])
        centre = np.log(rise / _RISE.sum())
        mode, covariance = regression.fit(lambda x: (np.exp(x), np.exp(x)), centre, level_sd=1, step_sd=0.3)
        draws = np.random.default_rng(seed).multivariate_normal(mode, covariance, _DRAWS, method="cholesky")
        return cls(rise, rise_se, regression.pooled, draws.tolist())

    @cached_property
    def log_rates(self) -> np.ndarray:
        """Draws x `GRID`, for a million miles."""
        draws = np.array(self.draws)
        return np.asarray(draws[:, :1] + np.exp(draws[:, 1:]) @ _RAMPS.T)

    def table(self, interval: float) -> pd.DataFrame:
        """`crash_rate_curve`."""
        rates = np.exp(self.log_rates)
        low, high = np.quantile(rates, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
        name = "crashes_per_million_mi"
        return pd.DataFrame(
            {"theta": GRID.round(1), name: rates.mean(axis=0), f"{name}_low": low, f"{name}_high": high}
        )

    def risks(self, mean: np.ndarray, sd: np.ndarray, rate_cutoff: float, worst_score: float) -> pd.DataFrame:
        """Each carrier's rate and probabilities, averaged over its posterior and the curve's."""
        cell_mean, cell_sd, cell = cells(mean, sd)
        # A rising curve passes the cut-off at one score, so the rate exceeds it if the score does.
        passes = np.array([np.interp(np.log(rate_cutoff), f, GRID, -np.inf, np.inf) for f in self.log_rates])

        def above(scores: np.ndarray) -> np.ndarray:
            return np.asarray(ndtr((cell_mean[:, None] - scores) / cell_sd[:, None]).mean(axis=1)[cell])

        rates = _on_grid(cell_mean, cell_sd) @ np.exp(self.log_rates).mean(axis=0)
        return pd.DataFrame(
            {
                "crashes_per_million_mi": rates[cell],
                "prob_above_cutoff": above(passes),
                "prob_hybrid": above(np.maximum(passes, worst_score)),
            }
        )


class _Regression:
    """Quasi-Poisson on the exact mean: exposure times the rate averaged over the score's posterior."""

    def __init__(self, mean: np.ndarray, sd: np.ndarray, crashes: np.ndarray, exposure: np.ndarray):
        self.pooled = crashes.sum() / exposure.sum()
        expected = self.pooled * exposure
        weights = 1 / (1 + _OVERDISPERSION * expected)
        weights /= max(1, (weights**2 * (crashes - expected) ** 2).sum() / (weights * expected).sum())
        cell_mean, cell_sd, cell = cells(mean, sd)
        self._mass = _on_grid(cell_mean, cell_sd)
        self._crashes, self._exposure = (np.bincount(cell, weights * x) for x in (crashes, exposure))

    def fit(
        self,
        slopes_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        centre: float,
        level_sd: float,
        step_sd: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mode and covariance of the intercept and of the slopes' parameters, a random walk."""
        count = _RAMPS.shape[1]
        steps = np.diff(np.eye(count), axis=0)
        precision = np.pad(steps.T @ steps / step_sd**2 + 1 / (count * level_sd) ** 2, (1, 0))
        start = np.array([np.log(self.pooled), *[centre] * count])

        def terms(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            slopes, derivatives = slopes_of(x[1:])
            curve = np.exp(x[0] + _RAMPS @ slopes)
            changes = np.column_stack([np.ones(len(GRID)), _RAMPS * derivatives])
            rates = self._mass @ curve
            jacobian = self._mass @ (curve[:, None] * changes) / rates[:, None]
            expected, pull = self._exposure * rates, precision @ (x - start)
            loss = (expected - self._crashes * np.log(rates)).sum() + pull @ (x - start) / 2
            information = (jacobian.T * expected) @ jacobian + precision
            return loss, (expected - self._crashes) @ jacobian + pull, information

        found = minimize(
            lambda x: terms(x)[:2], start, jac=True, hess=lambda x: terms(x)[2], method="trust-exact"
        )
        return found.x, np.linalg.inv(terms(found.x)[2])
