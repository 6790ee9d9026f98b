"""What the terminal shows of runs and tables."""

import traceback
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from crashlake.jobs.context import Results
from crashlake.jobs.runner import BLOCKED, UP_TO_DATE, WOULD_RUN, Outcome, run_jobs
from crashlake.lake.errors import CrashlakeError, without_secrets
from crashlake.lake.jars import cache_folder
from crashlake.lake.runs import FAILED, SUCCEEDED
from crashlake.study import Study

_STYLES = {SUCCEEDED: "green", UP_TO_DATE: "dim", WOULD_RUN: "cyan", BLOCKED: "yellow", FAILED: "red"}
_LONGEST_CELL = 60


def run_in_terminal(console: Console, study: Study, jobs: Sequence[str], force: bool, dry_run: bool) -> None:
    """Run with a progress line, and each job's summary as it ends. Raises if any job failed."""
    failed = []
    with console.status("") as status:

        def progress(job: str, doing: str) -> None:
            status.update(Text(f"{job}: {doing}"))
            if not console.is_terminal:
                console.print(f"... {job}: {doing}", soft_wrap=True)

        for outcome in run_jobs(study, jobs, force=force, dry_run=dry_run, progress=progress):
            console.print(
                _headline(
                    outcome.job, outcome.status, f"{outcome.duration_s:.0f} s" if outcome.duration_s else ""
                )
            )
            for message in [*outcome.messages, *_unexpected(outcome)]:
                console.print(f"  {without_secrets(message)}", soft_wrap=True)
            if outcome.error:
                failed.append(outcome.job)
    if failed:
        raise CrashlakeError(f"{', '.join(failed)} failed, so the earlier results stand.")
    if not dry_run:
        console.print(f"The tables are in {study.warehouse}.", soft_wrap=True)


def _unexpected(outcome: Outcome) -> list[str]:
    if outcome.error is None or isinstance(outcome.error, CrashlakeError):
        return []
    log = cache_folder() / "last-error.log"
    log.write_text(without_secrets("".join(traceback.format_exception(outcome.error))), encoding="utf-8")
    lines = str(outcome.error).strip().splitlines() or [""]
    # A Python worker's error ends with its cause; others begin with it.
    return [lines[-1 if "Python worker" in lines[0] else 0][:400], f"The details are in {log}."]


def _headline(job: str, status: str, detail: str) -> Text:
    return Text.assemble(
        (job, "bold"), " ", (status, _STYLES[status]), (f" ({detail})" if detail else "", "dim")
    )


def describe_runs(results: Results) -> Iterator[RenderableType]:
    if not results.log.history:
        raise CrashlakeError(f"{results.warehouse.location} has no results. Run the study first.")
    for job, run in {run.job: run for run in results.log.history}.items():
        yield _headline(job, run.status, f"run {run.run_id}, {run.duration_s:.0f} s")
        yield from (f"  {message}" for message in run.messages)
        if (published := results.log.published.get(job)) and published.row_counts:
            tables = ", ".join(f"{name} ({rows:,})" for name, rows in sorted(published.row_counts.items()))
            yield f"  Tables{'' if published is run else f' of run {published.run_id}'}: {tables}"


def describe_rows(frame: DataFrame, limit: int, width: int) -> RenderableType:
    """The first rows, in as many tables, one under another, as the terminal's width needs."""
    rows = frame.take(limit)
    columns = {name: [_cell(row[name]) for row in rows] for name in frame.columns}
    bands: list[list[str]] = [[]]
    used = 0
    for name, cells in columns.items():
        needed = max(map(len, [name, *cells])) + 3
        if bands[-1] and used + needed > width:
            bands.append([])
            used = 0
        bands[-1].append(name)
        used += needed
    return Group(*(_table({name: columns[name] for name in names}) for names in bands))


def _table(columns: dict[str, list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in columns:
        table.add_column(Text(name))
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, cells))
    return table


def _cell(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        return f"({len(value):,} bytes)"
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "\u2026"
