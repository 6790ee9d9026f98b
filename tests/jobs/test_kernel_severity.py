import numpy as np
import pandas as pd
import pytest

from crashlake.nonparametric import SeverityModels, score_rows
from tests.nonparametric.samples import pedestrians

STUDY = """
refit_days: 30
sources:
  files: people*.csv
  tables:
    persons:
      columns:
        crash_id: crash
        vehicle_number: {sql: "0"}
        person_number: {sql: "1"}
        severity: severity
        speed_limit_mph: speed
        is_dark: {from: light, codes: {dark: true, day: false, dusk: false}}
        is_drinking: {from: alcohol, type: bool}
        sex: sex
        weather: weather
kernel_severity:
  rows: {table: persons}
  features: [speed_limit_mph, is_dark, is_drinking, sex, weather]
  bins: {speed_limit_mph: 5}
  starts: 1
  folds: 3
  bootstrap_replicates: 20
"""


def write_people(path, rows, first, **changes):
    X, y = pedestrians(rows, seed=first)
    X = X.assign(**changes)
    X.assign(severity=np.where(y, "A", "C")).set_index(X.index + first).to_csv(path, index_label="crash")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("people")


@pytest.fixture(scope="module")
def results(run_study, folder):
    write_people(folder / "people.csv", 1500, first=1, weather=np.resize(["rain", "dry", "dry"], 1500))
    return run_study(STUDY, data=folder, warehouse=folder / "warehouse")


def table(results, name, *index):
    return results.read(name).toPandas().set_index(list(index))


def test_the_planted_factors_are_found(results):
    bandwidths = table(results, "kernel_bandwidths", "feature")
    assert not bandwidths.is_irrelevant[["speed_limit_mph", "is_dark", "is_drinking"]].any()
    assert bandwidths.is_irrelevant["sex"] and bandwidths.upper_bound["sex"] == 0.5
    coefficients = table(results, "kernel_coefficients", "model", "term").coefficient
    assert coefficients["single_index", "speed_limit_mph"] == 1
    assert coefficients["logit", "is_dark=true"] > 0
    curves = table(results, "kernel_effects", "feature").loc["speed_limit_mph"].sort_values("step")
    by_model = curves.groupby("model").probability
    assert ((by_model.last() - by_model.first()) > 0.1).sum() == 3
    assert results.read("kernel_link").count() > 10


def test_the_three_models_are_compared_on_three_sets_of_rows(results):
    comparison = table(results, "kernel_comparison", "subset", "model").sort_index()
    test, folded = comparison.loc["test"], comparison.loc["cross_validation"]
    assert len(comparison) == 9
    assert (test.true_positives + test.false_negatives).tolist() == [50] * 3
    assert (folded.roc_auc_low > 0.5).all()
    metrics = table(results, "model_metrics", "model", "subset", "metric").value
    assert metrics["logit", "cross_validation", "log_loss"] == folded.log_loss["logit"]
    assert 0 < metrics["kernel_density", "train", "binning_error_mean"] < 0.1


def test_the_stored_models_score_new_rows(results, spark):
    models = SeverityModels.from_json(results.model("kernel_severity", "severity_models"))
    new = spark.createDataFrame(
        [(1, 20, False, None, "male", "dry"), (2, 60, True, True, None, "never seen")],
        "id int, speed_limit_mph int, is_dark boolean, is_drinking boolean, sex string, weather string",
    )
    slow, fast = score_rows(new, models, ["id"]).orderBy("id").collect()
    assert all(0 <= slow[name] < fast[name] <= 1 for name in ("prob_kernel_density", "prob_logit"))


@pytest.mark.slow
def test_new_rows_and_new_levels_are_scored_without_a_refit(results, run_study, folder):
    before = table(results, "kernel_predictions", "crash_id")
    write_people(folder / "people_new.csv", 200, first=2000, weather="volcanic ash")
    later = run_study(STUDY, data=folder, warehouse=folder / "warehouse")
    after = table(later, "kernel_predictions", "crash_id")
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    added = after.drop(before.index)
    assert len(added) == 200 and added.split.isna().all()
    assert added.filter(like="prob_").mean().tolist() == pytest.approx([added.is_severe.mean()] * 3, abs=0.08)
    assert later.model("kernel_severity", "severity_models") == results.model(
        "kernel_severity", "severity_models"
    )


@pytest.mark.slow
def test_the_shipped_study_runs_on_every_real_pedestrian(run_study, real_data):
    results = run_study("conf/pedestrians.yml", data=real_data)
    assert results.read("kernel_predictions").count() == 16_299
    # The vehicle files code a limit for 420 of them, but for 20 the code says that there is none.
    assert results.read("speed_kernel_predictions").count() == 400
    folded = table(results, "kernel_comparison", "subset").loc["cross_validation"]
    assert len(folded) == 3 and (folded.roc_auc_low > 0.64).all()
