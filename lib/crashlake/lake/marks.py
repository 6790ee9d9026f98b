"""Facts about a column that travel with it, as Spark column metadata."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Mark(StrEnum):
    KEY = "key"
    OUTCOME = "gives_away_outcome"
    PERSONAL = "personal"
    CARDINAL = "cardinal_side_only"


def marked(frame: DataFrame, mark: Mark) -> list[str]:
    """Names of the columns that carry `mark`."""
    return [field.name for field in frame.schema if field.metadata.get(mark)]


def mark_only(frame: DataFrame, mark: Mark, names: Iterable[str]) -> DataFrame:
    """Put `mark` on the named columns and take it off the others."""
    wanted = set(names)
    for field in frame.schema:
        if bool(field.metadata.get(mark)) != (field.name in wanted):
            frame = frame.withMetadata(field.name, {**field.metadata, mark.value: field.name in wanted})
    return frame
