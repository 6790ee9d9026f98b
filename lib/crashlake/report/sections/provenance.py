"""Where the results came from: sources, runs, settings and versions."""

import json
import platform
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import pandas as pd

from crashlake.lake.runs import Run
from crashlake.lake.words import whole
from crashlake.report.parts import Field, Listing, Section
from crashlake.report.sections.data import ROW_COUNTS

_PACKAGES = (
    "crashlake",
    "delta-spark",
    "numpy",
    "pandas",
    "scikit-learn",
    "xgboost",
    "xgboost-cpu",
    "jax",
    "matplotlib",
)


def describe(
    published: Sequence[Run], latest: Sequence[Run], files: pd.DataFrame, spark_version: str
) -> Section:
    """`latest` is each job's last attempt, whether or not it was published."""
    section = Section("Provenance", "The sources, runs, settings and software behind this report.")
    if absent := [run.job for run in latest if run.job not in {each.job for each in published}]:
        section.cautions.append(
            f"The report has nothing from {', '.join(absent)}, which failed. The command crashlake status says why."
        )
    runs = sorted(published, key=lambda run: run.sequence)
    ingest = json.loads(next(run for run in runs if run.job == "ingest").settings)
    job, names = (
        Field("Job", "job"),
        [Field("Name", "name"), Field("Format", "format"), Field("Files", "files")],
    )
    section.exhibits += [
        Listing(
            "Sources",
            pd.DataFrame(map(_source, ingest["sources"])),
            names,
            f"Files are under {ingest['data']}",
        ),
        Listing(
            "Runs",
            pd.DataFrame(map(_run, runs)),
            [
                job,
                Field(
                    "Started", "started", lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
                ),
                Field("Seconds", "seconds", whole),
                Field("Run", "run"),
            ],
        ),
        Listing(
            "Tables",
            pd.DataFrame(table for run in runs for table in _tables(run)),
            [
                Field("Table", "table"),
                job,
                Field("Delta version", "version", whole),
                Field("Rows", "rows", whole),
            ],
            "The command crashlake export writes any of them to a file.",
            is_folded=True,
        ),
        Listing(
            "Files",
            files.sort_values("source_file"),
            [Field("File", "source_file"), Field("Table", "source_table"), *ROW_COUNTS],
            is_folded=True,
        ),
        Listing(
            "Settings",
            pd.DataFrame(
                [
                    (run.job, *setting)
                    for run in runs
                    if run.job != "ingest"
                    for setting in _flat(json.loads(run.settings))
                ],
                columns=["job", "setting", "value"],
            ),
            [job, Field("Setting", "setting"), Field("Value", "value")],
            "Every setting as it was used, defaults included.",
            is_folded=True,
        ),
        Listing(
            "Versions",
            pd.DataFrame(
                [*_installed(), ("Spark", spark_version), ("Python", platform.python_version())],
                columns=["name", "version"],
            ),
            [Field("Software", "name"), Field("Version", "version")],
            "As installed where the report was written.",
            is_folded=True,
        ),
    ]
    return section


def _source(source: dict[str, Any]) -> dict[str, str | None]:
    return {
        "name": source["name"],
        "format": source["format"] or "the study's own mapping",
        "files": source["catalog_table"] or ", ".join(source["files"]),
    }


def _run(run: Run) -> dict[str, Any]:
    return {
        "job": run.job,
        "started": run.started_at.timestamp(),
        "seconds": run.duration_s,
        "run": run.run_id,
    }


def _tables(run: Run) -> Iterator[dict[str, Any]]:
    for name, number in sorted(run.output_versions.items()):
        yield {"table": name, "job": run.job, "version": number, "rows": run.row_counts.get(name)}


def _flat(settings: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value under the dotted key that `--set` would take."""
    if isinstance(settings, list) and any(isinstance(item, dict) for item in settings):
        settings = dict(enumerate(settings))
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from _flat(value, f"{path}.{key}" if path else key)
    elif settings not in (None, []):
        yield path, settings if isinstance(settings, str) else json.dumps(settings, ensure_ascii=False)


def _installed() -> Iterator[tuple[str, str]]:
    for package in _PACKAGES:
        try:
            yield package, version(package)
        except PackageNotFoundError:  # A cluster brings its own Delta, and XGBoost has two names.
            continue
