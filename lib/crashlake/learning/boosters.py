"""Gradient-boosted classifiers: three engines to train with, and one kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import xgboost
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit, softmax

from crashlake.learning.encoding import Floats
from crashlake.learning.settings import BoosterSettings

Matrix: TypeAlias = NDArray[np.float32] | csr_matrix


@dataclass(frozen=True)
class Booster:
    """Fitted trees in XGBoost's JSON format, whichever engine grew them.

    Two classes give one margin to a row, the log odds; more give one to each class.
    A model that was trained from offsets returns only what it adds to them.
    """

    model: bytes

    @classmethod
    def at_best_round(cls, trees: xgboost.Booster) -> "Booster":
        """Drop the rounds that came after the best validation loss."""
        return cls(bytes(trees[: trees.best_iteration + 1].save_raw("json")))

    @cached_property
    def trees(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.model))

    @property
    def rounds(self) -> int:
        return self.trees.num_boosted_rounds()

    def margins(self, matrix: Matrix) -> Floats:
        return np.asarray(self.trees.inplace_predict(matrix, predict_type="margin"), np.float64)

    def probabilities(self, matrix: Matrix) -> Floats:
        margins = self.margins(matrix)
        return np.asarray(expit(margins) if margins.ndim == 1 else softmax(margins, axis=1))

    def contributions(self, matrix: Matrix) -> Floats:
        """TreeSHAP values. The last axis has the features, then the bias, and sums to the margin."""
        rows = xgboost.DMatrix(matrix, feature_types=self.trees.feature_types, enable_categorical=True)
        return np.asarray(self.trees.predict(rows, pred_contribs=True), np.float64)

    def __getstate__(self) -> dict[str, bytes]:
        """Send executors the JSON alone, not a second copy of the loaded trees."""
        return {"model": self.model}


@dataclass(frozen=True)
class TrainingRows:
    """Rows on this machine. Missing values are NaN, or absent from a sparse matrix."""

    matrix: Matrix
    labels: NDArray[Any]
    """Classes, numbered from 0."""
    is_validation: NDArray[np.bool_]
    """Marks the rows that decide when to stop, and grow no trees."""
    weights: Floats | None = None
    """Best scaled to a mean of 1, which the penalties assume."""
    offsets: Floats | None = None
    """Margins to continue from."""


def train_local(
    rows: TrainingRows,
    is_categorical: Sequence[bool],
    settings: BoosterSettings,
    *,
    classes: int = 2,
    seed: int = 0,
) -> Booster:
    """Train XGBoost on this machine, stopping early on the validation rows."""

    def subset(chosen: NDArray[np.bool_], kind: type[xgboost.DMatrix]) -> xgboost.DMatrix:
        return kind(
            rows.matrix[chosen],
            rows.labels[chosen],
            weight=None if rows.weights is None else rows.weights[chosen],
            base_margin=None if rows.offsets is None else rows.offsets[chosen],
            feature_types=feature_types(is_categorical),
            enable_categorical=True,
        )

    parameters = xgboost_parameters(settings, seed, has_offsets=rows.offsets is not None)
    if classes == 2:
        parameters |= {"objective": "binary:logistic"}
    else:
        parameters |= {"objective": "multi:softprob", "num_class": classes}
    if rows.matrix.size < _THREADED_VALUES:
        parameters |= {"nthread": 1}
    trees = xgboost.train(
        parameters,
        subset(~rows.is_validation, xgboost.QuantileDMatrix),
        settings.max_trees,
        # Scoring binned rows in every round would take longer than growing the trees.
        evals=[(subset(rows.is_validation, xgboost.DMatrix), "validation")],
        early_stopping_rounds=settings.patience,
        verbose_eval=False,
    )
    return Booster.at_best_round(trees)


# Below this size, threads spend longer waiting for one another than working.
_THREADED_VALUES = 500_000


def xgboost_parameters(settings: BoosterSettings, seed: int, has_offsets: bool) -> dict[str, Any]:
    """The settings in the words of both XGBoost engines."""
    # Offsets replace the intercept in training, so the stored one must be a margin of zero.
    intercept = {"base_score": 0.5} if has_offsets else {}
    # XGBoost's threshold is one more than the levels that it sets apart.
    levels = {"max_cat_threshold": settings.levels_per_split + 1} if settings.levels_per_split else {}
    return (
        intercept
        | levels
        | {
            "tree_method": "hist",
            "learning_rate": settings.learning_rate,
            "max_depth": settings.max_depth,
            "min_child_weight": settings.min_child_weight,
            "reg_lambda": settings.l2_penalty,
            "colsample_bynode": settings.column_sample,
            "random_state": seed,
        }
    )


def feature_types(is_categorical: Sequence[bool]) -> list[str]:
    return ["c" if categorical else "q" for categorical in is_categorical]
