"""The `sources` of a study: where the files are, and which mapping reads them."""

import uuid
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from crashlake.lake.errors import CrashlakeError, nearest_name, unknown_name
from crashlake.lake.settings import JobSettings, Name, Settings, Texts
from crashlake.lake.yaml_file import parse_yaml
from crashlake.sources.defaults import completed
from crashlake.sources.files import SourceFile, are_simulated, matching_files
from crashlake.sources.mapping import TableMapping, long_form
from crashlake.sources.tables import DATA_TABLES

_SMALL_BYTES = 150 << 20
_FORMATS = files("crashlake.sources") / "formats"


def format_names() -> list[str]:
    return sorted(
        entry.name.removesuffix(".yml") for entry in _FORMATS.iterdir() if entry.name.endswith(".yml")
    )


class Source(Settings):
    """Files of one agency or one layout."""

    name: Name | None = None
    """Prefix of this source's tables, for a second source of the same kind."""
    format: str | None = None
    """A built-in format. `tables` may add to it and change it."""
    files: Texts = ()
    """Globs, relative to the data folder. A folder, zip or workbook stands for all that it holds."""
    catalog_table: str | None = None
    """Instead of `files`: a table that Spark can read by name."""
    tables: dict[Name, TableMapping] = {}
    """The mapping for each kind of file."""
    personal: Texts = ()
    """Personal columns to load after all."""
    date_order: Literal["month_first", "day_first"] | None = None
    """How to read 01/02/2024 in a file whose own dates do not settle it."""
    decimal_mark: Literal[".", ","] | None = None
    """How to read 1,234 in a file whose own numbers do not settle it."""
    crs: str | None = None
    """The coordinate system of geometry in files that do not state theirs, such as EPSG:3089."""
    max_reject_share: float = Field(0.05, ge=0, le=1)
    """The job fails, and writes nothing, if more than this share of any file's rows is rejected."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_format(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("format") is None:
            return given
        name = str(given["format"])
        if name not in format_names():
            raise unknown_name("format", name, format_names(), "format")
        built_in = _built_in(name)
        defaults = {key: value for key, value in built_in.items() if key != "date_order"}
        return _merged(defaults, given)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.files) == bool(self.catalog_table):
            raise ValueError("a source needs either `files` or `catalog_table`.")
        if not self.tables:
            raise ValueError(f"a source needs `tables`, or one of the formats {', '.join(format_names())}.")
        for name, mapping in self.tables.items():
            for other in filter(None, (mapping.parent, mapping.refers_to, *mapping.inherits)):
                if other not in self.tables:
                    raise unknown_name("table", other, self.tables, f"tables.{name}")
            if not mapping.into and mapping.stored and name not in DATA_TABLES and mapping.key is None:
                nearest = nearest_name(name, DATA_TABLES)
                guess = f"Did you mean '{nearest}'? If not, give" if nearest else "Give"
                raise ValueError(
                    f"'{name}' is not a standard table. {guess} it a `key`, or `into: road_layers`."
                )
        private = [
            name for each in self.tables.values() for name, column in each.columns.items() if column.personal
        ]
        for name in self.personal:
            if name not in private:
                raise unknown_name("personal column", name, private, "personal")
        self.mappings()
        return self

    def mappings(self) -> dict[str, TableMapping]:
        """`tables`, with every default spelt out."""
        return {name: completed(name, mapping, self.personal) for name, mapping in self.tables.items()}

    @property
    def agency_date_order(self) -> str | None:
        """The order that the format's agency writes, which a re-saved file may not have kept."""
        return _built_in(self.format).get("date_order") if self.format else None


class IngestSettings(JobSettings):
    """Gathered from the top of the study file, which describes them.

    An instance lists the files once. `Study.ingest` makes a new one, so each run sees them afresh.
    """

    data: str
    sources: tuple[Source, ...]
    simulated: bool = False
    min_kept_share: float = 0

    @cached_property
    def listings(self) -> list[list[SourceFile]]:
        """Each source's files."""
        return [matching_files(self.data, source.files) for source in self.sources]

    def outside_inputs(self) -> list[str]:
        # Only Spark could tell whether a catalog table changed, so it is always read again.
        tables = [
            f"{source.catalog_table}\t{uuid.uuid4()}" for source in self.sources if source.catalog_table
        ]
        return tables + [file.signature for file in self._files()]

    def recorded(self) -> str:
        is_simulated = self.simulated or are_simulated(self._files())
        return JobSettings.recorded(self.model_copy(update={"simulated": is_simulated}))

    def is_small(self) -> bool:
        """False also where the size cannot be told."""
        try:
            files = self._files()
        except CrashlakeError:
            return False
        is_sized = all(source.files for source in self.sources) and not any(file.is_table for file in files)
        return is_sized and sum(file.text_size for file in files) < _SMALL_BYTES

    def _files(self) -> list[SourceFile]:
        return [file for listing in self.listings for file in listing]


@cache
def _built_in(name: str) -> dict[str, Any]:
    content = parse_yaml((_FORMATS / f"{name}.yml").read_text(encoding="utf-8"), name)
    base = content.pop("extends", None)
    return _merged(_built_in(base), content) if base else content


def _merged(base: dict[str, Any], changes: dict[str, Any], within: str = "") -> dict[str, Any]:
    """`changes` laid over `base`, level by level. A null removes; a column that changes its origin starts afresh."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if value is None and key in merged:
            del merged[key]
        elif within == "columns" and old is not None:
            old, new = long_form(old), long_form(value)
            merged[key] = new if "sql" in old or "sql" in new else _merged(old, new)
        elif isinstance(old, dict) and isinstance(value, dict):
            merged[key] = _merged(old, value, key)
        else:
            merged[key] = value
    return merged
