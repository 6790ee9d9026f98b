import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from crashlake.learning.metrics import Scores, bootstrap_differences


def predictions(seed, size=300):
    """Rounded, so that there are ties."""
    random = np.random.default_rng(seed)
    chances = np.clip(random.beta(1, 3, size).round(2), 0.01, 0.99)
    return random.random(size) < chances, chances, random.uniform(0.2, 3, size)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_metrics_agree_with_scikit_learn(seed):
    labels, chances, weights = predictions(seed)
    scores, called, options = Scores.of(labels, chances, weights), chances >= 0.3, {"sample_weight": weights}
    precision, recall, thresholds = metrics.precision_recall_curve(labels, chances, **options)
    expected = {
        "average_precision": metrics.average_precision_score(labels, chances, **options),
        "pr_auc": metrics.auc(recall, precision),
        "roc_auc": metrics.roc_auc_score(labels, chances, **options),
        "log_loss": metrics.log_loss(labels, chances, **options),
        "brier_score": metrics.brier_score_loss(labels, chances, **options),
        "accuracy": metrics.accuracy_score(labels, called, **options),
        "precision": metrics.precision_score(labels, called, **options),
        "recall": metrics.recall_score(labels, called, **options),
        "specificity": metrics.recall_score(~labels, ~called, **options),
        "f1": metrics.f1_score(labels, called, **options),
    }
    found = scores.ranking() | scores.decisions(0.3)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert scores.best_threshold() == thresholds[np.argmax(precision * recall / (precision + recall + 1e-12))]


def test_calibration_error_measures_a_bias():
    labels, chances, weights = predictions(0, 50_000)
    assert Scores.of(labels, chances, weights).ranking()["calibration_error"] < 0.01
    halved = Scores.of(labels, chances / 2, weights).ranking()["calibration_error"]
    assert halved == pytest.approx(chances.mean() / 2, abs=0.01)


@pytest.mark.filterwarnings("error")
def test_undefined_metrics_are_nan():
    scores = Scores.of([False, False], [0.1, 0.2])
    assert np.isnan([scores.roc_auc(), scores.average_precision(), scores.decisions(0.5)["precision"]]).all()
    assert np.isnan(list(Scores.of([], []).ranking().values())).all()


def test_the_bootstrap_has_the_paired_standard_error_and_resamples_whole_groups():
    labels, chances, _ = predictions(0, 2_000)
    gaps = np.log(np.where(labels, chances / 2, 1 - chances / 2) / np.where(labels, chances, 1 - chances))
    tripled = (np.tile(x, 3) for x in (labels, chances, chances / 2, np.ones(2_000), np.arange(2_000)))
    differences = bootstrap_differences(*tripled, seed=0)["log_loss"]
    assert differences.mean() == pytest.approx(gaps.mean(), rel=0.05)
    assert differences.std() == pytest.approx(gaps.std() / 2_000**0.5, rel=0.15)
