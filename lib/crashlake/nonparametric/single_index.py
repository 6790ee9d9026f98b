"""The single-index estimator of Klein and Spady (1993)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.criteria import BACKGROUND
from crashlake.nonparametric.design import Design
from crashlake.nonparametric.features import Array
from crashlake.nonparametric.gauss import gauss_sums, gauss_sums_of_others
from crashlake.nonparametric.information import Information
from crashlake.nonparametric.search import descend, lowest

# The quasi-likelihood keeps probabilities this far from 0 and 1, as R's np does.
TRIM = float(np.sqrt(np.finfo(float).eps))
SEARCH_REACH, PREDICTION_REACH = 7.0, 12.0
FURTHEST_EXTRAPOLATION = 12.0  # in bandwidths; the link is flat beyond
STEEPEST = 100.0  # bandwidths for each standard deviation of a term
SIGNIFICANT_Z = 1.96
# In small samples the quasi-likelihood has many peaks, so each search goes on at narrower bandwidths.
RUGGED_BELOW, NARROWINGS = 5000, (2.5, 6.0)
NOT_IDENTIFIED = (
    "The single index is not identified: it needs a continuous feature that varies, "
    "and every feature here is categorical or constant."
)


@dataclass(frozen=True)
class IndexModel:
    """The second class's probability as a kernel regression on one linear index."""

    design: Design
    cells: Cells
    coefficients: Array
    bandwidth: float

    def index(self, points: Array) -> Array:
        return self.design.matrix(points) @ self.coefficients

    def probabilities(self, points: Array) -> Array:
        severe = self.link(self.index(points))
        return np.column_stack([1 - severe, severe])

    def link(self, index: Array) -> Array:
        return self._link(index, self._matrix @ self.coefficients, self.cells.weights)

    def link_replicates(self, index: Array, draws: Iterable[Array]) -> Array:
        """The link under each draw of the cells' weights, with the index held fixed."""
        fitted = self._matrix @ self.coefficients
        return np.array([self._link(index, fitted, weights) for weights in draws])

    def replicates(self, points: Array, draws: Iterable[Array]) -> Array:
        """The second class's probability at a few points, under each draw of the cells' weights."""
        matrix, replicates = self.design.matrix(points), []
        # A term with next to no information would step without limit, and the sums' nodes with it.
        limits = np.ptp(self._matrix @ self.coefficients) / np.ptp(self._matrix, axis=0)
        limits[_is_one_sided(self.design, self.cells)] = 0
        for weights in draws:
            step = np.append(0.0, self._information.step(weights))
            moved = self.coefficients + np.clip(step, -limits, limits)
            replicates.append(self._link(matrix @ moved, self._matrix @ moved, weights))
        return np.array(replicates)

    def loss(self) -> float:
        """The mean negative leave-one-out quasi-log-likelihood."""
        return quasi_log_loss(self._matrix @ self.coefficients / self.bandwidth, self.cells)[0]

    def coefficient_table(self) -> pd.DataFrame:
        errors = np.append(np.nan, self._information.errors())
        unknown = np.where(_is_one_sided(self.design, self.cells), np.nan, 0.0)
        return self.design.coefficient_table(self.coefficients + unknown, errors + unknown)

    def _link(self, index: Array, fitted: Array, weights: Array) -> Array:
        sources = fitted / self.bandwidth
        ends = sources.min() - FURTHEST_EXTRAPOLATION, sources.max() + FURTHEST_EXTRAPOLATION
        targets = np.clip(index / self.bandwidth, *ends)
        sums = gauss_sums(targets, sources, weights, PREDICTION_REACH)[0]
        sums += BACKGROUND * self.cells.shares
        return sums[:, 1] / sums.sum(axis=1)

    @cached_property
    def _matrix(self) -> Array:
        return self.design.matrix(self.cells.points)

    @cached_property
    def _information(self) -> Information:
        """Klein and Spady's gradient: the link's slope times the terms less their mean at the index."""
        index, free = self._matrix @ self.coefficients, self._matrix[:, 1:]
        totals = self.cells.totals
        columns = np.column_stack([totals, self.cells.weights[:, 1], free * totals[:, None]])
        # A slope needs more smoothing than a level: its noise would pass for information.
        spread = np.sqrt(np.cov(index, aweights=totals, bias=True))
        width = max(self.bandwidth, spread * self.cells.size ** (-1 / 7))
        sums, slopes = gauss_sums(index / width, index / width, columns, SEARCH_REACH)
        severe = np.clip(sums[:, 1] / sums[:, 0], TRIM, 1 - TRIM)
        slope = (slopes[:, 1] - severe * slopes[:, 0]) / sums[:, 0] / width
        centred = free - sums[:, 2:] / sums[:, :1]
        return Information(self.cells, severe, centred * (slope / (severe * (1 - severe)))[:, None])


def quasi_log_loss(index: Array, cells: Cells) -> tuple[float, Array]:
    """The mean leave-one-out loss of an index in bandwidths, and its slope at each point."""
    others, slopes = gauss_sums_of_others(index, cells.weights, SEARCH_REACH)
    others = np.maximum(others, 0) + BACKGROUND * cells.shares
    # A column for each class of the row left out: the sum of its own class, and of the other.
    same, opposite = others + cells.companions, (others + cells.weights)[:, ::-1]
    totals = same + opposite
    own = same / totals
    trimmed = np.clip(own, TRIM, 1 - TRIM)
    pull = cells.weights * (own == trimmed)
    through_total = pull / totals
    sum_slopes = through_total + through_total[:, ::-1] - pull / same
    # A point moves both the sums at itself and its own terms in the sums at other points.
    reverse_slopes = gauss_sums_of_others(index, sum_slopes, SEARCH_REACH)[1]
    gradient = (sum_slopes * slopes + cells.weights * reverse_slopes).sum(axis=1)
    return float(-np.vdot(cells.weights, np.log(trimmed)) / cells.size), gradient / cells.size


def fit_single_index(
    design: Design, cells: Cells, starts: int, bandwidth_floor: float, random: np.random.Generator
) -> IndexModel:
    """The coefficients and bandwidth with the best quasi-likelihood, best of several starts.

    The search is over coefficients divided by the bandwidth, on whitened terms. That is the same
    problem without its bad scaling, and the first coefficient is set to 1 afterwards.
    `bandwidth_floor` is the narrowest bandwidth allowed, as a share of Silverman's rule.
    """
    if not any(design.is_continuous):
        raise CrashlakeError(NOT_IDENTIFIED)
    pilot = _LinearPilot(design, cells)
    bounds = [(-STEEPEST, STEEPEST)] * len(design.terms)

    floor_squared = (bandwidth_floor * pilot.silverman) ** 2

    def shrinkage(position: Array) -> float:
        """Maps all positions smoothly into the ball where the bandwidth is above its floor."""
        return float((1 + floor_squared * position @ position) ** -0.5)

    def objective(position: Array) -> tuple[float, Array]:
        shrink = shrinkage(position)
        loss, slopes = quasi_log_loss(pilot.whitened @ (shrink * position), cells)
        gradient = shrink * slopes @ pilot.whitened
        return loss, gradient - floor_squared * shrink**2 * (gradient @ position) * position

    minima = []
    for start in pilot.starts(starts, random):
        minima.append(descend(objective, start, bounds, cells.size))
        for narrowing in NARROWINGS if cells.size < RUGGED_BELOW else ():
            direction = minima[-1].position / np.linalg.norm(minima[-1].position)
            restart = direction * np.linalg.norm(start) * narrowing
            minima.append(descend(objective, restart, bounds, cells.size))
    best = lowest(minima).position
    slopes = pilot.whitener @ best * shrinkage(best)
    return IndexModel(design, cells, slopes / slopes[0], float(1 / abs(slopes[0])))


def identification_doubts(design: Design, cells: Cells) -> list[str]:
    """Why the coefficients cannot be had, or may mean little."""
    if not any(design.is_continuous):
        return [NOT_IDENTIFIED]
    is_clear = np.abs(_LinearPilot(design, cells).z_values()) > SIGNIFICANT_Z
    doubts = []
    if not is_clear[design.is_continuous].any():
        doubts.append("The single index is weakly identified: no continuous feature has a clear effect.")
    if not is_clear[0]:
        doubts.append(
            f"The single index fixes the coefficient of '{design.names[0]}' at 1, but that term "
            "has no clear effect, so the others' scale is unreliable. List a stronger feature first."
        )
    if one_sided := list(compress(design.names, _is_one_sided(design, cells))):
        doubts.append(
            f"The single index cannot place {', '.join(one_sided)}: the outcome never varies there."
        )
    return doubts


def _is_one_sided(design: Design, cells: Cells) -> NDArray[np.bool_]:
    """The terms of levels whose rows all have one outcome. Any far enough coefficient fits them."""
    return np.array(
        [
            level is not None and not cells.weights[cells.points[:, index] == level].any(axis=0).all()
            for index, level in design.terms
        ]
    )


class _LinearPilot:
    """The linear probability model on whitened terms, which says where to start looking."""

    def __init__(self, design: Design, cells: Cells) -> None:
        matrix = design.matrix(cells.points)
        centred = matrix - np.average(matrix, axis=0, weights=cells.totals)
        covariance = centred.T @ (centred * cells.totals[:, None]) / cells.size
        self.whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        self.whitened = centred @ self.whitener
        self.slopes = cells.weights[:, 1] @ self.whitened / cells.size
        self.error = np.sqrt(cells.shares.prod() / cells.size)
        self.silverman = cells.silverman

    def z_values(self) -> Array:
        return self.whitener @ self.slopes / (self.error * np.linalg.norm(self.whitener, axis=1))

    def starts(self, count: int, random: np.random.Generator) -> Array:
        """The pilot at Silverman's bandwidth, then draws from its error at other bandwidths."""
        noise = random.normal(0, self.error, (count, len(self.slopes)))
        narrowing = random.uniform(0.7, 3.0, count)
        noise[0], narrowing[0] = 1e-9, 1.0
        directions = self.slopes + noise
        lengths = narrowing / self.silverman
        return directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
