import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from crashlake.lake.errors import CrashlakeError
from crashlake.roads.patterns import over_represented
from crashlake.roads.ranges import EARLIEST_DAY, LATEST_DAY
from crashlake.roads.ranking import rank_sites
from crashlake.roads.regression import ConvergenceError
from crashlake.roads.residuals import cumulative_residuals
from crashlake.roads.settings import ScreenSettings

TENTH = 100_000
TWO_YEARS = (0, 729)
SITES = 8_000


def road(aadt, **more):
    """One route of tenth-mile segments."""
    begin = np.arange(len(aadt)) * TENTH
    columns = {"route_id": "7", "_first_day": EARLIEST_DAY, "_last_day": LATEST_DAY, "is_ramp_route": False}
    return pd.DataFrame(
        {"_begin": begin, "_end": begin + TENTH, "aadt": aadt, "road_class": "rural"} | columns | more
    )


def crashes_at(ticks, counts, **more):
    columns = {"route_id": "7", "severity": "O", "is_intersection": False, "left_out": None}
    return pd.DataFrame({"_tick": ticks, "crashes": counts} | columns | more)


def segments_of(found, location_type="open_road"):
    return found.rankings.query("site_kind == 'segment' and location_type == @location_type")


@pytest.fixture(scope="module")
def planted():
    """Crashes from a known function with k = 0.5; a tenth are severe on quiet roads, fewer on busy ones."""
    rng = np.random.default_rng(0)
    segments = road(rng.lognormal(9, 0.8, SITES), curve=rng.integers(0, 2, SITES))
    truth = (
        0.2 * np.exp(-5 + 0.8 * np.log(segments["aadt"]) + 0.3 * segments["curve"]) * rng.gamma(2, 0.5, SITES)
    )
    severe_truth = truth * 0.1 * (segments["aadt"] / 2000) ** -0.4
    middle = segments["_begin"] + TENTH // 2
    crashes = pd.concat(
        [
            crashes_at(middle, rng.poisson(truth - severe_truth)),
            crashes_at(middle, rng.poisson(severe_truth), severity="A"),
        ]
    )
    found = rank_sites(segments, crashes, TWO_YEARS, ScreenSettings(covariates={"curve": "curve"}))
    return found, truth.to_numpy(), severe_truth.to_numpy()


def test_recovers_the_function(planted):
    model = planted[0].models.iloc[0]
    for name, truth in (("intercept", -5), ("aadt_exponent", 0.8), ("curve_coefficient", 0.3)):
        assert abs(model[name] - truth) < 3 * model[f"{name}_se"]
    assert model["overdispersion"] == pytest.approx(0.5, abs=0.05)
    assert model["aadt_coefficient"] == 0
    assert model["cure_outside_share"] < 0.2


def one_function(segments, means, rng, settings=None, **more):
    crashes = crashes_at(segments["_begin"], rng.poisson(means), **more)
    return rank_sites(segments, crashes, TWO_YEARS, settings or ScreenSettings())


def test_recovers_a_function_that_bends():
    rng = np.random.default_rng(0)
    aadt = rng.lognormal(9, 0.8, SITES)
    model = one_function(road(aadt), 0.2 * np.exp(-3 + 2e-5 * aadt) * aadt**0.5, rng).models.iloc[0]
    for name, truth in (("aadt_exponent", 0.5), ("aadt_coefficient", 2e-5)):
        assert abs(model[name] - truth) < 3 * model[f"{name}_se"]


def test_residuals_show_a_wrong_function_but_not_neighbours_that_are_alike():
    def is_poor(seed, step):
        rng = np.random.default_rng(seed)
        aadt, luck = (np.repeat(x, 25) for x in (rng.lognormal(9, 0.8, 200), rng.gamma(5, 0.2, 200)))
        means = aadt / 4000 * luck * np.where((aadt > 6000) & (aadt < 12_000), step, 1)
        return one_function(road(aadt), means, rng).models["cure_outside_share"].item() > 0.25

    assert sum(is_poor(seed, 1) for seed in range(10)) <= 1
    assert sum(is_poor(seed, 2.5) for seed in range(10)) >= 9


def test_there_is_no_curve_against_a_prediction_that_does_not_vary():
    rng, settings = np.random.default_rng(0), ScreenSettings(aadt=None)
    found = one_function(road(np.ones(SITES)), rng.gamma(1, 1, SITES), rng, settings, is_intersection=True)
    assert found.residuals.empty
    assert found.models["cure_outside_share"].isna().all()


@pytest.mark.parametrize(("severity", "has_cost"), [(None, False), ("B", True)])
def test_no_rank_is_made_up_for_severities_that_are_absent(severity, has_cost):
    sites = one_function(
        road(np.ones(60)), np.full(60, 3), np.random.default_rng(0), severity=severity
    ).rankings
    assert sites[["severe_rank", "expected_severe"]].isna().all(axis=None)
    assert sites[["cost_rank", "expected_cost_usd"]].notna().any().tolist() == [has_cost] * 2
    assert sites["rank"].notna().any()


# Here the severe shares do not vary, so any error in estimating their variation widens the intervals.
@pytest.mark.parametrize(("suffix", "index", "most"), [("", 1, 0.925), ("_severe", 2, 0.98)])
def test_estimates_beat_counts_and_predictions_and_their_intervals_cover(planted, suffix, index, most):
    sites, truth = segments_of(planted[0]), planted[index]
    error = {
        name: np.mean((sites[name + suffix] - truth) ** 2) for name in ("observed", "predicted", "expected")
    }
    assert error["expected"] < 0.85 * min(error["observed"], error["predicted"])
    covered = (sites[f"expected{suffix}_low"] < truth) & (truth < sites[f"expected{suffix}_high"])
    assert 0.875 < covered.mean() < most


def test_severe_intervals_cover_when_sites_differ_in_their_share():
    rng = np.random.default_rng(0)
    segments, truth = road(np.full(SITES, 5000.0)), rng.gamma(2, 2, SITES)
    severe_truth = truth * 0.2 * rng.gamma(6, 1 / 6, SITES)
    means = {"A": severe_truth, "O": truth - severe_truth}
    crashes = [
        crashes_at(segments["_begin"], rng.poisson(mean), severity=kind) for kind, mean in means.items()
    ]
    sites = segments_of(rank_sites(segments, pd.concat(crashes), TWO_YEARS, ScreenSettings()))
    covered = (sites["expected_severe_low"] < severe_truth) & (severe_truth < sites["expected_severe_high"])
    assert covered.mean() == pytest.approx(0.9, abs=0.025)


def test_costs_add_up_to_those_observed(planted):
    sites = segments_of(planted[0])
    assert sites["expected_cost_usd"].sum() == pytest.approx(sites["observed_cost_usd"].sum(), rel=0.02)


@pytest.mark.parametrize("rank", ["rank", "severe_rank", "cost_rank"])
def test_ranked_windows_do_not_overlap(planted, rank):
    windows = planted[0].rankings.query("site_kind == 'window'").dropna(subset=rank)
    assert sorted(windows[rank]) == list(range(1, len(windows) + 1))
    assert (windows["begin_milepoint"].to_numpy()[1:] >= windows["end_milepoint"].to_numpy()[:-1]).all()


def test_the_agencys_function_gives_the_manuals_weighted_average():
    function = {"intercept": np.log(0.002), "overdispersion": 0.05, "is_overdispersion_per_mile": True}
    settings = ScreenSettings(functions={"rural": function}, rank_by="excess")
    found = rank_sites(road([5000.0, 10000]), crashes_at([0, 2 * TENTH], [7, 2]), TWO_YEARS, settings)
    sites = segments_of(found)

    assert found.models["calibration"].tolist() == pytest.approx([9 / (2 + 4)])
    assert sites["predicted"].tolist() == pytest.approx([3, 6])
    weight = 1 / (1 + 0.5 * sites["predicted"])
    assert sites["expected"].tolist() == pytest.approx(weight * [3, 6] + (1 - weight) * [7, 2])
    posterior = stats.gamma(2 + 7, scale=1 / (2 / 3 + 1))
    worst = sites.query("rank == 1").iloc[0]
    assert worst["site_id"] == "7@0.0"
    assert [worst["expected_low"], worst["expected_high"]] == pytest.approx(
        posterior.ppf([0.05, 0.95]), rel=1e-4
    )
    assert worst["prob_excess"] == pytest.approx(posterior.sf(3))


def test_a_window_finds_a_cluster_that_spans_segments():
    counts = np.ones(60, dtype=int)
    counts[[31, 32, 33]], counts[10] = 12, 20
    found = rank_sites(
        road(np.full(60, 5000.0)), crashes_at(np.arange(60) * TENTH, counts), TWO_YEARS, ScreenSettings()
    )
    worst = found.rankings.query("rank == 1").set_index("site_kind")
    assert worst["site_id"].to_dict() == {"segment": "7@1.0", "window": "7@3.1:window"}
    assert worst.loc["window", "observed"] == 36
    assert worst.loc["window", "predicted"] == pytest.approx(counts.mean() * 3)


def test_exposure_follows_the_road_through_the_period():
    earlier, later = road([1000.0], _last_day=364), road([3000.0, 500], _first_day=365)
    settings = ScreenSettings(functions={"rural": {"intercept": -7, "overdispersion": 1}})
    sites = segments_of(rank_sites(pd.concat([earlier, later]), crashes_at([0], [1]), TWO_YEARS, settings))
    assert sites[["aadt", "years"]].to_numpy() == pytest.approx(np.array([[2000, 2], [500, 1]]))


def test_every_crash_is_screened_once_or_accounted_for():
    segments = pd.concat(
        [road([*[5000.0] * 20, np.nan]), road([900.0] * 5, route_id="R", is_ramp_route=True)]
    )
    segments.iloc[0, segments.columns.get_loc("road_class")] = "town"
    crashes = pd.concat(
        [
            crashes_at(np.arange(21) * TENTH, 5),
            crashes_at([3 * TENTH, 9 * TENTH], [50, 20], is_intersection=True),
            crashes_at([TENTH], [4], route_id="R"),
            crashes_at([None], [6], route_id=None, left_out="no date"),
        ]
    )
    found = rank_sites(segments, crashes, TWO_YEARS, ScreenSettings())
    assert found.coverage.query("crashes > 0").set_index("outcome")["crashes"].to_dict() == {
        "open_road": 100,
        "intersection": 70,
        "no aadt": 5,
        "no date": 6,
        "too few ramp crashes to fit a function": 4,
    }
    assert segments_of(found)["observed"].sum() == 100
    assert segments_of(found, "intersection")["site_id"].tolist() == [
        "7@0.3:intersection",
        "7@0.9:intersection",
    ]
    assert found.models.query("location_type == 'open_road'")["origin"].tolist() == ["fitted", "pooled"]


def test_refuses_what_it_cannot_fit():
    segments = road(np.linspace(1000, 9000, 40), lit=[0, 1] * 20)
    crashes = crashes_at(np.arange(40) * TENTH, [0, 9] * 20)
    with pytest.raises(ConvergenceError, match="open_road function for rural did not converge"):
        rank_sites(segments, crashes, TWO_YEARS, ScreenSettings(covariates={"lit": "lit"}))
    with pytest.raises(CrashlakeError, match="too few open_road crashes to fit a function: 9"):
        rank_sites(segments, crashes[:2], TWO_YEARS, ScreenSettings())
    function = {"intercept": 0, "overdispersion": 1}
    with pytest.raises(CrashlakeError, match="no aadt: 180"):
        rank_sites(
            segments.assign(aadt=np.nan), crashes, TWO_YEARS, ScreenSettings(functions={"rural": function})
        )
    with pytest.raises(CrashlakeError, match="no road there at the end of the period: 180"):
        rank_sites(segments[:0], crashes, TWO_YEARS, ScreenSettings())
    with pytest.raises(CrashlakeError, match="Did you mean 'rural'"):
        rank_sites(segments, crashes, TWO_YEARS, ScreenSettings(functions={"rurl": function}))


@pytest.mark.parametrize(
    "settings",
    [
        {"first_year": 2009, "last_year": 2006},
        {"step_mi": 1},
        *({"covariates": {name: "1"}} for name in ("years", "origin")),
    ],
)
def test_refuses_settings_that_contradict(settings):
    with pytest.raises(ValidationError):
        ScreenSettings(**settings)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_cumulative_residuals_follow_their_definition(is_scaled):
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.integers(1, 6, (40, 4)), columns=["observed", "predicted", "aadt", "_stretch"])
    predicted = sites["predicted"] * (sites["observed"].sum() / sites["predicted"].sum() if is_scaled else 1)
    residuals = sites["observed"] - predicted
    for point in cumulative_residuals(sites, "aadt", is_scaled).itertuples():
        is_before = sites["aadt"] <= point.value
        share = predicted[is_before].sum() / predicted.sum() * is_scaled
        by_stretch = (residuals * (is_before - share)).groupby(sites["_stretch"]).sum()
        assert point.cumulative_residual == pytest.approx(residuals[is_before].sum(), abs=1e-9)
        assert point.bound == pytest.approx(2 * np.linalg.norm(by_stretch), abs=1e-5)


def test_finds_only_the_patterns_beyond_chance():
    rows = [
        ("surface", "wet", 12, 200),
        ("surface", "dry", 8, 800),
        ("light", "dark", 7, 300),
        ("light", "day", 13, 700),
    ]
    found = over_represented(pd.DataFrame(rows, columns=["attribute", "value", "crashes", "elsewhere"]))
    assert found[["value", "share", "usual_share"]].to_numpy().tolist() == [["wet", 0.6, 0.2]]
    fisher = stats.fisher_exact([[12, 8], [200, 800]], alternative="greater").pvalue
    assert found["q_value"][0] == pytest.approx(4 * fisher)
