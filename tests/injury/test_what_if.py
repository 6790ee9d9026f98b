import numpy as np
import pandas as pd
import pytest

from crashlake.injury import Scenario, storage, what_if
from crashlake.injury.settings import WhatIfSettings
from crashlake.injury.whatif.analysis import Analysis
from crashlake.injury.whatif.catalogue import PUBLISHED
from crashlake.injury.whatif.tally import WhatIfModel
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_spark
from crashlake.lake.marks import Mark, mark_only
from crashlake.lake.settings import Rows
from tests.injury import planted

BUCKLE_UP = {"when": "NOT is_belted", "set": {"is_belted": True}}
SCENARIOS = [
    "published",
    {"name": "all_insured", "set": {"is_insured": True}},
    {"name": "half_buckle", **BUCKLE_UP, "compliance": 0.5},
    {"name": "half_helmets", "combine": ["helmets"], "compliance": 0.5},
    {"name": "both", "combine": ["half_buckle", "half_helmets"]},
    {"name": "limit_120", "set": {"speed_limit_mph": 120}},
    {"name": "misspelt_value", "set": {"weather": "'clear'"}},
    {"name": "own_list", **BUCKLE_UP, "downstream": ["is_ejected", "is_trapped"]},
    {"name": "nobody", "when": "age_years > 200", "set": {"is_belted": True}},
]


@pytest.fixture(scope="module")
def people():
    return planted.draw(20_000, 1)


@pytest.fixture(scope="module")
def found(spark, people):
    rows = planted.records(people, with_narratives=True)
    # A second record of belt use, which a scenario must not contradict.
    rows["restraint"] = rows["is_belted"].map({True: "belt", False: "none"})
    return what_if(to_spark(spark, rows), SCENARIOS, confidence=0.99)


@pytest.fixture(scope="module")
def results(found):
    return found.results.set_index(["scenario", "severity"]).sort_index()


@pytest.fixture(scope="module")
def small(spark):
    return to_spark(spark, planted.records(planted.draw(2000, 2)))


@pytest.mark.parametrize("scenario", [*PUBLISHED, "all_insured"])
def test_planted_effects_lie_within_their_intervals(people, results, scenario):
    estimate = results.loc[scenario]
    truth = planted.truth(people)[scenario][estimate.index] - estimate["unsupported_change"]
    assert truth.between(estimate["change_low"], estimate["change_high"]).all()
    assert (estimate.loc["O", "change_low"] * estimate.loc["O", "change_high"] > 0) == (
        scenario != "all_insured"
    )


def test_counts_are_conserved_and_the_baseline_is_what_happened(people, results):
    belts = results.loc["seat_belts"]
    assert belts["change"].sum() == pytest.approx(0, abs=1e-6)
    assert belts["baseline_count"].to_dict() == pytest.approx(
        people["severity"].value_counts().to_dict(), rel=0.03
    )
    assert belts["affected_count"].iloc[0] == people["unbelted"].sum()
    assert belts.loc["K", "baseline_label_count"] < belts.loc["K", "baseline_count"] / 2


def test_holding_ejection_fixed_hides_part_of_what_belts_do(spark, people, results):
    direct = what_if(
        to_spark(spark, planted.records(people)), [{"name": "direct", **BUCKLE_UP, "downstream": []}]
    )
    truth = planted.truth(people)["seat_belts", "K"]
    assert direct.results.set_index("severity").loc["K", "change_low"] > truth
    assert results.loc[("seat_belts", "K"), "change"] == pytest.approx(truth, rel=0.3)


def test_compliance_scales_and_scenarios_combine(results):
    change = results["change"]
    assert change["half_buckle"].to_numpy() == pytest.approx(change["seat_belts"] / 2)
    assert change["both"].to_numpy() == pytest.approx(change["half_buckle"] + change["half_helmets"], rel=0.1)


def test_people_are_not_moved_where_there_is_no_data(found, people):
    scenarios = found.scenarios.set_index("scenario")
    assert set(scenarios.loc[["limit_120", "misspelt_value"], "status"]) == {"unsupported"}
    assert scenarios.loc["limits_up_5", "status"] == "partly_supported"
    assert scenarios.loc["limits_up_5", "unsupported_share"] >= (people["SPEEDLIM"] == 70).mean()
    assert scenarios.loc["nobody", "status"] == "nobody_affected"
    assert scenarios.loc[["limit_120", "nobody"], ["deaths_avoided", "cost_rank"]].isna().all(axis=None)


def test_a_twin_of_the_lever_is_freed_if_known_and_reported_if_not(results, small):
    assert results.loc["own_list", "change"].to_numpy() == pytest.approx(results.loc["seat_belts", "change"])
    found = what_if(small.withColumn("harness", small["is_belted"]), ["seat_belts"]).scenarios.iloc[0]
    assert found["status"] == "unsupported"
    assert "if harness follows from it" in found["note"]


def test_blanks_are_not_counted_as_injured(small):
    blanks = small.replace("O", None, "severity")
    assert what_if(blanks, ["seat_belts"]).results["baseline_count"].sum() == pytest.approx(
        blanks.dropna(subset="severity").count()
    )


def test_rankings_and_costs(found, results):
    scenarios = found.scenarios.set_index("scenario")
    prices = pd.Series(WhatIfSettings().costs.per_person_usd)
    assert scenarios.loc["helmets", "cost_saved_usd"] == pytest.approx(
        -(results.loc["helmets", "change"] * prices).sum()
    )
    assert scenarios["deaths_rank"].idxmax() == "limits_up_5"
    assert scenarios["per_affected_rank"].idxmin() == "no_ejection"
    assert set(scenarios.loc["seat_belts", "downstream"]) == {"is_ejected", "is_trapped", "restraint"}


def test_the_breakdown_adds_up(found, results):
    belts = found.breakdown.query("scenario == 'seat_belts'")
    assert set(belts["by_column"]) == {"functional_class"}
    assert belts.groupby("severity")["change"].sum().to_numpy() == pytest.approx(
        results.loc["seat_belts", "change"]
    )


def test_the_model_is_stored_without_loss_and_reads_no_narrative(found):
    loaded = storage.load(WhatIfModel, storage.dump(found.model))
    for stored, fitted in zip(loaded.effects, found.model.effects, strict=True):
        assert stored.plan == fitted.plan
        np.testing.assert_array_equal(stored.regression.coefficients, fitted.regression.coefficients)
    assert "narrative" not in loaded.design.basis.encoder.features


def test_a_sample_that_favours_severe_crashes_is_weighted_back(spark, people):
    rows = planted.records(people)
    is_severe = rows["severity"].isin(["K", "A"]).groupby(rows["crash_id"]).transform("any")
    number = people["IncidentID"]
    sample = rows.assign(
        sample_weight=np.where(is_severe, 1.0, 7.0),
        sampling_stratum=number % 10,
        sampling_unit=number // 10 % 3,
    )[is_severe | (number % 7 == 0)]
    found = what_if(to_spark(spark, sample), ["seat_belts"], confidence=0.99)
    deaths = found.results.set_index("severity").loc["K"]
    assert len(found.model.survey.units) == 30
    assert deaths["baseline_count"] == pytest.approx((people["severity"] == "K").sum(), rel=0.1)
    assert deaths["change_low"] < planted.truth(people)["seat_belts", "K"] < deaths["change_high"] < 0
    assert found.test_counts.eval("abs(count - expected_count) < 3 * standard_error").all()


def test_partitioning_does_not_matter_and_thinning_keeps_the_baseline(small):
    first, second = (
        what_if(rows, ["seat_belts"], max_local_rows=2000).results for rows in (small, small.repartition(5))
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-9)
    assert first["baseline_count"].iloc[-1] == pytest.approx(small.where("severity = 'O'").count(), rel=0.02)


def test_what_the_data_cannot_express_is_not_a_zero(small):
    rows = small.drop("is_helmeted").withColumn("is_speeding", small["is_speeding"] & False)
    scenarios = [
        "helmets",
        "no_speeding",
        "no_ejection",
        "seat_belts",
        {"name": "all", "combine": ["helmets", "seat_belts"]},
    ]
    found = what_if(rows, scenarios, drop=["is_ejected"])
    absent = found.results.query("scenario != 'seat_belts'")
    assert set(absent["status"]) == {"not_expressible"}
    assert absent[["change", "scenario_count", "scenario_label_count"]].isna().all(axis=None)
    assert found.scenarios.set_index("scenario").loc["helmets", "note"] == "The data has no is_helmeted."


def test_derived_columns_follow_what_they_are_made_from(small):
    derive = {
        "is_fast": "speed_limit_mph > 50",
        "is_flung": "is_ejected AND is_fast",
        "is_old": "age_years > 65",
    }
    rows = small.selectExpr("*", *(f"{sql} AS {name}" for name, sql in derive.items()))
    slower = Scenario(name="slower", set={"speed_limit_mph": "speed_limit_mph * 0.9"})
    settings = WhatIfSettings(rows=Rows(table="persons", derive=derive), scenarios=[slower])
    analysis = Analysis(rows, settings, "what_if")
    (plan,) = analysis.plans
    assert list(plan.recomputed) == ["is_fast"]
    assert "is_flung" in plan.downstream
    assert "is_old" not in plan.downstream
    assert analysis.run().scenarios["affected_share"].item() > 0.7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scenarios": ["seat_belt"]}, "Did you mean 'seat_belts'"),
        ({"scenarios": [{"name": "a", "set": {"is_beltd": True}}]}, "a.set: unknown column 'is_beltd'"),
        ({"scenarios": [{"name": "a", **BUCKLE_UP, "downstream": ["ejected"]}]}, "Did you mean 'is_ejected'"),
        ({"scenarios": [{"name": "a", "set": {"is_belted": 1}}]}, "the column is boolean"),
        ({"scenarios": [{"name": "a", "when": "lanes", "set": {"lanes": 2}}]}, "true-or-false"),
        ({"scenarios": [{"name": "a", "combine": ["a"]}]}, "includes itself"),
        ({"scenarios": [{"name": "a", "set": {"hour": 2}}]}, "gives away the outcome"),
        ({"features": ["hour"]}, "gives away the outcome"),
        ({"features": ["narrative"]}, "is free text"),
        ({"by": ["narrative"]}, "is free text"),
        ({"by": ["county"]}, "by: unknown column"),
        ({"weight": "weight"}, "weight: unknown column"),
    ],
)
def test_bad_settings_are_refused_before_any_work(small, settings, message):
    small = small.withColumn("narrative", small["weather"])
    with pytest.raises(CrashlakeError, match=message):
        Analysis(mark_only(small, Mark.OUTCOME, ["hour"]), WhatIfSettings(**settings), "what_if")


def test_unusable_weights_are_refused(small):
    with pytest.raises(CrashlakeError, match="weight that is missing, negative"):
        what_if(small.selectExpr("*", "hour - 1 AS sample_weight"))
