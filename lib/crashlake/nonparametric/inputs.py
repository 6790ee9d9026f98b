"""Checks on what Python users pass to the estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.nonparametric.features import Array

Table = pd.DataFrame | ArrayLike


def as_frame(X: Table) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str)
    array = np.asarray(X, object)
    if array.ndim != 2:
        raise CrashlakeError("X must be a table or a dense 2D array, with a column for each feature.")
    return pd.DataFrame(array).infer_objects().add_prefix("x")


def as_fitted_frame(X: Table, names: Sequence[str]) -> pd.DataFrame:
    """Rows to predict. A table's columns are matched by name, and an array's by position."""
    frame = as_frame(X)
    if not isinstance(X, pd.DataFrame):
        if frame.shape[1] != len(names):
            raise CrashlakeError(f"X has {frame.shape[1]} columns, and the model has {len(names)}.")
        return frame.set_axis(list(names), axis="columns")
    for name in names:
        if name not in frame:
            raise unknown_name("column", name, frame.columns, "the rows to predict")
    return frame


def check_rows(frame: pd.DataFrame, outcome: NDArray[Any], weights: Array) -> None:
    if frame.columns.empty or frame.columns.has_duplicates:
        raise CrashlakeError("X needs at least one column, and no two with the same name.")
    if len(outcome) != len(frame) or weights.shape != (len(frame),):
        raise CrashlakeError("X, y and sample_weight must have the same number of rows.")
    if pd.isna(outcome).any():
        raise CrashlakeError("The outcome has missing values. Leave those rows out.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise CrashlakeError("Weights must be finite and not negative.")


def require_choice(option: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise unknown_name("value", value, get_args(choices), option)


def in_order(given: Mapping[str, float] | Sequence[float], names: list[str], option: str) -> Array:
    values = pd.Series(given, dtype=float)
    is_named = isinstance(given, Mapping | pd.Series)
    ordered = values.reindex(names) if is_named else values
    if len(values) != len(names) or ordered.isna().any():
        raise CrashlakeError(f"{option} needs one number for each of: {', '.join(names)}.")
    return np.asarray(ordered, float)
