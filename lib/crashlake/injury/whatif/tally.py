"""Score people under every scenario, and add up what the results need. Only sums leave the executors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from crashlake.injury.training import Labels
from crashlake.injury.whatif.model import Design, Effect, Regression
from crashlake.injury.whatif.stages import class_probabilities, class_slopes
from crashlake.injury.whatif.survey import Survey
from crashlake.learning.encoding import Encoder, Floats, numbers
from crashlake.learning.totals import Sums, add_up
from crashlake.learning.weights import WEIGHT


@dataclass(frozen=True)
class Groups:
    """Everyone, as group 0; then for each column its missing value, its values, and the rest."""

    encoder: Encoder

    @property
    def names(self) -> list[tuple[str, str]]:
        levels = self.encoder.levels
        return [
            ("", ""),
            *((name, value) for name in levels for value in ("(missing)", *levels[name], "(all others)")),
        ]

    def members(self, table: pa.Table) -> csr_matrix:
        """A row for each person, with their weight in the column of each group that they are in."""
        columns, first = [np.zeros(len(table), int)], 1
        for name, levels in self.encoder.levels.items():
            columns.append(first + 1 + self.encoder.codes(table, name))
            first += len(levels) + 2
        rows = np.tile(np.arange(len(table)), len(columns))
        return csr_matrix(
            (numbers(table[WEIGHT])[rows], (rows, np.concatenate(columns))), (len(table), first)
        )


@dataclass(frozen=True)
class WhatIfModel:
    classes: list[str]
    design: Design
    baseline: Regression
    effects: list[Effect]
    groups: Groups
    survey: Survey

    def tally(self, table: pa.Table) -> Sums:
        """Sums by group. A scenario's are named `<its position>.<sum>`, and are absent if nobody changed."""
        return add_up(self._parts(table))

    def _parts(self, table: pa.Table) -> Iterator[tuple[str, Floats]]:
        risk, members = self.design.risk(table), self.groups.members(table)
        before = self.design.matrix(table, risk).astype(float)
        baseline = class_probabilities(self.baseline.logits(before))
        yield "rows", np.array(len(table))
        yield "baseline", members.T @ baseline
        yield "labels", members.T @ _most_likely(baseline)
        for position, effect in enumerate(self.effects):
            for number, variant in enumerate(effect.plan.variants):
                rows, changed = effect.plan.apply(table, number)
                if len(rows):
                    after = self.design.matrix(changed, risk[rows]).astype(float)
                    people = (table.take(rows), changed)
                    parts = self._changes(effect, people, before[rows], after, members[rows] * variant.share)
                    yield from ((f"{position}.{name}", values) for name, values in parts.items())

    def _changes(
        self,
        effect: Effect,
        people: tuple[pa.Table, pa.Table],
        before: Floats,
        after: Floats,
        members: csr_matrix,
    ) -> Sums:
        encoded = [self.design.basis.encoder.matrix(rows) for rows in people]
        is_supported = np.all([support.covers(*encoded) for support in effect.supports], axis=0)
        moved, unmoved = (
            members.multiply(chosen[:, None]).T.tocsr() for chosen in (is_supported, ~is_supported)
        )
        old, new = effect.regression.inputs(before), effect.regression.inputs(after)
        old_logits, new_logits = effect.regression.logits(old), effect.regression.logits(new)
        change = class_probabilities(new_logits) - class_probabilities(old_logits)
        # The published way: hold every other column fixed, move everyone, and count labels.
        old_labels, new_labels = (
            _most_likely(class_probabilities(self.baseline.logits(rows))) for rows in (before, after)
        )
        parts = {
            "affected": moved @ np.ones(len(change)),
            "unsupported": unmoved @ np.ones(len(change)),
            "change": moved @ change,
            "unsupported_change": unmoved @ change,
            "label_change": members.T @ (new_labels - old_labels),
            "gradient": gradients(new, new_logits, moved) - gradients(old, old_logits, moved),
        }
        if self.survey.is_sample:
            units = self.survey.positions(people[0])
            by_unit = [self.survey.totals(units[row.indices], row.data, change[row.indices]) for row in moved]
            parts["unit_change"] = np.array(by_unit)
        return parts


def gradients(inputs: Floats, logits: Floats, members: csr_matrix) -> Floats:
    """The derivative of each group's expected counts in the coefficients: by group, coefficient and class."""
    slopes = class_slopes(logits)
    _, stages, classes = slopes.shape
    found = np.zeros((members.shape[0], stages * classes, inputs.shape[1]))
    for group in np.flatnonzero(members.getnnz(axis=1)):
        rows, weights = members[group].indices, members[group].data
        found[group] = (slopes[rows].reshape(len(rows), -1) * weights[:, None]).T @ inputs[rows]
    by_stage = found.reshape(-1, stages, classes, inputs.shape[1]).swapaxes(2, 3)
    return by_stage.reshape(members.shape[0], -1, classes)


def _most_likely(probabilities: Floats) -> Labels:
    return np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
