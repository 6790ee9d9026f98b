from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric import KleinSpadyClassifier
from crashlake.nonparametric.features import encode
from crashlake.nonparametric.gauss import gauss_sums, gauss_sums_of_others
from crashlake.nonparametric.single_index import quasi_log_loss
from tests.nonparametric.samples import NP_CASES, TRUE_INDEX, pedestrians, plain_log_loss, true_probability

BINARY_CASES = [case for case in NP_CASES if case["single_index"]]


def np_terms(columns):
    X = pd.DataFrame(columns)
    return X.assign(light=X.light == "dark", alcohol=X.alcohol == "yes", grade=X.grade.astype(int) + 1)


def test_linear_time_sums_equal_the_plain_sums():
    random = np.random.default_rng(0)
    sources, targets = random.normal(0, 5, 300), np.linspace(-20, 20, 77)
    weights = random.random((300, 3))
    gaps = sources - targets[:, None]
    kernel = np.exp(-(gaps**2) / 2)
    sums, slopes = gauss_sums(targets, sources, weights, reach=12)
    assert sums == pytest.approx(kernel @ weights, rel=1e-11, abs=0)
    assert slopes == pytest.approx((kernel * gaps) @ weights, abs=1e-10)
    assert not gauss_sums(np.array([-1e3, 1e3]), sources, weights, reach=12)[0].any()


def test_a_lone_point_keeps_its_far_neighbour_when_left_out():
    sums, _ = gauss_sums_of_others(np.array([0.0, 6.0]), np.ones((2, 1)), reach=7)
    assert sums == pytest.approx(np.exp(-18), rel=1e-6, abs=0)


@pytest.mark.parametrize("case", BINARY_CASES)
def test_probabilities_and_objective_match_np_and_our_optimum_is_no_worse(case):
    X, peer = np_terms(case["x"]), case["single_index"]
    at_peer = KleinSpadyClassifier(coefficients=peer["coefficients"], bandwidth=peer["bandwidth"])
    probabilities = at_peer.fit(X, case["y"]).predict_proba(np_terms(case["new"]))[:, 1]
    assert np.abs(probabilities - peer["probabilities"]).max() < 1e-11
    assert at_peer.loss_ == pytest.approx(peer["objective"], abs=1e-11)
    assert KleinSpadyClassifier(n_init=3).fit(X, case["y"]).loss_ <= peer["objective"]


def test_the_weighted_loss_and_its_gradient_are_exact():
    X, y = pedestrians(150)
    X, weights = X[["speed", "age"]], 1.0 + X.age.to_numpy() % 5
    model = KleinSpadyClassifier(coefficients=[1, 0.2], bandwidth=4).fit(X, y, weights)
    index = X.to_numpy() @ [1, 0.2] / 4
    kernel = np.exp(-((index[:, None] - index) ** 2) / 2)
    assert model.loss_ == pytest.approx(plain_log_loss(kernel, y, weights), abs=1e-11)

    cells = model.model_.cells
    at = cells.points @ [1, 0.2] / 4
    numeric = approx_fprime(at, lambda moved: quasi_log_loss(moved, cells)[0], 1e-6)
    assert quasi_log_loss(at, cells)[1] == pytest.approx(numeric, abs=1e-7)


def test_planted_coefficients_lie_within_their_standard_errors():
    X, y = pedestrians(8000)
    table = KleinSpadyClassifier().fit(X, y).coefficient_table().set_index("term")
    assert table.coefficient["speed"] == 1 and np.isnan(table.standard_error["speed"])
    for term, truth in TRUE_INDEX.items():
        assert abs(table.coefficient[term] - truth) < 3 * table.standard_error[term] < 6


def test_standard_errors_match_the_spread_of_repeated_samples():
    fits = [KleinSpadyClassifier(n_init=1).fit(*pedestrians(6000, seed)) for seed in range(30)]
    tables = pd.concat(fit.coefficient_table() for fit in fits).query("term == 'alcohol=true'")
    assert tables.standard_error.mean() == pytest.approx(tables.coefficient.std(), rel=0.35)


def test_the_link_follows_a_shape_that_no_logit_has():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=6000), "b": random.normal(size=6000)})

    def link(index):
        return 0.1 + 0.8 * np.exp(-((index - 0.7) ** 2) / 2)

    model = KleinSpadyClassifier().fit(X, random.random(6000) < link(X.a - 0.5 * X.b))
    curve = model.link_curve(replicates=50)
    assert model.coef_["b"] == pytest.approx(-0.5, abs=0.06)
    assert np.abs(curve.probability - link(curve.value)).mean() < 0.03
    assert link(curve.value).between(curve.probability_low, curve.probability_high).mean() > 0.75


def test_a_bandwidth_floor_holds_and_predicts_better_in_small_samples():
    new, _ = pedestrians(2000, seed=99)
    errors = {0: [], 1: []}
    for seed, floor in product(range(4), errors):
        X, y = pedestrians(500, seed)
        model = KleinSpadyClassifier(bandwidth_floor=floor, n_init=2).fit(X, y)
        index = model.model_.index(encode(model.features_, X))
        assert model.bandwidth_ >= floor * 1.06 * index.std() * 500**-0.2
        errors[floor].append(np.abs(model.predict_proba(new)[:, 1] - true_probability(new)).mean())
    assert np.mean(errors[1]) < 0.8 * np.mean(errors[0])


def test_codes_and_units_do_not_matter():
    X, y = pedestrians(1500)
    recoded = X.assign(speed=X.speed * 1.609, light=X.light.map({"day": "z", "dark": "y", "dusk": "a"}))
    first, second = (KleinSpadyClassifier().fit(frame, y) for frame in (X, recoded))
    assert second.predict_proba(recoded) == pytest.approx(first.predict_proba(X), abs=1e-4)


def test_the_link_is_flat_beyond_the_data_and_unseen_levels_count_as_typical():
    X, y = pedestrians(800)
    model = KleinSpadyClassifier().fit(X, y)
    far, further = (model.predict_proba(X.assign(speed=speed)) for speed in (1e4, 1e9))
    assert far == pytest.approx(further)
    assert model.predict_proba(X.assign(light="fog")) == pytest.approx(
        model.predict_proba(X.assign(light="day"))
    )


def test_it_refuses_what_it_cannot_identify():
    X, y = pedestrians(200)
    with pytest.raises(CrashlakeError, match="not identified"):
        KleinSpadyClassifier().fit(X[["light", "alcohol"]].assign(speed=30, flag=X.age % 2), y)
    with pytest.raises(CrashlakeError, match="two classes"):
        KleinSpadyClassifier().fit(X, y + X.alcohol)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["alcohol", "age"], "weakly identified"),
        (["age", "speed"], "List a stronger feature first"),
        (["speed", "speed_kmh"], "'speed_kmh' has no coefficient"),
    ],
)
def test_it_warns_of_doubtful_coefficients(columns, message):
    X, y = pedestrians(600)
    with pytest.warns(UserWarning, match=message):
        KleinSpadyClassifier(n_init=1).fit(X.assign(speed_kmh=X.speed * 1.609)[columns], y)


@pytest.mark.parametrize("seed", range(8))
def test_a_rare_level_with_one_outcome_has_no_coefficient_and_breaks_no_curve(seed):
    X, y = pedestrians(300, seed)
    X = X[["speed"]].assign(is_drugged=X.index.isin(np.flatnonzero(y)[:3]))
    with pytest.warns(UserWarning, match="cannot place is_drugged=true"):
        model = KleinSpadyClassifier(n_init=2).fit(X, y)
    assert model.coefficient_table().coefficient.isna().tolist() == [False, True]
    assert model.effect_curve("speed", replicates=20).probability_high.between(0, 1).all()
