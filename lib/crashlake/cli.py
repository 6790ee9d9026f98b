"""The `crashlake` command. Spark and the model libraries are imported only by the commands that need them."""

import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console, RenderableType

from crashlake.lake.errors import CrashlakeError, without_secrets

if TYPE_CHECKING:
    from crashlake.jobs.context import Results
    from crashlake.study import Study

app = typer.Typer(
    help="Turn crash records, roadway inventories and truck inspections into safety findings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# Messages quote users' own text, which must not be read as markup.
console = Console(markup=False, highlight=False, emoji=False)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Data = Annotated[str | None, typer.Option(help="The folder that the study's source paths are relative to.")]
Where = Annotated[str | None, typer.Option(help="A folder, a cloud address or catalog.schema.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A table; `status` lists them.")]
Condition = Annotated[str | None, typer.Option(help="Only rows that meet this Spark SQL condition.")]
RunId = Annotated[str | None, typer.Option("--run", help="As it was after this run; `runs` has their ids.")]
JobName = Annotated[str | None, typer.Option(help="The job's `name`, if the study uses the job twice.")]
Order = Annotated[str | None, typer.Option(help="Columns to sort by, as in 'excess desc'.")]


@app.command()
def run(
    study: StudyFile,
    jobs: Annotated[list[str] | None, typer.Argument(help="Only these jobs.")] = None,
    data: Data = None,
    warehouse: Where = None,
    changes: Changes = None,
    force: Annotated[bool, typer.Option("--force", help="Run jobs even if nothing changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would run, and why.")] = False,
) -> None:
    """Run a study's jobs, skipping those whose inputs, settings and code have not changed."""
    loaded = _study(study, data, warehouse, changes)
    list(loaded.sections(jobs or ()))
    _require_spark()
    from crashlake.jobs.terminal import run_in_terminal

    run_in_terminal(console, loaded, jobs or (), force, dry_run)


@app.command()
def check(study: StudyFile, data: Data = None, changes: Changes = None) -> None:
    """Check a study, and try its mappings on the first rows of its files, without starting Spark."""
    from crashlake.sources.preview import preview

    _print(preview(_study(study, data, None, changes).ingest))


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(help="Data files, folders or zips.", exists=True)],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the study.")] = Path(
        "study.yml"
    ),
) -> None:
    """Draft a study from your files."""
    from crashlake.sources.draft import draft_study

    if output.exists():
        raise CrashlakeError(f"{output} already exists. Choose another name with --output.")
    text = draft_study(files, output.parent)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    console.print(f"Wrote {output}. Read it over, then try: crashlake check {output}", soft_wrap=True)


@app.command()
def status(study: StudyFile, warehouse: Where = None) -> None:
    """Show each job's last run, and the tables that it wrote."""
    results = _results(study, warehouse)
    from crashlake.jobs.terminal import describe_runs

    _print(describe_runs(results))


@app.command()
def show(
    study: StudyFile,
    table: TableName,
    warehouse: Where = None,
    where: Condition = None,
    order_by: Order = None,
    run_id: RunId = None,
    columns: Annotated[str | None, typer.Option(help="Only these columns, separated by commas.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most rows to print.")] = 20,
) -> None:
    """Print the first rows of a table."""
    results = _results(study, warehouse, run_id)
    from crashlake.jobs.export import select_table
    from crashlake.jobs.terminal import describe_rows

    _print([describe_rows(select_table(results, table, where, order_by, columns), limit, console.width)])


@app.command()
def export(
    study: StudyFile,
    table: TableName,
    output: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .parquet or .geojson file.")],
    warehouse: Where = None,
    where: Condition = None,
    order_by: Order = None,
    run_id: RunId = None,
) -> None:
    """Write a table to a file."""
    results = _results(study, warehouse, run_id)
    from crashlake.jobs.export import export_table, select_table

    rows = export_table(select_table(results, table, where, order_by), output)
    console.print(f"Wrote {rows:,} rows to {output}.", soft_wrap=True)


@app.command()
def site(study: StudyFile, site_id: str, warehouse: Where = None, name: JobName = None) -> None:
    """List a ranked site's crashes, and the crash types that are over-represented there."""
    results = _results(study, warehouse)
    from crashlake.jobs.site_lookup import explain_site

    _print(explain_site(results, site_id, name=name))


@app.command()
def carrier(
    study: StudyFile,
    dot_number: str,
    warehouse: Where = None,
    name: JobName = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="A disputed violation, or CODE@YYYY-MM-DD.")
    ] = None,
) -> None:
    """Explain a carrier's scores."""
    results = _results(study, warehouse)
    from crashlake.jobs.carrier_lookup import explain_carrier

    _print(explain_carrier(results, dot_number, without or (), name=name))


@app.command()
def simulate(
    layout: Annotated[str, typer.Argument(help="kentucky, crss or fmcsa.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    size: Annotated[int, typer.Option(min=100, help="Crashes, or inspections for fmcsa.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write synthetic files in an agency's layout, with the planted truth beside them."""
    _require_spark()
    from crashlake.simulate.layouts import simulate

    with console.status(f"Simulating {layout}"):
        simulate(layout, folder, size, seed)
    console.print(f"Wrote simulated files to {folder}.", soft_wrap=True)


@app.command()
def download(
    dataset: Annotated[str, typer.Argument(help="crss, fars, sms, sms-output or mcmis.")],
    years: Annotated[list[int] | None, typer.Argument(help="For crss and fars.")] = None,
    data: Annotated[Path, typer.Option(help="The folder to download into.")] = Path("data"),
    mirror: Annotated[str | None, typer.Option(help="A server that has the agency's paths.")] = None,
) -> None:
    """Fetch public files from NHTSA or FMCSA."""
    from crashlake.sources.download import download

    for path in download(dataset, years or (), data, mirror):
        console.print(str(path), soft_wrap=True)


@app.command()
def demo(folder: Annotated[Path, typer.Argument(help="Where to put it.")] = Path("crashlake-demo")) -> None:
    """Simulate a small study and run every job on it."""
    _require_spark()
    from crashlake.simulate.layouts import write_demo

    with console.status("Simulating agency files"):
        study = write_demo(folder)
    console.print(f"Wrote simulated data and the study {study}.", soft_wrap=True)
    run(study, warehouse=str(folder / "warehouse"))


def _study(path: Path, data: str | None, warehouse: str | None, changes: Sequence[str] | None) -> "Study":
    from crashlake.study import load_study

    return load_study(path, data, warehouse, changes or ())


def _results(study: Path, warehouse: str | None, run_id: str | None = None) -> "Results":
    loaded = _study(study, None, warehouse, None)
    _require_spark()
    from crashlake.jobs.runner import open_results

    return open_results(loaded, run_id=run_id)


def _require_spark() -> None:
    if not find_spec("pyspark"):
        raise CrashlakeError(
            "Spark is not installed. Outside a cluster, install crashlake with its `spark` extra, "
            'or run: pip install "pyspark[connect]~=4.1.0" "delta-spark~=4.4.0"'
        )


def _print(renderables: Iterable[RenderableType]) -> None:
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, str) and not console.is_terminal)


def main(arguments: Sequence[str] | None = None) -> None:
    """Returns on success and exits on failure, as a Databricks task expects."""
    try:
        app(arguments, prog_name="crashlake")
    except CrashlakeError as error:
        print(f"Error: {without_secrets(str(error))}", file=sys.stderr)
        raise SystemExit(1) from None
    except SystemExit as stop:
        if stop.code:
            raise


def launch(*jobs: str) -> None:
    """For spark-submit: `crashlake run` with the launcher's arguments, for `jobs` or else for all."""
    main(["run", *sys.argv[1:], *jobs])
