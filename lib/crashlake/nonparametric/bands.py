"""Pointwise 95% bands from a Bayesian bootstrap of the cells."""

from collections.abc import Iterator

import numpy as np

from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.density import DensityModel, plain_sums
from crashlake.nonparametric.features import Array, Positions
from crashlake.nonparametric.grid import chunks

BAND = (0.025, 0.975)
UNDERSMOOTHING = 3.0  # multiplies the kernel's rates
UNMIXED_RATE = 20.0  # keeps a discrete feature's levels apart


def draws(cells: Cells, replicates: int, random: np.random.Generator) -> Iterator[Array]:
    return (cells.resample(random) for _ in range(replicates))


def density_band(
    model: DensityModel, points: Array, varied: Positions, replicates: int, random: np.random.Generator
) -> Array:
    """Both ends of the second class's probability, at points on the curves of the `varied` features.

    The bandwidths that predict best leave a bias as large as the noise, which no bootstrap sees. So
    the band comes from narrower ones, and is stretched if need be to hold the model's own curve.
    """
    cells, rates = model.cells, _narrow_rates(model, varied)

    def sums(weights: Array, at_rates: Array = rates) -> Array:
        return plain_sums(model.kernel, at_rates, points, cells.points, weights)

    groups = (range(replicates)[part] for part in chunks(replicates, cells.weights.size))
    drawn = np.hstack([sums(np.hstack(list(draws(cells, len(group), random)))) for group in groups])
    drawn = drawn.reshape(len(points), replicates, -1)
    # One more neighbour, of the other class for each end, as in Clopper and Pearson's interval.
    # Without it, a few neighbours who happen to agree would give a band of no width.
    neighbour_weight = sums(cells.squares.sum(axis=1, keepdims=True), 2 * rates) / sums(cells.totals[:, None])
    extra = neighbour_weight * random.exponential(size=replicates)
    second, total = drawn[..., 1], drawn.sum(axis=2) + extra
    low, high = (
        np.quantile(second / total, BAND[0], axis=1),
        np.quantile((second + extra) / total, BAND[1], axis=1),
    )
    curve = model.probabilities(points)[:, 1]
    return np.array([np.minimum(low, curve), np.maximum(high, curve)])


def _narrow_rates(model: DensityModel, varied: Positions) -> Array:
    """A row of rates for each point. A curve's own feature counts even if it was smoothed out."""
    is_continuous = np.array([feature.kind == "continuous" for feature in model.kernel.features])
    floors = np.diag(np.where(is_continuous, model.cells.silverman**-2 / 2, UNMIXED_RATE))
    return np.maximum(UNDERSMOOTHING * model.rates, floors[varied])
