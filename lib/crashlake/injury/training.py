"""What every severity model is trained from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crashlake.injury.corpus import Corpus
from crashlake.injury.narratives import Reader
from crashlake.injury.terms import Vocabulary
from crashlake.learning.boosters import Booster, Matrix
from crashlake.learning.encoding import Encoder, Summary, summarise
from crashlake.learning.settings import BoosterSettings

SEVERITIES = ("O", "C", "B", "A", "K")
SPLIT, FOLD, LABEL = "_split", "_fold", "_label"
# Folds divide the training crashes, so that a model can be judged on rows that it has not seen.
FOLDS = 4
_MIN_LEVEL_ROWS, _LONGEST_LEVEL = 5, 120

Labels = NDArray[Any]
Examples = Callable[[pa.Table], tuple[Matrix, Labels]]
"""Turns people into a booster's rows and labels: one row for each person, or several in a run."""


@dataclass(frozen=True)
class Features:
    names: list[str]
    categorical: list[str]

    def encoder(self, table: pa.Table, max_levels: int, exact: Collection[str] = ()) -> Encoder:
        """Rare or long values may be someone's name or story, and are levels only in `exact` features."""
        parts = summarise(table, self.names, self.categorical, np.ones(len(table)))
        levels = {
            name: [
                v
                for v, rows in found.items()
                if name in exact or (rows >= _MIN_LEVEL_ROWS and len(v) <= _LONGEST_LEVEL)
            ]
            for name, found in Summary.from_parts(parts, self.names, self.categorical).level_weights.items()
        }
        return Encoder(self.names, {name: found[:max_levels] for name, found in levels.items()})


class SparkTrainer(Protocol):
    """Trains a booster on all the training rows, where they lie. Fold 0 decides when to stop."""

    def __call__(
        self,
        examples: Examples,
        is_categorical: Sequence[bool],
        settings: BoosterSettings,
        class_weights: Sequence[float],
        *,
        is_sparse: bool,
    ) -> Booster: ...


@dataclass(frozen=True)
class Training:
    """Training rows on this machine: all of them, or a sample if there is an `on_spark`."""

    table: pa.Table
    features: Features
    classes: int
    reader: Reader | None
    seed: int
    on_spark: SparkTrainer | None = None

    @cached_property
    def corpus(self) -> Corpus | None:
        """The narratives, read once for all the models."""
        return self.reader.read(self.table) if self.reader else None

    def vocabulary(self, max_terms: int, as_occupant: bool = False) -> Vocabulary | None:
        """None where there are no narratives to speak of."""
        if not self.reader or not self.corpus:
            return None
        vocabulary = Vocabulary.fit(self.corpus, self.reader, max_terms, as_occupant)
        return vocabulary if vocabulary.terms else None

    @property
    def labels(self) -> Labels:
        return np.asarray(self.table[LABEL])

    @property
    def folds(self) -> Labels:
        return np.asarray(self.table[FOLD])
