import numpy as np
import pytest

from crashlake.roads.regression import ConvergenceError, fit_negative_binomial


def sample():
    """Overdispersed counts from plain arithmetic, so that R can be given the same ones."""
    i = np.arange(1, 401)
    aadt, length, lanes = 500 + i * 7919 % 90_000, 0.05 + i * 37 % 100 / 50, 2 + i % 3
    counts = np.floor(aadt**0.8 * length / 1000 * (i * 13 % 11 / 5) ** 2)
    return counts, np.column_stack([np.log(aadt), lanes]), np.log(length)


def test_matches_glm_nb():
    """The figures are from glm.nb(counts ~ log(aadt) + lanes + offset(log(length))) in R's MASS."""
    model = fit_negative_binomial(*sample())
    assert model.coefficients == pytest.approx([-7.8829260, 0.9144513, -0.0028449], abs=1e-6)
    assert model.standard_errors == pytest.approx([0.9759270, 0.0888057, 0.0824674], abs=1e-6)
    assert 1 / model.overdispersion == pytest.approx(0.6771353, abs=1e-6)


def test_units_and_repeated_terms_do_not_change_the_fit():
    counts, terms, offset = sample()
    awkward = np.column_stack([terms * [1e6, 1e-6], np.full(len(counts), 3), terms[:, 0]])
    model, plain = (
        fit_negative_binomial(counts, awkward, offset),
        fit_negative_binomial(counts, terms, offset),
    )
    assert model.mean(awkward, offset) == pytest.approx(plain.mean(terms, offset))
    assert np.isnan(model.standard_errors[3:]).all()


def test_counts_without_overdispersion_get_the_poisson_fit():
    model = fit_negative_binomial(np.tile([4.0, 5, 6], 20), np.empty((60, 0)), np.zeros(60))
    assert (model.overdispersion, model.coefficients[0]) == (0, pytest.approx(np.log(5)))


def test_a_likelihood_without_a_maximum_is_an_error():
    counts, _, offset = sample()
    with pytest.raises(ConvergenceError):
        fit_negative_binomial(counts, (counts == 0).astype(float)[:, None], offset)
    with pytest.raises(ConvergenceError, match="no crashes"):
        fit_negative_binomial(counts * 0, np.empty((len(counts), 0)), offset)
