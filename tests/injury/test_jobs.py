"""The two jobs, from agency files to tables."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from crashlake.injury import SeverityModel
from crashlake.injury.whatif.catalogue import PUBLISHED
from crashlake.simulate import kentucky
from tests.injury import planted

STUDY = """
sources:
  - {format: ksp, files: "20*/*"}
  - {format: kentucky_his, files: "his/*"}
locate: {}
injury_severity: {models: [xgboost_tfidf, tuned], trees: 20}
what_if:
  confidence: 0.99
  scenarios: [published, {name: all_insured, set: {is_insured: true}}]
"""
KEY = ["crash_id", "vehicle_number", "person_number"]
NIGHTLY_STUDY = """
refit_days: 30
sources:
  files: people*.parquet
  tables:
    persons:
      columns:
        crash_id: crash_id
        vehicle_number: vehicle_number
        person_number: person_number
        severity: severity
        age_years: age_years
        weather: weather
        narrative: {from: narrative, type: narrative}
injury_severity: {models: [tuned]}
"""


def metrics(results, job):
    rows = results.read("model_metrics").where(f"job = '{job}' AND subset = 'test'").toPandas()
    return rows.pivot_table("value", "model", "metric")


@pytest.mark.slow
def test_the_whole_kentucky_chain_recovers_what_was_planted(spark, run_study, tmp_path):
    kentucky.write(spark, tmp_path, 12_000, 0)
    results = run_study(STUDY, data=tmp_path, warehouse=tmp_path / "warehouse")

    found = results.read("whatif_results").toPandas().set_index(["scenario", "severity"]).sort_index()
    truth = pd.read_csv(tmp_path / "truth/effects.csv", index_col=[0, 1])["change"].sort_index()
    assert set(found.index.levels[0]) == {*PUBLISHED, "all_insured"}
    assert (truth - found["unsupported_change"]).between(
        found["change_low"], found["change_high"]
    ).mean() > 0.95
    assert results.read("whatif_breakdown").where("by_value = 'interstate'").count() == len(found)

    scores = metrics(results, "injury_severity")["macro_f1"]
    assert scores.filter(like="unmasked").item() > scores[["xgboost_tfidf", "tuned"]].max() + 0.2
    predictions = results.read("injury_predictions").toPandas()
    assert (
        len(predictions)
        == results.read("persons").where("is_involved AND severity IS DISTINCT FROM 'O'").count()
    )
    assert predictions[["prob_k", "prob_a", "prob_b", "prob_c"]].sum(axis=1).to_numpy() == pytest.approx(1)
    winner = SeverityModel.from_bytes(results.model("injury_severity", "winner"))
    assert {"narrative", "aadt", "is_belted"} <= set(winner.columns)
    assert not {"is_transported", "killed_count", "injury_location_code"} & set(winner.columns)


@pytest.mark.slow
def test_new_people_and_new_levels_are_scored_by_the_stored_model(run_study, tmp_path):
    def predictions(results):
        return results.read("injury_predictions").toPandas().set_index(KEY).sort_index()

    people = planted.records(planted.draw(2500, 0), with_narratives=True).query("severity != 'O'")
    people.to_parquet(tmp_path / "people.parquet")
    first = run_study(NIGHTLY_STUDY, data=tmp_path, warehouse=tmp_path / "warehouse")
    before, stored = predictions(first), first.model("injury_severity", "winner")

    new = people.head(50).assign(weather="VOLCANIC ASH", narrative="Unheardof words only", age_years=None)
    new = new.assign(crash_id="new" + new["crash_id"], severity=new["severity"].where(np.arange(50) > 0))
    new.astype(people.dtypes.drop("age_years")).to_parquet(tmp_path / "people_new.parquet")
    later = run_study(NIGHTLY_STUDY, data=tmp_path, warehouse=tmp_path / "warehouse")

    after, winner = predictions(later), SeverityModel.from_bytes(stored)
    assert later.model("injury_severity", "winner") == stored
    assert {"weather", "narrative"} <= set(winner.columns)
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    added = after.loc[new.set_index(KEY).index]
    assert added["split"].tolist() == ["unlabelled"] + ["new"] * 49
    expected = winner.fitted.probabilities(pa.Table.from_pandas(new))
    np.testing.assert_allclose(added[["prob_c", "prob_b", "prob_a", "prob_k"]], expected, atol=1e-6)


@pytest.mark.slow
def test_ciss_is_weighted_back_to_national_counts(run_study, real_data):
    results = run_study("conf/narratives.yml", data=real_data, jobs=["ingest", "what_if"])
    check = metrics(results, "what_if").loc["what_if"]
    for severity in "kabco":
        assert (
            abs(check[f"count_{severity}"] - check[f"expected_count_{severity}"])
            < 2 * check[f"standard_error_{severity}"]
        )
    scenarios = results.read("whatif_scenarios").toPandas().set_index("scenario")
    assert set(scenarios.query("status == 'not_expressible'").index) == {
        "helmets",
        "rural_two_lane_45",
        "no_speeding",
    }
    assert scenarios.loc["seat_belts", "deaths_avoided_low"] > 0
