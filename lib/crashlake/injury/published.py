"""The published recipe: impute, encode, keep the top features, add text, oversample, fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost
from joblib import cpu_count
from scipy.sparse import csr_matrix

from crashlake.injury.corpus import Corpus
from crashlake.injury.forests import Forest
from crashlake.injury.settings import InjurySettings
from crashlake.injury.terms import Vocabulary, WordVectors, with_text
from crashlake.injury.training import LABEL, Features, Labels, Training
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.boosters import Booster
from crashlake.learning.encoding import Encoder, Floats, numbers
from crashlake.learning.settings import BoosterSettings

MAX_LEVELS = 100
# SMOTE gives even an indicator a continuum of values, on which more bins are wasted.
HISTOGRAM_BINS = 32
# Fully grown trees on more rows than this would be too large to send to the executors.
_MAX_LEAVES = 25_000
# The ranking averages over all the trees, so each needs only a share of a large training set.
_RANKING_ROWS = 8_000


@dataclass(frozen=True)
class Slot:
    """One encoded column: a level's indicator, or a number with its median and standard deviation."""

    feature: str
    level: int | None = None
    median: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class ImputingEncoder:
    encoder: Encoder
    slots: list[Slot]

    @classmethod
    def fit(cls, table: pa.Table, features: Features, max_missing_share: float) -> "ImputingEncoder":
        encoder, slots = features.encoder(table, MAX_LEVELS), []
        for name, column in zip(features.names, encoder.matrix(table).T, strict=True):
            known = column[~np.isnan(column)]
            missing = table[name].null_count if name in encoder.levels else len(column) - len(known)
            if missing > max_missing_share * len(column) or len(np.unique(known)) < 2:
                continue
            if name in encoder.levels:
                count = len(encoder.levels[name])
                slots += [Slot(name, level) for level in range(1 if count == 2 else 0, count)]
            else:
                slots.append(Slot(name, None, float(np.median(known)), float(known.std())))
        if not slots:
            raise CrashlakeError(
                "Every feature is constant or mostly missing. Add some, or raise max_missing_share."
            )
        return cls(encoder, slots)

    def matrix(self, table: pa.Table) -> csr_matrix:
        """The median and the mode encode as 0, which imputes them, and keeps the matrix sparse."""
        columns = np.empty((len(self.slots), len(table)), np.float32)
        used = self.encoder.levels.keys() & {slot.feature for slot in self.slots}
        codes = {name: self.encoder.codes(table, name) for name in used}
        for column, slot in zip(columns, self.slots, strict=True):
            if slot.level is None:
                # Trees ignore the scale, but without it traffic counts alone would pick SMOTE's neighbours.
                values = (numbers(table[slot.feature]) - slot.median) / slot.scale
                column[:] = np.where(np.isfinite(values), values, 0)
            else:  # level 0 is the mode, and its indicator is turned round
                column[:] = codes[slot.feature] == slot.level if slot.level else codes[slot.feature] > 0
        return csr_matrix(columns.T)


@dataclass(frozen=True)
class Design:
    """The structured columns, then the text's."""

    structured: ImputingEncoder
    text: Vocabulary | WordVectors | None

    def matrix(self, table: pa.Table, corpus: Corpus | None = None) -> csr_matrix:
        return with_text(self.structured.matrix(table), self.text, table, corpus)


@dataclass(frozen=True)
class PublishedModel:
    design: Design
    learner: Forest | Booster

    def probabilities(self, table: pa.Table) -> Floats:
        found = self.learner.probabilities(self.design.matrix(table))
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    def decide(self, probabilities: Floats) -> Labels:
        return probabilities.argmax(axis=1)


class Recipe:
    """Fits any of the nine models, sharing the steps that they have in common."""

    def __init__(self, training: Training, settings: InjurySettings) -> None:
        self.training, self.settings = training, settings
        self._prepared: dict[str, tuple[Design, csr_matrix, Labels]] = {}

    def fit(self, name: str) -> PublishedModel:
        from crashlake.injury.oversampling import oversample  # executors only score, and need no scikit-learn

        learner, _, text = name.replace("random_forest", "forest").partition("_")
        if text not in self._prepared:
            design = Design(self._selected, self._text(text))
            matrix = design.matrix(self.training.table, self.training.corpus)
            balanced = oversample(matrix, self.training.labels, len(self._selected.slots), self.training.seed)
            self._prepared[text] = (design, *balanced)
        design, matrix, labels = self._prepared[text]
        if learner == "forest":
            return PublishedModel(
                design, Forest.from_random_forest(self._random_forest(matrix, labels, len(labels)))
            )
        if learner == "adaboost":
            return PublishedModel(design, self._adaboost(matrix, labels))
        return PublishedModel(design, self._xgboost(design, matrix, labels))

    def importances(self) -> pd.DataFrame:
        """Each encoded feature's mean decrease in impurity, highest first."""
        encoded, importance = self.ranking
        levels = encoded.encoder.levels
        return pd.DataFrame(
            {
                "rank": np.arange(1, len(importance) + 1),
                "feature": [slot.feature for slot in encoded.slots],
                "level": [
                    None if slot.level is None else levels[slot.feature][slot.level] for slot in encoded.slots
                ],
                "importance": importance,
                "is_selected": np.arange(len(importance)) < self.settings.top_features,
            }
        )

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        return self.training.vocabulary(self.settings.max_terms)

    @cached_property
    def ranking(self) -> tuple[ImputingEncoder, Floats]:
        """The encoded features in order of importance, and their importances."""
        table = self.training.table
        encoded = ImputingEncoder.fit(table, self.training.features, self.settings.max_missing_share)
        rows_per_tree = min(len(table), _RANKING_ROWS)
        importance = self._random_forest(
            encoded.matrix(table), self.training.labels, rows_per_tree
        ).feature_importances_
        order = np.argsort(-importance, kind="stable")
        return replace(encoded, slots=[encoded.slots[slot] for slot in order]), importance[order]

    @property
    def _selected(self) -> ImputingEncoder:
        ranked, _ = self.ranking
        return replace(ranked, slots=ranked.slots[: self.settings.top_features])

    def _text(self, kind: str) -> Vocabulary | WordVectors | None:
        if not kind:
            return None
        if not self.vocabulary or not self.training.corpus:
            raise CrashlakeError(f"A {kind} model needs narratives, and the training rows have too few.")
        if kind == "tfidf":
            return self.vocabulary
        return WordVectors.fit(self.training.corpus, self.vocabulary, self.training.seed)

    def _random_forest(self, matrix: csr_matrix, labels: Labels, rows_per_tree: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        leaf = 1 + rows_per_tree // _MAX_LEAVES
        forest = RandomForestClassifier(
            self.settings.trees,
            min_samples_leaf=leaf,
            max_samples=rows_per_tree,
            n_jobs=-1,
            random_state=self.training.seed,
        )
        return forest.fit(_for_trees(matrix), labels)

    def _adaboost(self, matrix: csr_matrix, labels: Labels) -> Forest:
        from sklearn.ensemble import AdaBoostClassifier

        boost = AdaBoostClassifier(n_estimators=self.settings.trees, random_state=self.training.seed)
        return Forest.from_adaboost(boost.fit(_for_trees(matrix), labels))

    def _xgboost(self, design: Design, matrix: csr_matrix, labels: Labels) -> Booster:
        """XGBoost with the library's default rate, depth and penalties."""
        if on_spark := self.training.on_spark:
            defaults = BoosterSettings(
                max_trees=self.settings.trees,
                learning_rate=0.3,
                max_depth=6,
                min_child_weight=1,
                l2_penalty=1,
                column_sample=1,
            )
            # SMOTE needs every row's neighbours on one machine. Weights balance the classes instead.
            counts = np.bincount(self.training.labels)
            return on_spark(
                lambda table: (design.matrix(table), np.asarray(table[LABEL])),
                [False] * matrix.shape[1],
                defaults,
                (counts.mean() / counts).tolist(),
                is_sparse=True,
            )
        parameters = {
            "objective": "multi:softprob",
            "num_class": self.training.classes,
            "max_bin": HISTOGRAM_BINS,
            # Its threads wait for one another at every node, so it crawls if Spark's JVM takes one's core.
            "nthread": max(1, cpu_count() - 1),
        }
        if isinstance(design.text, Vocabulary):
            matrix = _coarse_terms(matrix, len(design.structured.slots))
        rows = xgboost.QuantileDMatrix(matrix, labels, max_bin=HISTOGRAM_BINS)
        return Booster(bytes(xgboost.train(parameters, rows, self.settings.trees).save_raw("json")))


def _coarse_terms(matrix: csr_matrix, first_term: int) -> csr_matrix:
    """Round TF-IDF down to powers of two, which leaves each of thousands of terms five bins to search.

    Splits then fall on those powers, so the trees treat unrounded values alike.
    """
    coarse, is_term = matrix.copy(), matrix.indices >= first_term
    coarse.data[is_term] = np.exp2(np.floor(np.log2(matrix.data[is_term].clip(min=2**-5))))
    return coarse


def _for_trees(matrix: csr_matrix) -> Any:
    """scikit-learn splits well-filled columns several times faster when they are dense."""
    return matrix.toarray(order="F") if matrix.nnz > 0.05 * np.prod(matrix.shape) else matrix.tocsc()
