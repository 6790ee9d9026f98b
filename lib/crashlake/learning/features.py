"""Checks on the columns that a study offers to a model."""

from collections import Counter
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql.types import BooleanType, NumericType, StringType

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import require_columns
from crashlake.lake.marks import Mark, marked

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
    for mark, reason in REFUSALS.items():
        for name in marked(frame, mark):
            if name in features:
                raise CrashlakeError(f"{place}: '{name}' {reason}. Remove it from the features.")


def categorical_features(frame: DataFrame, features: Sequence[str], codes: Collection[str] = ()) -> list[str]:
    """The features that are text or boolean, and the numeric ones that are named as `codes`."""
    return [
        name for name in features if name in codes or not isinstance(frame.schema[name].dataType, NumericType)
    ]
