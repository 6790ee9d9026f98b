"""How well a model predicts several classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crashlake.injury.training import Labels
from crashlake.learning.encoding import Floats
from crashlake.learning.metrics import Scores

_SMALLEST = 1e-15


@dataclass(frozen=True)
class Evaluation:
    classes: list[str]
    labels: Labels
    probabilities: Floats
    decisions: Labels

    def metrics(self) -> dict[str, float]:
        """Precision, recall and F1 are 0 where undefined. A class that never occurs is not averaged."""
        matrix = self._matrix
        hits, actual, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        by_class = {
            "precision": hits / np.maximum(called, 1),
            "recall": hits / np.maximum(actual, 1),
            "f1": 2 * hits / np.maximum(actual + called, 1),
            "count": actual,
            "label_count": called,
            "expected_count": self.probabilities.sum(axis=0),
        }
        bins = self.calibration
        own_probability = self.probabilities[np.arange(len(self.labels)), self.labels]
        overall = {
            "macro_f1": by_class["f1"][actual + called > 0].mean(),
            "weighted_f1": np.average(by_class["f1"], weights=actual),
            "accuracy": hits.sum() / actual.sum(),
            "log_loss": -np.log(own_probability.clip(_SMALLEST)).mean(),
            "calibration_error": np.average(
                (bins["predicted"] - bins["observed"]).abs(), weights=bins["people"]
            ),
        }
        return {name: float(value) for name, value in overall.items()} | {
            f"{metric}_{name.lower()}": float(value)
            for metric, values in by_class.items()
            for name, value in zip(self.classes, values, strict=True)
        }

    @property
    def confusion(self) -> pd.DataFrame:
        cells = pd.MultiIndex.from_product([self.classes] * 2, names=["severity", "predicted_severity"])
        return pd.DataFrame({"people": self._matrix.ravel()}, cells).reset_index()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """For each class, the predicted and observed share in tenths of the people."""
        curves = {
            name: Scores.of(self.labels == label, self.probabilities[:, label]).calibration()
            for label, name in enumerate(self.classes)
        }
        return pd.concat(curves, names=["severity", "bin"]).rename(columns={"weight": "people"}).reset_index()

    @property
    def _matrix(self) -> Labels:
        size = len(self.classes)
        return np.bincount(self.labels * size + self.decisions, minlength=size**2).reshape(size, size)
