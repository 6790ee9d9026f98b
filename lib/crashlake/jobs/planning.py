"""Decide which jobs must run and why, and rehearse them on empty tables before any long work."""

import hashlib
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property
from importlib import import_module
from importlib.resources import files
from importlib.resources.abc import Traversable
from types import ModuleType

from pyspark.sql import DataFrame

from crashlake.jobs.context import Job, Results, job_name
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.runs import Run
from crashlake.lake.settings import JobSettings
from crashlake.lake.table import Table
from crashlake.lake.words import listed


@dataclass
class Step:
    """One use of one job."""

    kind: str
    settings: JobSettings
    refit_days: float
    reason: str | None = None
    """Why it must run; None if its results are up to date."""
    last_run: Run | None = None
    """Its published run, if that had the same settings and code and so can be built upon."""
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    checked: object = None
    """What its `check` returned."""

    @property
    def name(self) -> str:
        return job_name(self.kind, self.settings)

    @property
    def module(self) -> ModuleType:
        return import_module(f"crashlake.jobs.{self.kind}")

    @cached_property
    def outside_inputs(self) -> list[str]:
        return self.settings.outside_inputs()

    @property
    def may_rescore(self) -> bool:
        fitted_at = self.last_run.fitted_at if self.last_run else None
        is_recent = fitted_at is not None and datetime.now() - fitted_at < timedelta(self.refit_days)
        return is_recent and hasattr(self.module, "rescore")

    def news(self, last: Run, results: Results, about_to_change: Set[str] = frozenset()) -> str | None:
        """Why its `last` results are out of date; None if they are not."""
        if changed := set(last.outside_inputs) ^ set(self.outside_inputs):
            names = sorted({signature.partition("\t")[0] for signature in changed})
            return f"{listed(names, 3)} came, went or changed"
        now = results.log.versions_of(last.input_versions)
        if tables := sorted(table for table, version in last.input_versions.items() if now[table] != version):
            return f"{listed(tables)} changed"
        if tables := sorted(about_to_change & set(last.input_versions)):
            return f"{listed(tables)} may change"
        if last.fitted_at != last.started_at and not self.may_rescore:
            return "its model is due for a refit"
        if self.kind == "report" and (about_to_change or self.module.is_outdated(self.settings, results)):
            return "the results are newer than the report"
        return None


def plan(
    steps: list[Step], results: Results, force: bool, on_mistake: Callable[[Step, CrashlakeError], None]
) -> None:
    """Fill in each step. Raises on a mistake in any job that must run."""
    rehearsal = _Rehearsal(results)
    for step in steps:
        last = results.log.published.get(step.name)
        if not (reason := "it is forced" if force else _reason_to_start_afresh(step, last)) and last:
            step.last_run = last
            reason = step.news(last, results, set(rehearsal.planned))
        if reason:
            step.reason = reason
            try:
                rehearsal.rehearse(step)
            except CrashlakeError as error:
                on_mistake(step, error)
                raise


def _reason_to_start_afresh(step: Step, last: Run | None) -> str | None:
    if last is None:
        return "it has no results yet"
    if last.settings != step.settings.recorded():
        return "its settings changed"
    return "crashlake changed" if last.code_digest != code_digest() else None


class _Rehearsal:
    """Stands in for the warehouse with empty frames, which carry each job's columns to the next."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.planned: dict[str, Callable[[], DataFrame]] = {}
        self._written: set[str] = set()

    def rehearse(self, step: Step) -> None:
        self._written = step.writes
        job = Job(step.kind, step.settings, self.results, self)
        step.checked = step.module.check(job)
        step.reads = job.inputs
        for table in step.module.WRITES:
            self._declare(table.prefixed(step.settings.name))

    @property
    def names(self) -> list[str]:
        return sorted({*self.planned, *self.results.names})

    def read(self, name: str) -> DataFrame:
        return self.planned[name]() if name in self.planned else self.results.read(name).limit(0)

    def write(self, table: Table, frame: DataFrame, *, is_unique: bool, is_small: bool) -> None:
        self._expect(table, lambda: frame)

    def append(self, table: Table, frame: DataFrame) -> None:
        self._expect(table, lambda: frame)

    def _declare(self, table: Table) -> None:
        if table.name not in self._written:
            self._expect(table, lambda: table.empty(self.results.spark))

    def _expect(self, table: Table, frame: Callable[[], DataFrame]) -> None:
        self.planned[table.name] = frame
        self._written.add(table.name)


@cache
def code_digest() -> str:
    digest = hashlib.sha256()

    def add(entry: Traversable) -> None:
        if entry.is_file():
            digest.update(entry.read_bytes())
        elif entry.name != "__pycache__":
            for child in sorted(entry.iterdir(), key=lambda child: child.name):
                add(child)

    add(files("crashlake"))
    return digest.hexdigest()[:16]
