"""The run log. Delta has no transaction across tables, so a job publishes by appending its row here."""

from dataclasses import astuple, dataclass, field
from datetime import datetime

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.tables import PARTITIONED_BY_JOB, RUNS
from crashlake.lake.warehouse import FORMAT_VERSION, Warehouse

SUCCEEDED, FAILED = "succeeded", "failed"


@dataclass
class Run:
    """One row of `runs`, in that table's column order."""

    run_id: str
    job: str
    status: str
    started_at: datetime
    duration_s: float = 0.0
    settings: str = "{}"
    fingerprint: str = ""
    input_versions: dict[str, int] = field(default_factory=dict)
    output_versions: dict[str, int] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION


class RunLog:
    """All attempts, oldest first, and the table versions that the last good ones published."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.history: list[Run] = []
        if not warehouse.exists(RUNS.name):
            return
        runs = warehouse.read(RUNS.name)
        if "format_version" not in runs.columns:
            warehouse.require_ours(RUNS.name)
        rows = runs.collect()
        if any(row.format_version > FORMAT_VERSION for row in rows):
            raise CrashlakeError(f"A newer crashlake wrote {warehouse.location}. Upgrade to open it.")
        self.history = sorted((Run(**row.asDict()) for row in rows), key=lambda run: run.started_at)

    @property
    def published(self) -> dict[str, Run]:
        """Each job's last successful run."""
        return {run.job: run for run in self.history if run.status == SUCCEEDED}

    @property
    def versions(self) -> dict[str, int]:
        """The published version of each table that a single job owns."""
        return {
            table: version
            for run in sorted(self.published.values(), key=lambda run: run.started_at)
            for table, version in run.output_versions.items()
            if table not in PARTITIONED_BY_JOB
        }

    def record(self, run: Run) -> None:
        row = self.warehouse.spark.createDataFrame([astuple(run)], RUNS.ddl)
        self.warehouse.append(RUNS, RUNS.conform(row).coalesce(1))
        self.history.append(run)
