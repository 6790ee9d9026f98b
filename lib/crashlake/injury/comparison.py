"""Fit the candidates on training rows, choose on validation rows, and only then look at test rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from crashlake.injury.evaluation import Evaluation
from crashlake.injury.leakage import refuse_giveaways
from crashlake.injury.narratives import OUTCOME_WORDS, Reader
from crashlake.injury.people import People, choose_features, population
from crashlake.injury.published import PublishedModel, Recipe
from crashlake.injury.scoring import SeverityModel
from crashlake.injury.settings import InjurySettings
from crashlake.injury.terms import telling_words
from crashlake.injury.training import FOLD, LABEL, SPLIT, Features, Training
from crashlake.injury.tuned import TunedModel
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import require_columns
from crashlake.lake.marks import Mark, marked
from crashlake.lake.table import quoted
from crashlake.learning.distributed import choose_engine
from crashlake.learning.settings import BoosterSettings, Engine
from crashlake.learning.splits import TEST, TRAIN, VALIDATION


def make_reader(settings: InjurySettings, columns: Iterable[str], *, masked: bool) -> Reader | None:
    if settings.narrative is None or settings.narrative not in columns:
        return None
    vehicle = "vehicle_number" if "vehicle_number" in columns else None
    return Reader(settings.narrative, vehicle, [*OUTCOME_WORDS, *settings.outcome_words] if masked else [])


class Candidates:
    """Fits any of the ten models on one set of training rows."""

    def __init__(self, training: Training, classes: list[str], settings: InjurySettings) -> None:
        self.recipe, self.classes, self.settings = Recipe(training, settings), classes, settings

    def fit(self, name: str) -> SeverityModel:
        training = self.recipe.training
        if not self.reads_text(name):
            training = replace(training, reader=None)
        fitted: TunedModel | PublishedModel
        if name == "tuned":
            fitted, features = TunedModel.fit(training, self.settings.max_terms), training.features.names
        else:
            fitted = self.recipe.fit(name)
            features = [slot.feature for slot in fitted.design.structured.slots]
        columns = features + (training.reader.columns if training.reader else [])
        return SeverityModel(name, self.classes, list(dict.fromkeys(columns)), fitted)

    def reads_text(self, name: str) -> bool:
        return self.recipe.vocabulary is not None if name == "tuned" else name.endswith(("tfidf", "word2vec"))

    def possible(self) -> list[str]:
        """The study's models, less those that need narratives which it does not have."""
        names: list[str] = list(dict.fromkeys(self.settings.models))
        return [name for name in names if not self.reads_text(name) or self.recipe.vocabulary] or names

    def with_other_mask(self) -> "Candidates":
        training = self.recipe.training
        reader = make_reader(
            self.settings, training.table.column_names, masked=not self.settings.mask_outcome_words
        )
        twin = Candidates(replace(training, reader=reader), self.classes, self.settings)
        twin.recipe.ranking = self.recipe.ranking
        return twin

    def telling_words(self) -> pd.DataFrame:
        training, vocabulary = self.recipe.training, self.recipe.vocabulary
        if not vocabulary or not training.corpus:
            return pd.DataFrame()
        is_severe = np.isin(self.classes, ["K", "A"])[training.labels]
        return telling_words(training.corpus, vocabulary, is_severe, self.settings.shown_words)


@dataclass(frozen=True)
class Experiment:
    """The people, split; the sample of them on this machine; and the candidates, ready to fit."""

    people: People
    sample: pa.Table
    candidates: Candidates
    engine: Engine

    @staticmethod
    def check(frame: DataFrame, settings: InjurySettings, place: str) -> tuple[Features, Reader | None]:
        """Refuse settings that do not fit `frame`. Runs no action."""
        if settings.narrative not in (None, "narrative"):
            require_columns(frame, [str(settings.narrative)], f"{place}.narrative")
        reader = make_reader(
            settings, set(frame.columns) - set(settings.drop), masked=settings.mask_outcome_words
        )
        if reader and not isinstance(frame.schema[reader.column].dataType, StringType):
            raise CrashlakeError(f"{place}.narrative: '{reader.column}' does not hold text.")
        choose_engine(frame.sparkSession, BoosterSettings(engine=settings.engine), 0)
        if reader:  # listed as a feature or not, it is read as text
            settings = settings.model_copy(update={"drop": (*settings.drop, reader.column)})
        return choose_features(frame, settings, place), reader

    @classmethod
    def prepare(cls, frame: DataFrame, settings: InjurySettings, place: str) -> "Experiment":
        features, reader = cls.check(frame, settings, place)
        inputs = list(dict.fromkeys(features.names + (reader.columns if reader else [])))
        columns = dict.fromkeys(["crash_id", *marked(frame, Mark.KEY), "severity", *inputs])
        rows = population(frame, settings.include_uninjured).select(*map(quoted, columns))
        people = People.split(rows, settings.seed, place)

        size = int(people.counts[TRAIN].sum())
        sample = people.sample(inputs, [settings.max_local_rows / size] * len(people.classes))
        table = subset(sample, TRAIN)
        if len(pc.unique(table[LABEL])) < len(people.classes):
            raise CrashlakeError(f"{place}.max_local_rows: a sample this small lacks a class. Raise it.")
        refuse_giveaways(table, features, people.classes, settings.accept, place)

        training = Training(table, features, len(people.classes), reader, settings.seed)
        limits = BoosterSettings(engine=settings.engine, max_local_rows=settings.max_local_rows)
        engine = choose_engine(frame.sparkSession, limits, size)
        if engine != "xgboost":
            from crashlake.injury.distributed import DistributedTrainer

            everyone = people.frame.where(F.col(SPLIT) == TRAIN).select(*map(quoted, inputs), FOLD, LABEL)
            training = replace(training, on_spark=DistributedTrainer(everyone, engine, settings.seed))
        return cls(people, sample, Candidates(training, people.classes, settings), engine)


@dataclass(frozen=True)
class Comparison:
    winner: SeverityModel
    evaluations: dict[tuple[str, str], Evaluation]
    """By model and subset."""
    mask_pair: tuple[str, str] | None
    """The best text model's name with the mask and without it."""

    @classmethod
    def run(cls, experiment: Experiment, progress: Callable[[str], None] = lambda _: None) -> "Comparison":
        candidates, validation = experiment.candidates, subset(experiment.sample, VALIDATION)
        models, evaluations = {}, {}
        for name in candidates.possible():
            progress(f"fitting {name}")
            models[name] = candidates.fit(name)
            evaluations[name, VALIDATION] = models[name].evaluate(validation)
        ranked = sorted(models, key=lambda name: -evaluations[name, VALIDATION].metrics()["macro_f1"])

        mask_pair = None
        if best_reader := next(filter(candidates.reads_text, ranked), None):
            is_masked = candidates.settings.mask_outcome_words
            twin = f"{best_reader}_{'unmasked' if is_masked else 'masked'}"
            progress(f"fitting {twin}")
            models[twin] = candidates.with_other_mask().fit(best_reader)
            evaluations[twin, VALIDATION] = models[twin].evaluate(validation)
            mask_pair = (best_reader, twin) if is_masked else (twin, best_reader)

        test = subset(experiment.sample, TEST)
        evaluations |= {(name, TEST): model.evaluate(test) for name, model in models.items()}
        return cls(models[ranked[0]], evaluations, mask_pair)

    def table(self, part: Callable[[Evaluation], pd.DataFrame]) -> pd.DataFrame:
        """One part of every evaluation, under its `model` and `subset`."""
        parts = self.evaluations.items()
        return pd.concat(part(found).assign(model=model, subset=split) for (model, split), found in parts)


def subset(sample: pa.Table, split: str) -> pa.Table:
    return sample.filter(pc.field(SPLIT) == split)
