"""Figures of the `injury_severity` and `what_if` tables, each taken as a pandas DataFrame."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from scipy.special import ndtri

from crashlake.lake.words import SEVERITIES, factor, heading, label, percent, whole
from crashlake.report import drawing
from crashlake.report.drawing import BLUE, GREY, ORANGE, SKY, canvas, name_rows, styled
from crashlake.report.intervals import share_bounds

_LEARNERS = {
    "random_forest": "Random forest",
    "adaboost": "AdaBoost",
    "xgboost": "XGBoost",
    "tuned": "Tuned booster",
    "_tfidf": " with TF-IDF",
    "_word2vec": " with Word2Vec",
    "_unmasked": " (outcome words left in)",
    "_masked": " (outcome words hidden)",
}
WORDS_DRAWN = 15
_RESAMPLES = 1000


def model_name(model: str) -> str:
    for code, name in _LEARNERS.items():
        model = model.replace(code, name)
    return model


def confusion_matrix(injury_confusion: pd.DataFrame, model: str, subset: str = "test") -> pd.DataFrame:
    """People by recorded severity (rows) and by the model's label (columns)."""
    cells = injury_confusion[(injury_confusion["model"] == model) & (injury_confusion["subset"] == subset)]
    matrix = cells.pivot(index="severity", columns="predicted_severity", values="people")
    classes = [code for code in SEVERITIES if code in matrix.index]
    return matrix.loc[classes, classes]


def macro_f1(matrices: np.ndarray) -> np.ndarray:
    """Over the last two axes. A class that is neither present nor called is not averaged."""
    sizes = matrices.sum(axis=-1) + matrices.sum(axis=-2)
    scores = 2 * matrices.diagonal(axis1=-2, axis2=-1) / np.maximum(sizes, 1)
    return np.asarray(scores.sum(axis=-1) / (sizes > 0).sum(axis=-1))


def model_scores(injury_confusion: pd.DataFrame) -> pd.DataFrame:
    """Each model's macro-F1 on test rows, with a 95% bootstrap interval; best on validation rows first."""
    rows = {}
    for model in sorted(injury_confusion["model"].unique()):
        test, validation = (
            confusion_matrix(injury_confusion, model, subset).to_numpy() for subset in ("test", "validation")
        )
        draws = np.random.default_rng(0).multinomial(test.sum(), test.ravel() / test.sum(), _RESAMPLES)
        low, high = np.quantile(macro_f1(draws.reshape(-1, *test.shape)), [0.025, 0.975])
        rows[model] = float(macro_f1(test)), low, high, float(macro_f1(validation))
    columns = ["macro_f1", "macro_f1_low", "macro_f1_high", "validation_macro_f1"]
    scores = pd.DataFrame.from_dict(rows, "index", columns=columns)
    scores = scores.sort_values("validation_macro_f1", ascending=False, kind="stable")
    # The refit under the other mask is no candidate, so it goes last.
    return scores.sort_index(key=lambda models: models.str.endswith("masked"), kind="stable")


@styled()
def comparison(injury_confusion: pd.DataFrame) -> Figure:
    """The models' macro-F1 on test rows, and on the validation rows that chose among them."""
    scores = model_scores(injury_confusion)
    figure = canvas(1.2 + 0.28 * len(scores))
    axes, rows = figure.subplots(), np.arange(len(scores))
    axes.hlines(rows, scores["macro_f1_low"], scores["macro_f1_high"], color=BLUE)
    axes.plot(scores["macro_f1"], rows, "o", color=BLUE, label="test people, with 95% interval")
    axes.plot(scores["validation_macro_f1"], rows, "x", color=ORANGE, label="validation people")
    name_rows(axes, map(model_name, scores.index), 60)
    axes.set_xlabel("Macro-F1 (higher is better; 1 is perfect)")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@styled()
def confusion(injury_confusion: pd.DataFrame, model: str) -> Figure:
    """One model's labels for the test people of each recorded severity."""
    matrix = confusion_matrix(injury_confusion, model)
    shares = matrix.to_numpy() / np.maximum(matrix.to_numpy().sum(axis=1, keepdims=True), 1)
    figure = canvas(3.3, 6.2)
    axes = figure.subplots()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{whole(matrix.to_numpy().item(row, column))} ({share:.0%})"
        colour = "white" if share > 0.55 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize="small")
    ticks = np.arange(len(matrix)) + 0.5, [SEVERITIES[code] for code in matrix.index]
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    axes.set(xlabel="The model's label", ylabel="Recorded injury", ylim=(len(matrix), 0))
    return figure


@styled()
def calibration(injury_calibration: pd.DataFrame, model: str) -> Figure:
    """For each severity, the observed share against the predicted, in tenths of the test people."""
    bins = injury_calibration[
        (injury_calibration["model"] == model) & (injury_calibration["subset"] == "test")
    ]
    classes = [code for code in SEVERITIES if code in set(bins["severity"])]
    figure, grid = drawing.panels(len(classes), 5, 1.9)
    for axes, code in zip(grid, classes, strict=True):
        points = bins[bins["severity"] == code].sort_values("bin")
        low, high = np.transpose(
            [
                share_bounds(share * people, people)
                for share, people in points[["observed", "people"]].to_numpy()
            ]
        )
        most = 1.04 * max(points["predicted"].max(), high.max())
        axes.vlines(points["predicted"], low, high, color=SKY, linewidth=1)
        axes.plot([0, most], [0, most], "--", color=GREY, linewidth=0.8)
        axes.plot(points["predicted"], points["observed"], "o", color=BLUE, markersize=4, clip_on=False)
        axes.set(title=SEVERITIES[code], xlim=(0, most), ylim=(0, most))
        axes.locator_params(nbins=3)
        drawing.as_percent(axes.xaxis, axes.yaxis)
    figure.supxlabel("Predicted probability")
    figure.supylabel("Observed share")
    return figure


def feature_names(injury_features: pd.DataFrame) -> pd.Index:
    pairs = injury_features[["feature", "level"]].to_numpy()
    return pd.Index([label(name) if pd.isna(level) else factor(name, level) for name, level in pairs])


@styled()
def importances(injury_features: pd.DataFrame, features: int = 15) -> Figure:
    """The columns and levels that a random forest leans on most."""
    top = injury_features.set_index(feature_names(injury_features))["importance"].nlargest(features)
    figure = canvas(0.7 + 0.22 * len(top), 7)
    axes = figure.subplots()
    axes.bar_label(axes.barh(range(len(top)), top, color=BLUE), list(top.map(percent)), padding=3)
    name_rows(axes, top.index)
    axes.set_xlabel("Share of the forest's importance")
    drawing.as_percent(axes.xaxis)
    return figure


def odds_ratios(injury_words: pd.DataFrame) -> pd.DataFrame:
    """Each `word`, with its odds `ratio` and the `low` and `high` ends of a 95% interval."""
    middle = injury_words["log_odds_ratio"]
    reach = ndtri(0.975) * middle / injury_words["z_score"]
    ends = {"ratio": middle, "low": middle - reach, "high": middle + reach}
    return pd.DataFrame(ends).apply(np.exp).assign(word=injury_words["word"].str.replace("_", " "))


@styled()
def telling_words(injury_words: pd.DataFrame, words: int = WORDS_DRAWN) -> Figure:
    """The words most surely tied to severe injury, and to its absence, with 95% intervals."""
    sides = {
        "With fatal or serious injury": injury_words[injury_words["z_score"] > 0].nlargest(words, "z_score"),
        "With lesser injury": injury_words[injury_words["z_score"] < 0].nsmallest(words, "z_score"),
    }
    sides = {title: rows for title, rows in sides.items() if len(rows)}
    figure, grid = drawing.panels(len(sides), 2, 0.4 + 0.21 * max(map(len, sides.values())))
    for axes, (title, rows) in zip(grid, sides.items(), strict=True):
        rows = odds_ratios(rows.sort_values("log_odds_ratio", key=abs, ascending=False))
        drawing.dots_with_intervals(
            axes, rows["ratio"], rows["low"], rows["high"], no_effect=1, below_and_above=(BLUE, ORANGE)
        )
        axes.set(title=title, xscale="log")
        is_wide = np.ptp(np.log10(axes.get_xlim())) > 2
        axes.xaxis.set(
            major_locator=LogLocator(subs=[1] if is_wide else [1, 2, 5]), minor_locator=NullLocator()
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        name_rows(axes, rows["word"], 24)
    figure.supxlabel("Odds of fatal or serious injury with the word, as a multiple of the odds without it")
    return figure


def scenario_names(whatif_scenarios: pd.DataFrame) -> pd.Series:
    return whatif_scenarios["description"].fillna(whatif_scenarios["scenario"].map(heading))


@styled()
def what_if_ranking(whatif_scenarios: pd.DataFrame) -> Figure:
    """Deaths avoided and cost saved under each scenario that could be estimated, with their intervals."""
    rows = whatif_scenarios.dropna(subset="cost_saved_usd").sort_values(["deaths_rank", "cost_rank"])
    figure = canvas(0.9 + 0.34 * len(rows))
    deaths, costs = figure.subplots(1, 2, sharey=True)
    drawing.dots_with_intervals(deaths, *(rows[f"deaths_avoided{end}"] for end in ("", "_low", "_high")))
    size, unit = (1e9, "billion") if rows["cost_saved_usd"].abs().max() >= 2e9 else (1e6, "million")
    drawing.dots_with_intervals(
        costs, *(rows[f"cost_saved{end}_usd"] / size for end in ("", "_low", "_high"))
    )
    for axes, title in ((deaths, "Deaths avoided"), (costs, f"Injury costs saved ($ {unit})")):
        name_rows(axes, scenario_names(rows), 46, lines=2)
        axes.set_xlabel(title)
        axes.locator_params("x", nbins=4)
        drawing.with_commas(axes.xaxis)
    return figure
