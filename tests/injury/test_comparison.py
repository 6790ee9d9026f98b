import numpy as np
import pyarrow.compute as pc
import pytest
from pyspark.sql import functions as F

from crashlake.injury import InjurySettings, SparkSeverityClassifier, SparkSeverityModel, count_labels
from crashlake.injury.comparison import Comparison, Experiment, subset
from crashlake.injury.people import People
from crashlake.injury.training import SPLIT
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.marks import Mark, mark_only
from tests.injury import planted


@pytest.fixture(scope="module")
def rows():
    rows = planted.records(planted.draw(6000, 3), with_narratives=True)
    return rows.assign(severity=rows["severity"].mask(rows.index % 50 == 0))


@pytest.fixture(scope="module")
def frame(spark, rows):
    return to_spark(spark, rows)


@pytest.fixture(scope="module")
def experiment(frame):
    return Experiment.prepare(frame, InjurySettings(trees=10), "injury")


@pytest.fixture(scope="module")
def comparison(experiment):
    return Comparison.run(experiment)


def test_splits_are_stratified_and_keep_a_crash_together(frame):
    people = People.split(frame.repartition(4), 0, "injury")
    labelled = people.frame.where("severity IS NOT NULL").select("crash_id", "severity", SPLIT).toPandas()
    assert labelled.groupby("crash_id")[SPLIT].nunique().max() == 1
    assert (
        labelled.groupby(["severity", SPLIT])
        .size()
        .unstack()
        .loc[people.classes, people.counts.columns]
        .equals(people.counts)
    )
    shares = people.counts.div(people.counts.sum(axis=1), axis=0)
    np.testing.assert_allclose(shares, np.tile([0.7, 0.15, 0.15], (5, 1)), atol=0.04)
    assert people.sample(["age_years"], [0.5] * 5) == People.split(frame, 0, "injury").sample(
        ["age_years"], [0.5] * 5
    )


def test_all_ten_are_compared_and_validation_rows_choose(comparison):
    scores = {
        name: e.metrics()["macro_f1"]
        for (name, split), e in comparison.evaluations.items()
        if split == "validation"
    }
    masked, unmasked = comparison.mask_pair
    assert scores.pop(unmasked) > scores[masked] + 0.2
    assert list(scores) == InjurySettings().models
    assert comparison.winner.name == max(scores, key=scores.get)


def test_nothing_is_learned_from_held_out_rows(frame, experiment):
    held_out = experiment.sample.filter(pc.field(SPLIT) != "train")["narrative"].to_pylist()
    is_held_out = F.col("narrative").isin(held_out)
    altered = frame.withColumns(
        {
            "age_years": F.when(is_held_out, 500).otherwise(F.col("age_years")),
            "weather": F.when(is_held_out, "HAIL").otherwise(F.col("weather")),
            "narrative": F.when(is_held_out, F.concat("narrative", F.lit(" zebra"))).otherwise(
                F.col("narrative")
            ),
        }
    )
    other = Experiment.prepare(altered, experiment.candidates.settings, "injury")
    for name in ("xgboost_tfidf", "tuned"):
        assert other.candidates.fit(name).to_bytes() == experiment.candidates.fit(name).to_bytes()


def test_spark_scores_everyone_as_one_machine_does(rows, experiment, comparison):
    scored = to_arrow(comparison.winner.transform(experiment.people.frame))
    assert len(scored) == (rows["severity"] != "O").sum()
    assert len(subset(scored, "unlabelled")) == rows["severity"].isna().sum()
    np.testing.assert_allclose(
        scored["prob_k"], comparison.winner.fitted.probabilities(scored)[:, -1], atol=1e-9
    )


def test_label_counts_are_those_of_rescoring_everyone(frame, experiment):
    model = experiment.candidates.fit("xgboost")
    counts = count_labels(model, frame, ["seat_belts", "limits_up_5"])
    changes = {
        "baseline": {},
        "seat_belts": {"is_belted": F.expr("is_belted OR NOT is_belted")},
        "limits_up_5": {"speed_limit_mph": F.col("speed_limit_mph") + 5},
    }
    for name, change in changes.items():
        labels = model.fitted.decide(
            model.fitted.probabilities(to_arrow(frame.withColumns(change) if change else frame))
        )
        assert counts.loc[name, model.classes].tolist() == np.bincount(labels, minlength=4).tolist()


def test_a_giveaway_stops_the_run_until_it_is_dropped_or_accepted(frame):
    leaky = frame.withColumn("morgue", F.col("severity") == "K")
    with pytest.raises(CrashlakeError, match="'morgue' nearly determines severity K"):
        Experiment.prepare(leaky, InjurySettings(), "injury")
    assert (
        "morgue" in Experiment.prepare(leaky, InjurySettings(accept="morgue"), "injury").sample.column_names
    )
    assert "morgue" not in Experiment.check(leaky, InjurySettings(drop="morgue"), "injury")[0].names


def test_marked_columns_are_never_features(frame):
    marked = mark_only(frame.withColumn("officer", F.col("weather")), Mark.OUTCOME, ["hour"])
    features, _ = Experiment.check(marked, InjurySettings(), "injury")
    assert not {"hour", "officer", "severity", "crash_id", "vehicle_number", "narrative"} & set(
        features.names
    )
    with pytest.raises(CrashlakeError, match="'hour' gives away the outcome"):
        Experiment.check(marked, InjurySettings(features=["hour"]), "injury")


@pytest.mark.parametrize(
    ("severity", "message"),
    [
        ("'B'", "a model needs two"),
        ("lower(severity)", "severity must be K, A"),
        ("IF(hour = 3, severity, NULL)", "too few"),
    ],
)
def test_unusable_labels_are_named(frame, severity, message):
    with pytest.raises(CrashlakeError, match=message):
        Experiment.prepare(frame.withColumn("severity", F.expr(severity)), InjurySettings(), "injury")


@pytest.mark.classic
def test_the_spark_estimator_saves_and_loads(frame, tmp_path):
    model = SparkSeverityClassifier(
        inputCols=["age_years", "is_ejected"], narrative=None, include_uninjured=True
    ).fit(frame)
    model.save(str(tmp_path / "model"))
    expected = (
        SparkSeverityModel.load(str(tmp_path / "model")).transform(frame).groupBy("is_ejected").avg("prob_o")
    )
    uninjured = dict(expected.collect())
    assert uninjured[True] < 0.5 < 0.85 < uninjured[False]
    assert list(model.test_metrics_) == ["tuned"]


@pytest.mark.parametrize("name", ["tuned", "xgboost_tfidf"])
@pytest.mark.parametrize(
    ("asked", "used"),
    [
        pytest.param("auto", "xgboost_spark", marks=[pytest.mark.classic, pytest.mark.slow]),
        pytest.param("synapseml", "synapseml", marks=pytest.mark.spark35),
    ],
)
def test_a_large_training_set_goes_to_the_distributed_booster(frame, name, asked, used):
    def fit(**limits):
        experiment = Experiment.prepare(
            frame, InjurySettings(include_uninjured=True, trees=20, **limits), "injury"
        )
        everyone = to_arrow(experiment.people.frame.where(F.col(SPLIT) == "test"))
        return experiment.engine, experiment.candidates.fit(name).evaluate(everyone).metrics()

    (_, local), (engine, distributed) = fit(), fit(max_local_rows=6000, engine=asked)
    assert engine == used
    assert distributed["macro_f1"] > local["macro_f1"] - 0.06
    assert name != "tuned" or distributed["log_loss"] < local["log_loss"] + 0.02
