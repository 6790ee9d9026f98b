"""Checks on the columns that a study offers to a model."""

from collections import Counter
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import BooleanType, NumericType, StringType

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import columns_used, expression, require_columns
from crashlake.lake.marks import Mark, marked
from crashlake.lake.settings import Rows
from crashlake.lake.table import quoted

REFUSALS = {
    Mark.OUTCOME: "gives away the outcome, so a model that uses it explains nothing",
    Mark.PERSONAL: "is a personal detail, and its values would appear in the results",
}


def check_features(frame: DataFrame, features: Sequence[str], place: str) -> None:
    """Refuse features that are absent, repeated, of no usable type or marked. Runs no action."""
    if not features:
        raise CrashlakeError(f"{place}: name at least one column.")
    require_columns(frame, features, place)
    for name, count in Counter(features).items():
        if count > 1:
            raise CrashlakeError(f"{place}: '{name}' is listed {count} times. List it once.")
        kind = frame.schema[name].dataType
        if not isinstance(kind, NumericType | StringType | BooleanType):
            raise CrashlakeError(
                f"{place}: '{name}' is of type {kind.simpleString()}. "
                "Derive a number, a text or a boolean from it."
            )
        if isinstance(kind, StringType) and name.endswith("narrative"):
            raise CrashlakeError(
                f"{place}: '{name}' is free text, which would appear in the results. Remove it."
            )
    for mark, reason in REFUSALS.items():
        for name in marked(frame, mark):
            if name in features:
                raise CrashlakeError(f"{place}: '{name}' {reason}. Remove it from the features.")


def categorical_features(frame: DataFrame, features: Sequence[str], codes: Collection[str] = ()) -> list[str]:
    """The features that are text or boolean, and the numeric ones that are named as `codes`."""
    return [
        name for name in features if name in codes or not isinstance(frame.schema[name].dataType, NumericType)
    ]


def outcome_column(frame: DataFrame, sql: str, rows: Rows, features: Sequence[str], place: str) -> Column:
    """A yes-or-no outcome. No feature may share a source with it, directly or through `rows.derive`."""

    def sources(of: str) -> set[str]:
        names = set(columns_used(of, frame.columns))
        for name, definition in reversed(rows.derive.items()):
            names |= set(columns_used(definition, frame.columns) if name in names else ())
        return names

    outcome = expression(frame, sql, f"{place}.outcome")
    if frame.select(outcome).schema[0].dataType != BooleanType():
        raise CrashlakeError(f"{place}.outcome: `{sql}` must be true or false.")
    for name in features:
        if sources(sql) & sources(quoted(name)):
            raise CrashlakeError(
                f"{place}.features: '{name}' shares its source with the outcome, and so gives it away. "
                "Remove it from the features."
            )
    return outcome
