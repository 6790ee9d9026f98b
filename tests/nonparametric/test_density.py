from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric import KernelDensityClassifier, grid
from crashlake.nonparametric.criteria import LeaveOneOut
from crashlake.nonparametric.search import descend
from tests.nonparametric.samples import (
    GRADES,
    NP_CASES,
    band_coverage,
    bent_probability,
    pedestrians,
    plain_kernel,
    plain_log_loss,
    true_probability,
)

CRITERIA = ["likelihood", "least_squares"]
BANDWIDTHS = {"speed": 6, "light": 0.3, "alcohol": 0.1, "age": 20, "sex": 0.4}
NP_BANDWIDTHS = {"bandwidths": [6, 15, 0.3, 0.1, 0.4], "outcome_bandwidth": 0.05, "ordered": GRADES}


@pytest.mark.parametrize(("case", "kernel"), list(product(NP_CASES, ["li_racine", "wang_van_ryzin"])))
def test_probabilities_match_np(case, kernel):
    model = KernelDensityClassifier(ordered_kernel=kernel, **NP_BANDWIDTHS)
    model.fit(pd.DataFrame(case["x"]), case["y"])
    assert np.abs(model.predict_proba(pd.DataFrame(case["new"])) - case[kernel]).max() < 1e-12


def test_probabilities_match_statsmodels():
    case = NP_CASES[3]
    X = pd.DataFrame(case["x"])
    model = KernelDensityClassifier(ordered_kernel="wang_van_ryzin", **NP_BANDWIDTHS).fit(X, case["y"])
    coded = X.assign(**{name: pd.factorize(X[name])[0] for name in ("light", "alcohol")}).astype(float)
    peer = KDEMultivariateConditional(
        [case["y"]], coded.to_numpy(), "u", "ccuuo", bw=[0.05, *NP_BANDWIDTHS["bandwidths"]], rng=0
    )
    expected = peer.pdf(np.full(len(X), 2), coded.to_numpy())
    assert np.abs(model.predict_proba(X)[:, 2] - expected).max() < 1e-12


@pytest.mark.parametrize(("case", "criterion"), list(product(NP_CASES, CRITERIA)))
def test_the_optimum_is_no_worse_than_nps_on_its_own_objective(case, criterion):
    X, y, peer = pd.DataFrame(case["x"]), case["y"], case[criterion]
    peer_loss = -peer["objective"] / (len(y) if criterion == "likelihood" else 1)
    model = KernelDensityClassifier(criterion=criterion, ordered=GRADES, n_init=3)
    at_peer = clone(model).set_params(
        bandwidths=peer["bandwidths"], outcome_bandwidth=peer["outcome_bandwidth"]
    )
    assert at_peer.fit(X, y).loss_ == pytest.approx(peer_loss, abs=1e-12)
    assert model.fit(X, y).loss_ <= peer_loss + 1e-10


@pytest.mark.parametrize(("criterion", "block_entries"), list(product(CRITERIA, [2**20, 3000])))
def test_the_gradient_is_exact(criterion, block_entries, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK_ENTRIES", block_entries)
    X, y = pedestrians(400)
    weights = np.random.default_rng(0).uniform(1, 5, 400)
    model = KernelDensityClassifier(bandwidths=BANDWIDTHS).fit(X, y + X.alcohol, weights).model_
    objective = LeaveOneOut(model.kernel, model.cells)
    at = np.append(model.rates, 0.1)
    numeric = approx_fprime(at, lambda point: objective.evaluate(point[:-1], point[-1], criterion)[0])
    assert objective.evaluate(model.rates, 0.1, criterion)[1] == pytest.approx(numeric, abs=1e-6)


@pytest.mark.parametrize("is_factored", [True, False])
def test_weighted_sums_in_small_blocks_equal_the_plain_sums(is_factored, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK_ENTRIES", 3000)
    monkeypatch.setattr(grid, "MAX_GRID_ENTRIES", 2**22 if is_factored else 0)
    X, y = pedestrians(900)
    X = X.assign(age=X.age // 20 * 20)
    weights = 1.0 + X.age.to_numpy() % 7
    model = KernelDensityClassifier(bandwidths=BANDWIDTHS).fit(X, y, weights)
    layout = grid.Grid(model.model_.kernel, model.model_.cells)
    assert (len(layout.columns) > 1) == is_factored and len(layout.blocks(layout.rows)) > 1
    kernel = plain_kernel(X, BANDWIDTHS)
    assert model.loss_ == pytest.approx(plain_log_loss(kernel, y, weights), abs=1e-12)
    assert model.predict_proba(X)[:, 1] == pytest.approx(kernel @ (weights * y) / (kernel @ weights))


def test_frequency_weights_equal_repeated_rows():
    X, y = pedestrians(200)
    counts = np.arange(200) % 3
    weighted = KernelDensityClassifier(weight_kind="frequency").fit(X, y, counts)
    repeated = KernelDensityClassifier().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    assert weighted.predict_proba(X) == pytest.approx(repeated.predict_proba(X), abs=1e-6)


def test_the_scale_of_survey_weights_does_not_matter():
    X, y = pedestrians(300)
    plain, scaled = (KernelDensityClassifier().fit(X, y, np.full(300, w)) for w in (1, 137.3))
    assert scaled.predict_proba(X) == pytest.approx(plain.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_codes_units_and_row_order_do_not_matter(criterion):
    X, y = pedestrians(500)
    recoded = X.assign(speed=X.speed * 1609.344 + 1e6, light=X.light.map({"day": 9, "dark": 1, "dusk": 4}))
    first = KernelDensityClassifier(criterion=criterion).fit(X, y)
    second = KernelDensityClassifier(criterion=criterion, unordered=["light"]).fit(recoded[::-1], y[::-1])
    assert second.predict_proba(recoded) == pytest.approx(first.predict_proba(X), abs=1e-6)
    assert second.bandwidths_["speed"] == pytest.approx(first.bandwidths_["speed"] * 1609.344, 1e-4)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_noise_is_smoothed_out_and_the_truth_recovered(criterion):
    marks = []
    for seed in range(6):
        X, y = pedestrians(1500, seed)
        X = X.assign(speed=X.speed.round(-1), age=X.age.round(-1))
        model = KernelDensityClassifier(criterion=criterion, n_init=2).fit(X, y)
        marks.append(model.bandwidth_table().set_index("feature"))
        assert np.abs(model.predict_proba(X)[:, 1] - true_probability(X)).mean() < 0.06
    table = pd.concat(marks)
    assert marks[0].upper_bound.tolist() == pytest.approx([np.inf, 2 / 3, 0.5, np.inf, 0.5])
    assert (table.bandwidth <= table.upper_bound).all()
    assert not table.is_irrelevant[["speed", "light", "alcohol"]].any()
    # In any one sample, noise has some chance of looking like an effect.
    assert table.is_irrelevant[["age", "sex"]].mean() > 0.75
    assert table.is_smoothed_out[["age", "sex"]].mean() >= 0.5


@pytest.mark.parametrize("truth", [true_probability, bent_probability])
def test_the_bands_hold_the_truth_as_often_as_they_claim(truth):
    found = []
    for seed in range(12):
        X, _ = pedestrians(500, seed)
        y = np.random.default_rng([seed, 1]).random(500) < truth(X)
        found.append(band_coverage(KernelDensityClassifier(n_init=1).fit(X, y), truth))
    coverage, width = pd.concat(found).mean()
    assert coverage > 0.91 and width < 0.6


def test_with_one_discrete_feature_the_band_is_clopper_and_pearsons():
    X, y = pedestrians(150)
    y = y * (X.light != "dusk")
    curve = KernelDensityClassifier().fit(X[["light"]], y).effect_curve("light", replicates=4000)
    for step in curve.itertuples():
        exact = binomtest(y[X.light == step.level].sum(), (X.light == step.level).sum()).proportion_ci()
        expected = min(exact.low, step.probability), max(exact.high, step.probability)
        assert (step.probability_low, step.probability_high) == pytest.approx(expected, abs=0.02)


def test_constant_and_empty_columns_change_nothing():
    X, y = pedestrians(300)
    padded = X.assign(lanes=0.1, state="WY", blank=np.nan)
    model = KernelDensityClassifier().fit(padded, y)
    expected = KernelDensityClassifier().fit(X, y).predict_proba(X)
    assert model.predict_proba(padded.assign(lanes=4, state="KY")) == pytest.approx(expected, abs=1e-4)
    assert model.bandwidth_table().is_smoothed_out[-3:].all()


def test_an_unseen_level_drops_its_feature_for_that_row():
    X, y = pedestrians(300)
    model = KernelDensityClassifier(bandwidths=BANDWIDTHS | {"light": 0}).fit(X, y)
    without = KernelDensityClassifier(bandwidths=BANDWIDTHS | {"light": 2 / 3}).fit(X, y)
    assert model.predict_proba(X.assign(light="eclipse")) == pytest.approx(without.predict_proba(X))


def test_a_point_far_from_every_row_gets_the_class_shares():
    X, y = pedestrians(300)
    model = KernelDensityClassifier(bandwidths=BANDWIDTHS).fit(X, y)
    assert model.predict_proba(X.assign(speed=1e5))[:, 1] == pytest.approx(y.mean())


def test_gaps_that_tell_something_are_learnt():
    X, y = pedestrians(600)
    is_gap = (y == 1) & (X.index % 3 == 0)
    gappy = X.assign(age=X.age.astype("Int64").mask(is_gap), sex=X.sex.mask(X.index % 7 == 0))
    model = KernelDensityClassifier(n_init=1).fit(gappy, y)
    assert model.bandwidths_["age_is_missing"] < 0.05
    assert model.predict_proba(gappy[is_gap])[:, 1].mean() > 0.9


def test_it_works_inside_scikit_learn():
    X, y = pedestrians(400)
    model, labels = KernelDensityClassifier(n_init=1), np.array(["minor", "severe"])[y]
    assert cross_val_score(model, X, labels, cv=3, scoring="roc_auc").mean() > 0.7
    array = X[["speed", "age"]].to_numpy()
    assert set(model.fit(array, labels).predict(array)) == {"minor", "severe"}
    with pytest.raises(CrashlakeError, match="X has 5 columns, and the model has 2"):
        model.predict(X.to_numpy())


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"y": np.ones(50)}, "one class"),
        ({}, {"y": np.r_[np.nan, np.arange(49) % 2]}, "missing values"),
        ({}, {"sample_weight": np.full(50, -1)}, "not negative"),
        ({}, {"X": pd.DataFrame({"speed": np.full(50, np.inf)})}, "infinite"),
        ({"criterion": "likelyhood"}, {}, "Did you mean 'likelihood'"),
        ({"unordered": ["sped"]}, {}, "Did you mean 'speed'"),
        ({"ordered": {"light": ["day", "dark"]}}, {}, "unknown level 'dusk'"),
        ({"bandwidths": BANDWIDTHS | {"sex": 0.6}}, {}, "sex must lie between 0 and 0.5"),
        ({"bandwidths": [1, 2]}, {}, "one number for each"),
    ],
)
def test_bad_input_is_named(options, change, message):
    X, y = pedestrians(50)
    with pytest.raises(CrashlakeError, match=message):
        KernelDensityClassifier(**options).fit(**{"X": X, "y": y} | change)


def test_the_search_goes_on_from_a_better_point_that_its_line_search_passed_over():
    def cliff_then_valley(position):
        cliff = np.exp(-1e9 * position[0])
        loss = 1e-3 * cliff + 1e-2 * position[0] + 0.1 * np.cos(np.pi * position[0])
        return loss, np.array([-1e6 * cliff + 1e-2 - 0.1 * np.pi * np.sin(np.pi * position[0])])

    assert descend(cliff_then_valley, np.zeros(1), [(0, 1)], 100).loss == pytest.approx(-0.09, abs=1e-3)
