"""Standard errors and bootstrap steps of a binary likelihood, from each point's gradient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.features import Array


@dataclass(frozen=True)
class Information:
    cells: Cells
    probabilities: Array
    gradients: Array
    """The derivative of each point's log odds in each coefficient."""

    def errors(self) -> Array:
        """Standard errors from the information, widened to a sandwich by unequal weights."""
        covariance = self._inverse
        if not np.allclose(self.cells.squares, self.cells.weights):
            variance = (self.cells.squares * self._residuals**2).sum(axis=1)
            covariance = covariance @ self._gram(variance) @ covariance
        return np.sqrt(np.diag(covariance))

    def step(self, weights: Array) -> Array:
        """How the coefficients move, to first order, when the cells take these weights."""
        change = ((weights - self.cells.weights) * self._residuals).sum(axis=1)
        return self._inverse @ (change @ self.gradients)

    @cached_property
    def _residuals(self) -> Array:
        return np.arange(2) - self.probabilities[:, None]

    @cached_property
    def _inverse(self) -> Array:
        information = self._gram(self.cells.totals * self.probabilities * (1 - self.probabilities))
        # Scaled to a unit diagonal so that units do not matter. The ridge gives a direction
        # without information a huge variance, where a pseudo-inverse would give it none.
        lengths = np.sqrt(np.maximum(np.diag(information), 1e-100))
        scales = np.outer(lengths, lengths)
        return np.linalg.inv(information / scales + 1e-13 * np.eye(len(lengths))) / scales

    def _gram(self, weights: Array) -> Array:
        return self.gradients.T @ (self.gradients * weights[:, None])
