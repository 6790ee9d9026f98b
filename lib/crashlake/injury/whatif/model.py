"""The what-if model: a boosted background risk, and on top of it one logit for each scenario.

A booster shrinks the very effects that a scenario asks about, and cannot say by how much. So it
sees only the background, which no scenario touches, and the levers are left to a regression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crashlake.injury.basis import MAX_LEVELS, Basis
from crashlake.injury.storage import Array
from crashlake.injury.training import FOLD, FOLDS, LABEL, Features, Labels
from crashlake.injury.whatif.plans import Plan
from crashlake.injury.whatif.stages import Outcomes, StageFit, fit_stages
from crashlake.injury.whatif.support import Support
from crashlake.injury.whatif.survey import Survey
from crashlake.learning.boosters import Booster, TrainingRows, train_local
from crashlake.learning.encoding import Encoder, Floats, numbers
from crashlake.learning.settings import BoosterSettings
from crashlake.learning.weights import WEIGHT

BOOSTER = BoosterSettings(max_trees=80, learning_rate=0.2, patience=5, min_child_weight=5)
# Prior standard deviations, on the logit scale: of a coefficient's mean, and of a stage's departure from it.
FREE, LEVER, OTHER, BEND, INTERACTION = (10, 10), (2, 0.5), (0.7, 0.2), (0.3, 0.1), (0.2, 0.1)
# A column with more levels than this does not modify a lever's effect.
MAX_MODIFIER_COLUMNS = 12
_INTERCEPT, _RISK, _FIRST_TERM = range(3)


@dataclass(frozen=True)
class Design:
    """Turns people into a row: a constant, their background risk, and the basis."""

    basis: Basis
    background: Encoder
    boosters: list[Booster]
    """One for each fold, trained without it."""
    mean_risk: float

    @classmethod
    def fit(cls, table: pa.Table, features: Features, plans: Sequence[Plan], seed: int) -> "Design":
        levers = {name for plan in plans for name in plan.changed}
        touched = levers.union(*(plan.downstream for plan in plans))
        background = replace(features, names=[name for name in features.names if name not in touched])
        encoder, boosters = background.encoder(table, MAX_LEVELS), []
        if background.names:
            labels, weights = np.asarray(table[LABEL]), numbers(table[WEIGHT])
            matrix, folds = encoder.matrix(table), np.asarray(table[FOLD])
            for fold in range(FOLDS):
                rows = TrainingRows(matrix, labels / labels.max(), folds == fold, weights / weights.mean())
                boosters.append(train_local(rows, encoder.is_categorical, BOOSTER, seed=seed))
        design = cls(Basis.fit(table, features, levers), encoder, boosters, 0.0)
        return replace(design, mean_risk=float(design.risk(table).mean()))

    def risk(self, table: pa.Table) -> Floats:
        matrix, folds, risk = self.background.matrix(table), np.asarray(table[FOLD]), np.zeros(len(table))
        for fold, booster in enumerate(self.boosters):
            if (in_fold := folds == fold).any():
                risk[in_fold] = booster.margins(matrix[in_fold]) - self.mean_risk
        return risk

    def matrix(self, table: pa.Table, risk: Floats) -> NDArray[np.float32]:
        leading = np.column_stack([np.ones(len(table)), risk]).astype(np.float32)
        return np.ascontiguousarray(np.hstack([leading, self.basis.matrix(table)]))

    def columns_of(
        self, features: Sequence[str], kinds: Sequence[str] = ("level", "line", "bend", "missing")
    ) -> Labels:
        chosen = [term.feature in features and term.kind in kinds for term in self.basis.terms]
        return _FIRST_TERM + np.flatnonzero(chosen)


@dataclass(frozen=True)
class Regression:
    """A stage model on some columns of the design, and on products of pairs of them."""

    columns: Array
    pairs: Array
    coefficients: Array

    def inputs(self, design_rows: NDArray[Any]) -> NDArray[Any]:
        first, second = self.pairs.T
        return np.hstack(
            [design_rows.take(self.columns, axis=1), design_rows[:, first] * design_rows[:, second]]
        )

    def logits(self, inputs: Floats) -> Floats:
        return inputs @ self.coefficients.T


@dataclass(frozen=True)
class Effect:
    plan: Plan
    regression: Regression
    supports: list[Support]


class Fitting:
    """Fits the baseline and the scenarios' regressions to one table of labelled people."""

    def __init__(
        self,
        table: pa.Table,
        features: Features,
        classes: int,
        plans: Sequence[Plan],
        survey: Survey,
        seed: int,
    ) -> None:
        self.table = table = table.sort_by([(LABEL, "descending")])
        self.design = Design.fit(table, features, plans, seed)
        self._matrix = self.design.matrix(table, self.design.risk(table))
        labels, weights = np.asarray(table[LABEL]), numbers(table[WEIGHT])
        self._outcomes = Outcomes(labels, weights, survey.positions(table), survey, classes - 1)

        self._priors = np.array(
            [FREE, OTHER, *(BEND if t.kind == "bend" else OTHER for t in self.design.basis.terms)]
        )
        levers = [name for plan in plans for name in plan.changed]
        self._priors[self.design.columns_of(levers, ("level", "line", "missing"))] = LEVER
        fit = fit_stages(self._matrix, self._outcomes, self._priors)
        self.baseline = Regression(np.arange(len(self._priors)), np.empty((0, 2), int), fit.coefficients)
        self.baseline_fit = fit

    @cached_property
    def _encoded(self) -> NDArray[np.float32]:
        return self.design.basis.encoder.matrix(self.table)

    def effect(self, plan: Plan, modifiers: Sequence[str], min_support: int) -> tuple[Effect, StageFit]:
        """A scenario's model, and the fit that knows its uncertainty.

        Leaving the downstream columns out lets them change with the levers, as they would.
        """
        design, encoder = self.design, self.design.basis.encoder
        dropped = design.columns_of(plan.downstream)
        columns = np.setdiff1d(self.baseline.columns, dropped)
        held = [name for name in encoder.features if name not in {*plan.downstream, *plan.changed}]
        blocks = [
            design.columns_of([name], ("level", "line"))
            for name in held
            if name in {*modifiers, *plan.conditions}
        ]
        partners = [
            _RISK,
            *(column for block in blocks if len(block) <= MAX_MODIFIER_COLUMNS for column in block),
        ]
        pairs = np.array(
            [(a, b) for a in design.columns_of(plan.levers, ("level", "line")) for b in partners], int
        )
        regression = Regression(columns, pairs.reshape(-1, 2), np.empty(0))

        priors = np.vstack([self._priors[columns], np.tile(INTERACTION, (len(pairs), 1))])
        start = np.pad(self.baseline_fit.without(dropped)[:, columns], ((0, 0), (0, len(pairs))))
        fit = fit_stages(regression.inputs(self._matrix), self._outcomes, priors, start)
        supports = [Support.fit(self._encoded, encoder, lever, held, min_support) for lever in plan.levers]
        return Effect(plan, replace(regression, coefficients=fit.coefficients), supports), fit
