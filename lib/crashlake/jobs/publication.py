"""A job's writes: overlapped while it works, then published together or rolled back."""

from concurrent.futures import Future, ThreadPoolExecutor, wait

import pandas as pd
from pyspark.sql import DataFrame

from crashlake.jobs.context import Job, Results
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_spark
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

    @property
    def names(self) -> list[str]:
        return self._results.names

    def read(self, name: str) -> DataFrame:
        return self._results.read(name)

    def write(self, table: Table, frame: DataFrame, *, is_unique: bool) -> None:
        self._writes[table.name] = self._pool.submit(self._replace, table, frame, is_unique)

    def finish(self, job: Job[JobSettings]) -> dict[str, Commit]:
        """Add the job's metrics and models, and wait for every write."""
        for table, rows in ((MODEL_METRICS, job.metrics), (MODELS, job.models)):
            if rows:
                local = pd.DataFrame(rows, columns=[column.name for column in table.columns])
                frame = table.conform(to_spark(job.spark, local)).coalesce(1)
                self._writes[table.name] = self._pool.submit(self._replace_job_rows, table, frame, job.name)
        self._pool.shutdown()
        return {name: write.result() for name, write in self._writes.items()}

    def abandon(self) -> None:
        """Put the published versions back on top, for programs that read the Delta tables directly."""
        self._pool.shutdown(cancel_futures=True)
        wait(write for write in self._writes.values() if not write.cancelled())
        for name in self._committed:
            if name not in PARTITIONED_BY_JOB:
                self._warehouse.roll_back(name, self._results.log.versions.get(name))

    def _replace(self, table: Table, frame: DataFrame, is_unique: bool) -> Commit:
        self._claim(table)
        commit = self._warehouse.replace(table, frame)
        self._committed.append(table.name)
        if table.key and not is_unique and commit.rows > 1:
            written = self._warehouse.read(table.name, commit.version)
            if repeated := written.groupBy(*table.key).count().where("count > 1").take(1):
                raise CrashlakeError(f"The key of {table.name} is not unique: {repeated[0].asDict()}.")
        return commit

    def _replace_job_rows(self, table: Table, frame: DataFrame, job: str) -> Commit:
        self._claim(table)
        return self._warehouse.replace_job_rows(table, frame, job)

    def _claim(self, table: Table) -> None:
        if not self._results.has(table):
            self._warehouse.require_ours(table.name)
