"""Severe injury by kernel conditional density and single index, beside a logit."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.jobs.context import Job
from crashlake.lake.frames import keep
from crashlake.lake.marks import Mark, marked
from crashlake.learning.splits import TEST, TRAIN, with_earlier_split
from crashlake.nonparametric import tables
from crashlake.nonparametric.comparison import SeverityModels
from crashlake.nonparametric.distributed import binning_errors, score_rows, sum_where_cheapest
from crashlake.nonparametric.effects import effect_curves, held_point, link_curve
from crashlake.nonparametric.evaluation import CROSS_VALIDATION, TEST_FOLD, Tally, compare, out_of_fold
from crashlake.nonparametric.sampling import label_rows, merge_rows, split_rows
from crashlake.nonparametric.settings import KernelSettings

WRITES = (
    tables.KERNEL_BANDWIDTHS,
    tables.KERNEL_COEFFICIENTS,
    tables.KERNEL_COMPARISON,
    tables.KERNEL_EFFECTS,
    tables.KERNEL_LINK,
    tables.KERNEL_PREDICTIONS,
)
MODEL = "severity_models"


def check(job: Job[KernelSettings]) -> None:
    label_rows(job.rows(job.settings.rows), job.settings, job.name)


def run(job: Job[KernelSettings]) -> None:
    settings = job.settings
    job.progress("merging rows into cells")
    rows = split_rows(keep(label_rows(job.rows(settings.rows), settings, job.name)), settings, job.name)
    tally = Tally.of(merge_rows(rows, settings, job.name), settings)
    held_point(tally.features, settings.hold_at)  # A misspelt level fails before the long work.

    job.progress(f"choosing bandwidths on {len(tally.rows):,} cells (`bins` makes them fewer)")
    add_up = sum_where_cheapest(job.spark, settings.distribute_above_pairs)
    models = tally.fit(tally.is_train, settings, add_up)
    job.save_model(MODEL, "json", models.to_json().encode())
    split = F.when(F.col("_fold") == TEST_FOLD, TEST).when(F.col("_fold").isNotNull(), TRAIN)
    _write_predictions(job, rows.withColumn("split", split), models)
    bandwidths = models.density.bandwidth_table(add_up)
    job.write(tables.KERNEL_BANDWIDTHS, bandwidths)
    job.write(tables.KERNEL_COEFFICIENTS, models.coefficient_table())
    _write_curves(job, models)

    comparison = compare(tally, models, out_of_fold(tally, settings, add_up, job.progress), settings)
    job.write(tables.KERNEL_COMPARISON, comparison)
    _record_metrics(job, models, comparison)
    _summarise(job, tally, bandwidths, comparison)
    if settings.bins:
        _measure_binning(job, rows, models)
    for note in models.notes():
        job.say(note)


def rescore(job: Job[KernelSettings]) -> None:
    """Scores today's rows with the stored models. Rows that the fit never met have no `split`."""
    stored, previous = job.previous_model(MODEL), job.previous(tables.KERNEL_PREDICTIONS)
    if stored is None or previous is None:
        run(job)
        return
    rows = label_rows(job.rows(job.settings.rows), job.settings, job.name)
    if key := marked(rows, Mark.KEY):
        rows = with_earlier_split(rows, previous, key)
    else:
        rows = rows.withColumn("split", F.lit(None).cast("string"))
    _write_predictions(job, rows, SeverityModels.from_json(stored))
    job.say("Scored the rows with the stored models. The other tables describe the last fit.")


def _write_predictions(job: Job[KernelSettings], rows: DataFrame, models: SeverityModels) -> None:
    key = marked(rows, Mark.KEY)
    rows = rows.withColumn("is_severe", F.col("_is_severe"))
    scored = score_rows(rows, models, [*key, "is_severe", "split"])
    job.write(replace(tables.KERNEL_PREDICTIONS, key=tuple(key)), scored, is_unique=True)


def _write_curves(job: Job[KernelSettings], models: SeverityModels) -> None:
    job.progress("drawing effect curves")
    settings = job.settings
    bootstrap = settings.bootstrap_replicates, np.random.default_rng(settings.seed)
    curves = [
        effect_curves(model, models.features, settings.features, settings.hold_at, *bootstrap).assign(
            model=name
        )
        for name, model in models.by_name.items()
    ]
    job.write(tables.KERNEL_EFFECTS, pd.concat(curves))
    link = link_curve(models.single_index, *bootstrap) if models.single_index else pd.DataFrame()
    job.write(tables.KERNEL_LINK, link)


def _record_metrics(job: Job[KernelSettings], models: SeverityModels, comparison: pd.DataFrame) -> None:
    for row in comparison.melt(["model", "subset"]).dropna().itertuples(index=False):
        job.metric(*row)
    job.metric(tables.DENSITY, TRAIN, "outcome_bandwidth", models.density.outcome_bandwidth)
    job.metric(tables.DENSITY, TRAIN, "distinct_points", len(models.density.cells.points))
    if models.single_index:
        job.metric(tables.SINGLE_INDEX, TRAIN, "bandwidth", models.single_index.bandwidth)


def _measure_binning(job: Job[KernelSettings], rows: DataFrame, models: SeverityModels) -> None:
    job.progress("measuring the error of binning")
    errors = binning_errors(rows.where(F.col("_fold") != TEST_FOLD), models)
    job.metric(tables.DENSITY, TRAIN, "binning_error_mean", errors.mean())
    job.metric(tables.DENSITY, TRAIN, "binning_error_max", errors.max())
    job.say(
        f"Binning moves the kernel's probabilities by {errors.mean():.2g} on average and "
        f"{errors.max():.2g} at most, over {len(errors)} sampled rows."
    )


def _summarise(
    job: Job[KernelSettings], tally: Tally, bandwidths: pd.DataFrame, comparison: pd.DataFrame
) -> None:
    folded = comparison[comparison["subset"] == CROSS_VALIDATION]
    results = (f"{row.model} {row.log_loss:.3f} ({row.roc_auc:.3f})" for row in folded.itertuples())
    job.say(
        f"Fitted {tally.rows[tally.is_train].sum():,} rows and tested on "
        f"{tally.rows[~tally.is_train].sum():,}. Cross-validated log loss (AUC): {', '.join(results)}."
    )
    if irrelevant := list(bandwidths.loc[bandwidths["is_irrelevant"], "feature"]):
        job.say(f"The kernel predicts about as well without any one of: {', '.join(irrelevant)}.")
