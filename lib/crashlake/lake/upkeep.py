"""Compact the run log, and free the files that only results older than `keep_days` need."""

from datetime import datetime, timedelta

from crashlake.lake.runs import SUCCEEDED, Run, RunLog
from crashlake.lake.tables import RUNS

UPKEEP = "upkeep"
_RUNS_BETWEEN_COMPACTIONS = 100
_BETWEEN_VACUUMS = timedelta(days=7)


def keep_up(log: RunLog, run_id: str) -> None:
    """Does nothing on most days. Other tables are compact already, as jobs rewrite them."""
    warehouse, now = log.warehouse, datetime.now()
    last = log.published.get(UPKEEP, log.history[0])
    has_expired_results = now - log.history[0].started_at > timedelta(warehouse.keep_days)
    should_vacuum = has_expired_results and now - last.started_at > _BETWEEN_VACUUMS
    if not should_vacuum and len(log.history) - log.history.index(last) < _RUNS_BETWEEN_COMPACTIONS:
        return
    warehouse.compact(RUNS.name)
    tables = {table for run in log.published.values() for table in run.output_versions}
    vacuumed = [RUNS.name, *(table for table in sorted(tables) if _has_only_published_writes(log, table))]
    for table in vacuumed if has_expired_results else ():
        warehouse.vacuum(table)
    message = f"Compacted runs, and vacuumed {len(vacuumed) if has_expired_results else 0} tables."
    log.record(
        Run(run_id, UPKEEP, SUCCEEDED, now, (datetime.now() - now).total_seconds(), messages=[message])
    )


def _has_only_published_writes(log: RunLog, table: str) -> bool:
    """After a killed run's write, the published version's files count as removed, and vacuum would delete them."""
    oldest = min(run.output_versions[table] for run in log.published.values() if table in run.output_versions)
    known = {run.output_versions.get(table) for run in log.history}
    return all(version in known for version in log.warehouse.writes(table) if version > oldest)
