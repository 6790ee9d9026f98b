import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import adjusted_rand_score, average_precision_score

from crashlake.clusters import ScenarioModel
from crashlake.clusters.cases import SPLIT, count_rows, lacking_years, select_cases, without_unknowns
from crashlake.clusters.effects import Explanation
from crashlake.clusters.evaluation import Evaluation
from crashlake.clusters.profiles import profile
from crashlake.clusters.scenarios import fit_scenarios
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.marks import Mark, mark_only
from crashlake.learning import shards
from crashlake.learning.arrow_tables import compact
from crashlake.learning.features import categorical_features
from crashlake.learning.shards import LocalShards, SparkShards
from tests.clusters import planted

STUDY = """
sources:
  - files: crashes.csv
    tables:
      crashes:
        columns:
          crash_id: crash_id
          year: year
          severity: severity
          road: road
          area: area
          control: control
          body: body
          light: light
          speed_limit_mph: speed_limit_mph
cluster_boost:
  rows:
    table: crashes
    filters: {has a limit: speed_limit_mph > 20}
  features: [road, area, control, body, light, speed_limit_mph]
  clustering: {max_clusters: 6, n_init: 2}
  drop_unknown: true
"""


def write_crashes(folder, rows):
    severity = pd.Series(np.where(rows["is_severe"], "A", "O"), rows.index).mask(rows.index % 50 == 0)
    year = 2020 + rows.index % 2
    rows = rows.assign(year=year, severity=severity, area=rows["area"].mask(year == 2021))
    rows.assign(light=rows["light"].mask(rows.index % 7 == 0)).to_csv(folder / "crashes.csv", index=False)


def test_a_study_runs_from_files_to_tables_and_its_model_scores_again(run_study, tmp_path):
    rows = planted.crashes(3_000)
    write_crashes(tmp_path, rows)
    within_limit = rows["speed_limit_mph"] > 20
    expected = rows[within_limit & (rows.index % 7 > 0)].set_index("crash_id")

    results = run_study(STUDY, data=tmp_path)

    found = results.read("cluster_assignments").toPandas().set_index("crash_id")
    assert sorted(found.index) == sorted(expected.index)
    assert adjusted_rand_score(expected["scenario"][found.index], found["cluster"]) > 0.75
    assert found["has_outcome"].isna().any()
    assert (found["split"] == "test").mean() == pytest.approx(0.3, abs=0.03)
    metrics = results.read("model_metrics").toPandas().set_index(["model", "subset", "metric"])["value"]
    assert metrics["filters", "has a limit", "rows_dropped"] == (~within_limit).sum()
    assert metrics["filters", "no unknown feature", "rows_left"] == len(expected)
    assert metrics["lacking_features", "2021", "area"] == 1
    test = found[found["split"] == "test"].dropna()
    precision = average_precision_score(test["has_outcome"].astype(bool), test["probability"])
    assert metrics["per_cluster", "test", "average_precision"] == pytest.approx(precision)

    model = ScenarioModel.load(lambda name: results.model("cluster_boost", name))
    again = model.transform(results.read("crashes")).toPandas().set_index("crash_id").loc[found.index]
    scores = ["cluster", "distance", "probability", "pooled_probability"]
    pd.testing.assert_frame_equal(again[scores], found[scores])


@pytest.mark.slow
def test_a_refresh_keeps_the_numbers_of_clusters_that_change_rank(run_study, tmp_path):
    rows, clusters = planted.crashes(3_000), []
    for kept in (rows, rows[(rows["scenario"] > 0) | (rows.index % 3 == 0)]):
        write_crashes(tmp_path, kept)
        changes = ["cluster_boost.clustering.n_clusters=3"]
        results = run_study(STUDY, data=tmp_path, warehouse=tmp_path / "warehouse", changes=changes)
        clusters.append(results.read("cluster_assignments").toPandas().set_index("crash_id")["cluster"])
    before, after = clusters
    assert (before.value_counts().idxmax(), after.value_counts().idxmin()) == (1, 1)
    assert (before[after.index] == after).mean() > 0.95


def test_new_rows_are_scored_without_a_refit_even_with_new_levels(run_study, tmp_path):
    rows, scores = planted.crashes(1_500), []
    rows.loc[1_200::2, ["road", "light"]] = "never seen"
    for size in (1_200, 1_500):
        write_crashes(tmp_path, rows.head(size))
        results = run_study(STUDY, data=tmp_path, warehouse=tmp_path / "warehouse", changes=["refit_days=30"])
        scores.append(results.read("cluster_assignments").toPandas().set_index("crash_id"))
    before, after = scores
    new = after.drop(before.index)
    assert len(new) > 200
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    assert new["split"].isna().all()

    # The boosters take a new level as unknown. To the clusters it is one more mismatch with each.
    model = ScenarioModel.load(lambda name: results.model("cluster_boost", name))
    crashes = results.read("crashes").toPandas().set_index("crash_id").loc[new.index]
    blanked = model.score(pa.Table.from_pandas(crashes.mask(crashes == "never seen"))).to_pandas()
    mismatches = (crashes["road"] == "never seen") * 2 * model.clustering.space.gamma["road"]
    assert mismatches.any()
    blanked["distance"] += mismatches.to_numpy()
    pd.testing.assert_frame_equal(new[blanked.columns].reset_index(drop=True), blanked)
    with pytest.raises(CrashlakeError, match="'speed_limit_mph' held numbers"):
        model.transform(results.read("crashes").withColumn("speed_limit_mph", F.lit("fast")))


@pytest.fixture(scope="module")
def frame(spark):
    return mark_only(to_spark(spark, planted.crashes(6_000)), Mark.KEY, ["crash_id"])


def findings(frame, hold, **booster):
    study = planted.settings(
        clustering={"n_clusters": 2, "n_init": 2}, booster={"learning_rate": 0.3, "patience": 5, **booster}
    )
    categorical = categorical_features(frame, study.features)
    fit = fit_scenarios(
        hold(select_cases(frame, study, "study")), categorical, study, spark=frame.sparkSession
    )
    evaluation = Evaluation.of(fit)
    metrics = {tuple(key): value for *key, value in (*evaluation.metrics(), *evaluation.differences(0))}
    return metrics, profile(fit), Explanation.of(fit, 300).effects()


@pytest.fixture(scope="module")
def on_one_machine(frame):
    return findings(frame, lambda cases: LocalShards(compact(to_arrow(cases))))


def test_the_executors_give_the_results_of_one_machine(frame, on_one_machine, monkeypatch):
    def hold(cases):
        """In several tables to a partition, some of which are then emptied."""
        padded = cases.repartition(2, "light").unionByName(cases.limit(9).withColumn("road", F.lit(None)))
        return without_unknowns(SparkShards.pack(padded), ["road"], {})

    monkeypatch.setattr(shards, "SHARD_VALUES", 30_000)
    metrics, *tables = findings(frame, hold, engine="xgboost")
    assert metrics == pytest.approx(on_one_machine[0], rel=1e-9)
    for table, expected in zip(tables, on_one_machine[1:], strict=True):
        pd.testing.assert_frame_equal(table, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "engine",
    [
        pytest.param("xgboost_spark", marks=[pytest.mark.classic, pytest.mark.slow]),
        pytest.param("synapseml", marks=pytest.mark.spark35),
    ],
)
def test_the_distributed_engines_come_close_to_one_machine(frame, on_one_machine, engine):
    metrics, _, effects = findings(frame.coalesce(2), SparkShards.pack, engine=engine)
    for key, tolerance in (("log_loss", 0.01), ("roc_auc", 0.02)):
        expected = on_one_machine[0]["per_cluster", "test", key]
        assert metrics["per_cluster", "test", key] == pytest.approx(expected, abs=tolerance)
    top = effects.query("model == 'cluster_1' or model == 'cluster_2'").query("factor_rank <= 4")
    assert {"dark", "rain"} <= set(top["level"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": "vehicles"}, "must be true or false"),
        ({"outcome": "is_sever"}, "Did you mean 'is_severe'"),
        ({"outcome": "vehicles > 2"}, "'vehicles' shares its source with the outcome"),
        ({"rows": {"table": "t", "derive": {"is_severe": "cargo = 'tank'"}}}, "'cargo' shares its source"),
        ({"weight": "road"}, "does not hold numbers"),
        ({"split_by": "crash"}, "Did you mean 'crash_id'"),
    ],
)
def test_mistakes_are_found_before_any_work(frame, changes, message):
    with pytest.raises(CrashlakeError, match=message):
        select_cases(frame, planted.settings(**changes), "study")


def test_a_crash_stays_in_one_split_and_rows_of_no_crash_are_spread(frame):
    people = frame.withColumnRenamed("crash_id", "person_id")
    people = people.withColumn("crash_id", F.expr("if(light = 'day', hash(person_id) % 500, NULL)"))
    splits = select_cases(people, planted.settings(features=["crash_id"]), "study").toPandas()
    assert splits.groupby("crash_id")[SPLIT].nunique().max() == 1
    assert splits.loc[splits["crash_id"].isna(), SPLIT].nunique() == 3


def test_a_feature_that_a_table_without_years_lacks_drops_no_row(frame):
    rows = frame.withColumn("light", F.lit(None).cast("string"))
    rows = rows.withColumn("vehicles", F.expr("if(crash_id = 'c0', double('nan'), vehicles)"))
    cases = LocalShards(compact(to_arrow(select_cases(rows, planted.settings(), "study"))))
    lacking = lacking_years(cases, planted.FEATURES)
    assert lacking == {"light": ["any row"]}
    assert count_rows(without_unknowns(cases, planted.FEATURES, lacking)) == 5_999
