"""Run the jobs of a study whose results are out of date, and publish each as it ends."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from pyspark.sql import SparkSession

from crashlake.jobs.context import Job, Results
from crashlake.jobs.planning import Step, code_digest, plan
from crashlake.jobs.publication import Publication
from crashlake.lake.errors import CrashlakeError, root_cause, without_secrets
from crashlake.lake.frames import release_kept
from crashlake.lake.runs import FAILED, SUCCEEDED, Run
from crashlake.lake.session import start_session
from crashlake.lake.upkeep import keep_up
from crashlake.lake.warehouse import Warehouse
from crashlake.lake.words import listed
from crashlake.sources.settings import IngestSettings
from crashlake.study import Study

UP_TO_DATE, BLOCKED, WOULD_RUN = "up to date", "blocked", "would run"
Progress = Callable[[str, str], None]
"""Called with a job's name and what it is doing."""


@dataclass
class Outcome:
    job: str
    status: str
    duration_s: float = 0.0
    messages: list[str] = field(default_factory=list)
    error: Exception | None = None


def open_results(study: Study, spark: SparkSession | None = None, run_id: str | None = None) -> Results:
    """The published tables of a study's warehouse: the latest, or as they were after the run `run_id`."""
    return Results(Warehouse(spark or start_session(), study.warehouse, study.keep_days), run_id)


def run_study(
    study: Study, jobs: Sequence[str] = (), *, spark: SparkSession | None = None, force: bool = False
) -> Results:
    """Run a study's jobs, or only `jobs`, and return its tables. Raises the first job's error, if any."""
    for outcome in list(run_jobs(study, jobs, spark=spark, force=force)):
        if outcome.error:
            raise outcome.error
    return open_results(study, spark)


def run_jobs(
    study: Study,
    jobs: Sequence[str] = (),
    *,
    spark: SparkSession | None = None,
    force: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda job, doing: None,
) -> Iterator[Outcome]:
    """Each job's outcome as it ends. A failure stops only the jobs that need its tables."""
    steps = [Step(kind, settings, study.refit_days) for kind, settings in study.sections(jobs)]
    for step in steps:
        step.outside_inputs  # noqa: B018  (a pattern that matches no file fails before Spark starts)
    progress("spark", "starting")
    warehouse = Warehouse(spark or _session(study, steps), study.warehouse, study.keep_days)
    with nullcontext() if dry_run else warehouse.writing():
        results = Results(warehouse)
        progress("study", "checking columns and expressions")
        attempt = _Attempt(results, force, progress)
        plan(
            steps, results, force, on_mistake=(lambda step, error: None) if dry_run else attempt.note_mistake
        )
        for step in steps:
            if dry_run and step.reason:
                yield Outcome(step.name, WOULD_RUN, messages=[f"Because {step.reason}."])
            else:
                yield attempt.take(step)
        if attempt.has_published and not attempt.unavailable:
            keep_up(results.log, attempt.run_id)


def _session(study: Study, steps: list[Step]) -> SparkSession:
    # A step's own settings have listed the files already.
    sources = next(
        (step.settings for step in steps if isinstance(step.settings, IngestSettings)), study.ingest
    )
    packages = [package for step in steps for package in step.settings.spark_packages()]
    return start_session(packages, is_small=sources.is_small())


class _Attempt:
    """One command's pass over its steps."""

    def __init__(self, results: Results, force: bool, progress: Progress) -> None:
        self.results, self.force, self.progress = results, force, progress
        self.run_id = f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.unavailable: set[str] = set()
        self.has_published = False

    def take(self, step: Step) -> Outcome:
        if missing := step.reads & self.unavailable:
            outcome = Outcome(step.name, BLOCKED, messages=[f"It needs {listed(sorted(missing))}."])
        elif step.last_run and not (step.reason and step.news(step.last_run, self.results)):
            # A table that might have changed may have been carried over after all.
            return Outcome(step.name, UP_TO_DATE, messages=step.last_run.messages)
        else:
            outcome = self._run(step)
        if outcome.status != SUCCEEDED:
            self.unavailable |= step.writes
        return outcome

    def note_mistake(self, step: Step, error: CrashlakeError) -> None:
        """In a warehouse that is in use, a night that stops at its checks must not pass for a quiet one."""
        if self.results.log.history:
            self.results.log.record(
                Run(self.run_id, step.name, FAILED, datetime.now(), messages=[without_secrets(str(error))])
            )

    def _run(self, step: Step) -> Outcome:
        now, started, failure = datetime.now(), time.monotonic(), None
        run = Run(self.run_id, step.name, SUCCEEDED, now, fitted_at=now, settings=step.settings.recorded())
        run.code_digest, run.outside_inputs = code_digest(), step.outside_inputs
        publication = Publication(self.results)
        job = Job(
            step.kind, step.settings, self.results, publication, step.last_run, self.force, step.checked
        )
        job.progress = lambda doing: self.progress(step.name, doing)
        try:
            job.progress("starting")
            if step.last_run and step.may_rescore:
                job.carry_over(*step.last_run.output_versions)
                job.inputs |= set(step.last_run.input_versions)
                run.fitted_at = step.last_run.fitted_at
                step.module.rescore(job)
            else:
                step.module.run(job)
            job.progress("writing tables")
            publication.finish(job, run)
            self.has_published = True
        except Exception as error:
            publication.abandon()
            failure = root_cause(error)
            # Only our own messages are known to hold no personal data.
            cause = (
                str(failure)
                if isinstance(failure, CrashlakeError)
                else f"Unexpected {type(failure).__name__}."
            )
            run.status, run.messages = FAILED, [cause]
        finally:
            release_kept()
        run.messages = [without_secrets(message) for message in run.messages]
        run.input_versions = self.results.log.versions_of(job.inputs)
        run.duration_s = time.monotonic() - started
        self.results.log.record(run)
        return Outcome(step.name, run.status, run.duration_s, run.messages, failure)
