"""The rows of a scenario study, with their outcome, weight and split, ready for many passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.clusters.settings import ClusterSettings
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import key_fraction, require_columns
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.encoding import distinct
from crashlake.learning.features import check_features, outcome_column
from crashlake.learning.splits import split_column
from crashlake.learning.weights import WEIGHT, weight_column

OUTCOME, SPLIT, CLUSTER, DISTANCE = "_outcome", "_split", "_cluster", "_distance"
# Uniform numbers, fixed by the row's key and by its group in the split. Samples are cut from them.
DRAW, GROUP = "_draw", "_group"
# Log odds by the pooled model, and by the model of the row's cluster.
POOLED, OWN = "_pooled", "_own"

CRASH_ID, YEAR = "crash_id", "year"


@dataclass(frozen=True)
class Coverage:
    """How many rows there are, and which features have no value in a whole year."""

    rows: int
    lacking: dict[str, list[Any]]
    """The years, by feature. A table with no `year` column counts as the one year None."""


def select_cases(rows: DataFrame, settings: ClusterSettings, place: str) -> DataFrame:
    """The key, the features and the columns named above. Checks the settings; runs no action."""
    check_features(rows, settings.features, f"{place}.features")
    keys = marked(rows, Mark.KEY)
    if not keys:
        raise CrashlakeError(f"{place}.rows: the table has no key. Name one with one_per.")
    group = settings.split_by or ([CRASH_ID] if CRASH_ID in rows.columns else keys)
    require_columns(rows, group, f"{place}.split_by")
    outcome = outcome_column(rows, settings.outcome, settings.rows, settings.features, place)
    validation = settings.validation_share * (1 - settings.test_share)
    # A row whose group is unknown is a group of its own.
    has_group = F.coalesce(*(F.col(quoted(name)).cast("string") for name in group)).isNotNull()
    by_group, by_key = (
        split_column(columns, test=settings.test_share, validation=validation, seed=settings.seed)
        for columns in (group, keys)
    )
    draw, group_draw = (key_fraction(columns, settings.seed + 1) for columns in (keys, group))
    return rows.select(
        *map(quoted, dict.fromkeys([*keys, *settings.features])),
        outcome.alias(OUTCOME),
        weight_column(rows, settings.weight, f"{place}.weight").alias(WEIGHT),
        F.when(has_group, by_group).otherwise(by_key).alias(SPLIT),
        draw.alias(DRAW),
        F.when(has_group, group_draw).otherwise(draw).cast("float").alias(GROUP),
    )


def find_coverage(rows: DataFrame, features: Sequence[str]) -> Coverage:
    year = F.col(YEAR) if YEAR in rows.columns else F.lit(None).cast("int")
    counts = rows.groupBy(year).agg(F.count("*"), *(F.count(quoted(name)) for name in features))
    by_year = sorted(counts.collect(), key=lambda row: str(row[0]))
    lacking = {name: [row[0] for row in by_year if not row[2 + i]] for i, name in enumerate(features)}
    return Coverage(sum(row[1] for row in by_year), {n: years for n, years in lacking.items() if years})


def without_unknowns(rows: DataFrame, features: Sequence[str], coverage: Coverage) -> DataFrame:
    """The rows that have every feature which their year records."""
    year = F.col(YEAR) if YEAR in rows.columns else F.lit(None)
    is_complete = F.lit(True)
    for name in features:
        is_known = F.col(quoted(name)).isNotNull()
        for lacking in coverage.lacking.get(name, ()):
            is_known |= year.eqNullSafe(F.lit(lacking))
        is_complete &= is_known
    return rows.where(is_complete)


def in_split(table: pa.Table, *splits: str) -> NDArray[np.bool_]:
    names, positions = distinct(table[SPLIT])
    return np.asarray(pd.Index(names.to_pylist()).isin(splits)[positions])


def labelled(table: pa.Table, *splits: str) -> NDArray[np.bool_]:
    """Which rows are in one of `splits`, and have an outcome and some weight."""
    is_usable = table[OUTCOME].is_valid().to_numpy() & (table[WEIGHT].to_numpy() > 0)
    return np.asarray(in_split(table, *splits) & is_usable)
