"""The bounded quasi-Newton search that both estimators run from each start."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from crashlake.nonparametric.features import Array
from crashlake.nonparametric.threads import one_blas_thread

Objective = Callable[[Array], tuple[float, Array]]
_WORTHWHILE_GAIN = 0.01  # in the loss summed over all observations


class Minimum(NamedTuple):
    loss: float
    position: Array


def descend(
    objective: Objective, start: Array, bounds: Sequence[tuple[float, float]], size: float
) -> Minimum:
    """A local minimum of a mean loss over `size` observations, given with its gradient."""
    # L-BFGS-B's first step assumes unit curvature, and a mean loss is much flatter than that.
    scale, tried = np.sqrt(size), list[Minimum]()

    def scaled(position: Array) -> tuple[float, Array]:
        loss, gradient = objective(position)
        tried.append(Minimum(loss, position.copy()))
        return loss * scale, gradient * scale

    options = {"ftol": 1e-12, "gtol": 1e-7, "maxcor": 20}
    with one_blas_thread():
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    reached, best = Minimum(float(found.fun / scale), found.x), lowest(tried)
    # Where the loss is very steep, the line search passes over better points as too small a gain.
    if (reached.loss - best.loss) * size > _WORTHWHILE_GAIN:
        return descend(objective, best.position, bounds, size)
    return reached


def lowest(minima: Sequence[Minimum]) -> Minimum:
    return min(minima, key=lambda minimum: minimum.loss)
