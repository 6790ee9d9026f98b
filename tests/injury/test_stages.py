"""The what-if regression and its variance, against statsmodels and the definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.linalg import block_diag
from scipy.sparse import csr_matrix

from crashlake.injury.whatif.analysis import _thinning
from crashlake.injury.whatif.stages import Curvature, Outcomes, class_probabilities, fit_stages
from crashlake.injury.whatif.survey import Survey, _pool_lonely
from crashlake.injury.whatif.tally import gradients


def survey(strata):
    return Survey(list(map(str, range(len(strata)))), np.array(strata), True)


def test_without_a_prior_each_stage_is_a_weighted_logit_with_clustered_errors():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(4000), rng.normal(size=(4000, 2))]
    chances = class_probabilities(X @ np.array([[0, 1, -0.5], [-0.5, 0.3, 0.4]]).T)
    labels = (rng.random((4000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    order = np.argsort(-labels)
    X, labels, weights, units = X[order], labels[order], rng.lognormal(size=4000), rng.integers(40, size=4000)
    fit = fit_stages(
        X.astype(np.float32), Outcomes(labels, weights, units, survey([0] * 40), 2), np.full((3, 2), 1e3)
    )

    for stage, errors in enumerate(np.sqrt(fit.covariance(np.eye(6)).diagonal()).reshape(2, 3)):
        at = labels >= stage
        logit = sm.GLM(labels[at] > stage, X[at], sm.families.Binomial(), var_weights=weights[at])
        reference = logit.fit()
        scores = pd.DataFrame(logit.score_obs(reference.params)).groupby(units[at]).sum().to_numpy()
        bread = np.linalg.inv(logit.hessian(reference.params))
        assert fit.coefficients[stage] == pytest.approx(reference.params, abs=1e-4)
        assert errors == pytest.approx(
            np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * 40 / 39), rel=0.02
        )


def test_a_column_with_no_data_keeps_its_prior_uncertainty():
    labels = np.repeat([1, 0], 200)
    X = np.c_[np.ones(400), np.zeros(400)].astype(np.float32)
    outcomes = Outcomes(labels, np.ones(400), np.arange(400) % 20, survey([0] * 20), 1)
    fit = fit_stages(X, outcomes, np.array([[10, 10], [2, 0.5]]))
    assert fit.covariance(np.eye(2))[1, 1] == pytest.approx(4.25)


def people_with_a_near_copy_of_a_column():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(4000), rng.normal(size=(4000, 3))]
    X[:, 3] = X[:, 1] + 1 + X[:, 3] / 10
    chances = class_probabilities(X @ np.array([[-1, 0, 0.5, 1], [-2, 0, -0.5, 1]]).T)
    labels = (rng.random((4000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    order = np.argsort(-labels)
    outcomes = Outcomes(labels[order], np.ones(4000), np.arange(4000) % 40, survey([0] * 40), 2)
    return X[order].astype(np.float32), outcomes, np.tile([2, 0.5], (4, 1))


def test_a_fit_foresees_the_coefficients_of_one_without_a_column():
    X, outcomes, priors = people_with_a_near_copy_of_a_column()
    whole, refit = fit_stages(X, outcomes, priors), fit_stages(X[:, :3], outcomes, priors[:3])
    assert np.abs(whole.coefficients[:, :3] - refit.coefficients).max() > 0.5
    assert whole.without(np.array([3])) == pytest.approx(np.c_[refit.coefficients, [0, 0]], abs=0.02)
    assert whole.without(np.array([], int)) == pytest.approx(whole.coefficients)


@pytest.mark.parametrize("start", [-5.0, 0.5, 5.0])
def test_reusing_hessians_from_any_start_gives_the_fit_of_plain_newton(start, monkeypatch):
    people = people_with_a_near_copy_of_a_column()
    usual = fit_stages(*people)
    monkeypatch.setattr("crashlake.injury.whatif.stages._MIN_REUSE_WIDTH", 0)
    other = fit_stages(*people, np.full((2, 4), start))
    assert other.coefficients == pytest.approx(usual.coefficients, abs=1e-3)
    assert other.covariance(np.eye(8)).diagonal() == pytest.approx(
        usual.covariance(np.eye(8)).diagonal(), rel=0.005
    )


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    X, coefficients, members = rng.normal(size=(50, 4)), rng.normal(size=(3, 4)), rng.random((2, 50))

    def counts(flat):
        return members @ class_probabilities(X @ flat.reshape(3, 4).T)

    flat = coefficients.ravel()
    numeric = np.stack(
        [(counts(flat + step) - counts(flat - step)) / 2e-6 for step in 1e-6 * np.eye(12)], axis=1
    )
    np.testing.assert_allclose(gradients(X, X @ coefficients.T, csr_matrix(members)), numeric, atol=1e-6)


def test_deviations_give_the_stratified_jackknife():
    strata, totals = np.array([0, 0, 1, 1, 1]), np.array([3.0, 7, 1, 4, 10])
    variance = 0
    for unit, stratum in enumerate(strata):
        size = (strata == stratum).sum()
        weights = np.where(strata == stratum, size / (size - 1), 1) * (np.arange(5) != unit)
        variance += (size - 1) / size * (weights @ totals - totals.sum()) ** 2
    assert (survey(strata).deviations(totals[:, None]) ** 2).sum() == pytest.approx(variance)


@pytest.mark.parametrize(
    ("strata", "pooled"),
    [("aabb", [0, 0, 1, 1]), ("aabbc", [0, 0, 1, 1, 0]), ("aabc", [0, 0, 1, 1]), ("ab", [0, 0])],
)
def test_no_stratum_is_left_with_one_unit(strata, pooled):
    assert _pool_lonely(pd.Series(list(strata))).tolist() == pooled


def test_thinning_spares_the_rare_classes():
    sizes = pd.Series([9000, 700, 250, 50])
    assert (sizes * _thinning(sizes, 1000)).tolist() == pytest.approx([350, 350, 250, 50])
    assert (_thinning(sizes, 10_000) == 1).all()


def test_the_curvature_solves_the_whole_hessian():
    random = np.random.default_rng(0)
    priors, rows = random.uniform(0.1, 10, (5, 2)), random.normal(size=(3, 20, 5))
    informations, columns = rows.transpose(0, 2, 1) @ rows, random.normal(size=(15, 2))
    prior_covariance = np.kron(np.ones((3, 3)), np.diag(priors[:, 0] ** 2)) + np.diag(
        np.tile(priors[:, 1] ** 2, 3)
    )
    hessian = block_diag(*informations) + np.linalg.inv(prior_covariance)
    np.testing.assert_allclose(
        hessian @ Curvature.of(informations, priors).solve(columns), columns, atol=1e-8
    )
