"""Delta reads and writes, in a folder, at a cloud address or in a catalog's schema."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameWriterV2, SparkSession
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.settings import DEFAULT_KEEP_DAYS
from crashlake.lake.table import Table, quoted

FORMAT_VERSION = 1
_LIMIT_TIME_TRAVEL = "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration"
_FORMAT_PROPERTY = "crashlake.format_version"


@dataclass(frozen=True)
class Commit:
    version: int
    rows: int


class Warehouse:
    """Each write is one atomic Delta commit. `runs.RunLog` says which commits belong together."""

    def __init__(self, spark: SparkSession, location: str, keep_days: int = DEFAULT_KEEP_DAYS) -> None:
        self.spark = spark
        self.keep_days = keep_days
        # From Delta 4.1, time travel stops at the retention even though `upkeep` leaves the files.
        with suppress(PySparkException):  # Serverless compute lets few settings be changed.
            spark.conf.set(_LIMIT_TIME_TRAVEL, "false")
        self.is_catalog = bool(re.fullmatch(r"\w+\.\w+", location)) and not Path(location).exists()
        self.is_folder = not self.is_catalog and not re.match(r"\w{2,}:/", location)
        self.location = str(Path(location).expanduser().resolve()) if self.is_folder else location.rstrip("/")

    def address(self, table: str) -> str:
        """The table's name in SQL."""
        if self.is_catalog:
            return ".".join(map(quoted, [*self.location.split("."), table]))
        return f"delta.{quoted(f'{self.location}/{table}')}"

    def exists(self, table: str) -> bool:
        if self.is_catalog:
            return self.spark.catalog.tableExists(self.address(table))
        if self.is_folder:
            return any(Path(self.location, table, "_delta_log").glob("*.json"))
        try:
            return bool(self.read(table).columns)
        except AnalysisException:
            return False

    def read(self, table: str, version: int | None = None) -> DataFrame:
        as_of = "" if version is None else f" VERSION AS OF {version}"
        return self.spark.sql(f"SELECT * FROM {self.address(table)}{as_of}")

    def replace(self, table: Table, frame: DataFrame) -> Commit:
        self._writer(table, frame).createOrReplace()
        return self.last_commit(table.name)

    def replace_job_rows(self, table: Table, frame: DataFrame, job: str) -> Commit:
        if self.exists(table.name):
            self._writer(table, frame).overwrite(F.col("job") == job)
        else:
            self._writer(table, frame).partitionedBy(F.col("job")).create()
        return self.last_commit(table.name)

    def append(self, table: Table, frame: DataFrame) -> None:
        if self.exists(table.name):
            self._writer(table, frame).append()
        else:
            self._writer(table, frame).create()

    def roll_back(self, table: str, version: int | None) -> None:
        """Make `version` the latest again; with none, leave the table empty."""
        address = self.address(table)
        restore = f"RESTORE TABLE {address} TO VERSION AS OF {version}"
        self.spark.sql(f"DELETE FROM {address}" if version is None else restore).collect()

    def compact(self, table: str) -> None:
        self.spark.sql(f"OPTIMIZE {self.address(table)}").collect()

    def vacuum(self, table: str) -> None:
        """Delete the files that were replaced more than `keep_days` ago."""
        self.spark.sql(f"VACUUM {self.address(table)}").collect()

    def writes(self, table: str) -> list[int]:
        """The versions that changed the table's rows."""
        history = self.spark.sql(f"DESCRIBE HISTORY {self.address(table)}")
        return [
            row.version for row in history.where("operation NOT LIKE 'VACUUM%'").select("version").collect()
        ]

    def require_ours(self, table: str) -> None:
        """Refuse to write over a table, or into a folder, that another program made."""
        if self.exists(table):
            detail = self.spark.sql(f"DESCRIBE DETAIL {self.address(table)}").collect()[0]
            is_ours = _FORMAT_PROPERTY in (detail.properties or {})
        else:
            folder = Path(self.location, table)
            is_ours = not self.is_folder or (folder / "_delta_log").exists() or not any(folder.glob("*"))
        if not is_ours:
            raise CrashlakeError(
                f"{self.location} already has a '{table}' that crashlake did not write. "
                "Choose another --warehouse, or move it away."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Delta does not guard concurrent writers on a local disk; this lock dies with its process."""
        if self.is_catalog:
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.location}")
        if not self.is_folder:
            yield
            return
        try:
            lock = FileLock(Path(self.location, ".lock")).acquire(blocking=False)
        except Timeout:
            raise CrashlakeError(f"Another run is writing to {self.location}. Wait for it to end.") from None
        except OSError as error:
            raise CrashlakeError(f"Cannot write to {self.location}: {error.strerror}.") from None
        with lock:
            yield

    def _writer(self, table: Table, frame: DataFrame) -> DataFrameWriterV2:
        retention = f"interval {self.keep_days} days"
        properties = {
            "comment": table.grain,
            _FORMAT_PROPERTY: str(FORMAT_VERSION),
            # A published version must stay readable however old it is, and logs are small.
            "delta.enableExpiredLogCleanup": "false",
            "delta.logRetentionDuration": retention,
            "delta.deletedFileRetentionDuration": retention,
            "delta.enableDeletionVectors": "false",
        }
        writer = frame.writeTo(self.address(table.name)).using("delta")
        for name, value in properties.items():
            writer = writer.tableProperty(name, value)
        return writer

    def last_commit(self, table: str) -> Commit:
        last = self.spark.sql(f"DESCRIBE HISTORY {self.address(table)} LIMIT 1").collect()[0]
        return Commit(last.version, int((last.operationMetrics or {}).get("numOutputRows", 0)))
