"""Cluster rows into scenarios, model an outcome in each, and explain the models."""

from dataclasses import replace

from pyspark.sql import DataFrame

from crashlake.clusters import findings, tables
from crashlake.clusters.cases import count_rows, lacking_years, select_cases, without_unknowns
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
from crashlake.learning.arrow_tables import compact
from crashlake.learning.distributed import choose_engine
from crashlake.learning.features import categorical_features
from crashlake.learning.shards import LocalShards, Shards, SparkShards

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
    rows, left = job.rows(settings.rows), job.filter_counts(settings.rows)
    cases = _hold(job, rows, left)
    lacking = lacking_years(cases, settings.features)
    if settings.drop_unknown:
        cases = without_unknowns(cases, settings.features, lacking)
        left["no unknown feature"] = count_rows(cases)
    _record_rows(job, left, lacking)
    categorical = categorical_features(rows, settings.features, settings.categorical)
    previous = stored_clustering(job.previous_model)
    fit = fit_scenarios(
        cases, categorical, settings, spark=job.spark, previous=previous, progress=job.progress
    )
    for name, file_format, content in fit.model.parts():
        job.save_model(name, file_format, content)
    job.progress("scoring")
    _write_assignments(job, rows, findings.assignments(fit, findings.key_columns(rows)))
    _write_clusters(job, fit)
    job.progress("comparing the models")
    _write_evaluation(job, Evaluation.of(fit))
    job.progress("explaining the models")
    _write_effects(job, Explanation.of(fit, settings.explain_rows))


def rescore(job: Job[ClusterSettings]) -> None:
    """Assign and score the present rows with the stored models."""
    settings = job.settings
    rows = job.rows(settings.rows)
    model = ScenarioModel.load(lambda name: job.results.model(job.name, name))
    model.check(rows)
    cases = _hold(job, rows, job.filter_counts(settings.rows))
    if settings.drop_unknown:
        cases = without_unknowns(cases, settings.features, lacking_years(cases, settings.features))
    previous = job.results.read(tables.CLUSTER_ASSIGNMENTS.prefixed(settings.name))
    _write_assignments(job, rows, findings.reassignments(model, cases, findings.key_columns(rows), previous))
    job.say("Rows were assigned and scored with the stored models; the other tables are from the last fit.")


def _hold(job: Job[ClusterSettings], rows: DataFrame, left: dict[str, int]) -> Shards:
    """Read the cases, once. A small study is faster on one machine; a large one stays on the executors."""
    count, booster = _require_rows(job, left), job.settings.sized_booster
    cases = select_cases(rows, job.settings, job.name)
    if count <= booster.max_local_rows and choose_engine(job.spark, booster, count) == "xgboost":
        return LocalShards(compact(to_arrow(cases)))
    return SparkShards.pack(cases)


def _require_rows(job: Job[ClusterSettings], left: dict[str, int]) -> int:
    if not (count := min(left.values())):
        raise CrashlakeError(f"{job.name}: {findings.rows_sentence(left)} Check the table and the filters.")
    return count


def _record_rows(job: Job[ClusterSettings], left: dict[str, int], lacking: dict[str, list[str]]) -> None:
    """Account for the rows that were dropped, and for what the others lack."""
    count, booster = _require_rows(job, left), job.settings.sized_booster
    job.say(findings.rows_sentence(left))
    for step, (label, dropped) in enumerate(findings.rows_dropped(left).items()):
        for metric, value in {"step": step, "rows_left": left[label], "rows_dropped": dropped}.items():
            job.metric("filters", label, metric, value)
    for name, years in lacking.items():
        job.say(f"{name} has no values in {', '.join(years)}.")
        for year in years:
            job.metric("lacking_features", year, name, 1)
    is_sampled = booster.engine == "auto" and count > booster.max_local_rows
    if is_sampled and choose_engine(job.spark, booster, count) == "xgboost":
        job.say(
            "This session cannot run xgboost.spark, so each model learned from a sample of at most "
            f"{booster.max_local_rows:,} rows."
        )


def _write_assignments(job: Job[ClusterSettings], rows: DataFrame, assignments: DataFrame) -> None:
    """The table takes the key of the study's rows, so that later jobs can join it."""
    table = replace(tables.CLUSTER_ASSIGNMENTS, key=tuple(marked(rows, Mark.KEY)))
    job.write(table, assignments, is_unique=True)


def _write_clusters(job: Job[ClusterSettings], fit: Scenarios) -> None:
    profiles = profile(fit)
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
