"""Tell which table a file is, and tie that table's mapping to the file's header."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from crashlake.lake.errors import nearest_name
from crashlake.sources.files import SourceFile
from crashlake.sources.mapping import TableMapping, header_key
from crashlake.sources.records import Binding

_MOST = 0.7
_FEWEST_THAT_IDENTIFY = 2


@dataclass(frozen=True)
class Fit:
    """How well a file's name and header fit one mapping."""

    mapping: TableMapping
    is_named: bool
    is_complete: bool
    """It has every required column."""
    is_alike: bool
    """It has most of the columns besides the key, which recurs in every file of a download."""
    columns: int
    header_width: int

    @classmethod
    def of(cls, file: SourceFile, header: Sequence[str], mapping: TableMapping) -> "Fit":
        keys = set(map(header_key, header))
        columns = {name: column for name, column in mapping.read_columns.items() if name != "geometry"}
        present = {name for name, column in columns.items() if keys & set(map(header_key, column.headers))}
        values = set(columns) - set(mapping.key or ())
        return cls(
            mapping,
            # A workbook's name says nothing of its blank sheets.
            is_named=is_named_for(file, mapping) and bool(present or not file.sheet),
            is_complete=bool(present) and present >= set(mapping.required or ()) & set(columns),
            is_alike=len(present & values) >= max(_MOST * len(values), _FEWEST_THAT_IDENTIFY),
            columns=len(present),
            header_width=len(header),
        )

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        is_certain = self.is_complete and (
            self.is_named or self.is_alike or self.columns >= _MOST * self.header_width
        )
        return is_certain, self.is_named, self.is_complete, self.columns

    @property
    def is_doubtful(self) -> bool:
        """Only its required columns point to the table, as with NHTSA's auxiliary files."""
        return not self.is_named and not self.is_alike


def is_named_for(file: SourceFile, mapping: TableMapping) -> bool:
    names = [file.path.stem, (file.sheet or "").lower()]
    return any(fnmatch(name, pattern.lower()) for name in names for pattern in mapping.named)


def recognise(file: SourceFile, header: Sequence[str], mappings: Sequence[TableMapping]) -> Fit | None:
    """The best fit, if the file's name or its header points to any mapping."""
    fits = (Fit.of(file, header, mapping) for mapping in mappings)
    likely = [fit for fit in fits if fit.is_complete or fit.is_named or fit.is_alike]
    return max(likely, key=lambda fit: fit.rank, default=None)


def wanted_headers(mappings: Sequence[TableMapping]) -> set[str]:
    return {
        header_key(name) for each in mappings for column in each.columns.values() for name in column.headers
    }


def bind(file: SourceFile, header: tuple[str, ...], mapping: TableMapping) -> Binding:
    keys: dict[str, list[int]] = defaultdict(list)
    for position, title in enumerate(header):
        keys[header_key(title)].append(position)
    position_of = {}
    for name, column in mapping.read_columns.items():
        found = next((wanted for wanted in column.headers if header_key(wanted) in keys), None)
        if found is None and name in (mapping.required or ()):
            unused = set(keys) - wanted_headers([mapping])
            nearest = nearest_name(column.headers[0], [each for each in header if header_key(each) in unused])
            hint = f" The nearest that it has is '{nearest}'." if nearest else ""
            raise file.error(f"is missing the column {' or '.join(column.headers)}, needed for {name}.{hint}")
        if found is not None:
            positions = keys[header_key(found)]
            positions = [position for position in positions if header[position] == found] or positions
            if len(positions) > 1:
                raise file.error(f"has {len(positions)} columns named {found}. Rename all but one.")
            position_of[name] = positions[0]
    if not position_of:
        raise file.error("has none of the columns that its mapping names.")
    return Binding(mapping, file.name, header, position_of)
