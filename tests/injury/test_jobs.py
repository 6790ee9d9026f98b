"""The two jobs, from agency files to tables."""

import pandas as pd
import pytest

from crashlake.injury import SeverityModel
from crashlake.injury.whatif.catalogue import PUBLISHED
from crashlake.simulate import kentucky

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

    narratives = tmp_path / "2023/Narrative.csv"
    narratives.write_bytes(narratives.read_bytes().replace(b"had minor damage", b"was torn apart"))
    jobs = ["ingest", "locate", "injury_severity"]
    results = run_study(
        STUDY, data=tmp_path, jobs=jobs, warehouse=tmp_path / "warehouse", changes=["refit_days=30"]
    )
    rescored = (
        results.read("injury_predictions").toPandas().merge(predictions, on=["crash_id", "person_number"])
    )
    assert results.model("injury_severity", "winner") == winner.to_bytes()
    assert rescored["split_x"].equals(rescored["split_y"])
    assert 0 < ((rescored["prob_k_x"] - rescored["prob_k_y"]).abs() > 1e-9).mean() < 0.2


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
