"""The space that rows are clustered in: which columns count, and how much."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.clusters.kernels import Cells, Indices, Prototypes
from crashlake.clusters.settings import PrototypeSettings
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.learning.encoding import Encoder, Floats, Summary, numbers

# Every pass adds up each level in each prototype of each start, so the features share a budget.
MAX_LEVELS = 10_000


@dataclass(frozen=True)
class Space:
    """Levels and mismatch costs of the categorical features; origin and unit of the numeric."""

    levels: dict[str, list[str]]
    gamma: dict[str, float]
    scaling: dict[str, tuple[float, float]]

    @classmethod
    def fit(cls, summary: Summary, features: Sequence[str], settings: PrototypeSettings) -> "Space":
        """Features that have no value in any row are left out."""
        known = summary.encoder(features, _levels_each(summary, features)).levels
        levels = {name: found for name, found in known.items() if found}
        moments = {
            name: (mean, variance)
            for name, (mean, variance) in summary.moments.items()
            if name in features and not np.isnan(mean)
        }
        if not levels and not moments:
            raise CrashlakeError(f"No row has a value in any of {', '.join(features)}.")
        varying = {n: v for n, (mean, v) in moments.items() if v > 1e-24 * mean**2}
        units = {n: v**0.5 for n, v in varying.items()} if settings.standardize else {}
        scaling = {name: (mean, units.get(name, 1.0)) for name, (mean, _) in moments.items()}
        variances = [variance / scaling[name][1] ** 2 for name, variance in varying.items()]
        estimate = _balance(variances, [summary.level_weights[name] for name in levels])
        gamma = _gamma(settings.gamma, estimate, list(known))
        return cls(levels, {name: gamma[name] for name in levels}, scaling)

    @property
    def features(self) -> list[str]:
        return [*self.levels, *self.scaling]

    @cached_property
    def gammas(self) -> Floats:
        return np.array(list(self.gamma.values()), np.float64)

    @cached_property
    def offsets(self) -> Indices:
        """Where each feature's levels begin in `Totals.levels`, and last the width of that array.

        A slot before them takes the missing values, and one after them the unseen levels.
        """
        return 1 + np.cumsum([0, *(len(levels) + 2 for levels in self.levels.values())])

    def cells(self, table: pa.Table, weights: Floats | None = None) -> Cells:
        """The rows of `table`, encoded, in their order."""
        codes = np.empty((len(self.levels), len(table)), np.int16)
        for row, name in zip(codes, self.levels, strict=True):
            row[:] = self._encoder.codes(table, name)
        values = np.empty((len(self.scaling), len(table)))
        for scaled, (name, (mean, unit)) in zip(values, self.scaling.items(), strict=True):
            scaled[:] = (numbers(table[name]) - mean) / unit
        values[np.isinf(values)] = np.nan
        return Cells(codes, values, np.ones(len(table)) if weights is None else np.array(weights))

    def as_prototypes(self, cells: Cells) -> Prototypes:
        """Rows as prototypes. What a row lacks is filled with the commonest level or the mean."""
        level_counts = np.diff(self.offsets) - 2
        codes = cells.codes.T
        modes = np.where((codes < 0) | (codes >= level_counts), 0, codes)
        means = np.where(np.isnan(cells.values.T), 0.0, cells.values.T)
        return Prototypes(np.ascontiguousarray(modes, np.int16), np.ascontiguousarray(means))

    def decode(self, centres: Prototypes) -> pd.DataFrame:
        """Prototypes in the levels and units of the data."""
        columns: dict[str, Any] = {}
        for modes, (name, levels) in zip(centres.modes.T, self.levels.items(), strict=True):
            columns[name] = [levels[mode] for mode in modes]
        for means, (name, (mean, unit)) in zip(centres.means.T, self.scaling.items(), strict=True):
            columns[name] = mean + unit * means
        return pd.DataFrame(columns)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(list(self.levels), self.levels)


def _levels_each(summary: Summary, features: Sequence[str]) -> int:
    """The most levels that a feature may keep, if all together are to keep at most `MAX_LEVELS`."""
    counts = [len(levels) for name, levels in summary.level_weights.items() if name in features]
    return max(1, bisect(range(1, MAX_LEVELS + 1), MAX_LEVELS, key=lambda n: np.minimum(counts, n).sum()))


def _balance(variances: list[float], level_weights: list[dict[str, float]]) -> float:
    """The mean numeric variance over the mean chance that two rows differ in a category."""
    weights = [np.array(list(levels.values())) for levels in level_weights if len(levels) > 1]
    if not variances or not weights:
        return 1.0
    differences = [1 - np.square(levels / levels.sum()).sum() for levels in weights]
    return float(np.mean(variances) / np.mean(differences))


def _gamma(given: float | Mapping[str, float] | None, estimate: float, names: list[str]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, estimate if given is None else given)
    for name in given:
        if name not in names:
            raise unknown_name("categorical feature", name, names, "gamma")
    return {name: given.get(name, estimate) for name in names}
