"""The tuned model: ridge regressions on sparse text feed an ordinal booster, which is then calibrated.

Every stage is fitted once for each fold, without that fold, so the next stage learns from
honest predictions and the validation rows stay free to choose among the models.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import softmax

from crashlake.injury.basis import MAX_LEVELS, Basis
from crashlake.injury.corpus import Corpus
from crashlake.injury.storage import Array
from crashlake.injury.terms import Vocabulary, with_text
from crashlake.injury.training import FOLD, FOLDS, LABEL, Labels, Training
from crashlake.learning.boosters import Booster, TrainingRows, train_local
from crashlake.learning.encoding import Encoder, Floats
from crashlake.learning.settings import BoosterSettings

RIDGE_PENALTY = 8.0
# Puts one structured column on about the footing of one term of a unit-length TF-IDF row.
STRUCTURED_SCALE = 0.25
BOOSTER = BoosterSettings(max_depth=5, learning_rate=0.07, min_child_weight=5, column_sample=0.3, patience=15)


@dataclass(frozen=True)
class Ridges:
    """For each fold, regressions of "worse than each class": on the text, and on everything."""

    basis: Basis
    vocabulary: Vocabulary | None
    coefficients: Array
    """By fold, column and score."""
    intercepts: Array

    @classmethod
    def fit(cls, training: Training, max_terms: int) -> "Ridges":
        from sklearn.linear_model import Ridge

        basis = Basis.fit(training.table, training.features)
        vocabulary = training.vocabulary(max_terms, as_occupant=True)
        matrix = _sparse_rows(basis, vocabulary, training.table, training.corpus).astype(np.float64)
        targets = _worse_than(training.labels, training.classes).astype(float)
        coefficients = np.zeros((FOLDS, matrix.shape[1], 2, targets.shape[1]))
        intercepts = np.zeros((FOLDS, 2, targets.shape[1]))
        for fold in range(FOLDS):
            others = training.folds != fold
            for view, first in enumerate((len(basis.terms), 0)):
                if first < matrix.shape[1]:
                    ridge = Ridge(RIDGE_PENALTY, solver="lsqr", tol=1e-3)
                    ridge.fit(matrix[others][:, first:], targets[others])
                    coefficients[fold, first:, view] = np.atleast_2d(ridge.coef_).T
                    intercepts[fold, view] = ridge.intercept_
        return cls(basis, vocabulary, coefficients, intercepts)

    def scores(
        self, table: pa.Table, folds: Labels | None = None, corpus: Corpus | None = None
    ) -> tuple[Floats, Floats]:
        """Scores from the text and from everything: by each row's own fold, or else the folds' mean."""
        matrix = _sparse_rows(self.basis, self.vocabulary, table, corpus)

        def predict(rows: csr_matrix, coefficients: Floats, intercepts: Floats) -> Floats:
            return rows @ coefficients.reshape(len(coefficients), intercepts.size) + intercepts.ravel()

        if folds is None:
            scores = predict(matrix, self.coefficients.mean(axis=0), self.intercepts.mean(axis=0))
        else:
            scores = np.empty((len(table), self.intercepts[0].size))
            for fold in range(FOLDS):
                scores[folds == fold] = predict(
                    matrix[folds == fold], self.coefficients[fold], self.intercepts[fold]
                )
        from_text, from_all = np.hsplit(scores, 2)
        return from_text, from_all


@dataclass(frozen=True)
class TunedModel:
    encoder: Encoder
    ridges: Ridges
    boosters: list[Booster]
    calibration: Array
    """A multinomial logit on the boosters' margins and the ridge scores; intercepts come last."""
    decision_weights: Array

    @classmethod
    def fit(cls, training: Training, max_terms: int) -> "TunedModel":
        table, folds = training.table, training.folds
        encoder, ridges = training.features.encoder(table, MAX_LEVELS), Ridges.fit(training, max_terms)
        from_text, from_all = ridges.scores(table, folds, training.corpus)
        rows = _threshold_rows(encoder.matrix(table), from_text)
        boosters = _train_boosters(training, encoder, ridges, rows)

        margins = np.full(from_all.shape, np.nan)
        for fold, booster in enumerate(boosters):
            held_out = rows[np.repeat(folds == fold, training.classes - 1)]
            margins[folds == fold] = booster.margins(held_out).reshape(-1, training.classes - 1)
        is_held_out = folds < len(boosters)
        evidence = _evidence(margins, from_all)[is_held_out]
        calibration = _calibrate(evidence, training.labels[is_held_out], training.classes)
        return cls(
            encoder, ridges, boosters, calibration, decision_weights(softmax(evidence @ calibration, axis=1))
        )

    def probabilities(self, table: pa.Table) -> Floats:
        from_text, from_all = self.ridges.scores(table)
        rows = _threshold_rows(self.encoder.matrix(table), from_text)
        margins = np.mean([booster.margins(rows) for booster in self.boosters], axis=0)
        return softmax(_evidence(margins.reshape(from_all.shape), from_all) @ self.calibration, axis=1)

    def decide(self, probabilities: Floats) -> Labels:
        return (probabilities * self.decision_weights).argmax(axis=1)


def decision_weights(probabilities: Floats) -> Floats:
    """Multipliers for the classes under which the largest product gives the best expected macro-F1.

    Calibrated probabilities stand in for the labels, which makes the search far less noisy.
    """
    classes = probabilities.shape[1]
    expected_sizes, rows = probabilities.sum(axis=0), np.arange(len(probabilities))

    def expected_f1(weights: Floats) -> float:
        chosen = (probabilities * weights).argmax(axis=1)
        hits = np.bincount(chosen, probabilities[rows, chosen], classes)
        return float(np.mean(2 * hits / (np.bincount(chosen, minlength=classes) + expected_sizes)))

    weights = np.ones(classes)
    for reach in (16, 2, 1.3):
        for label in range(classes):
            steps = np.geomspace(1 / reach, reach, 13)
            weights = max(
                (np.where(np.arange(classes) == label, step, 1) * weights for step in steps), key=expected_f1
            )
    return weights / weights[0]


def _sparse_rows(
    basis: Basis, vocabulary: Vocabulary | None, table: pa.Table, corpus: Corpus | None
) -> csr_matrix:
    return with_text(csr_matrix(basis.matrix(table)) * STRUCTURED_SCALE, vocabulary, table, corpus)


def _worse_than(labels: Labels, classes: int) -> NDArray[np.int8]:
    return (labels[:, None] > np.arange(classes - 1)).astype(np.int8)


def _threshold_rows(structured: NDArray[np.float32], from_text: Floats) -> NDArray[np.float32]:
    """A row for each person and threshold. One booster serves them all, so rare classes borrow strength."""
    thresholds = from_text.shape[1]
    people = np.column_stack([structured, from_text]).astype(np.float32)
    threshold = np.tile(np.arange(thresholds, dtype=np.float32), len(people))
    return np.column_stack([people.repeat(thresholds, axis=0), threshold])


def _train_boosters(
    training: Training, encoder: Encoder, ridges: Ridges, rows: NDArray[np.float32]
) -> list[Booster]:
    classes = training.classes
    is_categorical = encoder.is_categorical + [False] * classes

    def examples(table: pa.Table) -> tuple[NDArray[np.float32], Labels]:
        from_text, _ = ridges.scores(table, np.asarray(table[FOLD]))
        return _threshold_rows(encoder.matrix(table), from_text), _worse_than(
            np.asarray(table[LABEL]), classes
        ).ravel()

    if training.on_spark:
        return [training.on_spark(examples, is_categorical, BOOSTER, [1.0, 1.0], is_sparse=False)]
    labels, folds = _worse_than(training.labels, classes).ravel(), training.folds.repeat(classes - 1)
    return [
        train_local(TrainingRows(rows, labels, folds == fold), is_categorical, BOOSTER, seed=training.seed)
        for fold in range(FOLDS)
    ]


def _evidence(margins: Floats, from_all: Floats) -> Floats:
    # Near even odds, a probability moves a quarter as fast as its logit.
    return np.column_stack([margins, 4 * from_all, np.ones(len(margins))])


def _calibrate(evidence: Floats, labels: Labels, classes: int) -> Floats:
    from sklearn.linear_model import LogisticRegression

    # One faint, average row of each class keeps a class that these rows lack in the model.
    inputs = np.vstack([evidence[:, :-1], np.tile(evidence[:, :-1].mean(axis=0), (classes, 1))])
    weights = np.r_[np.ones(len(labels)), np.full(classes, 0.01)]
    logit = LogisticRegression(solver="newton-cholesky").fit(
        inputs, np.r_[labels, np.arange(classes)], weights
    )
    fitted = np.vstack([logit.coef_.T, logit.intercept_])
    return np.column_stack([np.zeros(len(fitted)), fitted]) if classes == 2 else fitted
