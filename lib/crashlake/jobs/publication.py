"""A job's reads and writes. Writes overlap while it works, and are then published together or rolled back."""

from concurrent.futures import Future, ThreadPoolExecutor

import pandas as pd
from pyspark.sql import DataFrame

from crashlake.jobs.context import Job, Results
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_spark
from crashlake.lake.runs import Run
from crashlake.lake.settings import JobSettings
from crashlake.lake.table import Table
from crashlake.lake.tables import MODEL_METRICS, MODELS, PARTITIONED_BY_JOB
from crashlake.lake.warehouse import Commit

# Much of a Delta commit is planning on one thread, so a few at once keep the cores busy.
_CONCURRENT_WRITES = 3


class Publication:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._warehouse = results.warehouse
        self._pool = ThreadPoolExecutor(_CONCURRENT_WRITES)
        self._writes: dict[str, Future[Commit]] = {}
        self._committed: list[str] = []
        self._read: set[str] = set()

    @property
    def names(self) -> list[str]:
        return self._results.names

    def read(self, name: str) -> DataFrame:
        self._read.add(name)
        self._refuse_mixed_runs()
        return self._results.read(name)

    def write(self, table: Table, frame: DataFrame, *, is_unique: bool, is_small: bool) -> None:
        self._writes[table.name] = self._pool.submit(self._replace, table, frame, is_unique, is_small)

    def append(self, table: Table, frame: DataFrame) -> None:
        self._writes[table.name] = self._pool.submit(self._append, table, frame)

    def finish(self, job: Job[JobSettings], run: Run) -> None:
        """Add the job's metrics and models, wait for every write, and note in `run` what there is to publish."""
        for table, rows in ((MODEL_METRICS, job.metrics), (MODELS, job.models)):
            if rows:
                local = pd.DataFrame(rows, columns=[column.name for column in table.columns])
                frame = table.conform(to_spark(job.spark, local)).coalesce(1)
                self._writes[table.name] = self._pool.submit(self._replace_job_rows, table, frame, job.name)
        self._pool.shutdown()
        commits = {name: write.result() for name, write in self._writes.items()}
        if last := job.last_run:
            for name in job.carried & set(last.output_versions) - set(commits):
                commits[name] = Commit(last.output_versions[name], last.row_counts[name])
            for name in job.appended_files:
                commits[name] = Commit(commits[name].version, commits[name].rows + last.row_counts[name])
        self._empty_withdrawn(job.name, set(commits))
        run.output_versions = {name: commit.version for name, commit in commits.items()}
        run.row_counts = {name: commit.rows for name, commit in commits.items()}
        run.appended_files, run.messages = job.appended_files, job.messages

    def abandon(self) -> None:
        """Put the published versions back on top, for programs that read the Delta tables directly."""
        self._pool.shutdown(cancel_futures=True)
        for name in self._committed:
            self._warehouse.roll_back(name, self._results.log.versions.get(name))

    def _empty_withdrawn(self, job: str, written: set[str]) -> None:
        """Programs that read the Delta tables directly must not find rows that the job no longer gives."""
        log = self._results.log
        earlier = log.published[job].output_versions if job in log.published else {}
        for name, version in earlier.items():
            if name not in written and log.versions.get(name) == version:
                self._warehouse.roll_back(name, None)
                self._committed.append(name)

    def _refuse_mixed_runs(self) -> None:
        """No job may read a table beside another that was made from an older version of it."""
        log = self._results.log
        for job, run in log.published.items():
            if self._read & set(run.output_versions) - set(PARTITIONED_BY_JOB):
                now = log.versions_of(self._read & set(run.input_versions))
                if newer := [table for table, version in now.items() if version != run.input_versions[table]]:
                    raise CrashlakeError(f"The results of {job} are older than {newer[0]}. Run {job} first.")

    def _replace(self, table: Table, frame: DataFrame, is_unique: bool, is_small: bool) -> Commit:
        self._claim(table)
        commit = self._warehouse.replace(table, frame)
        self._committed.append(table.name)
        if is_small:
            self._results.remember(table.name, commit.version, frame)
        if table.key and not is_unique and commit.rows > 1:
            written = self._warehouse.read(table.name, commit.version)
            if repeated := written.groupBy(*table.key).count().where("count > 1").take(1):
                raise CrashlakeError(f"The key of {table.name} is not unique: {repeated[0].asDict()}.")
        return commit

    def _append(self, table: Table, frame: DataFrame) -> Commit:
        published = self._results.log.versions[table.name]
        # A killed run may have left unpublished rows on top.
        if self._warehouse.last_commit(table.name).version != published:
            self._warehouse.roll_back(table.name, published)
        self._warehouse.append(table, frame)
        self._committed.append(table.name)
        return self._warehouse.last_commit(table.name)

    def _replace_job_rows(self, table: Table, frame: DataFrame, job: str) -> Commit:
        self._claim(table)
        commit = self._warehouse.replace_job_rows(table, frame, job)
        if table is MODEL_METRICS:
            self._results.remember(table.name, commit.version, frame)
        return commit

    def _claim(self, table: Table) -> None:
        if not self._results.has(table):
            self._warehouse.require_ours(table.name)
