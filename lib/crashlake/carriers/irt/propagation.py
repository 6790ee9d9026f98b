"""Integrate every carrier's scores out of the likelihood, by expectation propagation.

A carrier's log-likelihood is a sum of one-dimensional curves, one for each *site*: a factor, or
the linear predictor of a count. Each curve is the carrier's sparse counts times splines that all
carriers share, so a pass costs what was observed and not carriers x items. The sites are jointly
normal beforehand, and each is integrated by quadrature centred on the carrier's own posterior.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import exp, log, sqrt

import numpy as np
from scipy import sparse

from crashlake.learning.compiling import compiled

KNOTS = 48
STEP = 0.25
FIRST_KNOT = -STEP * (KNOTS - 1) / 2
GRID = FIRST_KNOT + STEP * np.arange(KNOTS)

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum()) + _NODES**2 / 2
_MAX_SWEEPS = 20
_MAX_CENTRINGS = 40
_SETTLED = 0.02
# Rows are cut by their number alone, so that sums do not depend on the machine.
_ROWS_PER_TASK = 2_048
_MAX_TASKS = 16

_compiled = partial(compiled, fastmath=True, error_model="numpy")


def _spline_matrix() -> np.ndarray:
    values = (np.eye(KNOTS, k=-1) + 4 * np.eye(KNOTS) + np.eye(KNOTS, k=1)) / 6
    values[[0, -1]] = np.eye(KNOTS)[[0, -1]]
    return np.linalg.inv(values)


_TO_SPLINE = _spline_matrix()


@dataclass(frozen=True)
class Posterior:
    """What one pass finds. Arrays have a row for each carrier and a column for each site."""

    log_likelihood: np.ndarray
    mean: np.ndarray
    """Of each site, less its offset."""
    variance: np.ndarray
    combined_variance: np.ndarray
    """Of the combination of sites that the caller named."""
    slope: np.ndarray
    """Derivative of the log-likelihood in each offset."""
    curvature: np.ndarray
    """Its second derivative, negated."""
    covariance_gradient: np.ndarray
    """Derivative of the weighted total in the sites' prior covariance."""
    curve_gradient: np.ndarray
    """Derivative of the weighted total in each curve's values: counts spread over the grid."""


class Propagation:
    """Passes over one set of carriers, each starting from the sites of the pass before."""

    def __init__(self, counts: sparse.csr_array, column_site: np.ndarray, weights: np.ndarray, sites: int):
        self._rows = (
            counts.indptr.astype(np.int64, copy=False),
            counts.indices.astype(np.int32, copy=False),
            counts.data.astype(np.float32, copy=False),
            column_site.astype(np.int32),
            weights.astype(float),
        )
        self._sites = np.zeros((len(weights), sites, 2))

    def run(
        self,
        curves: np.ndarray,
        offsets: np.ndarray,
        covariance: np.ndarray,
        combination: np.ndarray,
    ) -> Posterior:
        """Find the posteriors, given each column's log-likelihood on `GRID`."""
        carriers, sites = offsets.shape
        model = (curves @ _TO_SPLINE.T, offsets, covariance, combination)
        moments, totals = np.empty((4, carriers, sites)), np.empty((2, carriers))
        tasks = min(_MAX_TASKS, -(-carriers // _ROWS_PER_TASK))
        edges = np.linspace(0, carriers, tasks + 1).astype(np.int64)

        def task(first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
            return _pass(first, last, self._rows, model, self._sites, moments, totals)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            by_covariance, by_spline = zip(*pool.map(task, edges[:-1], edges[1:]), strict=True)
        return Posterior(
            log_likelihood=totals[0],
            mean=moments[0],
            variance=moments[1],
            combined_variance=totals[1],
            slope=moments[2],
            curvature=moments[3],
            covariance_gradient=np.sum(by_covariance, axis=0),
            curve_gradient=np.sum(by_spline, axis=0) @ _TO_SPLINE,
        )


@_compiled
def _basis(x: float) -> tuple[int, float, float, float, float]:
    """The first of the four cubic B-splines at `x`, and their values. Straight beyond the grid."""
    place = (x - FIRST_KNOT) / STEP
    inside = min(max(place, 1.0), KNOTS - 2.0)
    knot = min(int(inside), KNOTS - 3)
    t = inside - knot
    u, beyond = 1 - t, (place - inside) / 2
    return (
        knot - 1,
        u * u * (u / 6 - beyond),
        2 / 3 + t * t * (t / 2 - 1) + beyond * t * (3 * t - 4),
        2 / 3 + u * u * (u / 2 - 1) - beyond * u * (3 * u - 4),
        t * t * (t / 6 + beyond),
    )


@_compiled
def _tilt(
    spline: np.ndarray,
    offset: float,
    cavity: tuple[float, float],
    guess: tuple[float, float],
    nodes: np.ndarray,
) -> tuple[float, float, float]:
    """Log mass, mean and variance of a normal times a site's likelihood. Fills in `nodes`."""
    (cavity_mean, cavity_variance), (centre, variance) = cavity, guess
    sd, log_mass = sqrt(variance), 0.0
    for _ in range(_MAX_CENTRINGS):
        peak = -1e300
        for q in range(len(_NODES)):
            x = centre + sd * _NODES[q]
            k, b0, b1, b2, b3 = _basis(x + offset)
            height = b0 * spline[k] + b1 * spline[k + 1] + b2 * spline[k + 2] + b3 * spline[k + 3]
            height += _LOG_WEIGHTS[q] - (x - cavity_mean) ** 2 / (2 * cavity_variance)
            nodes[0, q], nodes[1, q], peak = x + offset, height, max(peak, height)
        mass = first = second = 0.0
        for q in range(len(_NODES)):
            weight = nodes[1, q] = exp(max(nodes[1, q] - peak, -60.0))
            mass += weight
            first += weight * _NODES[q]
            second += weight * _NODES[q] ** 2
        for q in range(len(_NODES)):
            nodes[1, q] /= mass
        shift = first / mass
        spread = sqrt(max(second / mass - shift**2, 0.0))
        log_mass = peak + log(mass * sd / sqrt(cavity_variance))
        centre += sd * shift
        # Mass that sits on one node says where to look next, but not how narrow it is.
        sd *= max(spread, abs(shift) / 3, 1 / 3)
        if abs(shift) < 0.3 and 0.85 < spread < 1.15:
            break
    return log_mass, centre, sd * sd


@_compiled
def _absorb(mean: np.ndarray, covariance: np.ndarray, site: int, precision: float, pull: float) -> float:
    """Multiply a normal by a site's; return the factor by which its determinant shrinks."""
    last = len(mean)
    shrink = 1 + precision * covariance[site, site]
    step, gain = (pull - precision * mean[site]) / shrink, precision / shrink
    for b in range(last):
        covariance[last, b] = covariance[site, b]  # A spare row keeps the old values.
    for a in range(last):
        link = covariance[last, a]
        mean[a] += step * link
        for b in range(last):
            covariance[a, b] -= gain * link * covariance[last, b]
    return float(shrink)


@_compiled
def _settle(
    splines: np.ndarray,
    observed: np.ndarray,
    offsets: np.ndarray,
    sites: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    nodes: np.ndarray,
) -> float:
    """Turn one carrier's prior into its posterior, in place; return the log-likelihood."""
    shrink, total = 1.0, 0.0
    for j in range(len(mean)):
        if observed[j]:
            shrink *= _absorb(mean, covariance, j, sites[j, 0], sites[j, 1])
    for sweep in range(_MAX_SWEEPS):
        total = moved = 0.0
        for j in range(len(mean)):
            if not observed[j]:
                continue
            old_mean, old_variance = mean[j], covariance[j, j]
            precision = max(1 / old_variance - sites[j, 0], 0.05)
            pull = old_mean / old_variance - sites[j, 1]
            log_mass, new_mean, new_variance = _tilt(
                splines[j],
                offsets[j],
                (pull / precision, 1 / precision),
                (old_mean, old_variance),
                nodes[j],
            )
            # A site may widen the posterior, but not so far as to leave others no cavity.
            new_variance = min(new_variance, 1.5 / precision)
            total += log_mass - log(new_variance * precision) / 2
            total += (pull**2 / precision - new_mean**2 / new_variance) / 2
            more_precision = 1 / new_variance - precision - sites[j, 0]
            more_pull = new_mean / new_variance - pull - sites[j, 1]
            shrink *= _absorb(mean, covariance, j, more_precision, more_pull)
            sites[j, 0] += more_precision
            sites[j, 1] += more_pull
            change = abs(new_mean - old_mean) / sqrt(new_variance)
            moved = max(moved, change, abs(new_variance / old_variance - 1))
        if moved < _SETTLED and (sweep > 0 or len(mean) == 1):
            break
    for j in range(len(mean)):
        total += sites[j, 1] * mean[j] / 2
    return total - log(shrink) / 2


@_compiled
def _pass(
    first: int,
    last: int,
    rows: tuple[np.ndarray, ...],
    model: tuple[np.ndarray, ...],
    sites: np.ndarray,
    moments: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    starts, columns, counts, column_site, weights = rows
    shared, offsets, prior, combination = model
    size = len(prior)
    by_covariance, by_spline = np.zeros((size, size)), np.zeros_like(shared)
    splines, observed = np.empty((size, KNOTS)), np.empty(size, np.bool_)
    mean, covariance = np.empty(size), np.empty((size + 1, size))
    nodes = np.empty((size, 2, len(_NODES)))
    for i in range(first, last):
        splines[:], observed[:], mean[:] = 0.0, False, 0.0
        for entry in range(starts[i], starts[i + 1]):
            column, count = columns[entry], counts[entry]
            site = column_site[column]
            observed[site] = True
            for k in range(KNOTS):
                splines[site, k] += count * shared[column, k]
        for a in range(size):
            for b in range(size):
                covariance[a, b] = prior[a, b]
        totals[0, i] = _settle(splines, observed, offsets[i], sites[i], mean, covariance, nodes)

        totals[1, i] = 0.0
        for a in range(size):
            precision = sites[i, a, 0]
            moments[0, i, a], moments[1, i, a] = mean[a], covariance[a, a]
            moments[2, i, a] = sites[i, a, 1] - precision * mean[a]
            moments[3, i, a] = precision - precision**2 * covariance[a, a]
        for a in range(size):
            by_covariance[a, a] -= weights[i] * sites[i, a, 0] / 2
            for b in range(size):
                totals[1, i] += combination[a] * covariance[a, b] * combination[b]
                explained = sites[i, a, 0] * covariance[a, b] * sites[i, b, 0]
                slopes = moments[2, i, a] * moments[2, i, b]
                by_covariance[a, b] += weights[i] * (slopes + explained) / 2

        splines[:] = 0.0  # Now the posterior's weight on each B-spline.
        for j in range(size):
            for q in range(len(_NODES) * observed[j]):
                k, b0, b1, b2, b3 = _basis(nodes[j, 0, q])
                weight = weights[i] * nodes[j, 1, q]
                splines[j, k] += weight * b0
                splines[j, k + 1] += weight * b1
                splines[j, k + 2] += weight * b2
                splines[j, k + 3] += weight * b3
        for entry in range(starts[i], starts[i + 1]):
            column, count = columns[entry], counts[entry]
            site = column_site[column]
            for k in range(KNOTS):
                by_spline[column, k] += count * splines[site, k]
    return by_covariance, by_spline
