"""Splits a study's rows on Spark and merges them into the tally that the models are fitted to."""

import pandas as pd
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import key_fraction, to_arrow
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.features import categorical_features, check_features, outcome_column
from crashlake.learning.weights import weight_column
from crashlake.nonparametric.distributed import binned
from crashlake.nonparametric.evaluation import TEST_FOLD
from crashlake.nonparametric.settings import KernelSettings

FEWEST_ROWS_OF_A_CLASS = 10
LARGEST_TEST_SHARE = 1 / 3  # of the rarer class


def label_rows(rows: DataFrame, settings: KernelSettings, place: str) -> DataFrame:
    """The key and the features, with `_is_severe`, `_weight`, and hashes `_fraction` and `_crash`."""
    _check_columns(rows, settings, place)
    outcome = outcome_column(rows, settings.outcome, settings.rows, settings.features, place)
    key = marked(rows, Mark.KEY)
    identity = key or rows.columns
    group = ["crash_id"] if "crash_id" in rows.columns else identity
    return rows.select(
        *map(quoted, dict.fromkeys([*key, *settings.features])),
        outcome.alias("_is_severe"),
        weight_column(rows, settings.weight, f"{place}.weight").alias("_weight"),
        key_fraction(identity, settings.seed).alias("_fraction"),
        key_fraction(group, settings.seed + 1).alias("_crash"),
    )


def split_rows(labelled: DataFrame, settings: KernelSettings, place: str) -> DataFrame:
    """Adds `_fold`, which is `TEST_FOLD` for a balanced sample.

    It is null for rows that cannot be fitted, and for the other rows of the test sample's crashes.
    """
    is_usable = F.col("_is_severe").isNotNull() & (F.col("_weight") > 0)
    usable = labelled.where(is_usable)
    each = min(settings.test_rows // 2, int(_rarer_class_rows(labelled, place) * LARGEST_TEST_SHARE))
    sample: list[Row] = []
    for is_severe in (False, True) if each else ():
        of_class = usable.where(F.col("_is_severe") == is_severe).select("_fraction", "_crash")
        sample += of_class.orderBy("_fraction").limit(each).collect()
    is_test, shares_crash = (
        F.col(name).isin([row[name] for row in sample]) for name in ("_fraction", "_crash")
    )
    fold = F.when(is_test, TEST_FOLD).when(~shares_crash, (F.col("_crash") * settings.folds).cast("int"))
    return labelled.withColumn("_fold", F.when(is_usable, fold))


def merge_rows(split: DataFrame, settings: KernelSettings, place: str) -> pd.DataFrame:
    """One row for each distinct combination of binned features, outcome and fold."""
    weight = F.col("_weight")
    squares = weight * weight if settings.weight_kind == "survey" else weight
    merged = (
        split.where(F.col("_fold").isNotNull())
        .groupBy(*binned(settings.features, settings.bins), "_is_severe", "_fold")
        .agg(F.count("*").alias("_rows"), F.sum(weight).alias("_weight"), F.sum(squares).alias("_squares"))
    )
    cells = to_arrow(merged.limit(settings.max_cells + 1))
    if len(cells) > settings.max_cells:
        raise CrashlakeError(
            f"{place}: the rows merge into more than {settings.max_cells:,} cells. "
            "Round continuous features with `bins`, use fewer features, or raise `max_cells`."
        )
    # Sorted, so that sums over the cells round the same way whatever the partitioning.
    return cells.to_pandas().sort_values(cells.column_names, ignore_index=True)


def _rarer_class_rows(labelled: DataFrame, place: str) -> int:
    weight, is_severe = F.col("_weight"), F.col("_is_severe")
    # Spark orders NaN above infinity, so the second test finds both.
    is_bad = (weight < 0) | (weight >= float("inf"))
    counts = [F.count_if(test) for test in (is_bad, (weight > 0) & is_severe, (weight > 0) & ~is_severe)]
    bad_weights, severe, others = labelled.agg(*counts).collect()[0]
    if bad_weights:
        raise CrashlakeError(f"{place}.weight: {bad_weights:,} weights are negative or not finite.")
    if min(severe, others) < FEWEST_ROWS_OF_A_CLASS:
        raise CrashlakeError(
            f"{place}: the rows have {severe:,} severe and {others:,} other outcomes, and the models "
            f"need {FEWEST_ROWS_OF_A_CLASS} of each. Check `outcome`, `weight` and `rows.filters`."
        )
    return int(min(severe, others))


def _check_columns(rows: DataFrame, settings: KernelSettings, place: str) -> None:
    check_features(rows, settings.features, f"{place}.features")
    for name in settings.features:
        if name in ("split", "is_severe"):
            raise CrashlakeError(f"{place}.features: the predictions need the name '{name}'. Derive a copy.")
    discrete = categorical_features(rows, settings.features, [*settings.unordered, *settings.ordered])
    for name in settings.bins.keys() & discrete:
        raise CrashlakeError(f"{place}.bins: '{name}' is not a continuous feature.")
