"""The design matrix that the logit and the single index share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crashlake.nonparametric.features import UNSEEN, Array, Feature


@dataclass(frozen=True)
class Design:
    """A term for each continuous feature, ordered feature's rank, and level but the reference."""

    features: tuple[Feature, ...]
    terms: tuple[tuple[int, int | None], ...]
    """Each term's feature, with its level if the feature is unordered."""

    @classmethod
    def of(cls, features: Sequence[Feature], points: Array) -> Self:
        """Keeps the terms that vary over the points and do not repeat earlier ones."""
        terms = [
            (index, level)
            for index, feature in enumerate(features)
            for level in (range(1, len(feature.levels)) if feature.kind == "unordered" else [None])
        ]
        matrix = cls(tuple(features), tuple(terms)).matrix(points)
        return cls(tuple(features), tuple(terms[column] for column in _independent(matrix)))

    @property
    def is_continuous(self) -> list[bool]:
        return [self.features[index].kind == "continuous" for index, _ in self.terms]

    @property
    def names(self) -> list[str]:
        return [
            self.features[index].name + ("" if level is None else f"={self.features[index].levels[level]}")
            for index, level in self.terms
        ]

    def notes(self) -> list[str]:
        """A sentence for each feature that has no term."""
        used = {index for index, _ in self.terms}
        return [
            f"'{feature.name}' has no coefficient, because it "
            + ("is constant." if feature.scale == 0 else "repeats the features before it.")
            for index, feature in enumerate(self.features)
            if index not in used
        ]

    def matrix(self, points: Array) -> Array:
        """The terms at each point. An unseen level counts as the feature's typical one."""
        matrix = np.empty((len(points), len(self.terms)), order="F")
        for column, (index, level) in enumerate(self.terms):
            feature, values = self.features[index], points[:, index]
            if feature.kind != "continuous":
                values = np.where(values == UNSEEN, feature.typical, values)
            matrix[:, column] = values if level is None else values == level
        return matrix

    def coefficient_table(self, coefficients: Array, errors: Array) -> pd.DataFrame:
        features = [(self.features[index], level) for index, level in self.terms]
        return pd.DataFrame(
            {
                "term": self.names,
                "feature": [feature.name for feature, _ in features],
                "reference": [None if at is None else f.levels[0] for f, at in features],
                **wald_columns(coefficients, errors),
            }
        )


def wald_columns(coefficients: Array, errors: Array) -> dict[str, Array]:
    p_values = 2 * ndtr(-np.abs(coefficients / errors))
    return {"coefficient": coefficients, "standard_error": errors, "p_value": p_values}


def _independent(matrix: Array) -> list[int]:
    """The columns that are not linear in a constant and the columns before them."""
    centred = matrix - matrix[0]
    centred -= centred.mean(axis=0)
    residual = centred.T @ centred
    lengths, kept = np.diag(residual).copy(), []
    for column, length in enumerate(lengths):
        if residual[column, column] > 1e-10 * length:
            kept.append(column)
            residual -= np.outer(residual[column], residual[column]) / residual[column, column]
    return kept
