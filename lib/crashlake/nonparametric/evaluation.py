"""Fits the three models to tallied rows and compares them: in sample, on the test rows, by folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crashlake.lake.errors import CrashlakeError
from crashlake.learning.metrics import Scores
from crashlake.nonparametric.bands import BAND, draws
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.comparison import SeverityModels
from crashlake.nonparametric.criteria import BlockSum
from crashlake.nonparametric.features import Array, Feature, Positions, describe_features, encode
from crashlake.nonparametric.settings import KernelSettings
from crashlake.nonparametric.tables import LOGIT

TEST_FOLD = -1
CROSS_VALIDATION = "cross_validation"


@dataclass(frozen=True)
class Tally:
    """Rows merged by features, outcome and fold. Each array has an entry for each merged row."""

    features: tuple[Feature, ...]
    points: Array
    classes: Positions
    folds: Positions
    rows: Positions
    weights: Array
    squares: Array

    @classmethod
    def of(cls, merged: pd.DataFrame, settings: KernelSettings) -> Self:
        """From the features, `_is_severe`, `_fold`, `_rows`, `_weight` and `_squares`."""
        is_train = merged["_fold"] != TEST_FOLD
        features = describe_features(
            merged.loc[is_train, list(settings.features)],
            merged.loc[is_train, "_weight"].to_numpy(float),
            settings.unordered,
            settings.ordered,
        )
        if merged.loc[is_train, "_is_severe"].nunique() < 2:
            raise CrashlakeError("The test sample's crashes hold every row of a class. Lower `test_rows`.")
        if not any(feature.scale for feature in features):
            raise CrashlakeError("Every feature is constant, so there is nothing to model.")
        counts = (merged[name].to_numpy(np.intp) for name in ("_is_severe", "_fold", "_rows"))
        weights = (merged[name].to_numpy(float) for name in ("_weight", "_squares"))
        return cls(features, encode(features, merged), *counts, *weights)

    @property
    def is_train(self) -> NDArray[np.bool_]:
        return self.folds != TEST_FOLD

    def fit(self, chosen: NDArray[np.bool_], settings: KernelSettings, add_up: BlockSum) -> SeverityModels:
        if len(set(self.classes[chosen])) < 2:
            raise CrashlakeError(
                "One fold holds every row of a class, so the models cannot be cross-validated. "
                "The outcome is too rare for these rows."
            )
        return SeverityModels.fit(self.features, self.cells(self.points, chosen), settings, add_up)

    @cached_property
    def restoring(self) -> Array:
        """Factors that give each class back the weight that the balanced test sample took from it.

        Without them the training rows would understate the rarer outcome.
        """
        whole, kept = (np.bincount(self.classes, self.weights * part) for part in (1, self.is_train))
        return (whole / kept)[self.classes]

    def cells(self, points: Array, chosen: NDArray[np.bool_]) -> Cells:
        weights, squares = self.weights * self.restoring, self.squares * self.restoring**2
        return Cells.merge(points[chosen], self.classes[chosen], weights[chosen], squares[chosen])


def out_of_fold(
    tally: Tally, settings: KernelSettings, add_up: BlockSum, progress: Callable[[str], None]
) -> pd.DataFrame:
    """Each training row's probabilities from models, bandwidths included, that never saw its fold."""
    one_start, parts = settings.model_copy(update={"starts": 1}), []
    for fold in np.unique(tally.folds[tally.is_train]):
        progress(f"cross-validating, fold {fold + 1} of {settings.folds}")
        is_held = tally.folds == fold
        models = tally.fit(tally.is_train & ~is_held, one_start, add_up)
        parts.append(models.predict_points(tally.points[is_held]).set_index(np.flatnonzero(is_held)))
    return pd.concat(parts).dropna(axis="columns").reindex(range(len(tally.folds)))


def compare(
    tally: Tally, models: SeverityModels, held_out: pd.DataFrame, settings: KernelSettings
) -> pd.DataFrame:
    """The rows of `kernel_comparison`."""
    fitted = models.predict_points(tally.points).dropna(axis="columns")
    subsets = {
        "train": (fitted, tally.weights * tally.is_train),
        "test": (fitted, tally.rows * ~tally.is_train),
        CROSS_VALIDATION: (held_out, tally.weights * tally.restoring * tally.is_train),
    }
    tables = []
    for subset, (probabilities, weights) in subsets.items():
        if not weights.any():
            continue
        scores = {str(name): Scores.of(tally.classes, p, weights) for name, p in probabilities.items()}
        confusion = {name: _confusion(each, settings.threshold) for name, each in scores.items()}
        table = pd.DataFrame(confusion).T.join(_ranking(scores))
        if subset == CROSS_VALIDATION:
            table = table.join(_intervals(tally, held_out, settings))
        tables.append(table.assign(subset=subset, rows=tally.rows[weights > 0].sum()))
    return pd.concat(tables).reset_index(names="model")


def _confusion(scores: Scores, threshold: float) -> dict[str, float]:
    is_called, rates = scores.probabilities >= threshold, scores.decisions(threshold)
    return {
        "true_negatives": scores.negatives[~is_called].sum(),
        "false_positives": scores.negatives[is_called].sum(),
        "false_negatives": scores.positives[~is_called].sum(),
        "true_positives": scores.positives[is_called].sum(),
        **{name: rates[name] for name in ("accuracy", "specificity", "recall")},
    }


def _ranking(scores: dict[str, Scores]) -> pd.DataFrame:
    """Each model's log loss and AUC, and how they differ from the logit's."""
    values = np.array([[each.log_loss(), each.roc_auc()] for each in scores.values()])
    differences = values - values[list(scores).index(LOGIT)]
    columns = ["log_loss", "roc_auc", "log_loss_minus_logit", "roc_auc_minus_logit"]
    return pd.DataFrame(np.hstack([values, differences]), list(scores), columns)


def _intervals(tally: Tally, held_out: pd.DataFrame, settings: KernelSettings) -> pd.DataFrame:
    """Bootstrap intervals. All models meet the same draws, so the noise that they share cancels."""
    cells = tally.cells(held_out.to_numpy(), tally.is_train)
    rankings = [np.unique(-column, return_inverse=True) for column in cells.points.T]
    replicates = []
    for drawn in draws(cells, settings.bootstrap_replicates, np.random.default_rng(settings.seed)):
        negatives, positives = drawn.T
        scores = (
            Scores(
                -distinct, *(np.bincount(ranks, weights).astype(float) for weights in (positives, negatives))
            )
            for distinct, ranks in rankings
        )
        replicates.append(_ranking(dict(zip(held_out.columns, scores, strict=True))))
    low, high = (pd.concat(replicates).groupby(level=0).quantile(share) for share in BAND)
    return low.add_suffix("_low").join(high.add_suffix("_high"))
