import numpy as np
import pytest
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import keep, to_spark
from crashlake.lake.marks import Mark, mark_only
from crashlake.nonparametric import KernelDensityClassifier, grid, score_rows
from crashlake.nonparametric.criteria import LeaveOneOut, sum_on_threads
from crashlake.nonparametric.distributed import binning_errors, sum_where_cheapest
from crashlake.nonparametric.evaluation import TEST_FOLD, Tally
from crashlake.nonparametric.sampling import label_rows, merge_rows, split_rows
from crashlake.nonparametric.settings import KernelSettings
from tests.nonparametric.samples import pedestrians

X, Y = pedestrians(600)
PEOPLE = X.assign(
    crash_id=X.index // 2, person=X.index % 2, severity=np.where(Y, "A", "C"), w=1.0 + X.age % 3
)
PEOPLE.loc[:9, "severity"] = None


@pytest.fixture(scope="module")
def people(spark):
    return mark_only(to_spark(spark, PEOPLE), Mark.KEY, ["crash_id", "person"])


def settings_with(**changes):
    return KernelSettings(**{"rows": {"table": "persons"}, "features": list(X), "starts": 1} | changes)


def prepare(rows, settings):
    split = split_rows(keep(label_rows(rows, settings, "job")), settings, "job")
    return split, Tally.of(merge_rows(split, settings, "job"), settings)


def test_spark_splits_merges_and_scores_as_the_estimator_does(people):
    settings = settings_with(weight="w")
    split, tally = prepare(people.repartition(4), settings)
    models = tally.fit(tally.is_train, settings, sum_on_threads)
    scored = score_rows(split, models, ["crash_id", "person", "_fold"]).toPandas()
    rows = PEOPLE.merge(scored, validate="1:1")

    assert rows[rows._fold == TEST_FOLD].severity.value_counts().to_dict() == {"A": 50, "C": 50}
    assert rows._fold[PEOPLE.severity.isna()].isna().all()
    train = rows[rows._fold >= 0]
    assert not train.crash_id.isin(rows.crash_id[rows._fold == TEST_FOLD]).any()
    assert train.groupby("crash_id")._fold.nunique().max() == 1
    restoring = rows[rows._fold.notna()].groupby("severity").w.sum() / train.groupby("severity").w.sum()
    weights = train.w * train.severity.map(restoring)
    local = KernelDensityClassifier(n_init=1).fit(train[list(X)], train.severity == "A", weights)
    # The two searches start from slightly different scales, so they agree to their tolerance.
    assert rows.prob_kernel_density.to_numpy() == pytest.approx(local.predict_proba(X)[:, 1], abs=1e-5)


def test_the_error_of_binning_is_that_of_an_unbinned_fit(people):
    settings = settings_with(bins={"speed": 10}, test_rows=0)
    split, tally = prepare(people.where("crash_id BETWEEN 5 AND 99"), settings)
    models = tally.fit(tally.is_train, settings, sum_on_threads)
    assert set(tally.points[:, 0]) == {20, 30, 40, 50, 60, 70}

    rows, density = X[10:200], models.density
    exact = KernelDensityClassifier(
        bandwidths=density.bandwidths, outcome_bandwidth=density.outcome_bandwidth
    )
    binned = models.predict(rows.assign(speed=rows.speed.round(-1))).kernel_density
    expected = np.abs(exact.fit(rows, Y[10:200]).predict_proba(rows)[:, 1] - binned)
    assert np.sort(binning_errors(split, models)) == pytest.approx(np.sort(expected), abs=1e-10)


def test_executors_give_the_same_sums_as_the_driver(spark, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK_ENTRIES", 50_000)
    model = KernelDensityClassifier(n_init=1).fit(X, Y).model_
    objective = LeaveOneOut(model.kernel, model.cells)
    local = objective.evaluate(model.rates + 0.1, 0.05, "likelihood")
    remote = objective.evaluate(model.rates + 0.1, 0.05, "likelihood", sum_where_cheapest(spark, 0))
    assert len(objective.blocks) > 2
    assert np.hstack(remote) == pytest.approx(np.hstack(local), rel=1e-12)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": ["sped"]}, "Did you mean 'speed'"),
        ({"features": ["speed", "severity"]}, "shares its source"),
        ({"rows": {"table": "t", "derive": {"age": "length(severity)"}}}, "'age' shares its source"),
        ({"outcome": "severity"}, "must be true or false"),
        ({"outcome": "severity = 'K'"}, "0 severe and 590 other"),
        ({"bins": {"light": 1}}, "not a continuous feature"),
        ({"weight": "light"}, "does not hold numbers"),
        ({"weight": "debt"}, "600 weights are negative"),
        ({"max_cells": 100, "test_rows": 0}, "more than 100 cells"),
        ({"features": ["debt"], "test_rows": 0}, "Every feature is constant"),
    ],
)
def test_bad_settings_and_rows_are_named(people, changes, message):
    with pytest.raises(CrashlakeError, match=message):
        prepare(people.withColumn("debt", F.lit(-1)), settings_with(**changes))
