"""The truck study, on real GES crashes and on simulated CRSS files with planted scenarios."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from crashlake.clusters import cases
from crashlake.clusters.evaluation import Evaluation
from crashlake.clusters.settings import ClusterSettings
from crashlake.lake.rows import select_rows
from crashlake.learning.metrics import comparable
from crashlake.simulate import crss
from tests.clusters import planted

pytestmark = pytest.mark.slow

STUDY = "conf/truck-crashes.yml"

# A feature of two levels has one share: the other would repeat its gap.
# fmt: off
TABLE_3 = {
    "cargo_body": {"van or box": 31.90, "other": 25.79, "unknown type": 19.50, "flatbed": 9.06, "dump": 5.61,
                   "no cargo body": 4.56, "tank": 3.58},
    "weight_class": {"over 26,000 lb": 63.18},
    "has_trailer": {"true": 52.05},
    "is_hazmat": {"true": 1.19},
    "is_speeding": {"true": 3.96},
    "trafficway": {"two-way undivided": 38.67, "divided with barrier": 31.74, "one-way": 2.94, "ramp": 2.64,
                   "divided with unprotected median": 16.81, "undivided with left-turn lane": 4.39,
                   "non-trafficway": 2.80},
    "alignment": {"straight": 87.06, "curve left": 4.54, "other": 4.26, "curve right": 4.14},
    "grade": {"level": 79.43, "grade of unknown slope": 9.28, "downhill": 3.79, "uphill": 2.98,
              "non-trafficway": 2.80, "other": 1.72},
    "traffic_control": {"none": 74.37, "signal": 16.79, "stop sign": 4.49, "other": 4.35},
    "is_interstate": {"true": 24.04},
    "pre_crash_movement": {"going straight": 50.83, "turning left": 8.02, "negotiating a curve": 7.31,
                           "stopped": 7.24, "changing lanes": 6.92, "turning right": 6.08, "backing": 4.59,
                           "other": 4.02, "decelerating": 3.95, "passing": 1.03},
    "collision_type": {"front to rear": 28.88, "sideswipe same direction": 24.19, "angle": 17.79,
                       "not with a vehicle in transport": 20.20, "other": 3.48, "front to front": 2.30,
                       "sideswipe opposite direction": 3.17},
    "most_harmful_event": {"vehicle in transport": 78.97, "fixed object": 7.91, "rollover": 3.64,
                           "parked vehicle": 2.74, "other vehicle or its load": 1.77, "other": 1.33,
                           "pedestrian": 1.12, "animal": 1.06, "guardrail face": 1.02, "pedalcyclist": 0.44},
    "is_weekend": {"true": 12.54},
    "time_of_day": {"midday": 44.45, "morning peak": 29.18, "evening peak": 12.19, "early morning": 7.68,
                    "night": 6.50},
    "surface": {"dry": 80.37, "wet": 13.40, "other": 6.23},
    "light": {"daylight": 78.35, "dark not lighted": 10.56, "dark lighted": 7.70, "other": 3.39},
    "weather": {"clear": 70.23, "cloudy": 17.48, "rain": 9.02, "snow": 1.91, "other": 1.35},
}
# fmt: on
PLANTED = {
    "divided_highway": [("light", "dark not lighted"), ("collision_type", "front to rear")],
    "heavy_off_interstate": [("collision_type", "angle"), ("most_harmful_event", "rollover")],
    "light_without_trailer": [("is_rural", "true"), ("cargo_body", "dump")],
}


@pytest.fixture(scope="module")
def ges(run_study, real_data):
    changes = ["sources.0.files=ges_2013/[av]*", "cluster_boost.drop_unknown=true"]
    return run_study(STUDY, data=real_data, changes=changes)


def test_the_papers_filter_on_ges_2013_comes_close_to_its_table_3(ges):
    profiles = ges.read("cluster_profiles").toPandas()
    shares = 100 * profiles.groupby(["feature", "level"])["overall_share"].first()
    gaps = [abs(shares[name, level] - share) for name in TABLE_3 for level, share in TABLE_3[name].items()]
    crashes = ges.read("cluster_assignments").count()
    print(f"{crashes} crashes; mean gap {np.mean(gaps):.2f} points over {len(gaps)} shares")
    assert crashes == pytest.approx(1_442, abs=10)
    assert np.mean(gaps) < 1.5


def test_on_real_crashes_continued_models_match_the_pooled_and_beat_independent_ones(ges):
    study = ClusterSettings(**ges.settings("cluster_boost"))
    rows = select_rows(ges.read, study.rows, "study").orderBy("crash_id")
    text = [f"string({name}) AS {name}" for name, kind in rows.dtypes if kind == "boolean"]
    rows = rows.selectExpr(*(n for n, kind in rows.dtypes if kind != "boolean"), *text).toPandas()
    rows = rows[list(study.features)].assign(is_severe=rows["severity"].isin(["K", "A"]))
    scores = []
    for seed in range(40):
        for kind in ("continued", "independent"):
            settings = planted.settings(features=study.features, cluster_models=kind, seed=seed)
            evaluation = Evaluation.of(planted.fit(planted.with_split(rows, seed), settings))
            for model, margin in ((kind, cases.OWN), ("pooled", cases.POOLED)):
                scores.append(
                    {"model": model, "seed": seed} | comparable(evaluation.scores(margin, None, "test"))
                )
    scores = pd.DataFrame(scores).groupby(["model", "seed"]).first()
    print(len(rows), "crashes", scores.groupby("model").mean().to_string())
    for rival, least_in_standard_errors in (("pooled", -2), ("independent", 2)):
        differences = scores.loc["continued"] - scores.loc[rival]
        print(rival, differences.agg(["mean", "sem"]).to_string())
        gains = differences.assign(log_loss=-differences["log_loss"])
        assert (gains.mean() > least_in_standard_errors * gains.sem()).all()


def test_on_planted_scenarios_cluster_models_win_and_shap_finds_the_factors(spark, run_study, tmp_path):
    crss.write(spark, tmp_path, 30_000, seed=0)
    results = run_study(STUDY, data=tmp_path, changes=["sources.0.files=20*/**/[aAvV]*"])

    truth = pd.read_csv(tmp_path / "truth/cases.csv", dtype={"crash_id": str})
    found = results.read("cluster_assignments").toPandas().merge(truth, on="crash_id")
    metrics = results.read("model_metrics").where("subset = 'test'").toPandas()
    metrics = metrics.pivot(index="metric", columns="model", values="value")
    agreement = adjusted_rand_score(found["scenario"], found["cluster"])
    print(len(found), "crashes; ARI", agreement, metrics[["pooled", "per_cluster"]])
    assert found["cluster"].nunique() == 3
    assert metrics["per_cluster"]["average_precision_difference"] > 0
    assert metrics["per_cluster"]["log_loss_difference_high"] < 0

    effects = results.read("feature_effects").toPandas().dropna(subset="cluster")
    effects = effects.set_index(["feature", "level", "cluster"]).sort_index()
    for scenario, factors in PLANTED.items():
        cluster = found.loc[found["scenario"] == scenario, "cluster"].mode().item()
        for factor in factors:
            by_cluster = effects.loc[factor]
            print(
                scenario,
                factor,
                by_cluster["mean_shap"].round(2).to_dict(),
                by_cluster["factor_rank"][cluster],
            )
            assert by_cluster["mean_shap"].idxmax() == cluster
            assert by_cluster["direction"][cluster] == "raises"
            # Importance grows with a level's share, so a rare factor may miss the top 15.
            assert by_cluster["factor_rank"][cluster] <= 15 or by_cluster["share"][cluster] < 0.05
