import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier

from crashlake.injury import SeverityClassifier, SeverityModel
from crashlake.injury.evaluation import Evaluation
from crashlake.injury.forests import Forest
from crashlake.injury.leakage import giveaways
from crashlake.injury.oversampling import oversample
from crashlake.injury.published import ImputingEncoder
from crashlake.injury.training import FOLD, LABEL, Features
from crashlake.injury.tuned import decision_weights
from crashlake.lake.errors import CrashlakeError
from tests.injury import planted


@pytest.fixture(scope="module")
def injured():
    rows = planted.records(planted.draw(5000, 1), with_narratives=True)
    rows = rows[rows["severity"] != "O"]
    return rows.drop(columns=["crash_id", "person_number", "severity"]), rows["severity"]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("learner", "export"),
    [(RandomForestClassifier, Forest.from_random_forest), (AdaBoostClassifier, Forest.from_adaboost)],
)
def test_exported_trees_score_as_scikit_learn_does(learner, export, classes):
    X, y = make_classification(1500, n_informative=5, n_classes=classes, random_state=0)
    X = X.astype(np.float32)
    fitted = learner(n_estimators=15, random_state=0).fit(X[:300], y[:300])
    np.testing.assert_allclose(
        export(fitted).probabilities(csr_matrix(X)), fitted.predict_proba(X), atol=1e-6
    )


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([3, 2, 1, 0.02], 500)
    labels, decisions = rng.choice(4, 500, p=[0.5, 0.3, 0.19, 0.01]), probabilities[:, :3].argmax(axis=1)
    evaluation = Evaluation(list("CBAK"), labels, probabilities.clip(1e-12), decisions)
    found = evaluation.metrics()
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(labels, decisions, average="macro"))
    assert found["weighted_f1"] == pytest.approx(metrics.f1_score(labels, decisions, average="weighted"))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(labels, decisions))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(labels, probabilities.clip(1e-12)))
    precision, recall, *_ = metrics.precision_recall_fscore_support(labels, decisions, zero_division=0)
    assert [found[f"precision_{c}"] for c in "cbak"] == pytest.approx(precision)
    assert [found[f"recall_{c}"] for c in "cbak"] == pytest.approx(recall)
    assert list(evaluation.confusion["people"]) == list(metrics.confusion_matrix(labels, decisions).ravel())


def test_the_recipe_drops_mostly_missing_columns_and_imputes_from_training_rows():
    training = pa.table(
        {
            "age": [10, 20, 60, None],
            "light": ["day", "day", "dusk", "dark"],
            "rare": [1, 2, None, None],
            "rarer": [1, None, None, None],
        }
    )
    training = pa.concat_tables([training] * 5).append_column("remarks", [[f"story {n}" for n in range(20)]])
    encoder = ImputingEncoder.fit(training, Features(training.column_names, ["light", "remarks"]), 0.5)
    assert encoder.encoder.levels["remarks"] == []
    assert [slot.feature for slot in encoder.slots] == ["age", "light", "light", "light", "rare"]
    scored = pa.table({"age": [None, 1000], "light": [None, "never seen"], "rare": [1, 1]})
    matrix = encoder.matrix(scored).toarray()
    assert matrix[:, 0] * encoder.slots[0].scale == pytest.approx([0, 1000 - 20])
    assert matrix[:, 1:4].tolist() == [[0, 0, 0], [1, 0, 0]]


def test_smote_balances_by_interpolating_within_a_class():
    labels = np.repeat([0, 1, 2, 3], [40, 10, 2, 1])
    position = 100 * labels + np.arange(len(labels)) % 10 + 1
    grown, grown_labels = oversample(
        csr_matrix(np.c_[position, 2 * position], dtype=np.float32), labels, 1, 0
    )
    assert np.bincount(grown_labels).tolist() == [40, 40, 40, 1]
    first, second = grown.toarray().T
    assert (first // 100 == grown_labels).all()
    assert second == pytest.approx(2 * first)
    assert len(np.unique(first)) > 80


def test_decision_weights_raise_macro_f1_on_new_people():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([6, 3, 1, 0.3], 20_000)
    labels = (rng.random((20_000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)[10_000:]

    def score(weights):
        return metrics.f1_score(labels, (probabilities[10_000:] * weights).argmax(axis=1), average="macro")

    assert score(decision_weights(probabilities[:10_000])) > score(1) + 0.03


def test_giveaways_are_found_and_identifiers_and_causes_are_not():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 20_000, p=[0.9, 0.096, 0.004])
    is_dead, noise = labels == 2, rng.random(20_000)
    columns = {
        "days_to_death": np.where(is_dead & (noise < 0.8), 30 * noise, np.nan),
        "was_transported": (labels > 0) ^ (noise < 0.01),
        "killed_in_crash": (is_dead | (noise < 0.01)).astype(int),
        "report": np.arange(20_000).astype(str),
        "traffic": rng.lognormal(8, 1, 20_000),
        "is_ejected": noise < np.where(is_dead, 0.35, 0.003),
    }
    table = pa.table(columns | {LABEL: labels, FOLD: rng.integers(4, size=20_000)})
    found = giveaways(table, Features(list(columns), ["was_transported", "report", "is_ejected"]))
    assert {name: label for name, label, _ in found} == {
        "days_to_death": 2,
        "was_transported": 0,
        "killed_in_crash": 2,
    }


@pytest.mark.parametrize("name", ["tuned", "xgboost_tfidf", "random_forest", "adaboost_word2vec"])
def test_a_stored_model_scores_the_same_even_on_new_levels(injured, name):
    X, y = injured
    X = X.assign(weather=X["weather"].mask(np.arange(len(X)) > 500, "NEVER SEEN"))
    classifier = SeverityClassifier(name).fit(X[:400], y[:400])
    expected, labels = classifier.predict_proba(X[400:]), classifier.predict(X[400:])
    classifier.model_ = SeverityModel.from_bytes(classifier.model_.to_bytes())
    np.testing.assert_array_equal(classifier.predict_proba(X[400:]), expected)
    np.testing.assert_array_equal(classifier.predict(X[400:]), labels)
    assert expected.sum(axis=1) == pytest.approx(1)


def test_the_mask_removes_what_the_narrative_gives_away(injured):
    X, y = injured

    def loss(**options):
        classifier = clone(SeverityClassifier(**options)).fit(X[:900], y[:900])
        return metrics.log_loss(y[900:], classifier.predict_proba(X[900:]), labels=classifier.classes_)

    guess = metrics.log_loss(y, np.tile(y.value_counts(normalize=True).sort_index(), (len(y), 1)))
    assert loss(mask_outcome_words=False) < 0.6 * guess
    assert 0.85 * guess < loss() < guess


def test_two_classes_and_no_narrative(injured):
    X, y = injured
    X, y = X.drop(columns="narrative"), y.map({"K": "A", "A": "A", "B": "C", "C": "C"})
    classifier = SeverityClassifier().fit(X[:900], y[:900])
    assert metrics.roc_auc_score(y[900:] == "A", classifier.predict_proba(X[900:])[:, 0]) > 0.6


def test_bad_input_is_named(injured):
    X, y = injured
    with pytest.raises(CrashlakeError, match="K, A, B, C and O"):
        SeverityClassifier().fit(X, y.replace("K", "fatal"))
    with pytest.raises(CrashlakeError, match="'autopsy' nearly determines severity K"):
        SeverityClassifier().fit(X.assign(autopsy=y == "K"), y)
    with pytest.raises(CrashlakeError, match="needs narratives"):
        SeverityClassifier("xgboost_tfidf").fit(X.assign(narrative=pd.NA), y)
