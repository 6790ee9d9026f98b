"""How well probabilities predict a yes-or-no outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from crashlake.learning.encoding import Floats

CALIBRATION_BINS = 10
RESAMPLES = 200
_SMALLEST = 1e-15


@dataclass(frozen=True)
class Scores:
    """The weight of each class at each distinct probability, from the highest down.

    Every metric follows from these three arrays, so rows may be tallied before they get here.
    A metric that is undefined, such as recall with no positives, is NaN.
    """

    probabilities: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, labels: Any, probabilities: Any, weights: Any = None) -> "Scores":
        labels = np.asarray(labels, bool)
        weights = np.ones(len(labels)) if weights is None else np.asarray(weights, np.float64)
        counted = weights > 0
        distinct, ranks = np.unique(-np.asarray(probabilities)[counted], return_inverse=True)
        return cls._from_ranks(-distinct, ranks, labels[counted], weights[counted])

    @classmethod
    def _from_ranks(
        cls, probabilities: Floats, ranks: NDArray[Any], labels: NDArray[Any], weights: Floats
    ) -> "Scores":
        sums = np.bincount(2 * ranks + labels, weights, 2 * len(probabilities)).astype(np.float64)
        return cls(probabilities, sums[1::2], sums[::2])

    def ranking(self) -> dict[str, float]:
        """The metrics that need no threshold."""
        bins = self.calibration()
        gaps = (bins["predicted"] - bins["observed"]).abs()
        squares = self.positives @ (1 - self.probabilities) ** 2
        squares += self.negatives @ self.probabilities**2
        return {
            "positive_rate": _ratio(self.positives.sum(), self._weight),
            "mean_probability": _ratio(self._weights @ self.probabilities, self._weight),
            "average_precision": self.average_precision(),
            "pr_auc": self.pr_auc(),
            "roc_auc": self.roc_auc(),
            "log_loss": self.log_loss(),
            "brier_score": _ratio(squares, self._weight),
            "calibration_error": _ratio(gaps @ bins["weight"], self._weight),
        }

    def decisions(self, threshold: float) -> dict[str, float]:
        """The metrics of calling a row positive when its probability is at least `threshold`."""
        called = self.probabilities >= threshold
        hits, misses = self.positives[called].sum(), self.positives[~called].sum()
        alarms, passes = self.negatives[called].sum(), self.negatives[~called].sum()
        return {
            "accuracy": _ratio(hits + passes, self._weight),
            "precision": _ratio(hits, hits + alarms),
            "recall": _ratio(hits, hits + misses),
            "specificity": _ratio(passes, passes + alarms),
            "f1": _ratio(2 * hits, 2 * hits + misses + alarms),
        }

    def best_threshold(self) -> float:
        """The threshold with the highest F1."""
        f1 = self.positives.cumsum() / (self._weights.cumsum() + self.positives.sum())
        return float(self.probabilities[f1.argmax()])

    def precision_recall(self) -> tuple[Floats, Floats]:
        """Precision and recall with each distinct probability as the threshold."""
        hits, called = self.positives.cumsum(), self._weights.cumsum()
        precision = np.divide(hits, called, out=np.ones_like(hits), where=called > 0)
        return precision, hits / (self.positives.sum() or np.nan)

    def average_precision(self) -> float:
        precision, _ = self.precision_recall()
        return _ratio(precision @ self.positives, self.positives.sum())

    def pr_auc(self) -> float:
        """The trapezoid area, from a precision of 1 at no recall."""
        precision, _ = self.precision_recall()
        sides = precision + np.append(1, precision)[:-1]
        return _ratio(sides @ self.positives / 2, self.positives.sum())

    def roc_auc(self) -> float:
        positives_above = self.positives.cumsum() - self.positives / 2
        return _ratio(positives_above @ self.negatives, self.positives.sum() * self.negatives.sum())

    def log_loss(self) -> float:
        clipped = np.clip(self.probabilities, _SMALLEST, 1 - _SMALLEST)
        total = xlogy(self.positives, clipped).sum() + xlogy(self.negatives, 1 - clipped).sum()
        return _ratio(-total, self._weight)

    def calibration(self) -> pd.DataFrame:
        """The `predicted` and `observed` rate and the `weight` of bins of about equal weight."""
        middles = (self._weights.cumsum() - self._weights / 2) / (self._weight or 1)
        bins = np.minimum(middles * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        parts = (self._weights * self.probabilities, self.positives, self._weights)
        sums = np.array([np.bincount(bins, part) for part in parts])[:, ::-1]
        predicted, observed, weight = sums[:, sums[2] > 0]
        return pd.DataFrame(
            {"predicted": predicted / weight, "observed": observed / weight, "weight": weight}
        )

    @property
    def _weights(self) -> Floats:
        return self.positives + self.negatives

    @property
    def _weight(self) -> float:
        return float(self._weights.sum())


def comparable(scores: Scores) -> dict[str, float]:
    """The metrics on which two models are compared."""
    return {
        "average_precision": scores.average_precision(),
        "roc_auc": scores.roc_auc(),
        "log_loss": scores.log_loss(),
    }


def bootstrap_differences(
    labels: NDArray[np.bool_],
    first: Floats,
    second: Floats,
    weights: Floats,
    groups: NDArray[Any],
    seed: int,
) -> pd.DataFrame:
    """Each `comparable` metric of `first` less that of `second`, in resamples of whole groups.

    Both models are scored on the same resample, so the noise that they share cancels.
    """
    units, unit_of_row = np.unique(groups, return_inverse=True)
    rankings = [np.unique(-model, return_inverse=True) for model in (first, second)]
    random = np.random.default_rng(seed)
    differences = []
    for _ in range(RESAMPLES):
        draws = np.bincount(random.integers(len(units), size=len(units)), minlength=len(units))
        drawn = weights * draws[unit_of_row]
        ours, theirs = (
            comparable(Scores._from_ranks(-distinct, ranks, labels, drawn)) for distinct, ranks in rankings
        )
        differences.append({name: ours[name] - theirs[name] for name in ours})
    return pd.DataFrame(differences)


def _ratio(numerator: float | Floats, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan
