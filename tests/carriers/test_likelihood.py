from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import nbinom

from crashlake.carriers.irt import model
from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.irt.curves import crash_centres, crash_curves
from crashlake.carriers.irt.likelihood import Likelihood
from crashlake.carriers.irt.marginal import starting_values
from crashlake.carriers.irt.parameters import Structure
from crashlake.carriers.irt.propagation import GRID
from crashlake.carriers.settings import ModelSettings
from tests.carriers.simulated import simulate


def somewhere(counts, **settings):
    structure = Structure.of(counts, ModelSettings(**settings))
    start = starting_values(structure, counts)
    vector = start + np.random.default_rng(0).normal(0, 0.15, len(start))
    return structure, Likelihood(structure, counts, np.ones(len(counts))), vector


@pytest.fixture(scope="module")
def counts():
    return simulate(60, 500, code_share=0.01).window().counts


@pytest.mark.parametrize("form", ["basics", "one_factor"])
def test_gradient_of_every_part_matches_differences(counts, form):
    structure, likelihood, vector = somewhere(counts, form=form)
    likelihood(vector)
    gradient = structure.pack(likelihood(vector).derivatives.gradient)
    random = np.random.default_rng(1)
    for name, at in structure.positions.items():
        step = 1e-3 * structure.pack({name: random.normal(size=len(at))})
        rise = likelihood(vector + step).log_likelihood - likelihood(vector - step).log_likelihood
        assert gradient @ step == pytest.approx(rise / 2, rel=0.01, abs=2e-5), name


def test_one_factor_equals_the_numpyro_model_integrated_by_brute_force(counts):
    structure, likelihood, vector = somewhere(counts, form="one_factor")
    grid = np.linspace(-5, 5, 401)
    with jax.enable_x64(True):
        at = lambda theta: model.log_likelihood(  # noqa: E731
            structure, counts, structure.unpack(vector), theta * np.ones((len(counts), 1))
        )
        joint = np.array(jax.jit(jax.vmap(at))(grid)).T - grid**2 / 2
    mass = logsumexp(joint, axis=1, keepdims=True)
    mean = np.exp(joint - mass) @ grid

    found = likelihood(vector)
    expected = mass[:, 0] + np.log((grid[1] - grid[0]) / np.sqrt(2 * np.pi))
    np.testing.assert_allclose(found.posterior.log_likelihood, expected, atol=0.005)
    np.testing.assert_allclose(found.theta_mean[:, 0], mean, atol=0.003)
    variance = np.exp(joint - mass) @ grid**2 - mean**2
    np.testing.assert_allclose(found.theta_variance[:, 0], variance, rtol=0.02)


def test_correlated_factors_match_importance_sampling_of_the_numpyro_model(counts):
    counts = counts[np.flatnonzero(counts.inspections.observed <= 3)[:8]]
    structure, likelihood, vector = somewhere(counts)
    parameters = structure.unpack(vector)
    parameters["correlation"] = np.full(21, 0.3)
    correlation = structure.correlation(parameters)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(7), correlation, 20_000)
    with jax.enable_x64(True):
        at = lambda theta: model.log_likelihood(  # noqa: E731
            structure, counts, parameters, theta * np.ones((len(counts), 1))
        )
        log_weights = np.array(jax.lax.map(at, draws, batch_size=500)).T
    weights = np.exp(log_weights - logsumexp(log_weights, axis=1, keepdims=True))

    found = likelihood(structure.pack(parameters))
    np.testing.assert_allclose(found.theta_mean[:, :7], weights @ draws, atol=0.05)
    expected = logsumexp(log_weights, axis=1) - np.log(len(draws))
    np.testing.assert_allclose(found.posterior.log_likelihood, expected, atol=0.04)


def test_a_huge_fleet_is_scored_at_its_own_narrow_peak():
    truth, inspections = np.array([-2.5, 0.3, 3.0]), 1_000_000
    cited = np.rint(inspections / (1 + np.exp(3 - truth)))[:, None]
    structure, likelihood, _ = somewhere(Counts.from_totals(cited, inspections))
    found = likelihood(structure.pack({"intercept": [-3.0]}))
    np.testing.assert_allclose(found.theta_mean[:, -1], truth, atol=0.002)
    information = cited[:, 0] * (1 - cited[:, 0] / inspections)
    np.testing.assert_allclose(found.theta_variance[:, -1], 1 / information, rtol=0.02)


def test_crash_curves_are_negative_binomial():
    numbers, variances = np.array([0.0, 7.0]), np.array([0.3, 0.05])
    rates = np.exp(crash_centres(numbers)[:, None] + GRID)
    expected = nbinom.logpmf(numbers[:, None], 1 / variances[:, None], 1 / (1 + variances[:, None] * rates))
    np.testing.assert_allclose(np.diff(crash_curves(numbers, variances)), np.diff(expected), atol=1e-8)


def test_carriers_share_a_pattern_only_if_all_their_counts_agree(counts):
    twice = counts[np.tile(np.arange(len(counts)), 2)]
    _, place = twice.patterns()
    assert (place[: len(counts)] == place[len(counts) :]).all()
    crashes = replace(twice.crashes, observed=np.arange(len(twice)))
    assert len(replace(twice, crashes=crashes).patterns()[0]) == len(twice)
