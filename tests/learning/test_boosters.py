import json
import os
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import shap
from pyspark.ml.linalg import SparseVector
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.metrics import log_loss

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_spark
from crashlake.learning import distributed
from crashlake.learning.boosters import TrainingRows, train_local
from crashlake.learning.distributed import choose_engine, train_on_spark
from crashlake.learning.settings import BoosterSettings

IS_CATEGORICAL = [False, True, False]
SPARK_ENGINES = [
    pytest.param("xgboost_spark", marks=pytest.mark.classic),
    pytest.param("synapseml", marks=pytest.mark.spark35),
]


def draw(seed, size=6_000):
    """A number whose absence matters, a category of 300 levels, and a number that an offset covers."""
    random = np.random.default_rng(seed)
    levels = np.where(
        random.random(size) < 0.8, random.integers(8, size=size), random.integers(300, size=size)
    )
    matrix = np.column_stack([random.normal(size=size), levels, random.normal(size=size)]).astype(np.float32)
    matrix[random.random(matrix.shape) < [0.1, 0.05, 0]] = np.nan
    margins = np.nan_to_num(matrix[:, 0], nan=2) + 1.5 * np.isin(matrix[:, 1], [1, 4, 6]) + matrix[:, 2] - 2
    labels = (random.random(size) < expit(margins)).astype(float)
    offsets = matrix[:, 2].astype(float) - 1
    return TrainingRows(matrix, labels, np.arange(size) % 4 == 0, random.uniform(0.5, 1.5, size), offsets)


def settings(engine="xgboost"):
    return BoosterSettings(engine=engine, max_trees=60, learning_rate=0.3, patience=5, workers=64)


def on_spark(spark, rows):
    columns = {"label": rows.labels, "weight": rows.weights, "is_validation": rows.is_validation}
    table = pd.DataFrame(columns | {"offset": rows.offsets} | dict(zip("abc", rows.matrix.T, strict=True)))
    features = ", ".join(f"coalesce({name}, float('nan'))" for name in "abc")
    return to_spark(spark, table).selectExpr(*columns, "offset", f"array({features}) AS features")


def loss(booster, rows):
    return log_loss(rows.labels, expit(rows.offsets + booster.margins(rows.matrix)))


def shapley_values(booster, row):
    """By their definition: the mean gain from revealing a feature, over all orders."""
    trees = json.loads(booster.model)["learner"]["gradient_booster"]["model"]["trees"]

    def goes_left(tree, node):
        value = row[tree["split_indices"][node]]
        if np.isnan(value):
            return tree["default_left"][node]
        if node not in tree["categories_nodes"]:
            return value < np.float32(tree["split_conditions"][node])
        position = tree["categories_nodes"].index(node)
        start = tree["categories_segments"][position]
        return value not in tree["categories"][start : start + tree["categories_sizes"][position]]

    def expectation(tree, node, known):
        children = tree["left_children"][node], tree["right_children"][node]
        if children[0] < 0:
            return tree["split_conditions"][node]
        if tree["split_indices"][node] in known:
            return expectation(tree, children[not goes_left(tree, node)], known)
        covers = [tree["sum_hessian"][child] for child in children]
        return np.average([expectation(tree, child, known) for child in children], weights=covers)

    gains = np.zeros(3)
    for order in permutations(range(3)):
        worth = [sum(expectation(tree, 0, order[:n]) for tree in trees) for n in range(4)]
        gains[list(order)] += np.diff(worth) / 6
    return gains


@pytest.fixture(scope="module")
def local():
    return train_local(draw(0), IS_CATEGORICAL, settings())


def test_training_continues_from_offsets_and_stops_early(local):
    fresh = draw(1)
    assert local.rounds < 55
    assert loss(local, fresh) < log_loss(fresh.labels, expit(fresh.offsets)) - 0.1
    assert expit(fresh.offsets + local.margins(fresh.matrix)).mean() == pytest.approx(
        fresh.labels.mean(), abs=0.02
    )


def levels_in_splits(booster):
    """On the smaller side. XGBoost lists those that go right."""
    trees = json.loads(booster.model)["learner"]["gradient_booster"]["model"]["trees"]
    return [min(size, 300 - size) for tree in trees for size in tree["categories_sizes"]]


def test_a_split_sets_apart_no_more_levels_than_it_may(local):
    narrow = settings().model_copy(update={"levels_per_split": 2})
    assert max(levels_in_splits(train_local(draw(0), IS_CATEGORICAL, narrow))) == 2
    assert max(levels_in_splits(local)) > 2


def test_contributions_are_shapley_values(local):
    matrix = draw(1, 200).matrix
    values = local.contributions(matrix)
    np.testing.assert_allclose(values.sum(axis=1), local.margins(matrix), atol=1e-5)
    np.testing.assert_allclose(values[:, :-1], shap.TreeExplainer(local.trees).shap_values(matrix), atol=1e-5)
    np.testing.assert_allclose(values[:8, :-1], [shapley_values(local, row) for row in matrix[:8]], atol=1e-5)


@pytest.mark.parametrize("engine", SPARK_ENGINES)
def test_spark_engines_match_one_machine_with_more_workers_than_slots(spark, local, engine):
    rows = on_spark(spark, draw(0)).repartition(3, "is_validation")
    booster, fresh = train_on_spark(rows, IS_CATEGORICAL, settings(engine)), draw(1)
    assert booster.rounds < 55
    assert loss(booster, fresh) == pytest.approx(loss(local, fresh), abs=0.01)
    np.testing.assert_allclose(
        booster.contributions(fresh.matrix).sum(1), booster.margins(fresh.matrix), atol=1e-5
    )


@pytest.mark.parametrize("engine", SPARK_ENGINES)
def test_spark_engines_learn_several_classes_from_sparse_vectors(spark, engine):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=900)
    matrix = csr_matrix(random.random((900, 3)) < np.eye(3)[labels] * 0.8 + 0.05, dtype=np.float32)
    rows = [
        (SparseVector(3, row.indices, row.data), float(label), 1.0, i % 4 == 0)
        for i, (row, label) in enumerate(zip(matrix, labels, strict=True))
    ]
    frame = spark.createDataFrame(rows, ["features", "label", "weight", "is_validation"])
    arrays = TrainingRows(matrix, labels, np.arange(900) % 4 == 0)

    booster = train_on_spark(frame, [False] * 3, settings(engine), classes=3)

    expected = train_local(arrays, [False] * 3, settings(), classes=3).probabilities(matrix)
    assert np.abs(booster.probabilities(matrix) - expected).mean() < 0.03


@pytest.mark.spark35
def test_synapseml_grows_the_same_trees_from_any_layout(spark, monkeypatch):
    monkeypatch.setattr(distributed, "SYNAPSEML_VALIDATION_ROWS", 400)
    rows = on_spark(spark, draw(0))
    first, second = (
        train_on_spark(layout, IS_CATEGORICAL, settings("synapseml"))
        for layout in (rows.coalesce(1), rows.repartition(3, "weight"))
    )
    assert first == second


def test_identical_validation_rows_are_sampled_one_by_one(spark):
    rows = spark.range(4_000).selectExpr(
        "array(1f) AS features", "id % 2 AS label", "1d AS weight", "id < 3000 AS is_validation"
    )
    with distributed._dealt(rows, 2, 0.1, seed=0) as dealt:
        counts = dealt.toPandas().groupby(["is_validation", "label"]).size()
    assert counts.tolist() == [500, 500, pytest.approx(150, abs=40), pytest.approx(150, abs=40)]


@pytest.mark.spark35
def test_converted_trees_give_lightgbms_own_margins_and_shap_values(spark, monkeypatch):
    from pyspark.ml.functions import array_to_vector, vector_to_array
    from synapse.ml.lightgbm import LightGBMClassificationModel

    texts, convert = [], distributed.from_lightgbm
    monkeypatch.setattr(
        distributed, "from_lightgbm", lambda text, *rest: texts.append(text) or convert(text, *rest)
    )
    train_on_spark(on_spark(spark, draw(0)).drop("offset"), IS_CATEGORICAL, settings("synapseml"))
    native = LightGBMClassificationModel.loadNativeModelFromString(texts[0]).setFeaturesShapCol("shap")
    fresh = draw(1, 400)
    fresh.matrix[:20, 2] = np.nan
    rows = on_spark(spark, fresh).select(array_to_vector("features").alias("features"))

    expected = np.array([row[0] for row in native.transform(rows).select(vector_to_array("shap")).collect()])

    booster = convert(texts[0], IS_CATEGORICAL)
    np.testing.assert_allclose(booster.contributions(fresh.matrix), expected, atol=1e-4)
    np.testing.assert_allclose(booster.margins(fresh.matrix), expected.sum(axis=1), atol=1e-4)


def test_the_default_engine_goes_by_size_where_it_can(spark):
    booster = BoosterSettings(max_local_rows=1_000)
    assert choose_engine(spark, booster, 1_000) == "xgboost"
    assert choose_engine(spark, booster, 1_001) == (
        "xgboost" if "SPARK_REMOTE" in os.environ else "xgboost_spark"
    )


@pytest.mark.classic
def test_engines_that_would_hang_or_fail_are_refused_at_once(spark, monkeypatch):
    with pytest.raises(CrashlakeError, match="rows of all 2 classes"):
        train_on_spark(
            on_spark(spark, draw(0, 50)).where("label = 0"), IS_CATEGORICAL, settings("xgboost_spark")
        )
    if not spark.version.startswith("3."):
        with pytest.raises(CrashlakeError, match="synapseml"):
            choose_engine(spark, settings("synapseml"), 0)
    monkeypatch.setattr(type(spark.conf), "get", lambda self, key, default: "true")
    with pytest.raises(CrashlakeError, match="dynamicAllocation"):
        choose_engine(spark, settings("xgboost_spark"), 0)
