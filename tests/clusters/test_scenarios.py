import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import logit
from sklearn import metrics

from crashlake.clusters import ScenarioModel, cases, evaluation, findings, space
from crashlake.clusters.descriptions import describe_clusters
from crashlake.clusters.effects import Explanation
from crashlake.clusters.evaluation import Evaluation
from crashlake.clusters.profiles import profile
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.weights import WEIGHT
from crashlake.report import scenario_plots
from tests.clusters import planted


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

    exact = ranking()
    monkeypatch.setattr(evaluation, "EXACT_ROWS", 10)
    assert ranking() == pytest.approx(exact, abs=2e-3)


def test_sampling_a_large_study_moves_only_its_quartiles_and_those_little(fit, monkeypatch):
    exact = profile(fit)
    monkeypatch.setattr("crashlake.clusters.profiles.SAMPLE_VALUES", 6_000)
    sampled, is_quartile = profile(fit), exact["level"].isin(["p25", "median", "p75"])
    pd.testing.assert_frame_equal(
        *(table[~is_quartile].drop(columns="contrast") for table in (sampled, exact))
    )
    np.testing.assert_allclose(sampled["contrast"], exact["contrast"], rtol=0.05)
    for column in ("value", "overall_value"):
        np.testing.assert_allclose(sampled[column], exact[column], atol=5)


def test_a_wide_table_with_thousands_of_levels_gives_up_its_few_real_factors():
    rows, random = planted.crashes(12_000), np.random.default_rng(0)
    noise = {f"number_{i}": random.normal(size=len(rows)) for i in range(100)}
    noise |= {f"code_{i}": random.zipf(1.1, len(rows)).astype(str) for i in range(20)}
    rows = planted.with_split(rows.join(pd.DataFrame(noise)))
    features = [*planted.FEATURES, *noise]
    fit = planted.fit(
        rows, planted.settings(features=features, cluster_features=[*planted.SETTING, *list(noise)[-20:]])
    )

    assert rows[list(noise)[-20:]].nunique().sum() > 3 * space.MAX_LEVELS
    assert sum(map(len, fit.model.clustering.space.levels.values())) <= space.MAX_LEVELS
    assert metrics.adjusted_rand_score(rows["scenario"], fit.scored.table[cases.CLUSTER]) > 0.8
    effects = Explanation.of(fit, 300).effects().query("model == 'pooled' and level == '(all)'")
    assert set(effects.nlargest(4, "importance")["feature"]) <= set(planted.FEATURES)
    shares = profile(fit).query("feature == 'code_0'").groupby("cluster")["share"]
    assert shares.size().tolist() == [31] * 3
    np.testing.assert_allclose(shares.sum(), 1)


def test_codes_of_many_levels_that_mean_nothing_do_not_outrank_real_factors():
    rows, random = planted.crashes(5_000), np.random.default_rng(0)
    codes = {f"county_{i}": random.integers(120, size=len(rows)).astype(str) for i in range(5)}
    study = planted.settings(features=[*planted.FEATURES, *codes], cluster_features=planted.SETTING)
    effects = Explanation.of(planted.fit(planted.with_split(rows.assign(**codes)), study), 300).effects()
    importance = effects.query("model == 'pooled' and level == '(all)'").set_index("feature")["importance"]
    assert importance[list(codes)].max() < importance[["light", "weather", "cargo", "vehicles"]].min()


def test_fewer_rows_come_to_one_machine_where_they_are_wide():
    wide = planted.settings(features=[f"column_{i}" for i in range(500)])
    assert (planted.settings().sized_booster.max_local_rows, wide.sized_booster.max_local_rows) == (
        1_000_000,
        100_000,
    )


@pytest.mark.parametrize(
    ("feature", "level", "found", "expected"),
    [
        ("speed_limit_mph", "mean", (35.2, 46.9), "Speed limit about 35 mph (against 47 mph overall)"),
        ("lanes", "mean", (2.04, 3.31), "Lanes about 2.0 (against 3.3 overall)"),
        ("latitude", "mean", (38.21, 37.84), "Latitude about 38.2 (against 37.8 overall)"),
        ("has_trailer", "false", (0.89, 0.47), "No trailer (89%, against 47% overall)"),
    ],
)
def test_descriptions_are_plain_english(feature, level, found, expected):
    trait = dict.fromkeys(["share", "overall_share", "value", "overall_value"], np.nan)
    trait |= zip(
        ("value", "overall_value") if level == "mean" else ("share", "overall_share"), found, strict=True
    )
    profiles = pd.DataFrame([trait | {"cluster": 1, "feature": feature, "level": level, "contrast": 1}])
    assert describe_clusters(profiles, [feature]) == {1: expected}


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


def test_a_clusters_rate_rests_on_the_rows_whose_outcome_is_known(rows):
    outcome = rows["is_severe"].astype("boolean").where(rows.index % 2 == 0)
    fit = planted.fit(rows.assign(**{cases.OUTCOME: outcome, "_weight": 1.0}), planted.settings())
    summaries = findings.summaries(fit, profile(fit))
    assert summaries[["row_count", "known_count"]].sum().tolist() == [len(rows), outcome.count()]
    assert summaries["known_count"] @ summaries["outcome_rate"] == pytest.approx(outcome.sum())


def test_tiny_and_one_class_clusters_use_the_pooled_model_and_say_so(rows):
    few = rows[(rows["scenario"] < 2) | (rows.index % 4 == 0)].reset_index(drop=True)
    study = planted.settings(min_cluster_rows=1_000, cluster_models="independent")
    clusters = planted.fit(few, study).scored.table[cases.CLUSTER].to_numpy()
    fit = planted.fit(few.assign(**{cases.OUTCOME: few["is_severe"] & (clusters != 2)}), study)

    summaries = findings.summaries(fit, profile(fit))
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
    profiles = profile(fit)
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
    assert descriptions[1].startswith("Speed limit about 6")
    assert descriptions[2].startswith("Road \u201croad b\u201d (8")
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
    elbow, profiles = scenario_plots.elbow(fit.cost_curve), scenario_plots.profiles(profile(fit))

    assert "light: dark" in [label.get_text() for label in summary.axes[0].get_yticklabels()][:3]
    assert [axes.get_title() for axes in curves.axes][1:] == ["Cluster 1", "Cluster 2", "Cluster 3"]
    assert elbow.axes[0].lines[0].get_ydata().tolist() == fit.cost_curve["cost"].tolist()
    assert len(profiles.axes[0].texts) == 15 * 3
    assert scenario_plots.factor_table(effects).loc["raises", "common", "vehicles"].notna().all()


def test_a_study_with_nothing_to_find_still_gives_its_tables(rows):
    study = planted.settings(
        features=["weekday", "empty", "blank"], clustering={}, booster={"min_child_weight": 1e6}
    )
    blank = pd.array([None] * 300, "string")
    fit = planted.fit(rows.head(300).assign(weekday="yes", empty=np.nan, blank=blank), study)
    explanation, profiles = Explanation.of(fit, 100), profile(fit)
    effects = explanation.effects()

    assert findings.summaries(fit, profiles)["description"].tolist() == ["Much like the rows as a whole"]
    assert effects["factor_rank"].isna().all()
    assert explanation.dots(effects).empty
    assert measured(fit)["per_cluster", "test", "roc_auc"] == pytest.approx(0.5)
