import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import logit
from sklearn import metrics

from crashlake.clusters import ScenarioModel, cases, census, evaluation, findings
from crashlake.clusters.effects import Explanation
from crashlake.clusters.evaluation import Evaluation
from crashlake.clusters.profiles import describe_clusters, profile
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.weights import WEIGHT
from crashlake.report import scenario_plots
from tests.clusters import planted

CATEGORICAL = [name for name in planted.FEATURES if name not in ("speed_limit_mph", "vehicles")]


@pytest.fixture(scope="module")
def rows():
    rows = planted.with_split(planted.crashes(12_000))
    random = np.random.default_rng(5)
    for name in ("grade", "vehicles"):
        rows[name] = rows[name].mask(random.random(len(rows)) < 0.05)
    return rows.assign(**{WEIGHT: random.uniform(50, 150, len(rows))})


@pytest.fixture(scope="module")
def fit(rows):
    return planted.fit(rows, planted.settings())


@pytest.fixture(scope="module")
def scored(rows, fit):
    return rows.join(fit.model.score(pa.Table.from_pandas(rows)).to_pandas())


@pytest.fixture(scope="module")
def explanation(fit):
    return Explanation.of(fit, rows_per_cluster=1_000)


def measured(fit):
    scores = Evaluation.of(fit)
    found = [*scores.metrics(), *scores.differences(seed=0)]
    return {(model, split, metric): value for model, split, metric, value in found}


def test_test_rows_inform_nothing_and_the_outcome_no_cluster(rows, fit):
    is_test = rows[cases.SPLIT] == "test"
    changed = rows.assign(road=rows["road"].mask(is_test, "new"), vehicles=rows["vehicles"].mask(is_test, 99))
    changed[cases.OUTCOME] ^= is_test
    assert list(planted.fit(changed, planted.settings()).model.parts()) == list(fit.model.parts())

    reversed_outcome = rows.assign(**{cases.OUTCOME: rows[cases.OUTCOME].to_numpy()[::-1]})
    clustering = planted.fit(reversed_outcome, planted.settings()).model.clustering
    assert clustering.to_json() == fit.model.clustering.to_json()


def test_metrics_are_those_of_the_scored_rows(fit, scored):
    found = measured(fit)
    test = scored[(scored[cases.SPLIT] == "test") & (scored["cluster"] == 2)]
    valid = scored[(scored[cases.SPLIT] == "validation") & (scored["cluster"] == 2)]
    for model, column in (("cluster_2", "probability"), ("pooled_on_cluster_2", "pooled_probability")):
        expected = metrics.average_precision_score(
            test["is_severe"], test[column], sample_weight=test[WEIGHT]
        )
        assert found[model, "test", "average_precision"] == pytest.approx(expected)
        assert found[model, "test", "rows"] == len(test)
        threshold = found[model, "test", "tuned_threshold"]
        assert threshold in valid[column].tolist()
        recall = metrics.recall_score(
            test["is_severe"], test[column] >= threshold, sample_weight=test[WEIGHT]
        )
        assert found[model, "test", "tuned_recall"] == pytest.approx(recall)
        assert recall > found[model, "test", "recall"]


def test_cluster_models_beat_the_pooled_one_on_planted_scenarios(fit):
    found = measured(fit)
    low, difference, high = (
        found["per_cluster", "test", f"log_loss_difference{s}"] for s in ("_low", "", "_high")
    )
    assert difference == pytest.approx(
        found["per_cluster", "test", "log_loss"] - found["pooled", "test", "log_loss"]
    )
    assert low < difference < min(high, 0)


def test_a_few_large_groups_still_give_an_interval(rows, monkeypatch):
    monkeypatch.setattr(evaluation, "BOOTSTRAP_ROWS", 200)
    states = np.linspace(0.2, 0.9, 8, dtype=np.float32)[rows.index % 8]
    found = measured(planted.fit(rows.assign(**{cases.GROUP: states}), planted.settings()))
    low, high = (found["per_cluster", "test", f"log_loss_difference_{end}"] for end in ("low", "high"))
    assert low < high


def test_rounded_tallies_of_large_studies_stay_close(fit, monkeypatch):
    def ranking():
        return Evaluation.of(fit).scores(cases.OWN, None, "test").ranking()

    exact, exact_profiles = ranking(), profile(fit, CATEGORICAL)
    monkeypatch.setattr(census, "EXACT_ROWS", 10)
    assert ranking() == pytest.approx(exact, abs=2e-3)
    pd.testing.assert_frame_equal(profile(fit, CATEGORICAL), exact_profiles)


@pytest.mark.parametrize("kind", ["continued", "independent"])
@pytest.mark.parametrize("rebalance", [False, True])
def test_a_stored_model_scores_alike_and_shap_adds_up(rows, kind, rebalance):
    fit = planted.fit(rows.head(5_000), planted.settings(cluster_models=kind, rebalance=rebalance))
    model = ScenarioModel.load({name: content for name, _, content in fit.model.parts()}.__getitem__)
    table = pa.Table.from_pandas(rows.head(5_000))
    scores = model.score(table).to_pandas()
    pooled, own = model.explain(table.slice(0, 300), scores["cluster"].to_numpy()[:300])

    assert model.own
    np.testing.assert_allclose(logit(scores["probability"]), fit.scored.table[cases.OWN], atol=1e-9)
    np.testing.assert_allclose(own.sum(axis=1), logit(scores["probability"][:300]), atol=1e-4)
    np.testing.assert_allclose(pooled.sum(axis=1), logit(scores["pooled_probability"][:300]), atol=1e-4)
    assert scores["probability"].mean() == pytest.approx(rows["is_severe"].mean(), abs=0.025)
    recall = next(v for *key, v in Evaluation.of(fit).metrics() if key == ["per_cluster", "test", "recall"])
    assert (recall > 0.4) == rebalance


def test_tiny_and_one_class_clusters_use_the_pooled_model_and_say_so(rows):
    few = rows[(rows["scenario"] < 2) | (rows.index % 4 == 0)].reset_index(drop=True)
    study = planted.settings(min_cluster_rows=1_000, cluster_models="independent")
    clusters = planted.fit(few, study).scored.table[cases.CLUSTER].to_numpy()
    fit = planted.fit(few.assign(**{cases.OUTCOME: few["is_severe"] & (clusters != 2)}), study)

    summaries = findings.summaries(fit, profile(fit, CATEGORICAL))
    assert summaries["model_kind"].tolist() == ["independent", "pooled", "pooled"]
    sentences = list(findings.cluster_sentences(summaries))
    assert "only one class" in sentences[1]
    assert "training rows." in sentences[2]
    margins = fit.scored.table.filter(clusters > 1)
    assert margins[cases.OWN].equals(margins[cases.POOLED])
    assert ("cluster_2", "test", "roc_auc") not in measured(fit)


def test_an_outcome_that_never_occurs_is_refused(rows):
    with pytest.raises(CrashlakeError, match="only one class"):
        planted.fit(rows.assign(**{cases.OUTCOME: False}), planted.settings())


def test_profiles_match_pandas_and_descriptions_name_the_planted_setting(fit, scored):
    profiles = profile(fit, CATEGORICAL)
    found = profiles.set_index(["cluster", "feature", "level"]).sort_index()
    part = scored[scored["cluster"] == 3]

    def mean(table, values):
        return np.average(values, weights=table[WEIGHT])

    assert found["share"][3, "road", "road c"] == pytest.approx(mean(part, part["road"] == "road c"))
    assert found["share"][3, "(outcome)", "true"] == pytest.approx(mean(part, part["is_severe"]))
    assert found["overall_share"][3, "vehicles", "(unknown)"] == pytest.approx(
        mean(scored, scored["vehicles"].isna())
    )
    assert found["value"][3, "speed_limit_mph", "mean"] == pytest.approx(mean(part, part["speed_limit_mph"]))
    assert found["value"][:, "speed_limit_mph", "median"].tolist() == [65, 45, 30]
    descriptions = describe_clusters(profiles, ["road", "speed_limit_mph", "weather"])
    assert descriptions[1].startswith("High speed limit mph (mean 6")
    assert descriptions[2].startswith("Road: road b (8")
    assert not any("weather" in text for text in descriptions.values())


def test_shap_finds_each_planted_factor_in_its_own_scenario(explanation):
    effects = explanation.effects()
    for cluster, (feature, level, _) in enumerate(planted.FACTORS, 1):
        found = effects[(effects["feature"] == feature) & (effects["level"] == level)].dropna(
            subset="cluster"
        )
        found = found.set_index("cluster")
        assert found["mean_shap"].idxmax() == cluster
        assert found["direction"][cluster] == "raises"
        assert found["factor_rank"][cluster] <= 3
    vehicles = effects.query("feature == 'vehicles' and level == '(all)'")
    assert set(zip(vehicles["direction"], vehicles["scope"], strict=True)) == {("raises", "common")}
    by_level = effects[effects["level"] != "(all)"].groupby(["model", "feature"])["importance"].sum()
    whole = effects[effects["level"] == "(all)"].set_index(["model", "feature"])["importance"]
    pd.testing.assert_series_equal(by_level, whole.sort_index())


def test_the_plots_show_the_tables(fit, explanation):
    effects = explanation.effects()
    summary = scenario_plots.shap_summary(effects, explanation.dots(effects), "cluster_1")
    curves = scenario_plots.precision_recall(Evaluation.of(fit).curves())
    elbow, profiles = scenario_plots.elbow(fit.cost_curve), scenario_plots.profiles(profile(fit, CATEGORICAL))

    assert "light: dark" in [label.get_text() for label in summary.axes[0].get_yticklabels()][:3]
    assert [axes.get_title() for axes in curves.axes] == [
        "All test rows",
        "Cluster 1",
        "Cluster 2",
        "Cluster 3",
    ]
    assert elbow.axes[0].lines[0].get_ydata().tolist() == fit.cost_curve["cost"].tolist()
    assert len(profiles.axes[0].texts) == 15 * 3
    assert scenario_plots.factor_table(effects).loc["raises", "common", "vehicles"].notna().all()


def test_a_study_with_nothing_to_find_still_gives_its_tables(rows):
    study = planted.settings(features=["weekday", "empty"], clustering={}, booster={"min_child_weight": 1e6})
    fit = planted.fit(rows.head(300).assign(weekday="yes", empty=np.nan), study)
    explanation, profiles = Explanation.of(fit, 100), profile(fit, ["weekday"])
    effects = explanation.effects()

    assert findings.summaries(fit, profiles)["description"].tolist() == ["Much like the rows as a whole"]
    assert effects["factor_rank"].isna().all()
    assert explanation.dots(effects).empty
    assert measured(fit)["per_cluster", "test", "roc_auc"] == pytest.approx(0.5)
