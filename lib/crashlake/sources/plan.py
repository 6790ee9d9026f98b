"""Decide which table each file is, and how to read it, from its name and first rows. No Spark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

from crashlake.lake.errors import CrashlakeError, nearest_name
from crashlake.sources import conventions
from crashlake.sources.files import SourceFile, matching_files, oldest_first, unzipped
from crashlake.sources.mapping import TableMapping, header_key
from crashlake.sources.raw import RawRows
from crashlake.sources.readers import DATA_SUFFIXES, Reader, open_reader, sheets
from crashlake.sources.records import Binding
from crashlake.sources.settings import IngestSettings, Source
from crashlake.sources.values import Conventions

# A file with this share of a table's columns is that table, even if it lacks one that is required.
_SHARE_THAT_IDENTIFIES = 0.7
_FEWEST_THAT_IDENTIFY = 3
TableHeader = Callable[[SourceFile], Sequence[str]]


@dataclass(frozen=True)
class Input:
    file: SourceFile
    binding: Binding
    reader: Reader | None
    """None for a Delta or catalog table, which Spark reads."""

    def sample(self) -> RawRows | None:
        return self.reader and self.reader.sample(self.binding.positions)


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
        parts = [_part(plan, name, mapping, source) for name, mapping in source.mappings().items()]
        placed = [
            _place(plan, file, parts, source, table_header) for file in data_files(settings.data, source)
        ]
        if not any(placed):
            looked_at = "; ".join(file.name for file in plan.skipped[-3:]) or "no data file"
            raise CrashlakeError(
                f"sources.{number}: no file has the columns of {', '.join(source.tables)}. Looked at: {looked_at}."
            )
    used = {each.file for part in plan.parts for each in part.inputs}
    plan.skipped = [file for file in dict.fromkeys(plan.skipped) if file not in used]
    for part in plan.parts:
        inputs = {each.file: each for each in part.inputs}
        part.inputs = [inputs[file] for file in oldest_first(list(inputs))]
    return plan


def data_files(data: str, source: Source) -> list[SourceFile]:
    if source.catalog_table:
        return [SourceFile(source.catalog_table, source.catalog_table, 0, 0.0, is_table=True)]
    return expand(matching_files(data, source.files))


def expand(files: Sequence[SourceFile]) -> list[SourceFile]:
    """The tables in `files`: out of their zips and workbooks, and without manuals or a shapefile's companions."""
    found = [inner for file in files for inner in unzipped(file)]
    data = [file for file in found if file.is_table or file.suffix in DATA_SUFFIXES]
    return [sheet for file in data if "readme" not in file.path.name for sheet in sheets(file)]


def _part(plan: Plan, name: str, mapping: TableMapping, source: Source) -> Part:
    """Sources that share a mapping share its part, so that their records supersede one another."""
    for part in plan.parts:
        if (part.source.name, part.name, part.mapping) == (source.name, name, mapping):
            return part
    plan.parts.append(Part(name, mapping, source))
    return plan.parts[-1]


def _place(
    plan: Plan, file: SourceFile, parts: list[Part], source: Source, table_header: TableHeader | None
) -> bool:
    reader = None
    if not file.is_table:
        reader = open_reader(file, wanted_headers([part.mapping for part in parts]))
        header = reader.header
    elif table_header:
        header = tuple(table_header(file))
    else:
        plan.unopened.append(file)
        return True
    is_sole_candidate = len(parts) == 1 and not file.members and not file.sheet
    mapping = (
        parts[0].mapping if is_sole_candidate else recognise(file, header, [part.mapping for part in parts])
    )
    part = next((part for part in parts if part.mapping is mapping), None)
    if part is None:
        plan.skipped.append(file)
        return False
    binding = _bind(file, header, part.mapping)
    if reader:
        binding = replace(binding, conventions=_conventions(file, reader, binding, source))
    else:
        binding = replace(binding, conventions=Conventions(source.date_order == "day_first", crs=source.crs))
    part.inputs.append(Input(file, binding, reader))
    return True


def wanted_headers(mappings: Sequence[TableMapping]) -> set[str]:
    return {
        header_key(name) for each in mappings for column in each.columns.values() for name in column.headers
    }


def recognise(
    file: SourceFile, header: Sequence[str], mappings: Sequence[TableMapping]
) -> TableMapping | None:
    """The mapping that fits the file best, if its name or its header points to any."""
    keys, names = set(map(header_key, header)), [file.path.stem, (file.sheet or "").lower()]
    best, best_rank = None, (False, False, 0)
    for mapping in mappings:
        columns = {name: column for name, column in mapping.read_columns.items() if name != "geometry"}
        present = {name for name, column in columns.items() if keys & set(map(header_key, column.headers))}
        is_complete = present >= set(mapping.required or ()) & set(columns) and bool(present)
        is_named = any(fnmatch(name, pattern.lower()) for name in names for pattern in mapping.named)
        is_alike = len(present) >= max(_SHARE_THAT_IDENTIFIES * len(columns), _FEWEST_THAT_IDENTIFY)
        # A few key columns recur in every file of a download, so they outrank a name only with the rest.
        rank = (
            is_complete and (is_named or len(present) >= _SHARE_THAT_IDENTIFIES * len(header)),
            is_named,
            is_complete,
            len(present),
        )
        if (is_complete or is_named or is_alike) and (best is None or rank > best_rank):
            best, best_rank = mapping, rank
    return best


def _bind(file: SourceFile, header: tuple[str, ...], mapping: TableMapping) -> Binding:
    keys = [header_key(name) for name in header]
    position_of = {}
    for name, column in mapping.read_columns.items():
        found = next((wanted for wanted in column.headers if header_key(wanted) in keys), None)
        if found is None and name in (mapping.required or ()):
            unused = set(keys) - wanted_headers([mapping])
            nearest = nearest_name(column.headers[0], [each for each in header if header_key(each) in unused])
            hint = f" The nearest that it has is '{nearest}'." if nearest else ""
            raise file.error(f"is missing the column {' or '.join(column.headers)}, needed for {name}.{hint}")
        if found is not None:
            positions = [position for position, key in enumerate(keys) if key == header_key(found)]
            positions = [position for position in positions if header[position] == found] or positions
            if len(positions) > 1:
                raise file.error(f"has {len(positions)} columns named {found}. Rename all but one.")
            position_of[name] = positions[0]
    if not position_of:
        raise file.error("has none of the columns that its mapping names.")
    return Binding(mapping, file.name, header, position_of)


def _conventions(file: SourceFile, reader: Reader, binding: Binding, source: Source) -> Conventions:
    sample = reader.sample(binding.positions)
    texts = binding.texts(sample) if sample else {}

    def distinct(*kinds: str) -> list[str]:
        columns = binding.mapping.columns
        chosen = [
            text for name, text in texts.items() if columns[name].type in kinds and not columns[name].codes
        ]
        return [value for text in chosen for value in text.drop_null().unique().to_pylist()]

    try:
        return Conventions(
            conventions.is_day_first(distinct("date"), source, reader.delimiter),
            conventions.decimal_mark(distinct("number", "int"), source, reader.delimiter),
            reader.crs or source.crs,
        )
    except CrashlakeError as error:
        raise file.error(str(error)) from None
