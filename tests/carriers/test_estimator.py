from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

from crashlake.carriers import CarrierIRT, Counts
from crashlake.carriers.design import with_events
from crashlake.carriers.irt.counts import StopKinds
from crashlake.carriers.ranking import relative_ranking
from crashlake.carriers.strata import size_classes
from crashlake.lake.errors import CrashlakeError
from crashlake.simulate.fmcsa_world import STATES
from tests.carriers.simulated import ALL_FAULTS, NO_FAULTS, simulate, with_giant


def fitted(faults):
    study = simulate(8_000, 80_000, faults)
    window = study.window()
    return study, window, study.truth(window), CarrierIRT().fit(window.counts)


@pytest.fixture(scope="module")
def faulty():
    return fitted(ALL_FAULTS)


def coverage(scores, truth):
    """By size class, over all dimensions."""
    inside = np.abs(scores.mean - truth[list(scores.dimensions)]) < 1.645 * scores.sd
    return inside.mean(axis=1).groupby(size_classes(truth["power_units"].to_numpy(), (1, 5, 25))).mean()


def totals(carriers, basics, seed=0):
    random = np.random.default_rng(seed)
    names = sorted(set(basics))
    theta = random.normal(size=(carriers, 1)) * 0.7 + random.normal(size=(carriers, len(names))) * 0.7
    inspections = np.ceil(random.lognormal(1.8, 1, carriers)).astype(int)
    log_odds = random.normal(-2, 0.6, len(basics)) + theta[:, [names.index(b) for b in basics]]
    return Counts.from_totals(random.binomial(inspections[:, None], expit(log_odds)), inspections, basics)


def test_without_priors_it_reproduces_lsat6(real_data):
    patterns = pd.read_csv(next((real_data / "lsat6").glob("*.csv")))
    responses = patterns.loc[patterns.index.repeat(patterns.pop("Freq"))]
    model = CarrierIRT(priors=False).fit(Counts.from_totals(responses))
    np.testing.assert_allclose(
        model.items_["discrimination"], [0.8254, 0.7229, 0.8905, 0.6886, 0.6575], atol=0.01
    )
    np.testing.assert_allclose(model.items_["intercept"], [2.773, 0.990, 0.249, 1.285, 2.054], atol=0.01)
    np.testing.assert_allclose(
        model.items_["difficulty"], [-3.3597, -1.3696, -0.2799, -1.8659, -3.1236], atol=0.01
    )
    assert model.estimate_.diagnostics["log_likelihood"] == pytest.approx(-2466.653, abs=0.01)


def test_intervals_cover_in_every_size_class_and_prob_worst_is_calibrated():
    _, _, truth, model = fitted(NO_FAULTS)
    assert coverage(model.scores_, truth).between(0.88, 0.92).all()
    chance = relative_ranking(*model.scores_.of("overall"), 0.1, 0.9)["prob_worst"]
    is_worst = truth["overall"] > truth["overall"].quantile(0.9)
    for _, some in chance.groupby(pd.cut(chance, [0, 0.05, 0.2, 0.5, 1])):
        error = np.sqrt((some * (1 - some)).sum()) / len(some)
        assert is_worst[some.index].mean() == pytest.approx(some.mean(), abs=3 * error)


def test_coverage_survives_the_three_faults_and_the_textbook_model_does_not(faulty):
    _, window, truth, model = faulty
    assert coverage(model.scores_, truth).min() > 0.85
    textbook = CarrierIRT(stop_effects=False, state_effects=False).fit(window.counts)
    assert coverage(textbook.scores_, truth).min() < 0.85


def test_planted_items_states_and_stop_effects_are_recovered(faulty):
    study, _, _, model = faulty
    items = model.items_.merge(study.world.codes, left_on="item", right_on="violation_code").query(
        "citations > 500"
    )
    assert (items["discrimination_x"] - items["discrimination_y"]).abs().mean() < 0.05
    assert (items["oos_intercept_x"] - items["oos_intercept_y"]).abs().median() < 0.1
    assert items["misfit"].max() < 4
    parameters = model.structure_.unpack(model.estimate_.vector)
    maintenance = model.structure_.basics.index("vehicle_maintenance")
    effects = parameters["state_effect"].reshape(-1, len(STATES))[maintenance]
    assert np.corrcoef(effects, study.world.state_effects[maintenance])[0, 1] > 0.97
    assert np.exp(parameters["log_stop_scale"][maintenance]) == pytest.approx(0.8, abs=0.05)


def test_a_strict_state_is_not_charged_to_its_carriers(faulty):
    study, _, truth, model = faulty
    error = model.scores_.of("vehicle_maintenance")[0] - truth["vehicle_maintenance"]
    strictness = study.world.state_effects[4][truth["state"]]
    assert abs(np.polyfit(strictness, error, 1)[0]) < 0.1


@pytest.mark.parametrize("factor", [0.001, 0.1, 10])
def test_wrong_mileage_does_not_pass_for_poor_safety(faulty, factor):
    _, window, _, model = faulty
    counts, carriers = window.counts, window.carriers
    wrong = carriers.assign(mileage_mi=carriers["mileage_mi"] * factor)
    misreported = with_events(counts, wrong, counts.inspections.observed, counts.crashes.observed, 2)
    is_changed = carriers["mileage_rule"] == "reported"
    shift = (
        model.predict(misreported, item_uncertainty=False).of("overall")[0] - model.scores_.of("overall")[0]
    )[is_changed]
    assert abs(shift.mean()) < 0.05
    assert np.quantile(shift, 0.95) < 0.35


def test_ten_violations_at_one_stop_weigh_less_than_one_at_each_of_ten(faulty):
    _, window, _, model = faulty
    counts = window.counts
    basic = counts.basics.index("vehicle_maintenance")
    cited = np.zeros((2, len(counts.items)))
    cited[:, np.flatnonzero(counts.item_basic == basic)[:10]] = 1
    two = replace(
        counts,
        cited=sparse.csr_array(cited),
        out_of_service=sparse.csr_array(cited.shape),
        stops=sparse.csr_array([[9, 0, 1], [0, 10, 0]]),
        kinds=StopKinds(np.full(3, basic), np.zeros(3, int), np.array([0, 1, 10])),
        inspections=None,
        crashes=None,
    )
    at_one_stop, spread_out = model.predict(two, item_uncertainty=False).of("vehicle_maintenance")[0]
    assert at_one_stop < spread_out - 0.3


def test_a_stored_model_rescores_alike_and_gives_a_warm_start(faulty):
    _, window, _, model = faulty
    stored = CarrierIRT.from_json(model.to_json())
    warm = CarrierIRT().fit(window.counts, start=stored)
    assert warm.estimate_.diagnostics["iterations"] < model.estimate_.diagnostics["iterations"] / 2
    again = stored.predict(window.counts)
    np.testing.assert_allclose(again.mean, model.scores_.mean, atol=0.002)
    np.testing.assert_allclose(again.sd, model.scores_.sd, rtol=0.01)


def test_a_stored_model_scores_counts_with_a_new_item():
    counts = totals(400, ["a"] * 6)
    fewer = replace(
        counts, items=counts.items[1:], cited=counts.cited[:, 1:], out_of_service=counts.out_of_service[:, 1:]
    )
    old, whole = CarrierIRT().fit(fewer), CarrierIRT().fit(counts)
    assert np.corrcoef(old.predict(counts).mean[:, 0], whole.scores_.mean[:, 0])[0, 1] > 0.99
    with pytest.raises(CrashlakeError, match="other BASICs"):
        old.predict(totals(10, ["b"] * 6))


def test_a_stored_model_scores_alike_when_states_come_and_go(faulty):
    _, window, _, model = faulty
    counts = window.counts
    is_kept = counts.kinds.state < 3
    rows = np.flatnonzero(counts.stops[:, np.flatnonzero(~is_kept)].sum(axis=1) == 0)
    basic, state, cited = (values[is_kept] for values in vars(counts.kinds).values())
    few = replace(
        counts[rows],
        states=("a new state", *counts.states[:3]),
        stops=counts.stops[rows][:, np.flatnonzero(is_kept)],
        kinds=StopKinds(basic, state + 1, cited),
    )
    assert len(rows) > 100
    scores = model.predict(few, item_uncertainty=False)
    np.testing.assert_allclose(scores.mean, model.scores_.mean[rows], atol=0.005)
    assert model.suits(few)
    assert not model.suits(replace(few, crashes=None))


def test_a_carrier_with_half_of_all_inspections_is_scored_and_does_not_sway_the_rest():
    study = with_giant(4_000, 40_000, 40_000)
    window = study.window()
    truth, scores = study.truth(window), CarrierIRT().fit(window.counts).scores_
    assert window.carriers["inspections"].iloc[-1] == 40_000
    assert coverage(scores, truth).min() > 0.85
    for basic in ("unsafe_driving", "hours_of_service", "vehicle_maintenance"):
        mean, sd = (values[-1] for values in scores.of(basic))
        assert abs(mean - truth[basic].iloc[-1]) < 3 * sd < 0.6


def test_item_uncertainty_widens_the_scores_of_a_small_study():
    counts = totals(40, ["a"] * 8)
    model = CarrierIRT().fit(counts)
    widening = model.scores_.sd / model.predict(counts, item_uncertainty=False).sd
    assert widening.min() >= 0.999
    assert widening[counts.eligible[:, 0].argmax(), 0] > 1.2


def test_a_rare_item_borrows_from_its_group():
    counts = totals(2_000, ["a"] * 8)
    cited = counts.cited.toarray()
    cited[:, 0] = np.arange(len(cited)) == cited.sum(axis=1).argmin()
    items = CarrierIRT().fit(Counts.from_totals(cited, counts.eligible)).items_
    assert items["discrimination"][0] == pytest.approx(items["discrimination"][1:].mean(), rel=0.25)


def test_a_fit_that_does_not_converge_is_refused():
    with pytest.raises(CrashlakeError, match="did not converge"):
        CarrierIRT(max_iterations=1).fit(totals(300, ["a"] * 5))


@pytest.mark.parametrize("cited", [[[0]], [[1]], [[0, 0], [0, 0]], [[1, 0], [1, 0], [1, 1]]])
def test_tiny_and_degenerate_counts_get_finite_scores(cited):
    scores = CarrierIRT().fit(Counts.from_totals(cited)).scores_
    assert np.isfinite(scores.mean).all()
    assert (scores.sd > 0.5).all()


@pytest.mark.parametrize("cited", [[[2]], [[-1]], [[np.nan]], [], [1, 0]])
def test_impossible_counts_are_refused(cited):
    with pytest.raises(CrashlakeError):
        Counts.from_totals(cited, inspections=1)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["one_factor", "basics"])
def test_nuts_on_the_numpyro_model_agrees(form):
    counts = totals(300, ["unsafe_driving"] * 5 + ["hours_of_service"] * 5)
    ours = CarrierIRT(form=form).fit(counts).scores_
    nuts = CarrierIRT(form=form, inference="nuts").fit(counts).scores_
    for dimension in ours.dimensions:
        (mean, sd), (nuts_mean, nuts_sd) = ours.of(dimension), nuts.of(dimension)
        assert np.corrcoef(mean, nuts_mean)[0, 1] >= 0.995
        assert np.abs(sd / nuts_sd - 1).mean() < 0.05
