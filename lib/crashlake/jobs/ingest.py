"""Load the study's sources, and account for every row."""

from collections.abc import Iterator

from crashlake.jobs.context import Job
from crashlake.sources.ingestion import Ingestion
from crashlake.sources.loading import LOADED, REJECTED, SUPERSEDED
from crashlake.sources.settings import IngestSettings
from crashlake.sources.tables import DATA_QUALITY, REJECTED_ROWS, SOURCE_FILES

WRITES = (SOURCE_FILES, REJECTED_ROWS, DATA_QUALITY)
"""Besides the tables that the sources fill."""
_MOST_NAMED = 5


def check(job: Job[IngestSettings]) -> None:
    for table, frame in Ingestion(job.spark, job.settings).empty_tables().items():
        job.write(table, frame)


def run(job: Job[IngestSettings]) -> None:
    ingestion = Ingestion(job.spark, job.settings)
    ingestion.account(job.progress)
    for table, rows in (ingestion.tables() | ingestion.account_tables()).items():
        job.write(table, rows, is_unique=True)
    for sentence in _summary(ingestion):
        job.say(sentence)


def _summary(ingestion: Ingestion) -> Iterator[str]:
    tallies = ingestion.tallies
    yield f"Loaded {', '.join(f'{tally.count(LOADED):,} {tally.part.label}' for tally in tallies)}."
    if rejected := sum(tally.count(REJECTED) for tally in tallies):
        yield f"Rejected {rejected:,} rows: see rejected_rows."
    if superseded := sum(tally.count(SUPERSEDED) for tally in tallies):
        yield f"{superseded:,} rows were repeats or older versions: see source_files."
    if columns := [f"{tally.part.label}.{name}" for tally in tallies for name in tally.unlisted()]:
        yield f"Codes that are not in their lists became null in {_first(columns)}: see data_quality."
    if skipped := [file.name for file in ingestion.plan.skipped]:
        yield f"Not read, as the source has no such table: {_first(skipped)}."


def _first(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
