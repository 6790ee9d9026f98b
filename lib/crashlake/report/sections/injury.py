"""How well a person's injury can be told from the records."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crashlake.lake.words import (
    SEVERITIES,
    counted,
    decimals,
    in_quotes,
    interval,
    listed,
    number,
    percent,
    whole,
)
from crashlake.report import injury_plots
from crashlake.report.injury_plots import confusion_matrix, macro_f1, model_name
from crashlake.report.intervals import share_bounds
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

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
        f"{' and narratives' * bool(scores.index.str.endswith('masked').any())}. The models are judged on "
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
            f"The scores are unsteady: under {_FEW_PEOPLE} of the test people are in "
            f"{'each of the classes' if rare[1:] else 'the class'} {listed(map(in_quotes, rare))}."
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
            f"The best model picks out {percent(hits / severe)} of the people who "
            f"were killed or seriously injured ({interval(*share_bounds(hits, severe), percent)}). Of those "
            f"whom it picks out, {percent(hits / called)} really were "
            f"({interval(*share_bounds(hits, called), percent)})."
        )
    yield (
        f"The best model is {in_quotes(model_name(winner))}. Counting every severity alike (macro-F1), it "
        f"scores {_score(best)}, where 1 is perfect and always naming the commonest severity scores "
        f"{_HUNDREDTHS(guess)}."
    )


def _masking(scores: pd.DataFrame) -> Iterator[str]:
    for twin in scores.index[scores.index.str.endswith("masked")]:
        pair = scores.loc[[twin.rpartition("_")[0], twin]].to_dict("records")
        masked, unmasked = pair if twin.endswith("_unmasked") else pair[::-1]
        if unmasked["macro_f1_low"] > masked["macro_f1_high"]:
            yield (
                "These narratives often state the outcome, as in \u201cpronounced dead\u201d. With such "
                f"words hidden, the best text model scores {_score(masked)}. With them left in it scores "
                f"{_score(unmasked)}, which is reading the answer and not predicting it."
            )
        else:
            without, with_them = (_HUNDREDTHS(model["macro_f1"]) for model in (masked, unmasked))
            other = "either way" if without == with_them else f"without them, and {with_them} with them"
            yield (
                "Hiding the words that state the outcome, such as \u201cpronounced dead\u201d, makes no "
                f"clear difference: the best text model scores {_score(masked)} {other}."
            )


def _score(model: dict[Any, Any]) -> str:
    ends = interval(model["macro_f1_low"], model["macro_f1_high"], _HUNDREDTHS)
    return f"{_HUNDREDTHS(model['macro_f1'])} ({ends})"


def _signs(words: pd.DataFrame) -> Iterator[str]:
    drawn = words.nlargest(injury_plots.WORDS_DRAWN, "z_score")
    clear = injury_plots.odds_ratios(drawn[drawn["z_score"] >= _CLEAR_Z]).sort_values("low")[::-1].head(5)
    if len(clear):
        first, others = clear.iloc[0], listed(map(in_quotes, clear["word"].iloc[1:]))
        yield (
            f"The word most strongly tied to fatal or serious injury is {in_quotes(first['word'])}: with it, "
            f"the odds are {number(first['ratio'])} times as high ({interval(first['low'], first['high'])})."
            + (f" It is followed by {others}." if others else "")
        )


def _charts(found: Gathered, winner: str) -> Iterator[Chart]:
    yield Chart(
        "The models compared",
        "The best is first. It is chosen on one set of people (validation) and judged on another (test). "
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
        "Each dot is a tenth of the test people, with a 95% interval. On the dashed line, an injury is as "
        "common as predicted.",
        partial(injury_plots.calibration, found["injury_calibration"], winner),
    )
    if len(found["injury_words"]):
        yield Chart(
            "Telling words",
            "Words about crashes that many narratives share, with 95% intervals. A hollow dot could be chance.",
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
