import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import rankdata

from crashlake.carriers import CarrierIRT
from crashlake.carriers.backtest import backtest, crash_associations
from crashlake.carriers.crash_risk import GRID, CrashCurve
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.ranking import relative_ranking
from crashlake.carriers.strata import Peers
from tests.carriers.simulated import simulate


def posteriors(count, seed=0, shift=0):
    """True scores, with the posteriors that noisy readings of them give."""
    random = np.random.default_rng(seed)
    truth, noise = random.normal(size=count) + shift, random.lognormal(-0.4, 0.7, count)
    reliability = 1 / (1 + noise**2)
    return truth, reliability * random.normal(truth, noise), np.sqrt(1 - reliability)


@given(st.lists(st.tuples(st.floats(-4, 4), st.floats(0.005, 1.2)), min_size=1), st.floats(0.01, 0.99))
def test_probabilities_sum_to_the_share_of_carriers(carriers, share):
    ranked = relative_ranking(*np.transpose(carriers), share, 0.9)
    assert ranked["prob_worst"].sum() == pytest.approx(share * len(carriers), abs=1e-6)
    assert ((ranked["rank_low"] >= 1) & (ranked["rank_low"] <= ranked["rank_high"])).all()
    assert ranked["rank_high"].max() <= len(carriers)


def test_probabilities_and_rank_intervals_match_ranking_each_draw():
    _, mean, sd = posteriors(1_000)
    ranks = rankdata(-np.random.default_rng(1).normal(mean, sd, (4_000, 1_000)), axis=1)
    ranked = relative_ranking(mean, sd, 0.2, 0.9)
    np.testing.assert_allclose(ranked["prob_worst"], (ranks <= 200).mean(axis=0), atol=0.04)
    inside = ((ranks >= ranked["rank_low"].to_numpy()) & (ranks <= ranked["rank_high"].to_numpy())).mean(
        axis=0
    )
    assert inside.mean() == pytest.approx(0.9, abs=0.01)
    assert inside.min() > 0.86


def test_a_sure_score_outranks_a_slightly_worse_but_unsure_one():
    ranked = relative_ranking(
        np.array([1.5, 0.65, 0.55, -0.2, -0.5, -1]), np.array([0.1, 1, 0.1, 0.2, 0.2, 0.2]), 0.45, 0.9
    )
    assert list(ranked["rank"][:3]) == [1, 3, 2]


def test_a_well_measured_fleet_just_under_the_cutoff_does_not_rank_as_the_safest():
    _, mean, sd = posteriors(2_000)
    mean[0], sd[0] = 1.0, 0.02
    assert relative_ranking(mean, sd, 0.1, 0.9)["rank"][0] < 700


def crashes_at(log_rate, count=60_000):
    truth, mean, sd = posteriors(count)
    random = np.random.default_rng(2)
    miles = random.lognormal(12.5, 1, count)
    return mean, sd, random.poisson(np.exp(log_rate(truth)) * miles / 1e6), miles


def test_the_curve_recovers_a_bent_rate_from_uncertain_scores():
    def log_rate(theta):
        return -1 + 0.2 * theta + 0.3 * np.logaddexp(0, 2 * theta - 1)

    mean, sd, crashes, miles = crashes_at(log_rate)
    curve = CrashCurve.fit(mean, sd, crashes, miles, seed=0)
    assert (np.diff(curve.log_rates) > 0).all()
    middle = np.abs(GRID) <= 2
    np.testing.assert_allclose(
        curve.table(0.9)["crashes_per_million_mi"][middle], np.exp(log_rate(GRID[middle])), rtol=0.1
    )

    risks = curve.risks(mean, sd, np.exp(log_rate(1.0)), worst_score=1.5)
    assert risks["crashes_per_million_mi"] @ miles / 1e6 == pytest.approx(crashes.sum(), rel=0.02)
    assert np.abs(risks["prob_above_cutoff"] - ndtr((mean - 1) / sd)).mean() < 0.01
    np.testing.assert_allclose(risks["prob_hybrid"], ndtr((mean - 1.5) / sd), atol=0.03)


@pytest.mark.parametrize("log_rate", [lambda t: -1 - 0.2 * t, lambda t: -1 + 0 * t, lambda t: -99 + 0 * t])
def test_there_is_no_curve_unless_crashes_rise_with_the_score(log_rate):
    assert not CrashCurve.fit(*crashes_at(log_rate, 20_000), seed=0).draws


def test_strata_and_adjustment_compare_as_the_report_says():
    random = np.random.default_rng(3)
    units = np.floor(1 / random.uniform(0.002, 1, 30_000))
    _, mean, sd = posteriors(len(units), shift=-0.2 * np.log(units))
    strata, comparison = Peers(mean, sd, units, random.random(len(units)) < 0.1, 0.1).compare((5, 25))
    by_stratum = strata.groupby("stratum")["prob_worst_fixed"].mean()
    np.testing.assert_allclose(by_stratum, 0.1)
    assert list(by_stratum.index[:3]) == ["freight 1-5", "freight 6-25", "freight 26+"]
    points = comparison.set_index("method")
    assert points["share_gap"][["fixed", "dynamic", "adjusted"]].max() < points["share_gap"]["national"] / 2
    assert points["largest_jump"]["adjusted"] < points["largest_jump"]["fixed"]
    assert points["cutoff_se"]["adjusted"] < points["cutoff_se"]["fixed"]
    assert points["cutpoint_turnover"]["fixed"] > 0


def test_the_backtest_flags_equally_many_in_each_fleet_size():
    carriers = pd.DataFrame(
        {
            "theta_mean": [3, 2, 1, 0, -1],
            "theta_sd": 0.5,
            "has_alert": [False, True, False, False, True],
            "power_units": [1, 1, 9, 9, 9],
            "crashes": [4, 1, 3, 0, 0],
            "miles": 2e6,
        }
    )
    rates = backtest(carriers, (5,)).set_index(["fleet_size", "method"])["crashes_per_million_mi"]
    assert [rates[size, "irt"] for size in ("all", "1-5", "6+")] == [1.25, 2, 1.5]
    assert [rates[size, "sms"] for size in ("all", "1-5", "6+")] == [0.25, 0.5, 0]


def test_the_retrospective_ratio_recovers_a_planted_one():
    random = np.random.default_rng(4)
    score, inspections = random.normal(size=(40_000, 1)), random.geometric(0.15, 40_000)
    crashes = random.poisson(0.1 * inspections * np.where(score[:, 0] > 0.8416, 1.5, 1))
    table = crash_associations(Scores(("overall",), score, score), inspections, crashes)
    assert table.set_index("inspections")["rate_ratio"]["all"] == pytest.approx(1.5, abs=0.06)


def test_the_ratios_interval_covers_although_carriers_differ_beyond_their_scores():
    random, covered = np.random.default_rng(5), []
    score, inspections = np.linspace(0, 1, 3_000)[:, None], random.geometric(0.15, 3_000)
    for _ in range(100):
        rates = 0.3 * np.where(score[:, 0] > 0.8, 1.5, 1) * random.exponential(size=len(score))
        table = crash_associations(
            Scores(("overall",), score, score), inspections, random.poisson(rates * inspections)
        )
        covered.append(table["rate_ratio_low"].iloc[-1] < 1.5 < table["rate_ratio_high"].iloc[-1])
    assert 88 <= sum(covered) < 100


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_irt_flags_have_more_crashes_next_year_than_as_many_sms_flags(seed):
    study = simulate(20_000, 200_000, seed=seed)
    window = study.window()
    truth, measures = study.truth(window), study.profiles.measures
    mean, sd = CarrierIRT().fit(window.counts).scores_.of("overall")
    outcomes = truth[["power_units"]].assign(
        theta_mean=mean,
        theta_sd=sd,
        has_alert=window.carriers["dot_number"].isin(measures["dot_number"][measures["is_alert"]]),
        crashes=truth["next_year_crashes"],
        miles=truth["mileage_mi"],
    )
    rates = (
        backtest(outcomes, (5,)).query("fleet_size == 'all'").set_index("method")["crashes_per_million_mi"]
    )
    print(rates.round(2).to_dict())
    assert rates["irt"] > rates["sms"]
