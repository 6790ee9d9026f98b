"""Turns a table's columns into points: one number per feature, with levels as positions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crashlake.lake.errors import CrashlakeError, unknown_name

Array = NDArray[np.float64]
Positions = NDArray[np.intp]
Kind = Literal["continuous", "unordered", "ordered"]

MISSING = "(missing)"
UNSEEN = -1
MAX_LEVELS = 500


@dataclass(frozen=True)
class Feature:
    """One coordinate of a point."""

    column: str
    kind: Kind
    levels: tuple[str, ...] = ()
    typical: float = 0.0
    """The median value or position; for an unordered feature, its commonest level's position."""
    scale: float = 0.0
    """The standard deviation of the values or positions; zero for a constant."""
    marks_gaps: bool = False
    """Whether this says only that the column is missing, beside the feature that holds its values."""

    @property
    def name(self) -> str:
        return f"{self.column}_is_missing" if self.marks_gaps else self.column

    def encode(self, values: pd.Series) -> Array:
        if self.marks_gaps:
            return values.isna().to_numpy().astype(float)
        if self.kind == "continuous":
            return np.nan_to_num(_numbers(values), nan=self.typical)
        positions = _positions(values, self.levels)
        if self.kind == "ordered":
            positions[values.isna().to_numpy()] = self.typical
        return positions


def describe_features(
    frame: pd.DataFrame,
    weights: Array,
    unordered: Collection[str] = (),
    ordered: Mapping[str, Sequence[Any]] | None = None,
) -> tuple[Feature, ...]:
    """Learns each column's kind, levels and scale.

    Missing is a level of an unordered feature. Elsewhere a gap takes the median, and an added
    `<column>_is_missing` feature lets each model tell those rows from the rest.
    """
    ordered = ordered or {}
    for name in (*unordered, *ordered):
        if name not in frame:
            raise unknown_name("feature", str(name), frame.columns, "unordered or ordered")
    features, gaps = [], []
    for column in frame.columns:
        values = frame[column]
        if column in ordered:
            feature = _describe_ordered(values, weights, ordered[column])
        elif isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
            feature = _describe_ordered(values, weights, list(values.dtype.categories))
        elif column not in unordered and _is_quantity(values):
            feature = Feature(column, "continuous", (), *_spread(_numbers(values), weights))
        else:
            feature = _describe_unordered(values, weights)
        features.append(feature)
        is_missing = values.isna().to_numpy().astype(float)
        if feature.kind != "unordered" and 0 < is_missing.mean() < 1:
            spread = _spread(is_missing, weights)
            gaps.append(Feature(feature.column, "unordered", ("false", "true"), *spread, True))
    return (*features, *gaps)


def encode(features: Sequence[Feature], frame: pd.DataFrame) -> Array:
    """One point for each row. A level that the features never saw becomes `UNSEEN`."""
    return np.column_stack([feature.encode(frame[feature.column]) for feature in features])


def label(value: Any) -> str:
    """A level as text, the same whether or not gaps have turned its column into floats."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def quantiles(values: Array, weights: Array, shares: Sequence[float]) -> Array:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return values[order[np.searchsorted(reached, np.asarray(shares) * reached[-1])]]


def _is_quantity(values: pd.Series) -> bool:
    """Numbers are quantities, unless they are the 0 and 1 of a flag."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal")
    return pd.api.types.infer_dtype(values) in kinds and set(values.dropna().unique()) != {0, 1}


def _numbers(values: pd.Series) -> Array:
    try:
        numbers = values.to_numpy(float, na_value=np.nan)
    except ValueError as error:
        raise CrashlakeError(f"Feature '{values.name}' must hold numbers: {error}.") from error
    if np.isinf(numbers).any():
        raise CrashlakeError(f"Feature '{values.name}' has infinite values. Set them to null.")
    return numbers


def _labels(values: pd.Series) -> tuple[Positions, list[str]]:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, [MISSING if pd.isna(value) else label(value) for value in distinct]


def _positions(values: pd.Series, levels: Sequence[str]) -> Array:
    codes, labels = _labels(values)
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(text, UNSEEN) for text in labels], float)[codes]


def _spread(values: Array, weights: Array) -> tuple[float, float]:
    """The weighted median and standard deviation of the values that are present."""
    is_present = ~np.isnan(values)
    values, weights = values[is_present], weights[is_present]
    if len(values) == 0:
        return 0.0, 0.0
    median = float(quantiles(values, weights, [0.5])[0])
    return median, float(np.sqrt(np.cov(values - median, aweights=weights, bias=True)))


def _describe_unordered(values: pd.Series, weights: Array) -> Feature:
    codes, labels = _labels(values)
    if len(labels) > MAX_LEVELS:
        raise CrashlakeError(
            f"Feature '{values.name}' has {len(labels):,} levels, and the limit is {MAX_LEVELS}. "
            "Group its levels, or leave it out if it is an identifier."
        )
    totals = pd.Series(np.bincount(codes, weights), labels).groupby(level=0).sum()
    # The first level is the linear models' reference: "false" or "0", or else the commonest.
    levels = tuple(sorted(totals.index, key=lambda level: (level not in ("false", "0"), -totals[level])))
    scale = _spread(_positions(values, levels), weights)[1]
    return Feature(str(values.name), "unordered", levels, levels.index(totals.idxmax()), scale)


def _describe_ordered(values: pd.Series, weights: Array, order: Sequence[Any]) -> Feature:
    levels = tuple(map(label, order))
    for text in _labels(values.dropna())[1]:
        if text not in levels:
            raise unknown_name("level", text, levels, f"the order given for '{values.name}'")
    positions = np.where(values.isna(), np.nan, _positions(values, levels))
    return Feature(str(values.name), "ordered", levels, *_spread(positions, weights))
