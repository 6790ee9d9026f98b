"""Load the study's sources, and account for every row. A refresh reads as little as it can."""

import json
from collections.abc import Iterator
from functools import reduce
from typing import Any, cast

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.jobs.context import Job
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow
from crashlake.lake.table import Table
from crashlake.sources.assembly import table_of
from crashlake.sources.increments import Earlier, added_up, only_new_files, related_groups
from crashlake.sources.ingestion import Ingestion
from crashlake.sources.loading import REJECTED, open_table
from crashlake.sources.plan import Part, Plan, make_plan
from crashlake.sources.quality import Tally
from crashlake.sources.settings import IngestSettings
from crashlake.sources.tables import DATA_QUALITY, REJECTED_ROWS, SOURCE_FILES

WRITES = (SOURCE_FILES, REJECTED_ROWS, DATA_QUALITY)
"""Besides the tables that the sources fill."""
_Job = Job[IngestSettings]
_MOST_NAMED = 5


def check(job: _Job) -> None:
    for table, frame in Ingestion(job.spark, _plan(job)).empty_tables().items():
        job.write(table, frame)


def run(job: _Job) -> None:
    plan, earlier = _plan(job), _earlier(job)
    kept: list[Part] = []
    increments: list[Ingestion] = []
    if job.last_run and earlier and not earlier.has_lost_a_table(plan):
        for group in related_groups(plan):
            if increment := _increment(job, plan, group, earlier):
                kept += group
                increments.append(increment)
    reloaded = Ingestion(job.spark, plan.only([part for part in plan.parts if part not in kept]))
    reloaded.account(job.progress)

    tallies = [tally for ingestion in (*increments, reloaded) for tally in ingestion.tallies]
    kept_labels = [part.label for part in kept]
    files, quality = _account(plan, tallies, earlier, kept_labels)
    if earlier and not job.is_forced:
        _refuse_shrinkage(job, earlier.source_files, files)

    job.carry_over(*(table_of(part).name for part in kept if part.mapping.stored))
    for increment in increments:
        new_files = [each.file.name for part in increment.plan.parts for each in part.inputs]
        for table, rows in increment.tables().items():
            job.append(table, rows, new_files)
    for table, rows in reloaded.tables().items():
        job.write(table, rows, is_unique=True)
    job.write(SOURCE_FILES, files)
    job.write(DATA_QUALITY, quality)
    _write_rejects(job, tallies, earlier, kept_labels)
    for sentence in _summary(files, quality):
        job.say(sentence)


def _plan(job: _Job) -> Plan:
    return make_plan(job.settings, lambda file: open_table(job.spark, file).columns)


def _earlier(job: _Job) -> Earlier | None:
    files, quality = job.previous(SOURCE_FILES), job.previous(DATA_QUALITY)
    if files is None or quality is None:
        return None
    signatures = set(job.last_run.outside_inputs) if job.last_run else set()
    return Earlier(signatures, to_arrow(files).to_pandas(), to_arrow(quality).to_pandas())


def _increment(job: _Job, plan: Plan, group: list[Part], earlier: Earlier) -> Ingestion | None:
    """The group's new files, read; None if the whole group must be read again."""
    parts = only_new_files(group, earlier)
    if parts is None:
        return None
    tables = [table_of(part) for part in group if part.mapping.stored]
    if any(part.inputs for part in parts) and not all(map(job.may_append, tables)):
        return None

    def stored(table: Table) -> DataFrame | None:
        return job.previous(table) if table in tables else None

    increment = Ingestion(job.spark, plan.only(parts), stored)
    try:
        increment.account(job.progress)
    except CrashlakeError:
        return None  # What is unfit alone, such as a day with no crashes, may be fit among the old files.
    return increment if increment.stands_apart() else None


def _account(
    plan: Plan, tallies: list[Tally], earlier: Earlier | None, kept_labels: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`source_files` and `data_quality`."""
    files = [row for tally in tallies for row in tally.files()]
    files += [{"source_file": file.name} for file in plan.skipped]
    quality = [row for tally in tallies for row in tally.quality()]
    for rows, old in ((files, earlier.source_files), (quality, earlier.data_quality)) if earlier else ():
        rows += cast(list[dict[str, Any]], old[old["source_table"].isin(kept_labels)].to_dict("records"))
    columns = [column.name for column in DATA_QUALITY.columns]
    return pd.DataFrame(files), added_up(pd.DataFrame(quality, columns=columns))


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


def _write_rejects(job: _Job, tallies: list[Tally], earlier: Earlier | None, kept_labels: list[str]) -> None:
    rejects = [tally.rejects() for tally in tallies if tally.count(REJECTED)]
    old = job.previous(REJECTED_ROWS) if job.last_run else None
    if earlier and old is not None:
        stale = earlier.source_files[~earlier.source_files["source_table"].isin(kept_labels)]
        if not rejects and not stale["rows_rejected"].any():
            job.carry_over(REJECTED_ROWS)
            return
        rejects.append(old.where(F.col("source_table").isin(kept_labels)))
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
        yield f"Codes that are not in their lists became null in {_first(columns)}: see data_quality."
    if skipped := list(files.loc[files["source_table"].isna(), "source_file"]):
        yield f"Not read, as the source has no such table: {_first(skipped)}."


def _first(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
