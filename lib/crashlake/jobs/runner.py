"""Run a study: rehearse every job on empty tables, then run those whose results are out of date."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.resources.abc import Traversable
from types import ModuleType

from pyspark.sql import DataFrame, SparkSession

from crashlake.jobs.context import Job, Results, job_name
from crashlake.jobs.publication import Publication
from crashlake.lake.errors import CrashlakeError, root_cause
from crashlake.lake.frames import release_kept
from crashlake.lake.runs import FAILED, SUCCEEDED, Run
from crashlake.lake.session import start_session
from crashlake.lake.settings import JobSettings
from crashlake.lake.table import Table
from crashlake.lake.warehouse import Warehouse
from crashlake.study import Study

UP_TO_DATE, BLOCKED = "up to date", "blocked"
Progress = Callable[[str, str], None]
"""Called with a job's name and what it is doing."""


@dataclass
class Outcome:
    job: str
    status: str
    duration_s: float = 0.0
    messages: list[str] = field(default_factory=list)
    error: Exception | None = None


@dataclass
class _Step:
    kind: str
    settings: JobSettings
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.name = job_name(self.kind, self.settings)
        described = json.dumps(
            [_code_digest(), self.settings.model_dump_json(), self.settings.outside_inputs()]
        )
        self.fingerprint = hashlib.sha256(described.encode()).hexdigest()

    @property
    def module(self) -> ModuleType:
        return import_module(f"crashlake.jobs.{self.kind}")


def open_results(study: Study, spark: SparkSession | None = None) -> Results:
    """The published tables of a study's warehouse."""
    return Results(Warehouse(spark or start_session(), study.warehouse, study.keep_days))


def run_study(
    study: Study, jobs: Sequence[str] = (), *, spark: SparkSession | None = None, force: bool = False
) -> Results:
    """Run a study's jobs, or only `jobs`, and return its tables. Raises the first job's error, if any."""
    spark = spark or start_session(_packages(study, jobs))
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
    progress: Progress = lambda job, doing: None,
) -> Iterator[Outcome]:
    """Each job's outcome as it ends. A failure stops only the jobs that need its tables."""
    steps = [_Step(kind, settings) for kind, settings in study.sections(jobs)]
    progress("spark", "starting")
    warehouse = Warehouse(spark or start_session(_packages(study, jobs)), study.warehouse, study.keep_days)
    with warehouse.writing():
        results = Results(warehouse)
        progress("study", "checking columns and expressions")
        stale = _rehearse(steps, results, force)
        run_id = uuid.uuid4().hex
        unavailable: set[str] = set()
        for step in steps:
            if step.name not in stale:
                yield Outcome(step.name, UP_TO_DATE, messages=results.log.published[step.name].messages)
                continue
            if missing := step.reads & unavailable:
                outcome = Outcome(step.name, BLOCKED, messages=[f"It needs {', '.join(sorted(missing))}."])
            else:
                outcome = _run(step, results, run_id, progress)
            if outcome.status != SUCCEEDED:
                unavailable |= step.writes
            yield outcome


def _packages(study: Study, jobs: Sequence[str]) -> list[str]:
    return [package for _, settings in study.sections(jobs) for package in settings.spark_packages()]


class _Rehearsal:
    """Stands in for the warehouse with empty frames, which carry each job's columns to the next."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.planned: dict[str, Callable[[], DataFrame]] = {}
        self.just_written: set[str] = set()

    @property
    def names(self) -> list[str]:
        return sorted({*self.planned, *self.results.names})

    def read(self, name: str) -> DataFrame:
        return self.planned[name]() if name in self.planned else self.results.read(name).limit(0)

    def write(self, table: Table, frame: DataFrame, *, is_unique: bool) -> None:
        self.planned[table.name] = lambda: frame
        self.just_written.add(table.name)

    def declare(self, table: Table) -> None:
        if table.name not in self.just_written:
            self.planned[table.name] = lambda: table.empty(self.results.spark)
            self.just_written.add(table.name)


def _rehearse(steps: list[_Step], results: Results, force: bool) -> set[str]:
    """Check the jobs that must run, note what each reads and writes, and return their names."""
    rehearsal, stale = _Rehearsal(results), set()
    for step in steps:
        if not force and _is_current(step, results, set(rehearsal.planned)):
            continue
        rehearsal.just_written = step.writes
        job = Job(step.kind, step.settings, results, rehearsal, lambda doing: None)
        step.module.check(job)
        for table in step.module.WRITES:
            rehearsal.declare(table.prefixed(step.settings.name))
        step.reads = job.inputs
        stale.add(step.name)
    return stale


def _is_current(step: _Step, results: Results, changing: set[str]) -> bool:
    last = results.log.published.get(step.name)
    return (
        last is not None
        and last.fingerprint == step.fingerprint
        and not changing & set(last.input_versions)
        and last.input_versions == _versions(results, set(last.input_versions))
    )


def _versions(results: Results, tables: set[str]) -> dict[str, int]:
    """-1 stands for a table that a job looked for and did without."""
    published = results.log.versions
    return {table: published.get(table, -1) for table in tables}


def _run(step: _Step, results: Results, run_id: str, progress: Progress) -> Outcome:
    run = Run(run_id, step.name, SUCCEEDED, datetime.now(), 0, step.settings.recorded(), step.fingerprint)
    started, failure = time.monotonic(), None
    publication = Publication(results)
    job = Job(step.kind, step.settings, results, publication, lambda doing: progress(step.name, doing))
    try:
        job.progress("starting")
        step.module.run(job)
        job.progress("writing tables")
        commits = publication.finish(job)
        run.output_versions = {table: commit.version for table, commit in commits.items()}
        run.row_counts = {table: commit.rows for table, commit in commits.items()}
        run.messages = job.messages
    except Exception as error:
        publication.abandon()
        failure = root_cause(error)
        cause = (
            str(failure) if isinstance(failure, CrashlakeError) else f"Unexpected {type(failure).__name__}."
        )
        run.status, run.messages = FAILED, [cause]
    finally:
        release_kept()
    run.input_versions = _versions(results, job.inputs)
    run.duration_s = time.monotonic() - started
    results.log.record(run)
    return Outcome(step.name, run.status, run.duration_s, run.messages, failure)


@cache
def _code_digest() -> str:
    digest = hashlib.sha256()

    def add(entry: Traversable) -> None:
        if entry.is_file():
            digest.update(entry.read_bytes())
        elif entry.name != "__pycache__":
            for child in sorted(entry.iterdir(), key=lambda child: child.name):
                add(child)

    add(files("crashlake"))
    return digest.hexdigest()
