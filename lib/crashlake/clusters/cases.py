"""The rows of a scenario study, with their outcome, weight and split, ready for many passes."""

from collections.abc import Collection, Sequence

import numpy as np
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
from crashlake.learning.shards import Shards
from crashlake.learning.splits import split_column
from crashlake.learning.totals import Sums
from crashlake.learning.weights import WEIGHT, weight_column

OUTCOME, SPLIT, CLUSTER, DISTANCE = "_outcome", "_split", "_cluster", "_distance"
# Uniform numbers, fixed by the row's key and by its group in the split. Samples are cut from them.
DRAW, GROUP = "_draw", "_group"
# Log odds by the pooled model, and by the model of the row's cluster.
POOLED, OWN = "_pooled", "_own"

# The row's year, in words that can follow "in".
YEAR = "_year"


def select_cases(rows: DataFrame, settings: ClusterSettings, place: str) -> DataFrame:
    """The key, the features and the columns named above. Checks the settings; runs no action."""
    check_features(rows, settings.features, f"{place}.features")
    keys = marked(rows, Mark.KEY)
    if not keys:
        raise CrashlakeError(f"{place}.rows: the table has no key. Name one with one_per.")
    group = settings.split_by or (["crash_id"] if "crash_id" in rows.columns else keys)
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
    year = F.coalesce(F.col("year").cast("string"), F.lit("rows with no year"))
    return rows.select(
        *map(quoted, dict.fromkeys([*keys, *settings.features])),
        outcome.alias(OUTCOME),
        weight_column(rows, settings.weight, f"{place}.weight").alias(WEIGHT),
        F.when(has_group, by_group).otherwise(by_key).alias(SPLIT),
        draw.alias(DRAW),
        F.when(has_group, group_draw).otherwise(draw).cast("float").alias(GROUP),
        (year if "year" in rows.columns else F.lit("any row")).alias(YEAR),
    )


def lacking_years(cases: Shards, features: Sequence[str]) -> dict[str, list[str]]:
    """For each feature that has no value in some whole years, those years."""

    def count(table: pa.Table) -> Sums:
        years, positions = distinct(table[YEAR])
        known = np.array([np.bincount(positions, _is_known(table, name)) for name in features])
        return dict(zip(years.to_pylist(), known.T, strict=True))

    known = sorted(cases.total(count).items())
    lacking = {name: [year for year, counts in known if not counts[i]] for i, name in enumerate(features)}
    return {name: years for name, years in lacking.items() if years}


def without_unknowns(cases: Shards, features: Sequence[str], lacking: dict[str, list[str]]) -> Shards:
    """The rows that have every feature which their year records."""

    def complete(table: pa.Table) -> pa.Table:
        is_complete = np.ones(len(table), bool)
        for name in features:
            is_complete &= _is_known(table, name) | _is_among(table[YEAR], lacking.get(name, ()))
        return table.filter(is_complete)

    return cases.map(complete)


def count_rows(cases: Shards) -> int:
    return int(cases.total(lambda table: {"rows": np.array([len(table)])})["rows"][0])


def in_split(table: pa.Table, *splits: str) -> NDArray[np.bool_]:
    return _is_among(table[SPLIT], splits)


def labelled(table: pa.Table, *splits: str) -> NDArray[np.bool_]:
    """Which rows are in one of `splits`, and have an outcome and some weight."""
    is_usable = table[OUTCOME].is_valid().to_numpy() & (table[WEIGHT].to_numpy() > 0)
    return np.asarray(in_split(table, *splits) & is_usable)


def _is_known(table: pa.Table, name: str) -> NDArray[np.bool_]:
    return np.asarray(~table[name].is_null(nan_is_null=True).to_numpy())


def _is_among(column: pa.ChunkedArray, wanted: Collection[str]) -> NDArray[np.bool_]:
    labels, positions = distinct(column)
    return np.array([label in wanted for label in labels.to_pylist()], bool)[positions]
