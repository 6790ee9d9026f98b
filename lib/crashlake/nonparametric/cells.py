"""Training rows merged into weighted cells: one for each distinct point and outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from crashlake.nonparametric.features import Array, Positions


@dataclass(frozen=True)
class Cells:
    """Distinct points, with the weight of each class at each point.

    `squares` sums the rows' squared survey weights. Frequency weights count rows of weight 1, so
    their `squares` equal their `weights`.
    """

    points: Array
    weights: Array
    squares: Array

    @classmethod
    def merge(cls, points: Array, classes: Positions, weights: Array, squares: Array) -> Self:
        """Adds up the rows that share a point and a class."""
        point_of, first = patterns(points)
        shape = (len(first), int(classes.max()) + 1)
        cell_of = np.ravel_multi_index((point_of, classes), shape)

        def add_up(values: Array) -> Array:
            return np.bincount(cell_of, values, shape[0] * shape[1]).reshape(shape).astype(float)

        # Scaled so that the weights add up to Kish's effective sample size.
        scale = weights.sum() / squares.sum()
        return cls(points[first], add_up(weights * scale), add_up(squares * scale**2))

    @cached_property
    def size(self) -> float:
        """The effective number of observations."""
        return float(self.weights.sum())

    @property
    def silverman(self) -> float:
        """Silverman's bandwidth for one feature, in standard deviations."""
        return 1.06 * self.size**-0.2

    @cached_property
    def totals(self) -> Array:
        return self.weights.sum(axis=1)

    @cached_property
    def shares(self) -> Array:
        return self.weights.sum(axis=0) / self.size

    @cached_property
    def row_weights(self) -> Array:
        """The weight of one row of each cell, which is what leaving one out removes."""
        is_filled = self.weights > 0
        return np.divide(self.squares, self.weights, np.zeros_like(self.weights), where=is_filled)

    @cached_property
    def companions(self) -> Array:
        """The weight that stays in each cell when one of its rows is left out."""
        rest = self.weights - self.row_weights
        return np.where(rest > 1e-12 * self.weights, rest, 0.0)

    def resample(self, random: np.random.Generator) -> Array:
        """The weights under one Bayesian bootstrap draw: each row's times a unit exponential."""
        is_filled = self.weights > 0
        row_weights = self.row_weights[is_filled]
        drawn = np.zeros_like(self.weights)
        drawn[is_filled] = random.gamma(self.weights[is_filled] / row_weights, row_weights)
        return drawn


def patterns(points: Array) -> tuple[Positions, Positions]:
    """Numbers the distinct rows in sorted order: each row's number, and each number's first row."""
    number = np.zeros(len(points), np.intp)
    for column in points.T:
        number = refine(number, column)
    return number, np.unique(number, return_index=True)[1]


def refine(number: Positions, column: Array) -> Positions:
    """Splits numbered groups of rows by one more column."""
    codes, values = pd.factorize(column, sort=True)
    return pd.factorize(number * len(values) + codes, sort=True)[0]
