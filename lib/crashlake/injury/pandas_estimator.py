"""The severity models with scikit-learn's interface."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from crashlake.injury.comparison import Candidates, make_reader
from crashlake.injury.leakage import refuse_giveaways
from crashlake.injury.settings import InjurySettings, ModelName
from crashlake.injury.training import FOLD, FOLDS, LABEL, SEVERITIES, Features, Labels, Training
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.learning.encoding import Floats


class SeverityClassifier(ClassifierMixin, BaseEstimator):
    """One of the ten models, on a pandas frame with labels K, A, B, C or O.

    Every column is a feature, except the `narrative` and `vehicle_number`, which says which of
    the narrative's vehicles the person was in. `accept` lists features to keep even though they
    nearly determine a class.
    """

    def __init__(
        self,
        model: ModelName = "tuned",
        *,
        narrative: str = "narrative",
        mask_outcome_words: bool = True,
        accept: Sequence[str] = (),
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.narrative = narrative
        self.mask_outcome_words = mask_outcome_words
        self.accept = accept
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any, groups: Any = None) -> Self:
        """`groups` names each person's crash. By default, people who share a narrative share a crash."""
        settings = InjurySettings(models=[self.model], narrative=self.narrative)
        found = set(y)
        classes = [name for name in SEVERITIES if name in found]
        if len(classes) < max(len(found), 2):
            raise CrashlakeError(
                f"y needs two or more of K, A, B, C and O, and no other value. It has {found}."
            )
        if groups is None and self.narrative in X:
            groups = X[self.narrative].mask(X[self.narrative] == "")
        crashes, _ = pd.factorize(np.arange(len(X)) if groups is None else np.asarray(groups))
        crashes = np.where(crashes < 0, np.arange(len(X)), crashes)
        folds = np.random.default_rng(self.random_state).permutation(len(X))[crashes] % FOLDS
        labels = pd.Index(classes).get_indexer(pd.Index(y))
        table = pa.Table.from_pandas(X.assign(**{FOLD: folds, LABEL: labels}), preserve_index=False)

        names = [name for name in X.columns if name not in (self.narrative, "vehicle_number")]
        numeric = X.select_dtypes("number").columns
        features = Features(names, [name for name in names if name not in numeric])
        refuse_giveaways(table, features, classes, self.accept, "SeverityClassifier")
        reader = make_reader(settings, X.columns, masked=self.mask_outcome_words)
        training = Training(table, features, len(classes), reader, self.random_state)
        self.model_ = Candidates(training, classes, settings).fit(self.model)
        self.classes_ = np.sort(classes)
        return self

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """A column for each of `classes_`, which are in alphabetical order as scikit-learn expects."""
        return self._probabilities(X)[:, np.argsort(self.model_.classes)]

    def predict(self, X: pd.DataFrame) -> Labels:
        """The tuned model's labels maximise macro-F1, so they are not always the most likely."""
        probabilities = self._probabilities(X)
        return np.array(self.model_.classes)[self.model_.fitted.decide(probabilities)]

    def _probabilities(self, X: pd.DataFrame) -> Floats:
        check_is_fitted(self)
        for name in self.model_.columns:
            if name not in X:
                raise unknown_name("column", name, X.columns, "SeverityClassifier")
        return self.model_.fitted.probabilities(
            pa.Table.from_pandas(X[self.model_.columns], preserve_index=False)
        )
