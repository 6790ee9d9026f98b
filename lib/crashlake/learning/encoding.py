"""Columns as numbers: categories become codes, and unknown values stay unknown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crashlake.lake.errors import CrashlakeError
from crashlake.learning.arrow_tables import add_weights

MISSING = -1
BOOSTER_LEVELS = 250
# A column with more levels than this is an identifier or free text.
MOST_LEVELS = 50_000

Floats = NDArray[np.float64]


def numbers(column: pa.ChunkedArray) -> Floats:
    """A numeric column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(), dtype=np.float64)


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.integer]]:
    """A column's values as text, and each row's position among them: one past the end if null."""
    values = column.combine_chunks()
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    coded = pc.dictionary_encode(values)
    labels = coded.dictionary.cast(pa.string())
    if pa.types.is_floating(coded.dictionary.type):
        # pandas turns whole numbers into floats where some are missing. They must keep their text.
        found = coded.dictionary.to_numpy()
        is_whole = (found == np.trunc(found)) & (np.abs(found) < 2.0**63)
        whole = pa.array(np.where(is_whole, found, 0).astype(np.int64)).cast(pa.string())
        labels = pc.if_else(is_whole, whole, labels)
    return labels, coded.indices.cast(pa.int32()).fill_null(len(labels)).to_numpy()


@dataclass(frozen=True)
class Encoder:
    """Turns Arrow tables into matrices. `dataclasses.asdict` gives its JSON form."""

    features: list[str]
    levels: dict[str, list[str]]
    """The known levels of each categorical feature, commonest first."""

    @property
    def is_categorical(self) -> list[bool]:
        return [name in self.levels for name in self.features]

    def codes(self, table: pa.Table, name: str) -> NDArray[np.int32]:
        """Each row's level: `MISSING` if null, and one past the last level if never seen."""
        labels, positions = distinct(table[name])
        known = pc.index_in(labels, value_set=self._level_arrays[name])
        lookup = np.append(known.fill_null(len(self.levels[name])).to_numpy(), MISSING)
        return lookup.astype(np.int32)[positions]

    def matrix(self, table: pa.Table) -> NDArray[np.float32]:
        """The boosters' input, in which nulls, infinities and unseen levels are NaN."""
        columns = np.empty((len(self.features), len(table)), np.float32)
        for column, name in zip(columns, self.features, strict=True):
            if name in self.levels:
                column[:] = self.codes(table, name)
                column[(column == MISSING) | (column == len(self.levels[name]))] = np.nan
            else:
                column[:] = numbers(table[name])
                column[np.isinf(column)] = np.nan
        return np.ascontiguousarray(columns.T)

    @cached_property
    def _level_arrays(self) -> dict[str, pa.Array]:
        return {name: pa.array(levels, pa.string()) for name, levels in self.levels.items()}


@dataclass(frozen=True)
class Summary:
    """What one pass over the training rows learns about each feature."""

    features: list[str]
    level_weights: dict[str, dict[str, float]]
    """The weight of each level of each categorical feature, commonest first."""
    moments: dict[str, tuple[float, float]]
    """The mean and variance of each numeric feature, NaN if it has no values."""

    @classmethod
    def from_parts(cls, parts: pa.Table, features: Sequence[str], categorical: Collection[str]) -> "Summary":
        """Merge the results of `summarise` on several tables."""
        weights: dict[str, dict[str, float]] = {n: {} for n in features if n in categorical}
        pieces: dict[str, list[tuple[float, ...]]] = {n: [] for n in features if n not in weights}
        for name, level, mean, variance, weight in zip(*merge_parts(parts).to_pydict().values(), strict=True):
            if name in weights:
                weights[name][level] = weight
            else:
                pieces[name].append((mean, variance, weight))
        return cls(
            list(features),
            {name: _commonest_first(found) for name, found in weights.items()},
            {name: _merge_moments(name, found) for name, found in pieces.items()},
        )

    def encoder(self, features: Sequence[str] | None = None, max_levels: int = BOOSTER_LEVELS) -> Encoder:
        """An encoder that knows the commonest `max_levels` levels of each feature."""
        names = list(features or self.features)
        weights = self.level_weights
        return Encoder(names, {n: list(weights[n])[:max_levels] for n in names if n in weights})


def summarise(
    table: pa.Table, features: Sequence[str], categorical: Collection[str], weights: Floats
) -> pa.Table:
    """One table's part of a `Summary`: a row for each level, and one for each numeric feature."""
    parts = [_PARTS.empty_table()]
    for name in features:
        levels, *sums = (_weigh_levels if name in categorical else _moments)(table[name], weights)
        parts.append(pa.table([pa.repeat(name, len(levels)), levels, *sums], schema=_PARTS))
    return pa.concat_tables(parts)


def merge_parts(parts: pa.Table) -> pa.Table:
    """Add up the levels in results of `summarise`, and refuse a feature that has too many."""
    merged = add_weights(parts)
    for feature in pc.value_counts(merged["feature"].filter(merged["level"].is_valid())).to_pylist():
        if feature["counts"] > MOST_LEVELS:
            raise CrashlakeError(
                f"Feature '{feature['values']}' has over {MOST_LEVELS:,} levels. Group them, or drop it."
            )
    return merged


def fit_encoder(
    table: pa.Table,
    features: Sequence[str],
    categorical: Collection[str],
    max_levels: int = BOOSTER_LEVELS,
) -> Encoder:
    """Learn the levels from training rows that are on this machine."""
    parts = summarise(table, features, categorical, np.ones(len(table)))
    return Summary.from_parts(parts, features, categorical).encoder(max_levels=max_levels)


_PARTS = pa.schema(
    [("feature", pa.string()), ("level", pa.string())]
    + [(name, pa.float64()) for name in ("mean", "variance", "weight")]
)


def _weigh_levels(column: pa.ChunkedArray, weights: Floats) -> tuple[pa.Array, ...]:
    labels, positions = distinct(column)
    totals = np.bincount(positions, weights, len(labels) + 1)[:-1]
    no_moment = pa.nulls(np.count_nonzero(totals), pa.float64())
    return labels.filter(totals > 0), no_moment, no_moment, pa.array(totals[totals > 0], pa.float64())


def _moments(column: pa.ChunkedArray, weights: Floats) -> tuple[list[float | None], ...]:
    values = numbers(column)
    is_known = ~np.isnan(values) & (weights > 0)
    values, weights = values[is_known], weights[is_known]
    if not len(values):
        return [], [], [], []
    with np.errstate(invalid="ignore"):
        mean = np.average(values, weights=weights)
        return [None], [mean], [np.average((values - mean) ** 2, weights=weights)], [weights.sum()]


def _commonest_first(weights: dict[str, float]) -> dict[str, float]:
    # Rounding keeps the order of equal weights free of the order in which they were added.
    return dict(sorted(weights.items(), key=lambda item: (-float(f"{item[1]:.9e}"), item[0])))


def _merge_moments(name: str, pieces: list[tuple[float, ...]]) -> tuple[float, float]:
    if not pieces:
        return np.nan, np.nan
    if not np.isfinite(pieces).all():
        raise CrashlakeError(f"Feature '{name}' has infinite values. Make them null, or cap them.")
    means, variances, weights = np.array(sorted(pieces)).T
    mean = np.average(means, weights=weights)
    return float(mean), float(np.average(variances + (means - mean) ** 2, weights=weights))
