"""Write one HTML file about every job that the warehouse has results of."""

import json
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pandas as pd
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.jobs.context import Job, Results, job_name
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.frames import to_arrow
from crashlake.lake.runs import FAILED, Run
from crashlake.lake.table import Table
from crashlake.lake.tables import MODEL_METRICS, PARTITIONED_BY_JOB
from crashlake.report.contents import CONTENTS
from crashlake.report.gathering import Use
from crashlake.report.page import render
from crashlake.report.parts import Gathered, Section
from crashlake.report.sections import provenance
from crashlake.report.settings import ReportSettings
from crashlake.sources.tables import SOURCE_FILES

WRITES = ()
# The queries are small, and most of their time is planning on one thread.
_CONCURRENT_QUERIES = 4

_Job = Job[ReportSettings]
_Frames = dict[str, Future[pd.DataFrame]]


def check(job: _Job) -> None:
    # Only ingest is needed: after another job fails, the report shows its earlier results and says so.
    job.read(SOURCE_FILES)
    address = destination(job.settings, job.results)
    files, path = _open(address)
    if files.isdir(path):
        raise CrashlakeError(f"report.path: {address} is a folder. Name a file.")


def run(job: _Job) -> None:
    _require_name(job.settings.name, job.results)
    page = render(
        job.settings.title or "Safety report",
        _sections(job),
        datetime.now(),
        is_simulated=bool(job.results.settings("ingest").get("simulated")),
    )
    address = destination(job.settings, job.results)
    _write(address, page.encode())
    job.say(f"The report is {address}")


def is_outdated(settings: ReportSettings, results: Results) -> bool:
    """Whether the file is gone, or any job has been tried since it was written."""
    last = results.log.published.get(job_name("report", settings))
    others = [run for run in results.log.history if _kind(run) in CONTENTS]
    if last is None or any(run.sequence > last.sequence for run in others):
        return True
    files, path = _open(destination(settings, results))
    return not files.exists(path)


def destination(settings: ReportSettings, results: Results) -> str:
    if settings.path and "://" in settings.path:
        return settings.path
    folder = results.warehouse.location if results.warehouse.is_folder else "."
    default = Path(folder, f"{job_name('report', settings)}.html")
    return str(Path(settings.path or default).expanduser().resolve())


def _sections(job: _Job) -> Iterator[Section]:
    runs = _covered(job.results.log.published.values(), job.settings.name)
    latest = _covered(_latest(job.results).values(), job.settings.name)
    pool = ThreadPoolExecutor(_CONCURRENT_QUERIES)
    try:
        # Spark works on the later sections while the earlier ones are drawn.
        gathering = {run.job: pool.submit(_start_queries, job, run, pool) for run in runs}
        _require_routes(job.settings, [gathering[run.job] for run in runs if _kind(run) == "screen_network"])
        for run in runs:
            job.progress(f"drawing {run.job}")
            frames = {name: query.result() for name, query in gathering[run.job].result().items()}
            section = CONTENTS[_kind(run)].describe(Gathered(json.loads(run.settings), frames, job.settings))
            section.title += f" ({_name(run)})" if _name(run) else ""
            section.cautions[:0] = _staleness(run, job.results)
            section.messages = run.messages
            yield section
        files = gathering["ingest"].result()[SOURCE_FILES.name].result()
        yield provenance.describe(runs, latest, files, job.spark.version)
    finally:
        pool.shutdown(cancel_futures=True)


def _covered(runs: Iterable[Run], name: str | None) -> list[Run]:
    """In the report's order. A named report has the jobs of its name, and those whose tables they read."""
    runs = [run for run in runs if _kind(run) in CONTENTS]
    own = [run for run in runs if name in (None, _name(run))]
    read = {table for run in own for table in run.input_versions} - set(PARTITIONED_BY_JOB)
    covered = [run for run in runs if run in own or run.job == "ingest" or read & set(run.output_versions)]
    return sorted(covered, key=lambda run: (list(CONTENTS).index(_kind(run)), _name(run) or ""))


def _start_queries(job: _Job, run: Run, pool: ThreadPoolExecutor) -> _Frames:
    def read(table: Table | str) -> DataFrame:
        if table == MODEL_METRICS:
            return job.read(table).where(F.col("job") == run.job)
        if isinstance(table, Table) and job.has(own := table.prefixed(_name(run))):
            return job.read(own)
        return job.read(table)

    # To a named report, `crashes` means the crashes of its name where there are any.
    written = [name for name in run.output_versions if not job.results.has(f"{job.settings.name}_{name}")]
    queries = CONTENTS[_kind(run)].gather(Use(read, sorted(written), json.loads(run.settings), job.settings))
    return {name: pool.submit(_local, query) for name, query in queries.items()}


def _local(frame: DataFrame) -> pd.DataFrame:
    return to_arrow(frame).to_pandas()


def _require_name(name: str | None, results: Results) -> None:
    sources = results.settings("ingest")["sources"]
    names = {_name(run) for run in results.log.history if _kind(run) in CONTENTS}
    names |= {source["name"] for source in sources}
    if name and name not in names:
        raise unknown_name("job or source name", name, sorted(filter(None, names)), "report.name")


def _require_routes(settings: ReportSettings, screenings: list[Future[_Frames]]) -> None:
    for route in settings.routes:
        if not any((found.result()["strips"].result()["route_id"] == route).any() for found in screenings):
            raise CrashlakeError(
                f"report.routes: no screened route is called '{route}'. Spell it as site_rankings does."
            )


def _staleness(run: Run, results: Results) -> Iterator[str]:
    if (latest := _latest(results)[run.job]).status == FAILED:
        yield (
            f"This job failed on {latest.started_at:%Y-%m-%d}, so these are its results of "
            f"{run.started_at:%Y-%m-%d}."
        )
    versions = results.log.versions_of(run.input_versions)
    if changed := sorted(name for name, read in run.input_versions.items() if versions[name] != read):
        yield f"These results are older than their input ({', '.join(changed)}). Run {run.job} again."
    if run.fitted_at and run.fitted_at != run.started_at:
        yield f"The model and its measures date from {run.fitted_at:%Y-%m-%d}; newer data was only scored."


def _latest(results: Results) -> dict[str, Run]:
    return {run.job: run for run in results.log.history}


def _name(run: Run) -> str | None:
    return json.loads(run.settings).get("name")


def _kind(run: Run) -> str:
    return run.job.removeprefix(f"{_name(run)}_") if _name(run) else run.job


def _open(address: str) -> tuple[AbstractFileSystem, str]:
    try:
        return url_to_fs(address)
    except (ImportError, ValueError) as error:
        raise CrashlakeError(f"report.path: cannot write to {address}. {error}") from None


def _write(address: str, content: bytes) -> None:
    """A reader sees the old report or the new one, never part of one."""
    files, path = _open(address)
    partial = f"{path}.{uuid.uuid4().hex[:8]}.part"
    try:
        files.makedirs(path.rpartition("/")[0] or "/", exist_ok=True)
        files.pipe_file(partial, content)
        files.mv(partial, path)
    except OSError as error:
        if files.exists(partial):
            files.rm_file(partial)
        raise CrashlakeError(f"Cannot write the report to {address}: {error.strerror or error}.") from None
