"""The run log. Delta has no transaction across tables, so a job publishes by appending its row here."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import takewhile

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.tables import PARTITIONED_BY_JOB, RUNS
from crashlake.lake.warehouse import FORMAT_VERSION, Warehouse

SUCCEEDED, FAILED = "succeeded", "failed"
ABSENT = -1
"""The version of a table that a job looked for and did without."""


@dataclass
class Run:
    """One row of `runs`, which describes the fields."""

    run_id: str
    job: str
    status: str
    started_at: datetime
    duration_s: float = 0.0
    fitted_at: datetime | None = None
    settings: str = "{}"
    code_digest: str = ""
    outside_inputs: list[str] = field(default_factory=list)
    input_versions: dict[str, int] = field(default_factory=dict)
    output_versions: dict[str, int] = field(default_factory=dict)
    appended_files: dict[str, list[str]] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    sequence: int = 0
    format_version: int = FORMAT_VERSION


class RunLog:
    """All attempts, oldest first and up to the run `until`, and the table versions that the good ones published."""

    def __init__(self, warehouse: Warehouse, until: str | None = None) -> None:
        self.warehouse = warehouse
        self.history = _read_history(warehouse) if warehouse.exists(RUNS.name) else []
        if until:
            ids = [run.run_id for run in self.history]
            if until not in ids:
                raise unknown_name("run", until, dict.fromkeys(reversed(ids)), "--run")
            self.history = self.history[: len(ids) - ids[::-1].index(until)]

    @property
    def published(self) -> dict[str, Run]:
        """Each job's last successful run."""
        return {run.job: run for run in self.history if run.status == SUCCEEDED}

    @property
    def versions(self) -> dict[str, int]:
        """The published version of each table that a single job owns."""
        return {
            table: version
            for run in sorted(self.published.values(), key=lambda run: run.sequence)
            for table, version in run.output_versions.items()
            if table not in PARTITIONED_BY_JOB
        }

    def versions_of(self, tables: Iterable[str]) -> dict[str, int]:
        versions = self.versions
        return {table: versions.get(table, ABSENT) for table in tables}

    def appends_since(self, table: str, version: int) -> list[list[str]] | None:
        """The source files of each append that led from `version` to today's table; None if it was rewritten."""
        appends: list[list[str]] = []
        for run in reversed(self._changes(table)):
            if run.output_versions[table] == version:
                return appends
            if table not in run.appended_files:
                break
            appends.append(run.appended_files[table])
        return None

    def appends_in_a_row(self, table: str) -> int:
        return sum(
            1 for _ in takewhile(lambda run: table in run.appended_files, reversed(self._changes(table)))
        )

    def record(self, run: Run) -> None:
        run.sequence = len(self.history)
        fields = asdict(run)
        row = tuple(fields[column.name] for column in RUNS.columns)
        self.warehouse.append(
            RUNS, RUNS.conform(self.warehouse.spark.createDataFrame([row], RUNS.ddl)).coalesce(1)
        )
        self.history.append(run)

    def _changes(self, table: str) -> list[Run]:
        """The runs that wrote `table`, and not those that only carried it over."""
        first_to_publish: dict[int, Run] = {}
        for run in self.history:
            if table in run.output_versions:
                first_to_publish.setdefault(run.output_versions[table], run)
        return list(first_to_publish.values())


def _read_history(warehouse: Warehouse) -> list[Run]:
    runs = warehouse.read(RUNS.name)
    if "format_version" not in runs.columns:
        warehouse.require_ours(RUNS.name)
    rows = runs.collect()
    if any(row.format_version > FORMAT_VERSION for row in rows):
        raise CrashlakeError(f"A newer crashlake wrote {warehouse.location}. Upgrade to open it.")
    return sorted((Run(**row.asDict()) for row in rows), key=lambda run: run.sequence)
