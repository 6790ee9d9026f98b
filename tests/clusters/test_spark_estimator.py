import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel

from crashlake.clusters import KPrototypes, SparkKPrototypes, SparkKPrototypesModel
from crashlake.lake.frames import to_spark
from tests.clusters import planted


@pytest.fixture(scope="module")
def rows():
    """More than the seeding sample, with unknown values, so that every stage runs on Spark."""
    rows = planted.crashes(22_000)
    random = np.random.default_rng(0)
    for name in ("road", "speed_limit_mph"):
        rows[name] = rows[name].mask(random.random(len(rows)) < 0.1)
    return rows.assign(weight=random.uniform(0.5, 3, len(rows)))


def test_any_partitioning_gives_the_clusters_of_the_pandas_estimator(spark, rows):
    options = {"n_clusters": 4, "n_init": 2, "max_iter": 3, "categorical": ["vehicles"]}
    expected = KPrototypes(**options).fit(rows[planted.FEATURES], sample_weight=rows["weight"])
    frame = to_spark(spark, rows).repartition(5, "cargo")

    model = SparkKPrototypes(inputCols=planted.FEATURES, weightCol="weight", **options).fit(frame)

    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-9)
    pd.testing.assert_frame_equal(model.cluster_centers_[planted.FEATURES], expected.cluster_centers_)
    labels = model.transform(frame).toPandas().set_index("crash_id")["prediction"]
    assert labels[rows["crash_id"]].tolist() == expected.labels_.tolist()


@pytest.mark.classic
def test_a_pipeline_saves_and_loads(spark, rows, tmp_path):
    frame = to_spark(spark, rows.head(300)).coalesce(1)
    estimator = SparkKPrototypes(
        inputCols=planted.SETTING, predictionCol="scene", gamma={"road": 3}, n_init=2
    )
    Pipeline(stages=[estimator]).save(str(tmp_path / "unfitted"))

    fitted = Pipeline.load(str(tmp_path / "unfitted")).fit(frame)
    fitted.save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))

    assert isinstance(loaded.stages[0], SparkKPrototypesModel)
    assert loaded.stages[0].gamma_["road"] == 3
    expected = KPrototypes(gamma={"road": 3}, n_init=2).fit_predict(rows.head(300)[planted.SETTING])
    assert loaded.transform(frame).toPandas()["scene"].tolist() == expected.tolist()
