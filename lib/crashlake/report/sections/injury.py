"""How well a person's injury can be told from the records."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from crashlake.report import injury_plots
from crashlake.report.injury_plots import confusion_matrix, macro_f1, model_name
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section
from crashlake.report.words import (
    SEVERITIES,
    counted,
    decimals,
    interval,
    listed,
    percent,
    share_bounds,
    whole,
)

_HUNDREDTHS, _THOUSANDTHS = decimals(2), decimals(3)
_FEW_PEOPLE = 30
_CLEAR_Z = 3


def describe(found: Gathered) -> Section:
    confusion, words = found["injury_confusion"], found["injury_words"]
    winner = found.metrics["model"][found.metrics["metric"] == "is_winner"].item()
    scores, matrix = injury_plots.model_scores(confusion), confusion_matrix(confusion, winner)
    section = Section(
        "Injury",
        "How well the severity of a person's injury can be told from the crash records"
        f"{' and narratives' * bool(len(words))}. The models are judged on "
        f"{counted(matrix.to_numpy().sum(), 'person', 'people')} from crashes that they never saw.",
    )
    section.findings += [
        *_skill(scores, matrix, winner),
        *_masking(scores),
        *_signs(words),
    ]
    if rare := [
        SEVERITIES[str(code)].lower() for code, people in matrix.sum(axis=1).items() if people < _FEW_PEOPLE
    ]:
        section.cautions.append(
            f"The scores are unsteady, as {listed(rare)} injuries have under {_FEW_PEOPLE} test people each."
        )
    section.exhibits += [*_charts(found, winner), _scores(found, scores), _counts(found, winner, matrix)]
    return section


def _skill(scores: pd.DataFrame, matrix: pd.DataFrame, winner: str) -> Iterator[str]:
    cells, best = matrix.to_numpy(), scores.loc[winner].to_dict()
    actual = cells.sum(axis=1)
    guess = macro_f1(np.outer(actual, np.arange(len(actual)) == actual.argmax()))
    is_severe = matrix.index.isin(["K", "A"])
    severe, called, hits = (
        actual[is_severe].sum(),
        cells[:, is_severe].sum(),
        cells[np.ix_(is_severe, is_severe)].sum(),
    )
    if severe and called:
        yield (
            f"The best model finds {percent(hits / severe)} of the people who were killed or seriously "
            f"injured ({interval(*share_bounds(hits, severe), percent)}). When it gives one of those two "
            f"labels, the injury is that bad {percent(hits / called)} of the time "
            f"({interval(*share_bounds(hits, called), percent)})."
        )
    yield (
        f"Over all severities, the best model ({model_name(winner)}) scores a macro-F1 of "
        f"{_HUNDREDTHS(best['macro_f1'])} "
        f"({interval(best['macro_f1_low'], best['macro_f1_high'], _HUNDREDTHS)}), where 1 is perfect and "
        f"always naming the commonest severity scores {_HUNDREDTHS(guess)}."
    )


def _masking(scores: pd.DataFrame) -> Iterator[str]:
    for twin in scores.index[scores.index.str.endswith("masked")]:
        pair = scores["macro_f1"][[twin.rpartition("_")[0], twin]]
        masked, unmasked = pair if twin.endswith("_unmasked") else pair[::-1]
        yield (
            "Narratives often state the outcome, as in \u201cpronounced dead\u201d. With such words "
            f"masked, the best text model scores {_HUNDREDTHS(masked)}; with them left in, "
            f"{_HUNDREDTHS(unmasked)}, which is reading the answer and not predicting it."
        )


def _signs(words: pd.DataFrame) -> Iterator[str]:
    if len(clear := words[words["z_score"] >= _CLEAR_Z].nlargest(5, "z_score")):
        quoted = listed(f"\u201c{word}\u201d" for word in clear["word"])
        yield f"The words most surely tied to fatal or serious injury are {quoted}."


def _charts(found: Gathered, winner: str) -> Iterator[Chart]:
    yield Chart(
        "The models compared",
        "Macro-F1 counts every severity alike, however rare. The winner is chosen on the validation people. "
        "The intervals treat people in one crash as independent, so they are a little narrow.",
        partial(injury_plots.comparison, found["injury_confusion"]),
    )
    yield Chart(
        "Where the best model is right and wrong",
        "Each row is the test people with one recorded severity. The diagonal is labelled correctly.",
        partial(injury_plots.confusion, found["injury_confusion"], winner),
    )
    yield Chart(
        "Can its probabilities be trusted?",
        "Each dot is a tenth of the test people. On the dashed line, an injury is as common as predicted.",
        partial(injury_plots.calibration, found["injury_calibration"], winner),
    )
    if len(found["injury_words"]):
        yield Chart(
            "Telling words",
            "Single words that many narratives share, with 95% intervals.",
            partial(injury_plots.telling_words, found["injury_words"]),
        )
    if len(found["injury_features"]):
        yield Chart(
            "The most informative columns",
            "By a random forest, which favours columns that have many values.",
            partial(injury_plots.importances, found["injury_features"]),
            is_folded=True,
        )


def _scores(found: Gathered, scores: pd.DataFrame) -> Listing:
    test = found.metrics[found.metrics["subset"] == "test"].pivot(
        index="model", columns="metric", values="value"
    )
    rows = scores.join(test.drop(columns="macro_f1")).assign(name=scores.index.map(model_name))
    fields = [
        Field("Model", "name"),
        Field("Macro-F1", "macro_f1", _THOUSANDTHS, has_interval=True),
        Field("Accuracy", "accuracy", percent),
        Field("Deaths found", "recall_k", percent),
        Field("Serious injuries found", "recall_a", percent),
        Field("Log loss", "log_loss", _THOUSANDTHS),
        Field("Calibration error", "calibration_error", _THOUSANDTHS),
    ]
    return Listing("Each model's scores on the test people", rows, fields, is_folded=True)


def _counts(found: Gathered, winner: str, matrix: pd.DataFrame) -> Listing:
    rows = pd.DataFrame({"recorded": matrix.sum(axis=1), "labelled": matrix.sum(axis=0)}).assign(
        name=matrix.index.map(SEVERITIES),
        summed=[found.metric(winner, "test", f"expected_count_{code.lower()}") for code in matrix.index],
    )
    fields = [
        Field("Injury", "name"),
        Field("Recorded", "recorded", whole),
        Field("Sum of probabilities", "summed", whole),
        Field("Count of labels", "labelled", whole),
    ]
    caption = (
        "To estimate how many people are hurt, add up probabilities: labels miscount the rare severities."
    )
    return Listing("Counting the test people with the best model", rows, fields, caption, is_folded=True)
