"""Load the study's sources, and account for every row. A refresh reads as little as it can."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.jobs.context import Job
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.table import Table
from crashlake.lake.words import listed
from crashlake.sources.assembly import table_of
from crashlake.sources.increments import Change, Earlier, change_in, related_groups
from crashlake.sources.ingestion import Ingestion
from crashlake.sources.loading import REJECTED, open_table
from crashlake.sources.plan import Part, Plan, make_plan
from crashlake.sources.quality import Tally, added_up
from crashlake.sources.settings import IngestSettings
from crashlake.sources.tables import DATA_QUALITY, REJECTED_ROWS, SOURCE_FILES

WRITES = (SOURCE_FILES, REJECTED_ROWS, DATA_QUALITY)
"""Besides the tables that the sources fill."""
_Job = Job[IngestSettings]


def check(job: _Job) -> Plan:
    plan = make_plan(job.settings, lambda file: open_table(job.spark, file).columns)
    for table, frame in Ingestion(job.spark, plan).empty_tables().items():
        job.write(table, frame)
    return plan


def run(job: _Job) -> None:
    plan, earlier = job.checked, _earlier(job)
    increments: list[_Increment] = []
    rest = plan.parts
    if job.last_run and earlier and not earlier.has_lost_a_table(plan):
        for group in related_groups(plan):
            if increment := _read_increment(job, plan, group, earlier):
                increments.append(increment)
                rest = [part for part in rest if part not in group]
    reloaded = Ingestion(job.spark, plan.only(rest))
    reloaded.account(job.progress)

    tallies = [*(tally for each in increments for tally in each.ingestion.tallies), *reloaded.tallies]
    kept = pd.concat(each.change.kept for each in increments) if increments else pd.DataFrame()
    skipped = pd.DataFrame({"source_file": [file.name for file in plan.skipped]}, dtype=object)
    files = pd.concat([*(tally.files for tally in tallies), kept, skipped], ignore_index=True)
    kept_quality = [earlier.quality_of(kept)] if earlier and increments else []
    quality = added_up([*(tally.quality() for tally in tallies), *kept_quality])
    if earlier and not job.is_forced:
        _refuse_shrinkage(job, earlier.source_files, files)

    for increment in increments:
        _write_increment(job, increment)
    for table, rows in reloaded.tables().items():
        job.write(table, rows, is_unique=True)
    job.write(SOURCE_FILES, files)
    job.write(DATA_QUALITY, quality)
    _write_rejects(job, tallies, earlier, kept)
    for sentence in _summary(files, quality):
        job.say(sentence)


@dataclass(frozen=True)
class _Increment:
    change: Change
    ingestion: Ingestion


def _earlier(job: _Job) -> Earlier | None:
    files, quality = job.previous(SOURCE_FILES), job.previous(DATA_QUALITY)
    if files is None or quality is None:
        return None
    signatures = set(job.last_run.outside_inputs) if job.last_run else set()
    return Earlier(signatures, to_arrow(files).to_pandas(), to_arrow(quality).to_pandas())


def _read_increment(job: _Job, plan: Plan, group: list[Part], earlier: Earlier) -> _Increment | None:
    """None if the whole group must be read again."""
    if not (change := change_in(group, earlier)):
        return None
    stored_parts = {table_of(part): part for part in change.parts if part.mapping.stored}

    def staying(table: Table) -> DataFrame | None:
        if table not in stored_parts or (rows := job.previous(table)) is None:
            return None
        # A row with no file comes only from a part that adds columns.
        file = F.col("source_file")
        return rows.where(file.isNotNull() & ~file.isin(change.dropped_files(stored_parts[table])))

    ingestion = Ingestion(job.spark, plan.only(change.parts), staying)
    try:
        ingestion.account(job.progress)
    except CrashlakeError:
        return None  # What is unfit alone, such as a day with no crashes, may be fit among the old files.
    return _Increment(change, ingestion) if ingestion.stands_apart() else None


def _write_increment(job: _Job, increment: _Increment) -> None:
    change, fresh = increment.change, increment.ingestion.tables()
    for part in (part for part in change.parts if part.mapping.stored):
        table = table_of(part)
        if not change.touches(part):
            job.carry_over(table)
        elif not change.dropped_files(part) and job.may_append(table):
            job.append(table, fresh[table], [each.file.name for each in part.inputs])
        else:
            rows = increment.ingestion.stored(table)
            assert rows is not None
            job.write(
                table, rows.unionByName(table.conform(fresh[table])) if part.inputs else rows, is_unique=True
            )


def _refuse_shrinkage(job: _Job, before: pd.DataFrame, now: pd.DataFrame) -> None:
    """A half-copied or unmounted folder must not empty the warehouse. A changed study may."""
    if job.results.settings(job.name)["sources"] != json.loads(job.settings.recorded())["sources"]:
        return
    rows_now = now.groupby("source_table")["rows_loaded"].sum()
    for label, rows in before.groupby("source_table")["rows_loaded"].sum().items():
        if rows_now.get(label, 0) < job.settings.min_kept_share * rows:
            raise CrashlakeError(
                f"The files of {label} now hold {rows_now.get(label, 0):,.0f} rows, and held {rows:,.0f} at the "
                "last run. Check that they are all there; if this is right, run with --force."
            )


def _write_rejects(job: _Job, tallies: list[Tally], earlier: Earlier | None, kept: pd.DataFrame) -> None:
    rejects = [tally.rejects() for tally in tallies if tally.count(REJECTED)]
    if job.last_run and earlier:
        if not rejects and not earlier.source_files["rows_rejected"].drop(kept.index).any():
            job.carry_over(REJECTED_ROWS)
            return
        if len(kept) and (old := job.previous(REJECTED_ROWS)) is not None:
            names = to_spark(job.spark, kept[["source_table", "source_file"]])
            rejects.append(old.join(names, names.columns, "left_semi"))
    job.write(REJECTED_ROWS, reduce(DataFrame.unionByName, rejects) if rejects else pd.DataFrame())


def _summary(files: pd.DataFrame, quality: pd.DataFrame) -> Iterator[str]:
    loaded = files.groupby("source_table", sort=False)["rows_loaded"].sum()
    yield f"Loaded {', '.join(f'{rows:,.0f} {label}' for label, rows in loaded.items())}."
    if rejected := files["rows_rejected"].sum():
        yield f"Rejected {rejected:,.0f} rows: see rejected_rows."
    if superseded := files["rows_superseded"].sum():
        yield f"{superseded:,.0f} rows were repeats or older versions: see source_files."
    unlisted = quality[quality["unlisted_code_rows"] > 0]
    if columns := list(dict.fromkeys(unlisted["source_table"] + "." + unlisted["column_name"])):
        yield f"Codes that are not in their lists became null in {listed(columns)}: see data_quality."
    if skipped := list(files.loc[files["source_table"].isna(), "source_file"]):
        yield f"Not read, as the source has no such table: {listed(skipped)}."
