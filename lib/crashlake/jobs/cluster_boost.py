"""Cluster rows into scenarios, model an outcome in each, and explain the models."""

from dataclasses import replace

from pyspark.sql import DataFrame

from crashlake.clusters import findings, tables
from crashlake.clusters.cases import YEAR, find_coverage, select_cases, without_unknowns
from crashlake.clusters.effects import Explanation
from crashlake.clusters.evaluation import Evaluation
from crashlake.clusters.profiles import profile
from crashlake.clusters.scenario_model import ScenarioModel, stored_clustering
from crashlake.clusters.scenarios import Scenarios, fit_scenarios
from crashlake.clusters.settings import ClusterSettings
from crashlake.jobs.context import Job
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow
from crashlake.lake.marks import Mark, marked
from crashlake.learning.distributed import choose_engine
from crashlake.learning.features import categorical_features
from crashlake.learning.shards import LocalShards, Shards, SparkShards, compact

WRITES = (
    tables.CLUSTER_ASSIGNMENTS,
    tables.CLUSTER_SUMMARIES,
    tables.CLUSTER_PROFILES,
    tables.CLUSTER_COSTS,
    tables.CLUSTER_CURVES,
    tables.FEATURE_EFFECTS,
    tables.SHAP_SAMPLES,
)


def check(job: Job[ClusterSettings]) -> None:
    rows = job.rows(job.settings.rows)
    select_cases(rows, job.settings, job.name)
    choose_engine(job.spark, job.settings.booster, rows=0)
    _write_assignments(job, rows, findings.key_columns(rows))


def run(job: Job[ClusterSettings]) -> None:
    settings = job.settings
    rows, count = _study_rows(job)
    categorical = categorical_features(rows, settings.features, settings.categorical)
    previous = stored_clustering(job.previous_model)
    cases = _hold(job, select_cases(rows, settings, job.name), count)
    fit = fit_scenarios(
        cases, categorical, settings, spark=job.spark, previous=previous, progress=job.progress
    )
    for name, file_format, content in fit.model.parts():
        job.save_model(name, file_format, content)
    job.progress("scoring")
    _write_assignments(job, rows, findings.assignments(fit, findings.key_columns(rows)))
    _write_clusters(job, fit, categorical)
    job.progress("comparing the models")
    _write_evaluation(job, Evaluation.of(fit))
    job.progress("explaining the models")
    _write_effects(job, Explanation.of(fit, settings.explain_rows))


def rescore(job: Job[ClusterSettings]) -> None:
    """Assign and score the present rows with the stored models."""
    settings = job.settings
    rows = job.rows(settings.rows)
    if settings.drop_unknown:
        rows = without_unknowns(rows, settings.features, find_coverage(rows, settings.features))
    model = ScenarioModel.load(lambda name: job.results.model(job.name, name))
    cases = select_cases(rows, settings, job.name)
    previous = job.results.read(tables.CLUSTER_ASSIGNMENTS.prefixed(settings.name))
    _write_assignments(job, rows, findings.reassignments(model, cases, previous))
    job.say("Rows were assigned and scored with the stored models; the other tables are from the last fit.")


def _study_rows(job: Job[ClusterSettings]) -> tuple[DataFrame, int]:
    """The rows and their number, with an account of those that were dropped."""
    settings = job.settings
    rows = job.rows(settings.rows)
    coverage = find_coverage(rows, settings.features)
    left = job.filter_counts(settings.rows) if settings.rows.filters else {"all rows": coverage.rows}
    if settings.drop_unknown:
        rows = without_unknowns(rows, settings.features, coverage)
        left["no unknown feature"] = rows.count()
    counts = list(left.values())
    steps = list(zip(left, counts, [counts[0], *counts], strict=False))
    for position, (label, count, before) in enumerate(steps):
        for metric, value in {"step": position, "rows_left": count, "rows_dropped": before - count}.items():
            job.metric("filters", label, metric, value)
    drops = "; ".join(f"{label} drops {before - count:,}" for label, count, before in steps[1:])
    account = f"{counts[-1]:,} of {counts[0]:,} rows are studied" + (f" ({drops})." if drops else ".")
    if not counts[-1]:
        raise CrashlakeError(f"{job.name}: {account} Check the table and the filters.")
    job.say(account)
    for name, years in coverage.lacking.items():
        labels = [str(year) if year is not None else f"rows with no {YEAR}" for year in years]
        job.say(f"{name} has no values in {', '.join(labels)}.")
        for label in labels:
            job.metric("lacking_features", label, name, 1)
    return rows, counts[-1]


def _hold(job: Job[ClusterSettings], cases: DataFrame, count: int) -> Shards:
    """A small study is faster on one machine. A large one stays on the executors."""
    booster = job.settings.booster
    is_local = choose_engine(job.spark, booster, count) == "xgboost"
    if is_local and count <= booster.max_local_rows:
        return LocalShards(compact(to_arrow(cases)))
    if booster.engine == "auto" and is_local:
        job.say(
            "This session cannot run xgboost.spark, so each model learned from a sample of at most "
            f"{booster.max_local_rows:,} rows."
        )
    return SparkShards.pack(cases)


def _write_assignments(job: Job[ClusterSettings], rows: DataFrame, assignments: DataFrame) -> None:
    """The table takes the key of the study's rows, so that later jobs can join it."""
    table = replace(tables.CLUSTER_ASSIGNMENTS, key=tuple(marked(rows, Mark.KEY)))
    job.write(table, assignments, is_unique=True)


def _write_clusters(job: Job[ClusterSettings], fit: Scenarios, categorical: list[str]) -> None:
    profiles = profile(fit, categorical)
    summaries = findings.summaries(fit, profiles)
    job.write(tables.CLUSTER_PROFILES, profiles)
    job.write(tables.CLUSTER_SUMMARIES, summaries)
    job.write(tables.CLUSTER_COSTS, fit.cost_curve)
    for name, gamma in fit.model.clustering.space.gamma.items():
        job.metric("kprototypes", name, "gamma", gamma)
    for sentence in findings.cluster_sentences(summaries):
        job.say(sentence)


def _write_evaluation(job: Job[ClusterSettings], evaluation: Evaluation) -> None:
    metrics = [*evaluation.metrics(), *evaluation.differences(job.settings.seed)]
    for metric in metrics:
        job.metric(*metric)
    job.write(tables.CLUSTER_CURVES, evaluation.curves())
    job.say(findings.comparison_sentence(metrics))


def _write_effects(job: Job[ClusterSettings], explanation: Explanation) -> None:
    effects = explanation.effects()
    job.write(tables.FEATURE_EFFECTS, effects)
    job.write(tables.SHAP_SAMPLES, explanation.dots(effects))
