"""Run a what-if analysis on a Spark frame of people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from scipy.sparse import csr_matrix

from crashlake.injury.leakage import refuse_giveaways
from crashlake.injury.people import People, choose_features, population
from crashlake.injury.settings import Scenario, WhatIfSettings
from crashlake.injury.training import LABEL, SPLIT, Features
from crashlake.injury.whatif.model import Fitting
from crashlake.injury.whatif.plans import Plan, make_plans, with_new_values
from crashlake.injury.whatif.results import Results
from crashlake.injury.whatif.stages import class_probabilities
from crashlake.injury.whatif.survey import DESIGN_COLUMNS, UNIT, Survey
from crashlake.injury.whatif.tally import Groups, WhatIfModel, gradients
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import keep, require_columns
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.encoding import distinct, fit_encoder, numbers
from crashlake.learning.features import categorical_features, check_features
from crashlake.learning.splits import TEST
from crashlake.learning.totals import total
from crashlake.learning.weights import WEIGHT, weight_column


@dataclass(frozen=True)
class WhatIf:
    """The first three are the tables `whatif_results`, `whatif_breakdown` and `whatif_scenarios`."""

    results: pd.DataFrame
    breakdown: pd.DataFrame
    scenarios: pd.DataFrame
    test_counts: pd.DataFrame
    """By class: the count on test rows, what a fit without them expects, and the gap's standard error."""
    model: WhatIfModel
    unlabelled_share: float
    """Of the people who were counted, the share with no recorded severity."""


def what_if(
    frame: DataFrame,
    scenarios: Sequence[Scenario | Mapping[str, Any] | str] = ("published",),
    **settings: Any,
) -> WhatIf:
    """Estimate the scenarios on a frame of people with `crash_id` and `severity`.

    Other keywords are the settings of a study's `what_if` section.
    """
    checked = WhatIfSettings.model_validate({"scenarios": scenarios, **settings})
    return Analysis(frame, checked, "what_if").run()


class Analysis:
    """Making one checks the settings against the frame, and runs no action."""

    def __init__(self, frame: DataFrame, settings: WhatIfSettings, place: str) -> None:
        self.frame, self.settings, self.place = frame, settings, place
        derived = settings.rows.derive if settings.rows else {}
        refused = [*settings.drop, *marked(frame, Mark.OUTCOME), *marked(frame, Mark.PERSONAL)]
        self.plans = make_plans(frame, settings.scenarios, f"{place}.scenarios", derived, refused)
        usual = [name for name in frame.columns if name == "functional_class"]
        self.by = usual if settings.by is None else list(settings.by)
        require_columns(frame, self.by, f"{place}.by")
        if personal := set(self.by) & set(marked(frame, Mark.PERSONAL)):
            raise CrashlakeError(
                f"{place}.by: '{personal.pop()}' is a personal detail, and would be published."
            )
        if stories := [name for name in self.by if name.endswith("narrative")]:
            raise CrashlakeError(f"{place}.by: '{stories[0]}' is free text, and would be published.")
        self.is_sample = settings.weight is not None and (
            settings.weight != "sample_weight" or "sample_weight" in frame.columns
        )
        self.weight = weight_column(frame, settings.weight if self.is_sample else None, f"{place}.weight")
        self.features = self._features()

    def _features(self) -> Features:
        chosen = choose_features(self.frame, self.settings, self.place, self.settings.weight).names
        levers = list(dict.fromkeys(name for plan in self.plans for name in plan.levers))
        check_features(self.frame, levers, f"{self.place}.scenarios")
        if refused := sorted({*self.settings.drop, "severity"} & set(levers)):
            raise CrashlakeError(
                f"{self.place}.scenarios: a scenario sets '{refused[0]}', which is not a feature."
            )
        names = list(dict.fromkeys(chosen + levers))
        return Features(names, categorical_features(self.frame, names))

    def run(self, progress: Callable[[str], None] = lambda _: None) -> WhatIf:
        settings, features = self.settings, self.features
        progress("collecting the training rows")
        people, survey = self._people()
        table = self._training_table(people)
        refuse_giveaways(table, features, people.classes, settings.accept, self.place)
        plans = [_if_it_varies(plan, table) for plan in self.plans]
        possible = [plan for plan in plans if not plan.obstacle]

        def fit(rows: pa.Table) -> Fitting:
            return Fitting(rows, features, len(people.classes), possible, survey, settings.seed)

        progress("checking the model on test rows")
        is_test = pc.field(SPLIT) == TEST
        test_counts = _test_counts(fit(table.filter(~is_test)), table.filter(is_test), survey)
        progress("fitting the scenarios")
        fitting = fit(table)
        fitted = [fitting.effect(plan, self.by, settings.min_support) for plan in possible]
        effects, groups = [effect for effect, _ in fitted], Groups(fit_encoder(table, self.by, self.by))
        model = WhatIfModel(people.classes, fitting.design, fitting.baseline, effects, groups, survey)

        progress("scoring the scenarios")
        # Where the uninjured are not a class, a blank may mean unhurt, and would be scored as injured.
        counted = people.frame if "O" in people.classes else people.frame.where("severity IS NOT NULL")
        sums = total(
            with_new_values(counted.drop(SPLIT, LABEL), possible), model.tally, are_large=bool(self.by)
        )
        results = Results(model, [fit for _, fit in fitted], plans, sums, settings)
        unlabelled_share = float(1 - people.counts.to_numpy().sum() / sums["rows"])
        return WhatIf(
            *results.counts(),
            results.scenarios(),
            test_counts.set_axis(people.classes),
            model,
            unlabelled_share,
        )

    def _people(self) -> tuple[People, Survey]:
        columns = self.frame.columns
        needed = ["crash_id", "severity", *self.features.names, *self.by]
        needed += [name for plan in self.plans for name in plan.columns_read(columns)]
        needed += [name for name in DESIGN_COLUMNS if name in columns]
        everyone = population(self.frame, self.settings.include_uninjured)
        rows = keep(everyone.select(*map(quoted, dict.fromkeys(needed)), self.weight.alias(WEIGHT)))
        survey, unit = Survey.of(rows, self.is_sample, self.settings.seed, self.place)
        return People.split(rows.withColumn(UNIT, unit), self.settings.seed, self.place), survey

    def _training_table(self, people: People) -> pa.Table:
        """The labelled people. If they are too many, the common classes are thinned and weighted up."""
        shares = _thinning(people.counts.sum(axis=1), self.settings.max_local_rows)
        table = people.sample([*self.features.names, *self.by, WEIGHT, UNIT], shares.tolist())
        weights = numbers(table[WEIGHT]) / shares.to_numpy()[table[LABEL]]
        if not weights.any():
            raise CrashlakeError(f"{self.place}.weight: no labelled person has a weight above zero.")
        return table.drop_columns(WEIGHT).append_column(WEIGHT, pa.array(weights))


def _thinning(sizes: pd.Series, limit: int) -> pd.Series:
    """The share of each class to keep, when every class is cut to the same largest size."""
    ordered = np.sort(sizes.to_numpy())
    caps = (limit - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    return (caps.max() / sizes).clip(upper=1)


def _if_it_varies(plan: Plan, table: pa.Table) -> Plan:
    for name in plan.levers:
        if len(distinct(table[name])[0]) < 2:
            return replace(
                plan, obstacle=f"Among people whose injury is known, {name} is empty or never varies."
            )
    for name in set(plan.conditions) & set(table.column_names):
        if table[name].null_count == len(table):
            return replace(plan, obstacle=f"The column {name} is empty.")
    return plan


def _test_counts(fitting: Fitting, test: pa.Table, survey: Survey) -> pd.DataFrame:
    inputs = fitting.design.matrix(test, fitting.design.risk(test)).astype(float)
    logits, weights = fitting.baseline.logits(inputs), numbers(test[WEIGHT])
    expected = class_probabilities(logits)
    observed = np.eye(expected.shape[1])[test[LABEL]]
    deviations = survey.deviations(survey.totals(survey.positions(test), weights, observed - expected))
    gradient = gradients(inputs, logits, csr_matrix(weights))[0]
    variance = (deviations**2).sum(axis=0) + fitting.baseline_fit.covariance(gradient).diagonal()
    return pd.DataFrame(
        {
            "count": weights @ observed,
            "expected_count": weights @ expected,
            "standard_error": np.sqrt(variance),
        }
    )
