"""The study file: its sources, and a section for each job that it wants."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from bs4 import UnicodeDammit
from pydantic import BeforeValidator, Field, model_validator

from crashlake.carriers.settings import IrtSettings, MatrixSettings
from crashlake.clusters.settings import ClusterSettings
from crashlake.injury.settings import InjurySettings, WhatIfSettings
from crashlake.lake.errors import CrashlakeError, unknown_name, without_secrets
from crashlake.lake.settings import DEFAULT_KEEP_DAYS, JobSettings, Settings, as_list
from crashlake.lake.yaml_file import parse_yaml, validate
from crashlake.nonparametric.settings import KernelSettings
from crashlake.report.settings import ReportSettings
from crashlake.roads.settings import LocateSettings, ScreenSettings
from crashlake.sources.settings import IngestSettings, Source

JOBS = (
    "ingest",
    "locate",
    "screen_network",
    "cluster_boost",
    "injury_severity",
    "what_if",
    "kernel_severity",
    "carrier_matrix",
    "carrier_irt",
    "report",
)
"""In the order that they run."""

Section = TypeVar("Section")
# A bare `locate:` asks for the job with its defaults; a list asks for it several times.
Uses = Annotated[tuple[Section, ...], BeforeValidator(lambda given: as_list({} if given is None else given))]


class Study(Settings):
    """One study. It has one warehouse."""

    title: str = ""
    """What the study is about."""
    data: str | None = None
    """The folder that source paths are relative to; itself relative to the study file. `--data` wins."""
    warehouse: str = "warehouse"
    """A folder, a cloud address or `catalog.schema`. `--warehouse` wins."""
    keep_days: int = Field(DEFAULT_KEEP_DAYS, ge=7)
    """How long the tables of earlier runs stay readable."""
    refit_days: float = Field(0, ge=0)
    """While its last fit is younger than this, a model only scores changed data. 0 refits every time."""
    min_kept_share: float = Field(0.4, ge=0, le=1)
    """A run stops if a source table's rows fall below this share of the last run's. `--force` overrides it."""
    simulated: bool = False
    """Label the results as simulated. Files from `crashlake simulate` are known without it."""
    sources: Annotated[tuple[Source, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The files to load."""
    locate: Uses[LocateSettings] = ()
    """Join crashes to roads."""
    screen_network: Uses[ScreenSettings] = ()
    """Rank road sites."""
    cluster_boost: Uses[ClusterSettings] = ()
    """Find scenarios, and model an outcome in each."""
    injury_severity: Uses[InjurySettings] = ()
    """Model injury from records and narratives."""
    what_if: Uses[WhatIfSettings] = ()
    """Estimate injuries under scenarios."""
    kernel_severity: Uses[KernelSettings] = ()
    """Fit kernel, single-index and logit models."""
    carrier_matrix: Uses[MatrixSettings] = ()
    """Count inspections and violations by carrier, and compute SMS measures."""
    carrier_irt: Uses[IrtSettings] = ()
    """Score and rank carriers."""
    report: Uses[ReportSettings] = ()
    """Write the findings as one HTML file."""

    @model_validator(mode="after")
    def _uses_have_their_own_names(self) -> Self:
        for job in JOBS[1:]:
            names = [settings.name for settings in getattr(self, job)]
            if len(set(names)) < len(names):
                raise ValueError(f"{job} is used twice under one name. Give the second use its own `name`.")
        return self

    @property
    def ingest(self) -> IngestSettings:
        return IngestSettings(
            data=self.data or ".",
            sources=self.sources,
            simulated=self.simulated,
            min_kept_share=self.min_kept_share,
        )

    def sections(self, only: Sequence[str] = ()) -> Iterator[tuple[str, JobSettings]]:
        """Each job with its settings, in running order."""
        uses = {job: as_list(getattr(self, job)) for job in JOBS}
        reports = self.report or [ReportSettings()] * ("report" in only)
        uses["report"] = [each.model_copy(update={"title": each.title or self.title}) for each in reports]
        for job in only:
            if job not in JOBS:
                raise unknown_name("job", job, JOBS, "The command")
            if not uses[job]:
                raise CrashlakeError(f"The study has no `{job}` section.")
        return ((job, settings) for job in JOBS if job in (only or JOBS) for settings in uses[job])


def load_study(
    path: str | Path, data: str | None = None, warehouse: str | None = None, changes: Sequence[str] = ()
) -> Study:
    """Read and validate a study file. `changes` are `dotted.key=value` texts, as `--set` takes them."""
    path = Path(path)
    try:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    except OSError as error:
        raise CrashlakeError(f"Cannot read the study file {path}: {error.strerror}.") from None
    content = parse_yaml(text, str(path))
    if not isinstance(content, dict):
        raise CrashlakeError(f"{path} is not a study file, which starts with `sources:`.")
    for change in changes:
        _apply(content, change)
    study = validate(Study, content, str(path), text)
    if data is None:
        data = study.data if study.data and "://" in study.data else str(path.parent / (study.data or ""))
    study = study.model_copy(update={"data": data, "warehouse": warehouse or study.warehouse})
    _refuse_secrets(study)
    return study


def _refuse_secrets(study: Study) -> None:
    """Spark and the storage libraries log the addresses that they are given, and we cannot mask those logs."""
    patterns = [pattern for source in study.sources for pattern in source.files]
    for address in filter(
        None, [study.data, study.warehouse, *patterns, *(each.path for each in study.report)]
    ):
        if (masked := without_secrets(address)) != address:
            raise CrashlakeError(
                f"The address {masked} was given with a password or a token, which would reach Spark's log. "
                "Put credentials in the environment or in Spark's settings."
            )


def _apply(content: dict[str, Any], change: str) -> None:
    key, equals, value = change.partition("=")
    if not equals:
        raise CrashlakeError(f"--set {change}: write it as key=value, such as cluster_boost.seed=1.")
    *parents, last = [int(step) if step.isdigit() else step for step in key.strip().split(".")]
    node: Any = content
    try:
        for step in parents:
            if isinstance(node, dict) and node.get(step) is None:
                node[step] = {}
            node = node[step]
        node[last] = parse_yaml(value, f"--set {key}")
    except (TypeError, IndexError):
        raise CrashlakeError(
            f"--set {key}: the study has no such place. Items of a list are numbered, as in sources.0.files."
        ) from None
