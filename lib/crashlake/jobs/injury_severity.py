"""Compare models of each person's injury, and score everyone with the winner."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.injury import storage
from crashlake.injury.comparison import Comparison, Experiment
from crashlake.injury.people import UNLABELLED, population
from crashlake.injury.scoring import SeverityModel
from crashlake.injury.settings import InjurySettings
from crashlake.injury.tables import (
    INJURY_CALIBRATION,
    INJURY_CONFUSION,
    INJURY_FEATURES,
    INJURY_PREDICTIONS,
    INJURY_WORDS,
)
from crashlake.injury.training import SPLIT
from crashlake.jobs.context import Job
from crashlake.lake.frames import keep
from crashlake.lake.marks import Mark, marked
from crashlake.learning.splits import SPLITS, TEST, TRAIN

WRITES = (INJURY_PREDICTIONS, INJURY_CONFUSION, INJURY_CALIBRATION, INJURY_FEATURES, INJURY_WORDS)


def check(job: Job[InjurySettings]) -> None:
    Experiment.check(_rows(job), job.settings, job.name)


def run(job: Job[InjurySettings]) -> None:
    job.progress("splitting the crashes")
    rows = keep(population(_rows(job), job.settings.include_uninjured))
    experiment = Experiment.prepare(rows, job.settings, job.name)
    job.write(INJURY_FEATURES, experiment.candidates.recipe.importances())
    job.write(INJURY_WORDS, experiment.candidates.telling_words())
    comparison = Comparison.run(experiment, job.progress)
    winner = comparison.winner

    job.progress(f"scoring everyone with {winner.name}")
    _write_predictions(
        job, winner, experiment.people.frame.withColumnRenamed(SPLIT, "split"), marked(rows, Mark.KEY)
    )
    job.write(INJURY_CONFUSION, comparison.table(lambda found: found.confusion))
    job.write(INJURY_CALIBRATION, comparison.table(lambda found: found.calibration))
    job.save_model("winner", storage.FORMAT, winner.to_bytes())
    for (model, subset), evaluation in comparison.evaluations.items():
        for metric, value in evaluation.metrics().items():
            job.metric(model, subset, metric, value)
    job.metric(winner.name, "validation", "is_winner", 1)
    _summarise(job, experiment, comparison)


def rescore(job: Job[InjurySettings]) -> None:
    """Score today's people with the stored winner. Those who came after it was fitted are in no split."""
    content, previous = job.previous_model("winner"), job.previous(INJURY_PREDICTIONS)
    if content is None or previous is None:
        run(job)
        return
    winner, rows = SeverityModel.from_bytes(content), _rows(job)
    splits = (
        previous.where(F.col("split").isin(*SPLITS))
        .select("crash_id", F.col("split").alias(SPLIT))
        .distinct()
    )
    people = population(rows, job.settings.include_uninjured).join(splits, "crash_id", "left")
    split = F.when(F.col("severity").isNull(), UNLABELLED).otherwise(F.coalesce(SPLIT, F.lit("new")))
    _write_predictions(job, winner, people.withColumn("split", split), marked(rows, Mark.KEY))
    job.say(f"Scored everyone again with the stored model, {winner.name}.")


def _write_predictions(
    job: Job[InjurySettings], model: SeverityModel, people: DataFrame, key: list[str]
) -> None:
    scored = model.transform(people, dict.fromkeys(["crash_id", *key, "severity", "split"]))
    job.write(replace(INJURY_PREDICTIONS, key=tuple(key)), scored, is_unique=True)


def _rows(job: Job[InjurySettings]) -> DataFrame:
    return job.rows(job.settings.rows_from(job.has))


def _summarise(job: Job[InjurySettings], experiment: Experiment, comparison: Comparison) -> None:
    def test_f1(model: str) -> str:
        return f"{comparison.evaluations[model, TEST].metrics()['macro_f1']:.3f}"

    counts, winner, fitted = (
        experiment.people.counts,
        comparison.winner.name,
        experiment.candidates.possible(),
    )
    job.say(
        f"Fitted {len(fitted)} of the models to {counts.to_numpy().sum():,} people. "
        f"The best on validation rows is {winner}, with macro-F1 {test_f1(winner)} on test rows."
    )
    if comparison.mask_pair:
        masked, unmasked = map(test_f1, comparison.mask_pair)
        job.say(
            f"The best text model scores {masked} with outcome words masked, and {unmasked} without the mask."
        )
    elif len(fitted) < len(set(job.settings.models)):
        job.say("There are no narratives, so the text models were skipped.")
    if counts[TRAIN].sum() > job.settings.max_local_rows:
        exception = (
            ""
            if experiment.engine == "xgboost"
            else f", except the boosters, which {experiment.engine} trained on all"
        )
        job.say(f"Models were fitted and judged on a sample of {len(experiment.sample):,} people{exception}.")
