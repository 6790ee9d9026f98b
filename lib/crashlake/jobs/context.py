"""What a job is handed: its settings, the published tables, and somewhere to put its results."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import to_spark
from crashlake.lake.rows import filter_counts, select_rows
from crashlake.lake.runs import Run, RunLog
from crashlake.lake.settings import JobSettings, Rows
from crashlake.lake.table import Table
from crashlake.lake.tables import MODELS, PARTITIONED_BY_JOB, RUNS
from crashlake.lake.warehouse import Warehouse

SettingsType = TypeVar("SettingsType", bound=JobSettings, covariant=True)
_MOST_APPENDS_IN_A_ROW = 30
_MOST_ROWS_REMEMBERED = 10_000


class Results:
    """A warehouse's tables as the last successful runs, up to any given `run_id`, published them."""

    def __init__(self, warehouse: Warehouse, run_id: str | None = None) -> None:
        self.warehouse = warehouse
        self.spark = warehouse.spark
        self.log = RunLog(warehouse, run_id)
        self._frames: dict[tuple[str, int], DataFrame] = {}
        self._models: dict[tuple[str, int], dict[str, bytes]] = {}

    @property
    def names(self) -> list[str]:
        written = {table for run in self.log.published.values() for table in run.output_versions}
        return sorted(written | {RUNS.name} if self.log.history else written)

    def has(self, table: Table | str) -> bool:
        return _name(table) in self.names

    def read(self, table: Table | str) -> DataFrame:
        name = _name(table)
        if not self.names:
            raise CrashlakeError(f"{self.warehouse.location} has no results. Run the study first.")
        if name not in self.names:
            raise unknown_name("table", name, self.names, self.warehouse.location)
        if name == RUNS.name:
            return self.warehouse.read(name)
        if name in PARTITIONED_BY_JOB:
            jobs = [job for job, run in self.log.published.items() if name in run.output_versions]
            return reduce(DataFrame.unionByName, (self._job_rows(name, job) for job in jobs))
        return self._at(name, self.log.versions[name])

    def model(self, job: str, name: str) -> bytes:
        content = self.find_model(job, name)
        if content is None:
            raise CrashlakeError(f"{self.warehouse.location} has no model '{name}'. Run {job} first.")
        return content

    def find_model(self, job: str, name: str) -> bytes | None:
        if job not in self.log.published or MODELS.name not in self.log.published[job].output_versions:
            return None
        key = (job, self.log.published[job].output_versions[MODELS.name])
        if key not in self._models:
            self._models[key] = {
                row.model: bytes(row.content) for row in self._job_rows(MODELS.name, job).collect()
            }
        return self._models[key].get(name)

    def settings(self, job: str) -> dict[str, Any]:
        if job not in self.log.published:
            raise CrashlakeError(f"{self.warehouse.location} has no results of {job}. Run it first.")
        return json.loads(self.log.published[job].settings)

    def prefix_of(self, kind: str, name: str | None = None) -> str | None:
        """The `name` of the use of a job that is meant: the given one, the unnamed one, or the only one."""
        names = [job.removesuffix(kind)[:-1] or None for job in self.log.published if job.endswith(kind)]
        if not names:
            raise CrashlakeError(f"{self.warehouse.location} has no results of {kind}. Run it first.")
        if name in names or (name is None and len(names) == 1):
            return name if name in names else names[0]
        choices = ", ".join(filter(None, names)) or "none"
        raise CrashlakeError(f"Say with --name which use of {kind} is meant. Its names are: {choices}.")

    def remember(self, name: str, version: int, rows: DataFrame) -> None:
        """Serve a small table that was just written from its local rows: opening it in Delta takes half a second."""
        self._frames[name, version] = rows

    def _job_rows(self, name: str, job: str) -> DataFrame:
        return self._at(name, self.log.published[job].output_versions[name]).where(F.col("job") == job)

    def _at(self, name: str, version: int) -> DataFrame:
        if (name, version) not in self._frames:
            self._frames[name, version] = self.warehouse.read(name, version)
        # A fresh projection, so that a table can be joined to itself.
        return self._frames[name, version].alias(name)


class Tables(Protocol):
    """Where a job's reads and writes go: the warehouse in a run, empty frames in a rehearsal."""

    @property
    def names(self) -> Iterable[str]: ...

    def read(self, name: str) -> DataFrame: ...

    def write(self, table: Table, frame: DataFrame, *, is_unique: bool, is_small: bool) -> None: ...

    def append(self, table: Table, frame: DataFrame) -> None: ...


class Job(Generic[SettingsType]):
    """One use of one job."""

    def __init__(
        self,
        kind: str,
        settings: SettingsType,
        results: Results,
        tables: Tables,
        last_run: Run | None = None,
        is_forced: bool = False,
        checked: Any = None,
    ) -> None:
        self.name = job_name(kind, settings)
        self.settings = settings
        self.results = results
        self.spark: SparkSession = results.spark
        self.last_run = last_run
        """The published run, if it had the same settings and code and so can be built upon."""
        self.is_forced = is_forced
        self.checked = checked
        """What the job's `check` returned."""
        self.progress: Callable[[str], None] = lambda doing: None
        self.inputs: set[str] = set()
        self.carried: set[str] = set()
        self.appended_files: dict[str, list[str]] = {}
        self.messages: list[str] = []
        self.metrics: list[tuple[str, str, str, str, float | None]] = []
        self.models: list[tuple[str, str, str, bytes]] = []
        self._tables = tables

    def has(self, table: Table | str) -> bool:
        self.inputs.add(name := self._resolve(table))
        return name in self._tables.names

    def read(self, table: Table | str) -> DataFrame:
        """A published table; for a named job, the one with its own prefix if there is one."""
        if self.has(table):
            return self._tables.read(self._resolve(table))
        if isinstance(table, str) and self._tables.names:
            raise unknown_name("table", table, self._tables.names, self.name)
        raise CrashlakeError(
            f"{self.name} needs the table '{_name(table)}', which no source or earlier job has written."
        )

    def rows(self, rows: Rows) -> DataFrame:
        return select_rows(self.read, rows, f"{self.name}.rows")

    def filter_counts(self, rows: Rows) -> dict[str, int]:
        """The count under "all rows", then what is left after each filter in turn."""
        return filter_counts(self.read, rows, f"{self.name}.rows")

    def write(
        self, table: Table, rows: DataFrame | pd.DataFrame | pa.Table, *, is_unique: bool = False
    ) -> None:
        """Start writing a table. Its key is checked unless the job vouches that it `is_unique`."""
        is_small = False
        if isinstance(rows, pd.DataFrame | pa.Table):
            is_small = len(rows) <= _MOST_ROWS_REMEMBERED
            if not is_unique and table.key and len(rows):
                keys = (
                    rows[list(table.key)]
                    if isinstance(rows, pd.DataFrame)
                    else rows.select(table.key).to_pandas()
                )
                is_unique = not keys.duplicated().any()
            rows = to_spark(self.spark, rows).coalesce(1) if len(rows) else table.empty(self.spark)
        self._tables.write(self._own(table), table.conform(rows), is_unique=is_unique, is_small=is_small)

    def new_rows(self, table: Table) -> DataFrame | None:
        """The rows appended to `table` since this job's last run, if no other input changed; else None."""
        name, log = self._resolve(table), self.results.log
        if not self.last_run or not all(map(self._may_append, self.last_run.output_versions)):
            return None
        then = self.last_run.input_versions
        if [other for other, version in log.versions_of(then).items() if version != then[other]] != [name]:
            return None
        if not (appends := log.appends_since(name, then[name])):
            return None
        self.inputs |= set(then)
        return self.read(table).where(
            F.col("source_file").isin([file for files in appends for file in files])
        )

    def may_append(self, table: Table) -> bool:
        return self._may_append(self._own(table).name)

    def append(self, table: Table, rows: DataFrame, source_files: Sequence[str] = ()) -> None:
        """Start adding rows, whose keys the job vouches are new, to what it last published."""
        self.appended_files[self._own(table).name] = list(source_files)
        self._tables.append(self._own(table), table.conform(rows))

    def carry_over(self, *tables: Table | str) -> None:
        """Publish these as they were after the last run, unless the job writes them."""
        self.carried |= {table if isinstance(table, str) else self._own(table).name for table in tables}

    def previous(self, table: Table) -> DataFrame | None:
        """What this job last published as `table`."""
        own = self._own(table)
        return self.results.read(own) if self.results.has(own) else None

    def previous_model(self, name: str) -> bytes | None:
        return self.results.find_model(self.name, name)

    def metric(self, model: str, subset: str, metric: str, value: float | None) -> None:
        self.metrics.append((self.name, model, subset, metric, None if value is None else float(value)))

    def save_model(self, name: str, format: str, content: bytes) -> None:
        self.models.append((self.name, name, format, bytes(content)))

    def say(self, sentence: str) -> None:
        """Add to the closing summary, which `runs` also keeps."""
        self.messages.append(sentence)

    def _own(self, table: Table) -> Table:
        return table.prefixed(self.settings.name)

    def _may_append(self, name: str) -> bool:
        """Every append leaves small files, so now and then a table is written whole, which compacts it."""
        return self.results.log.appends_in_a_row(name) < _MOST_APPENDS_IN_A_ROW

    def _resolve(self, table: Table | str) -> str:
        own = f"{self.settings.name}_{_name(table)}"
        return own if self.settings.name and own in self._tables.names else _name(table)


def job_name(kind: str, settings: JobSettings) -> str:
    return f"{settings.name}_{kind}" if settings.name else kind


def _name(table: Table | str) -> str:
    return table if isinstance(table, str) else table.name
