"""The kernel conditional density of Hall, Racine and Li (2004), for a categorical outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.criteria import BACKGROUND, BlockSum, LeaveOneOut, sum_on_threads
from crashlake.nonparametric.features import Array
from crashlake.nonparametric.grid import Grid, chunks
from crashlake.nonparametric.kernels import ProductKernel
from crashlake.nonparametric.search import descend, lowest
from crashlake.nonparametric.settings import Criterion
from crashlake.nonparametric.threads import one_blas_thread

NARROWEST_GAUSSIAN = 1e-3  # in standard deviations
SMALLEST_WEIGHT = 1e-10  # about, of a mismatch and of the outcome's even share
SMOOTHED_OUT_SHARE = 0.9  # of a discrete feature's upper bound
SMOOTHED_OUT_SCALES = 3.0  # standard deviations of a continuous feature
PARABOLA_OFFSET = 0.3  # gives the search's weights a slope at 0, so that it can leave that bound
RELEVANT_LOG_LIKELIHOOD = 1.92  # half the 95% point of chi-squared with one degree of freedom


@dataclass(frozen=True)
class DensityModel:
    """Class probabilities as kernel-weighted shares of the training cells."""

    kernel: ProductKernel
    cells: Cells
    rates: Array
    blend: float

    @classmethod
    def at(cls, kernel: ProductKernel, cells: Cells, bandwidths: Array, outcome: float) -> Self:
        """The model at given bandwidths for the features and the outcome."""
        outcome_bound = 1 - 1 / cells.weights.shape[1]
        names = [*(feature.name for feature in kernel.features), "the outcome"]
        bounds = [*kernel.upper_bounds(), outcome_bound]
        for name, bandwidth, bound in zip(names, [*bandwidths, outcome], bounds, strict=True):
            if not 0 <= bandwidth <= bound + 1e-12 or (bandwidth == 0 and bound == np.inf):
                raise CrashlakeError(
                    f"The bandwidth of {name} must lie between 0 and {bound:g}, not {bandwidth:g}."
                )
        return cls(kernel, cells, kernel.rates(bandwidths), outcome / outcome_bound)

    @property
    def bandwidths(self) -> Array:
        return self.kernel.bandwidths(self.rates)

    @property
    def outcome_bandwidth(self) -> float:
        return self.blend * (1 - 1 / self.cells.weights.shape[1])

    def loss(self, criterion: Criterion) -> float:
        with one_blas_thread():
            leave_one_out = LeaveOneOut(self.kernel, self.cells)
            return leave_one_out.evaluate(self.rates, self.blend, criterion)[0]

    def probabilities(self, points: Array) -> Array:
        with one_blas_thread():
            return self.from_sums(self._grid.sums(points, self.rates))

    def from_sums(self, sums: Array) -> Array:
        sums = sums + BACKGROUND * self.cells.shares
        shares = sums / sums.sum(axis=-1, keepdims=True)
        return shares + self.blend * (1 / sums.shape[-1] - shares)

    def bandwidth_table(self, add_up: BlockSum = sum_on_threads) -> pd.DataFrame:
        """Each bandwidth beside its upper bound, and what the fit would lose without the feature."""
        leave_one_out = LeaveOneOut(self.kernel, self.cells)
        features, bounds = self.kernel.features, self.kernel.upper_bounds()

        def log_loss(rates: Array) -> float:
            return leave_one_out.evaluate(rates, self.blend, "likelihood", add_up)[0]

        with one_blas_thread():
            without = np.array([log_loss(self.rates * kept) for kept in 1 - np.eye(len(features))])
            gains = (without - log_loss(self.rates)) * self.cells.size
        scales = np.array([feature.scale for feature in features])
        wide = np.where(np.isinf(bounds), SMOOTHED_OUT_SCALES * scales, SMOOTHED_OUT_SHARE * bounds)
        return pd.DataFrame(
            {
                "feature": [feature.name for feature in features],
                "kind": [feature.kind for feature in features],
                "bandwidth": self.bandwidths,
                "upper_bound": bounds,
                "log_likelihood_gain": gains,
                "is_smoothed_out": self.bandwidths >= wide,
                "is_irrelevant": gains < RELEVANT_LOG_LIKELIHOOD,
            }
        )

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.kernel, self.cells)


def plain_sums(kernel: ProductKernel, rates: Array, points: Array, sources: Array, weights: Array) -> Array:
    """Each column of the sources' weights, summed under the kernel at a few points."""
    terms = kernel.terms(points)
    sums = np.zeros((len(points), weights.shape[1]))
    for part in chunks(len(sources), len(points) + terms.left.shape[1]):
        sums += terms.kernel(kernel.terms(sources[part]), rates) @ weights[part]
    return sums


def fit_density(
    kernel: ProductKernel,
    cells: Cells,
    criterion: Criterion,
    starts: int,
    random: np.random.Generator,
    add_up: BlockSum = sum_on_threads,
) -> tuple[DensityModel, float]:
    """The bandwidths that minimise the criterion, best of several starts, and their loss."""
    leave_one_out = LeaveOneOut(kernel, cells)
    space = _SearchSpace(kernel)

    def objective(position: Array) -> tuple[float, Array]:
        values, value_slopes = space.values(position)
        loss, slopes = leave_one_out.evaluate(values[:-1], values[-1], criterion, add_up)
        return loss, slopes * value_slopes

    positions = space.starts(cells.size, starts, random)
    loss, best = lowest([descend(objective, at, space.bounds, cells.size) for at in positions])
    values = space.values(best)[0]
    return DensityModel(kernel, cells, values[:-1], float(values[-1])), loss


class _SearchSpace:
    """Coordinates in which "irrelevant" is an ordinary bound that the search can reach and leave.

    A continuous feature's coordinate is `log(1 + (scale / bandwidth)^2)`, which is 0 at an infinite
    bandwidth. A discrete one's gives the weight of a mismatch, from 0 to 1, and the last one gives
    the blend. Those weights follow a parabola, because the loss curves most sharply near 0.
    """

    def __init__(self, kernel: ProductKernel) -> None:
        self.is_continuous = np.array([f.kind == "continuous" for f in kernel.features])
        continuous, discrete = (0.0, np.log1p(NARROWEST_GAUSSIAN**-2)), (SMALLEST_WEIGHT, 1.0)
        self.bounds = [continuous if flag else discrete for flag in self.is_continuous] + [discrete]

    def values(self, position: Array) -> tuple[Array, Array]:
        """The rates and then the blend at a position, and their derivatives."""
        weights = position * (position + PARABOLA_OFFSET) / (1 + PARABOLA_OFFSET)
        weight_slopes = (2 * position + PARABOLA_OFFSET) / (1 + PARABOLA_OFFSET)
        mismatch = np.where(self.is_continuous, 1.0, weights[:-1])
        rates = np.where(self.is_continuous, np.expm1(position[:-1]) / 2, -np.log(mismatch))
        slopes = np.where(self.is_continuous, rates + 0.5, -weight_slopes[:-1] / mismatch)
        return np.append(rates, weights[-1]), np.append(slopes, weight_slopes[-1])

    def starts(self, size: float, count: int, random: np.random.Generator) -> Array:
        """Silverman's rule first, then bandwidths drawn around it."""
        shape = (count, len(self.is_continuous))
        widening, discrete = random.lognormal(0, 0.8, shape), random.uniform(0.15, 0.97, shape)
        widening[0], discrete[0] = 1.0, 0.5
        bandwidths = 1.06 * widening * size ** (-1 / (4 + self.is_continuous.sum()))
        positions = np.where(self.is_continuous, np.log1p(bandwidths**-2), discrete)
        return np.column_stack([positions, np.full(count, 0.04)])
