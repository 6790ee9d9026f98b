"""The two boosters that train on the executors, and the guards that keep them from hanging.

Both open a ring of sockets among their tasks and wait until every task has joined. So there are
never more tasks than slots, no task is left without rows, and executors may not come and go.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import keep, key_fraction
from crashlake.learning.boosters import Booster, feature_types, xgboost_parameters
from crashlake.learning.lightgbm import from_lightgbm
from crashlake.learning.settings import SYNAPSEML_PACKAGE, BoosterSettings, Engine

MIN_ROWS_PER_WORKER = 500
# LightGBM 3.3.510 crashes on several workers when a categorical feature has over 56 levels.
SYNAPSEML_LEVELS = 50
# SynapseML collects the validation rows and sends them to every worker.
SYNAPSEML_VALIDATION_ROWS = 200_000


def choose_engine(spark: SparkSession, settings: BoosterSettings, rows: int) -> Engine:
    """Resolve `auto`, and refuse an engine that this session cannot run. Runs no action.

    Where tasks cannot train together, `auto` gives `xgboost` at any size, and the caller
    should train on a sample of `max_local_rows`.
    """
    if settings.engine == "xgboost":
        return "xgboost"
    obstacle = _obstacle(spark)
    if settings.engine == "auto":
        return "xgboost" if obstacle or rows <= settings.max_local_rows else "xgboost_spark"
    if not obstacle and settings.engine == "synapseml":
        obstacle = _synapseml_obstacle(spark)
    if obstacle:
        raise CrashlakeError(
            f"The engine {settings.engine} cannot run: {obstacle}. Change that, or set the "
            "booster's engine to auto."
        )
    return settings.engine


def train_on_spark(
    rows: DataFrame,
    is_categorical: Sequence[bool],
    settings: BoosterSettings,
    *,
    classes: int = 2,
    seed: int = 0,
) -> Booster:
    """Train on the executors, with SynapseML if the settings say so and else `xgboost.spark`.

    `rows` has `features`, `label`, `weight`, `is_validation` and, for two classes, optionally
    `offset`. `features` is an array of floats with NaN for missing values, or a sparse vector
    whose absent entries are missing.
    """
    counts = rows.groupBy("is_validation", "label").count().collect()
    trained = {row["label"] for row in counts if not row["is_validation"]}
    validation_rows = sum(row["count"] for row in counts if row["is_validation"])
    if len(trained) != classes or not validation_rows:
        raise CrashlakeError(
            f"Training needs rows of all {classes} classes and some validation rows, but has "
            f"{len(trained)} classes and {validation_rows} validation rows. Use more rows."
        )
    slots = _task_slots(rows.sparkSession)
    workers = max(1, min(settings.workers or slots, slots, validation_rows // MIN_ROWS_PER_WORKER))
    if settings.engine == "synapseml":
        with _dealt(rows, workers, SYNAPSEML_VALIDATION_ROWS / validation_rows, seed) as dealt:
            return _train_synapseml(dealt, is_categorical, settings, workers, classes, seed)
    return _train_xgboost(rows, is_categorical, settings, workers, seed)


def _train_xgboost(
    rows: DataFrame,
    is_categorical: Sequence[bool],
    settings: BoosterSettings,
    workers: int,
    seed: int,
) -> Booster:
    from xgboost.spark import SparkXGBClassifier

    logging.getLogger("XGBoost-PySpark").setLevel(logging.WARNING)
    has_offsets = "offset" in rows.columns
    options = xgboost_parameters(settings, seed, has_offsets)
    if has_offsets:
        options |= {"base_margin_col": "offset"}
    if _is_sparse(rows):
        options |= {"enable_sparse_data_optim": True, "missing": 0.0}
    classifier = SparkXGBClassifier(
        weight_col="weight",
        validation_indicator_col="is_validation",
        feature_types=feature_types(is_categorical),
        n_estimators=settings.max_trees,
        early_stopping_rounds=settings.patience,
        num_workers=workers,
        # Dealing the rows out afresh gives every task both training and validation rows.
        force_repartition=True,
        verbose=False,
        verbosity=0,
        **options,
    )
    return Booster.at_best_round(classifier.fit(rows).get_booster())


@contextmanager
def _dealt(rows: DataFrame, workers: int, validation_share: float, seed: int) -> Iterator[DataFrame]:
    """Thin the validation rows, and give each worker the same rows in the same order, from any layout.

    SynapseML samples its bin edges by position, and fails if rows move between its several readings.
    """
    content = F.xxhash64(F.lit(seed), "features", "label", "is_validation")
    # Numbering identical rows lets each be drawn by itself.
    copy = F.row_number().over(Window.partitionBy("content").orderBy("weight"))
    drawn = rows.withColumn("content", content).withColumn("copy", copy)
    drawn = drawn.withColumn("draw", key_fraction(["content", "copy"], seed))
    drawn = drawn.where(~F.col("is_validation") | (F.col("draw") < validation_share))
    dealt = keep(drawn.repartition(workers, "draw").sortWithinPartitions("draw").select(rows.columns))
    try:
        yield dealt
    finally:
        dealt.unpersist()


def _train_synapseml(
    rows: DataFrame,
    is_categorical: Sequence[bool],
    settings: BoosterSettings,
    workers: int,
    classes: int,
    seed: int,
) -> Booster:
    # Importing this patches pyspark for the whole process, so only its users pay.
    from synapse.ml.lightgbm import LightGBMClassifier

    slots = [slot for slot, categorical in enumerate(is_categorical) if categorical]
    options: dict[str, Any] = {"initScoreCol": "offset"} if "offset" in rows.columns else {}
    if settings.levels_per_split:
        options["maxCatThreshold"] = settings.levels_per_split
    is_sparse = _is_sparse(rows)
    if is_sparse and slots:
        raise CrashlakeError(
            "SynapseML cannot take categorical features in sparse vectors. Use xgboost_spark."
        )
    if not is_sparse:
        rows = rows.withColumn("features", array_to_vector(_without_rare_levels(slots)))
    classifier = LightGBMClassifier(
        objective="binary" if classes == 2 else "multiclass",
        metric="binary_logloss" if classes == 2 else "multi_logloss",
        weightCol="weight",
        validationIndicatorCol="is_validation",
        categoricalSlotIndexes=slots,
        matrixType="sparse" if is_sparse else "dense",
        numIterations=settings.max_trees,
        earlyStoppingRound=settings.patience,
        learningRate=settings.learning_rate,
        maxDepth=settings.max_depth,
        numLeaves=2**settings.max_depth,
        minSumHessianInLeaf=settings.min_child_weight,
        lambdaL2=settings.l2_penalty,
        featureFractionByNode=settings.column_sample,
        numTasks=workers,
        samplingMode="global",
        deterministic=True,
        passThroughArgs="force_col_wise=true",
        seed=seed,
        **options,
    )
    # After an early stop, the text ends at the best round.
    return from_lightgbm(classifier.fit(rows).getNativeModel(), is_categorical)


def _without_rare_levels(slots: list[int]) -> Column:
    """Make rare levels missing. No split then names them, so they follow the missing values."""
    return F.transform(
        "features",
        lambda value, slot: F.when(slot.isin(slots) & (value >= SYNAPSEML_LEVELS), float("nan")).otherwise(
            value
        ),
    )


def _is_sparse(rows: DataFrame) -> bool:
    return isinstance(rows.schema["features"].dataType, VectorUDT)


def _obstacle(spark: SparkSession) -> str | None:
    if not isinstance(spark, SparkSession) or ".connect." in type(spark).__module__:
        return "this session uses Spark Connect"
    if str(spark.conf.get("spark.dynamicAllocation.enabled", "false")).lower() == "true":
        return "spark.dynamicAllocation.enabled is on, which can leave it waiting for ever"
    return None


def _synapseml_obstacle(spark: Any) -> str | None:
    from importlib.util import find_spec

    from py4j.java_gateway import JavaClass

    if find_spec("synapse") is None:
        return "the Python package synapseml is not installed"
    if not isinstance(spark._jvm.com.microsoft.azure.synapse.ml.lightgbm.LightGBMBase, JavaClass):
        return f"the session lacks the jar {SYNAPSEML_PACKAGE}, which needs Spark 3.5"
    return None


def _task_slots(spark: Any) -> int:
    context = spark.sparkContext._jsc.sc()
    profile = context.resourceProfileManager().defaultResourceProfile()
    return int(context.maxNumConcurrentTasks(profile))
