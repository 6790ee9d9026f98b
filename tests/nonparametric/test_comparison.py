import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric import SeverityModels
from crashlake.nonparametric.criteria import sum_on_threads
from crashlake.nonparametric.effects import effect_curves
from crashlake.nonparametric.evaluation import TEST_FOLD, Tally, compare, out_of_fold
from crashlake.nonparametric.settings import KernelSettings
from tests.nonparametric.samples import pedestrians, true_probability


def fit(X, y, weights=1.0, folds=0):
    settings = KernelSettings(
        rows={"table": "persons"}, features=list(X), starts=2, folds=3, index_bandwidth_floor=1
    )
    merged = X.assign(_is_severe=y, _fold=folds, _rows=1, _weight=weights, _squares=weights**2)
    tally = Tally.of(merged, settings)
    return tally, settings, tally.fit(tally.is_train, settings, sum_on_threads)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_logit_on_cells_equals_statsmodels_on_rows(is_weighted):
    X, y = pedestrians(2000)
    weights = np.random.default_rng(0).lognormal(3, 0.7, 2000) if is_weighted else np.ones(2000)
    table = fit(X[["speed", "light", "alcohol"]], y, weights)[2].logit.coefficient_table()
    terms = np.column_stack([X.speed, X.light == "dark", X.light == "dusk", X.alcohol, np.ones(2000)])
    peer = sm.GLM(y, terms, sm.families.Binomial(), var_weights=weights)
    expected = peer.fit(cov_type="HC0" if is_weighted else "nonrobust", tol=1e-13)
    assert table.term.tolist() == ["speed", "light=dark", "light=dusk", "alcohol=true", "(intercept)"]
    assert table.coefficient.to_numpy() == pytest.approx(expected.params, abs=1e-8)
    assert table.standard_error.to_numpy() == pytest.approx(expected.bse, rel=1e-6)


def test_a_level_that_separates_the_outcome_is_named():
    X, y = pedestrians(600)
    models = fit(X.assign(light=X.light.mask((y == 1) & (X.index < 20), "glare")), y)[2]
    errors = models.logit.coefficient_table().set_index("term").standard_error
    assert errors.index[errors.isna()].tolist() == ["light=glare"]
    assert models.coefficient_table().query("term == 'light=glare'").p_value.isna().all()
    assert any("no finite coefficient for light=glare" in note for note in models.notes())


@pytest.mark.parametrize("columns", [["speed", "light", "age"], ["light", "alcohol"]])
def test_stored_models_score_as_the_fitted_ones(columns):
    X, y = pedestrians(400)
    X = X.assign(age=X.age.mask(X.index % 9 == 0))[columns]
    models = fit(X, y)[2]
    scored = SeverityModels.from_json(models.to_json()).predict(X)
    pd.testing.assert_frame_equal(scored, models.predict(X))
    assert scored.single_index.isna().all() == ("speed" not in columns)


def test_the_comparison_agrees_with_scikit_learn():
    X, y = pedestrians(1200)
    folds, weights = np.where(X.index < 100, TEST_FOLD, X.index % 3), 1.0 + X.index.to_numpy() % 4
    tally, settings, models = fit(X, y, weights, folds)
    held_out = out_of_fold(tally, settings, sum_on_threads, lambda doing: None)
    table = compare(tally, models, held_out, settings).set_index(["model", "subset"])

    restoring = np.bincount(y, weights) / np.bincount(y[100:], weights[100:])
    weights = weights * restoring[y]
    for name, probabilities in models.predict(X[:100]).items():
        counts = table.loc[(name, "test"), "true_negatives":"true_positives"]
        assert counts.tolist() == confusion_matrix(y[:100], probabilities >= 0.5).ravel().tolist()
        row, scored = table.loc[name, "cross_validation"], (y[100:], held_out[name][100:])
        assert row.log_loss == pytest.approx(log_loss(*scored, sample_weight=weights[100:]))
        assert row.roc_auc == pytest.approx(roc_auc_score(*scored, sample_weight=weights[100:]))
        assert row.log_loss > table.log_loss[name, "train"]
        assert row.roc_auc - 0.05 < row.roc_auc_low < row.roc_auc < row.roc_auc_high < row.roc_auc + 0.05


@pytest.fixture(scope="module")
def repeated_fits():
    samples = (pedestrians(2000, seed) for seed in range(8))
    return [fit(X[["speed", "light", "alcohol"]], y)[2] for X, y in samples]


@pytest.mark.parametrize(
    ("name", "widest"), [("kernel_density", 0.25), ("single_index", 0.15), ("logit", 0.15)]
)
def test_effect_curves_follow_the_truth_within_their_bands(repeated_fits, name, widest):
    held, random = {"light": "dark", "alcohol": False}, np.random.default_rng(0)
    curves = pd.concat(
        effect_curves(models.by_name[name], models.features, ["speed"], held, 100, random)
        for models in repeated_fits
    )
    truth = true_probability(pd.DataFrame({"speed": curves.value, **held}))
    assert np.abs(curves.probability - truth).mean() < 0.04
    assert truth.between(curves.probability_low, curves.probability_high).mean() > 0.85
    assert 0.05 < (curves.probability_high - curves.probability_low).mean() < widest


def test_a_misspelt_level_to_hold_is_named(repeated_fits):
    models = repeated_fits[0]
    with pytest.raises(CrashlakeError, match="Did you mean 'dark'"):
        effect_curves(models.logit, models.features, ["speed"], {"light": "drak"}, 20, None)


def test_the_balanced_test_sample_does_not_lower_the_fitted_risk():
    X, y = pedestrians(300)
    is_test = pd.Series(y).groupby(y).cumcount() < 40
    models = fit(X, y, folds=np.where(is_test, TEST_FOLD, 0))[2]
    assert models.density.cells.shares[1] == pytest.approx(y.mean())


def test_a_search_that_would_take_days_is_refused():
    tally, settings, _ = fit(*pedestrians(100))
    with pytest.raises(CrashlakeError, match="`bins`"):
        tally.fit(tally.is_train, settings.model_copy(update={"max_pairs": 10}), sum_on_threads)
