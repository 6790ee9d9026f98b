"""Negative binomial regression by maximum likelihood, with variance = mean + k x mean^2."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from crashlake.lake.errors import CrashlakeError
from crashlake.roads.ranges import Floats

_MAX_STEPS = 100
_TOLERANCE = 1e-9
_OVERDISPERSION_RANGE = (1e-5, 1e4)


class ConvergenceError(CrashlakeError):
    """The likelihood has no maximum, or it was not reached."""


@dataclass(frozen=True)
class CountModel:
    """A converged fit. The first coefficient is the intercept."""

    coefficients: Floats
    standard_errors: Floats
    overdispersion: float

    def mean(self, terms: Floats, offset: Floats) -> Floats:
        return np.exp(offset + self.coefficients[0] + terms @ self.coefficients[1:])

    def log_likelihood(self, counts: Floats, terms: Floats, offset: Floats) -> float:
        mean, k = self.mean(terms, offset), self.overdispersion
        logs = (
            stats.nbinom.logpmf(counts, 1 / k, 1 / (1 + k * mean))
            if k
            else stats.poisson.logpmf(counts, mean)
        )
        return float(logs.sum())


def fit_negative_binomial(counts: Floats, terms: Floats, offset: Floats) -> CountModel:
    """Fit log(mean) = offset + intercept + terms @ slopes.

    Newton steps for the coefficients, in which the likelihood is concave, alternate with an exact
    search for k. A term that the earlier ones already determine gets coefficient 0 and no standard
    error.

    Raises:
        ConvergenceError: if the steps do not settle, as when a term separates the zero counts.
    """
    if not counts.any():
        raise ConvergenceError("there are no crashes to fit")
    design = np.column_stack([np.ones(len(counts)), terms])
    free = _independent_columns(design)
    # On orthonormal columns the steps are well conditioned whatever the terms' units.
    basis, scale = np.linalg.qr(design[:, free] / np.sqrt(len(counts)))
    basis *= np.sqrt(len(counts))
    weights = basis.mean(axis=0) * np.log(counts.sum() / np.exp(offset).sum())
    k = 1.0
    for _ in range(_MAX_STEPS):
        step = _newton_step(counts, basis, offset + basis @ weights, k)
        weights += step
        mean = np.exp(offset + basis @ weights)
        k, previous = fit_overdispersion(counts, mean), k
        if max(np.abs(step).max(), abs(k - previous) / (1 + k)) < _TOLERANCE:
            break
    else:
        raise ConvergenceError(f"the estimates were still moving after {_MAX_STEPS} steps")

    unscale = np.linalg.inv(scale)
    covariance = unscale @ np.linalg.inv((basis.T * (mean / (1 + k * mean))) @ basis) @ unscale.T
    coefficients, errors = np.zeros(design.shape[1]), np.full(design.shape[1], np.nan)
    coefficients[free], errors[free] = unscale @ weights, np.sqrt(np.diag(covariance))
    return CountModel(coefficients, errors, k)


def fit_overdispersion(counts: Floats, mean: Floats) -> float:
    """The likeliest k for these means; 0 if the counts vary no more than Poisson counts do."""
    values, repeats = np.unique(counts, return_counts=True)

    def slope(log_k: float) -> float:
        size = np.exp(-log_k)
        gammas = repeats @ (special.digamma(values + size) - special.digamma(size))
        return float(np.sum(np.log1p(mean / size) + (counts - mean) / (mean + size)) - gammas)

    least, most = np.log(_OVERDISPERSION_RANGE)
    if not counts.any() or np.sum((counts - mean) ** 2 - counts) <= 0 or slope(least) <= 0:
        return 0.0
    if slope(most) > 0:
        raise ConvergenceError("the overdispersion grows without bound")
    return float(np.exp(optimize.brentq(slope, least, most, xtol=1e-12)))


def _newton_step(counts: Floats, basis: Floats, log_mean: Floats, k: float) -> Floats:
    """A Newton step, halved until it does not lower the likelihood."""
    mean = np.exp(log_mean)
    curvature = (basis.T * (mean * (1 + k * counts) / (1 + k * mean) ** 2)) @ basis
    if np.linalg.cond(curvature) > 1 / _TOLERANCE**1.5:
        raise ConvergenceError("a coefficient grows without bound")
    step = np.linalg.solve(curvature, basis.T @ ((counts - mean) / (1 + k * mean)))

    def likelihood(log_mean: Floats) -> float:
        with np.errstate(over="ignore"):
            mean = np.exp(log_mean)
        penalty = (counts + 1 / k) * np.log1p(k * mean) if k else mean
        return float(np.sum(counts * log_mean - penalty))

    current = likelihood(log_mean)
    while likelihood(log_mean + basis @ step) < current - _TOLERANCE * abs(current):
        step /= 2
    return step


def _independent_columns(design: Floats) -> list[int]:
    unit = design / np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny)
    chosen: list[int] = []
    for column in range(design.shape[1]):
        if np.linalg.matrix_rank(unit[:, [*chosen, column]], tol=1e-7) > len(chosen):
            chosen.append(column)
    return chosen
