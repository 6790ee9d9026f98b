"""Decide which table each file is, and how to read it, from its name and first rows. No Spark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from crashlake.lake.errors import CrashlakeError
from crashlake.sources import conventions
from crashlake.sources.files import SourceFile, oldest_first, unzipped
from crashlake.sources.mapping import TableMapping
from crashlake.sources.raw import RawRows
from crashlake.sources.readers import DATA_SUFFIXES, Reader, open_reader, sheets
from crashlake.sources.recognition import Fit, bind, is_named_for, recognise, wanted_headers
from crashlake.sources.records import Binding
from crashlake.sources.settings import IngestSettings, Source
from crashlake.sources.values import Conventions, cleaned

_NOT_TABLES = (
    ".shx",
    ".prj",
    ".cpg",
    ".qmd",
    ".sbn",
    ".sbx",
    ".xml",
    ".pdf",
    ".doc",
    ".docx",
    ".md",
    ".yml",
    ".yaml",
)
TableHeader = Callable[[SourceFile], Sequence[str]]


@dataclass(frozen=True)
class Input:
    file: SourceFile
    binding: Binding
    reader: Reader | None
    """None for a Delta or catalog table, which Spark reads."""

    def sample(self) -> RawRows | None:
        return self.reader.sample(self.binding.positions) if self.reader else None


@dataclass(eq=False)
class Part:
    """All the files that one mapping reads, oldest first."""

    name: str
    mapping: TableMapping
    source: Source
    inputs: list[Input] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.source.name}_{self.name}" if self.source.name else self.name


@dataclass
class Plan:
    parts: list[Part] = field(default_factory=list)
    skipped: list[SourceFile] = field(default_factory=list)
    """Data files that are none of their source's tables."""
    unopened: list[SourceFile] = field(default_factory=list)
    """Delta and catalog tables, when there is no Spark to open them."""

    def only(self, parts: list[Part]) -> "Plan":
        """A plan that reads only `parts`. The others stay, with no files, for the columns that they add."""
        chosen = [(part.label, part.mapping) for part in parts]
        idle = [replace(part, inputs=[]) for part in self.parts if (part.label, part.mapping) not in chosen]
        return Plan([*parts, *idle])

    def relative(self, part: Part, name: str) -> Part:
        """The part that `part` means by `name`: from its own source if that has files, else from a sibling."""
        named = [other for other in self.parts if (other.name, other.source.name) == (name, part.source.name)]
        own = part.source.mappings()[name]
        return max(named, key=lambda other: (bool(other.inputs), other.mapping == own))


def make_plan(settings: IngestSettings, table_header: TableHeader | None = None) -> Plan:
    """`table_header` gives the columns of a Delta or catalog table."""
    plan = Plan()
    for number, source in enumerate(settings.sources):
        if not _add_source(plan, source, settings.listings[number], table_header):
            looked_at = "; ".join(file.name for file in plan.skipped[-3:]) or "no data file"
            raise CrashlakeError(
                f"sources.{number}: no file has the columns of {', '.join(source.tables)}. Looked at: {looked_at}."
            )
    used = {each.file for part in plan.parts for each in part.inputs}
    plan.skipped = [file for file in dict.fromkeys(plan.skipped) if file not in used]
    for part in plan.parts:
        inputs = {each.file: each for each in part.inputs}
        part.inputs = [inputs[file] for file in oldest_first(list(inputs))]
    _refuse_clashes(plan)
    return plan


def expand(files: Sequence[SourceFile]) -> list[SourceFile]:
    """What may be tables in `files`: out of zips and workbooks, less manuals and a shapefile's companions."""
    found = [inner for file in files for inner in unzipped(file)]
    companions = {f"{file.name.lower()[:-3]}dbf" for file in found if file.suffix == ".shp"}
    return [
        sheet
        for file in found
        if file.suffix not in _NOT_TABLES
        and "readme" not in file.path.name
        and file.name.lower() not in companions
        for sheet in sheets(file)
    ]


def _add_source(
    plan: Plan, source: Source, listing: list[SourceFile], table_header: TableHeader | None
) -> bool:
    """Give each of the source's files to its part, and say whether any was of use."""
    mappings = source.mappings()
    parts = {id(mapping): _part(plan, name, mapping, source) for name, mapping in mappings.items()}
    if source.catalog_table:
        files = [SourceFile(source.catalog_table, source.catalog_table, 0, 0.0, is_table=True)]
    else:
        files = expand(listing)
    unopened = [file for file in files if file.is_table and not table_header]
    plan.unopened += unopened
    candidates = list(mappings.values())
    wanted = wanted_headers(candidates)
    looks = {file: _look_at(file, candidates, wanted, table_header) for file in files if file not in unopened}
    named = {
        (id(look.fit.mapping), file.download) for file, look in looks.items() if look and look.fit.is_named
    }
    for file, look in looks.items():
        if look is None or (look.fit.is_doubtful and (id(look.fit.mapping), file.download) in named):
            plan.skipped.append(file)
            continue
        binding = bind(file, look.header, look.fit.mapping)
        binding = replace(binding, conventions=_conventions(file, look.reader, binding, source))
        parts[id(look.fit.mapping)].inputs.append(Input(file, binding, look.reader))
    return bool(unopened) or any(looks.values())


@dataclass(frozen=True)
class _Look:
    header: tuple[str, ...]
    reader: Reader | None
    fit: Fit


def _look_at(
    file: SourceFile, mappings: list[TableMapping], wanted: set[str], table_header: TableHeader | None
) -> _Look | None:
    # A loose file of a source that has one table can be nothing else, so its faults are errors.
    is_certain = len(mappings) == 1 and not file.members and not file.sheet
    is_expected = is_certain or any(is_named_for(file, mapping) for mapping in mappings)
    if file.is_table and table_header:
        reader, header = None, tuple(table_header(file))
    elif file.suffix in DATA_SUFFIXES and (file.size or is_expected or file.suffix == ".csv"):
        reader = open_reader(file, wanted)
        header = reader.header
    else:
        return None
    fit = Fit.of(file, header, mappings[0]) if is_certain else recognise(file, header, mappings)
    return _Look(header, reader, fit) if fit else None


def _part(plan: Plan, name: str, mapping: TableMapping, source: Source) -> Part:
    """Sources that share a mapping share its part, so that their records supersede one another."""
    for part in plan.parts:
        if (part.source.name, part.name, part.mapping) == (source.name, name, mapping):
            return part
    plan.parts.append(Part(name, mapping, source))
    return plan.parts[-1]


def _refuse_clashes(plan: Plan) -> None:
    first_to_fill: dict[tuple[str | None, str | None, bool], Part] = {}
    for part in plan.parts:
        mapping = part.mapping
        if part.inputs and mapping.stored and not mapping.is_layer:
            other = first_to_fill.setdefault((part.source.name, mapping.into, mapping.adds_columns), part)
            if other is not part:
                raise CrashlakeError(
                    f"{other.inputs[0].file.name} and {part.inputs[0].file.name} would fill the table "
                    f"'{mapping.into}' through different mappings, and their ids might clash. "
                    "Put them in separate sources, and give the second a `name`."
                )


def _conventions(file: SourceFile, reader: Reader | None, binding: Binding, source: Source) -> Conventions:
    if reader is None:
        return Conventions(source.date_order == "day_first", source.decimal_mark or ".", source.crs)
    columns = binding.mapping.columns
    kinds = {
        position: column.type
        for name, position in binding.position_of.items()
        if not (column := columns[name]).codes and column.type in ("clock", "date", "number", "int")
    }
    sample = reader.sample(list(kinds) or binding.positions[:1])
    texts = dict(zip(kinds, sample.columns, strict=False)) if sample else {}

    def distinct(*wanted: str) -> list[str]:
        return _distinct([text for position, text in texts.items() if kinds[position] in wanted])

    try:
        for position in (position for position in texts if kinds[position] == "clock"):
            conventions.refuse_bare_hours(binding.header[position], _distinct([texts[position]]))
        return Conventions(
            conventions.is_day_first(distinct("date"), source, reader.delimiter),
            conventions.decimal_mark(
                distinct("number", "int"), source, reader.delimiter, bool(sample and sample.is_all_text)
            ),
            reader.crs or source.crs,
        )
    except CrashlakeError as error:
        raise file.error(str(error)) from None


def _distinct(columns: list[pa.Array]) -> list[str]:
    texts = pa.chunked_array([column for column in columns if column.type == pa.string()], pa.string())
    return cleaned(texts.unique()).drop_null().unique().to_pylist()
