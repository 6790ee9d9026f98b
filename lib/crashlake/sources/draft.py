"""Draft a study from a user's files."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from glob import escape
from pathlib import Path
from typing import Any

import pyarrow as pa
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.conventions import decimal_votes
from crashlake.sources.files import SourceFile, matching_files
from crashlake.sources.guessing import Guess, snake_case
from crashlake.sources.mapping import TableMapping, header_key
from crashlake.sources.plan import expand
from crashlake.sources.readers import DATA_SUFFIXES, Reader, open_reader
from crashlake.sources.recognition import recognise, wanted_headers
from crashlake.sources.route_columns import match_routes
from crashlake.sources.settings import Source, format_names
from crashlake.sources.spellings import Sample
from crashlake.sources.tables import DATA_TABLES
from crashlake.sources.values import NUMERIC_DATE, Conventions, cleaned

_PREFACE = """\
# Drafted from the files' headers and first rows. Before you run it:
# - see that each column on the left is fed by the right column of your files;
# - replace any '?' among the severity codes with K, A, B, C or O, or move the code to `missing: [...]`;
# - mark `outcome: true` on columns that give away the injuries, and `personal: true` on those that name people.
"""
_NEEDED = {
    "crashes": ("route_id", "milepoint", "crash_date", "severity"),
    "road_layers": ("route_id", "end_milepoint"),
}
_Files = list[tuple[SourceFile, Reader]]


def draft_study(paths: Sequence[Path], study_folder: Path) -> str:
    """The text of a study in `study_folder` that loads `paths`, with the jobs that they allow."""
    formats = {name: Source(format=name, files=("*",)) for name in format_names()}
    mappings = {name: list(source.mappings().values()) for name, source in formats.items()}
    wanted = wanted_headers([mapping for each in mappings.values() for mapping in each])
    known: dict[str, list[str]] = defaultdict(list)
    unknown: dict[frozenset[str], _Files] = defaultdict(list)
    tables: set[str] = set()
    patterns = [escape(os.path.relpath(path, study_folder)) for path in paths]
    for outer in matching_files(str(study_folder), patterns):
        readers = {file: open_reader(file, wanted) for file in expand([outer]) if _is_readable(file)}
        fits = {name: _fit(readers, each) for name, each in mappings.items()}
        best = max(fits, key=lambda name: fits[name][0])
        if fits[best][0]:
            known[best].append(escape(outer.name))
            tables |= fits[best][1]
            continue
        for file in readers:
            reader = open_reader(file, ())
            unknown[frozenset(map(header_key, reader.header))].append((outer, reader))
    sources: list[dict[str, Any]] = [{"format": name, "files": files} for name, files in known.items()]
    notes: list[str] = []
    guessed = _guesses(unknown, notes)
    layers = [guess for _, guess in guessed if guess.table == "road_layers"]
    if crashes := next((guess for _, guess in guessed if guess.table == "crashes"), None):
        match_routes(crashes, layers)
    has_traffic = "hsis" in known or any(layer.has("aadt") for layer in layers)
    for files, guess in guessed:
        name, mapping = _table(files[0][0], guess, taken=tables)
        notes += [_note(files, doubt) for doubt in _doubts(guess, name)]
        sources.append({"files": sorted({escape(file.name) for file, _ in files}), "tables": {name: mapping}})
        tables |= {name, mapping.get("into", name)}
    if not sources:
        raise CrashlakeError("None of those files holds a table that can be read.")
    if "road_layers" in tables and not has_traffic:
        notes.append(
            "# To rank sites, name a road file's traffic column aadt, and add `screen_network: {}`.\n"
        )
    study = {"data": ".", "warehouse": "warehouse", "sources": sources, **_jobs(tables, has_traffic)}
    return _PREFACE + "".join(notes) + _as_yaml(study)


def _is_readable(file: SourceFile) -> bool:
    return not file.is_table and file.suffix in DATA_SUFFIXES and file.size > 0


def _fit(readers: dict[SourceFile, Reader], mappings: list[TableMapping]) -> tuple[int, set[str]]:
    """How many columns of the files a format reads, and the tables that they fill."""
    columns, tables = 0, set()
    for file, reader in readers.items():
        fit = recognise(file, reader.header, mappings)
        if fit and fit.is_complete:
            columns += fit.columns
            tables.add(str(fit.mapping.into))
    return columns, tables


def _guess(reader: Reader) -> Guess | None:
    named = [position for position, header in enumerate(reader.header) if header]
    if not named or not (rows := reader.sample(named)):
        return None
    columns = dict(zip(named, map(cleaned, rows.columns), strict=True))
    has_commas = reader.delimiter == ";" and not _favour_a_point(columns.values())
    conventions = Conventions(decimal_mark="," if has_commas else ".")
    return Guess.of(
        [Sample(reader.header[position], text, conventions) for position, text in columns.items()]
    )


def _favour_a_point(columns: Iterable[pa.Array]) -> bool:
    texts = {text for column in columns for text in column.drop_null().unique().to_pylist()}
    votes = decimal_votes(text for text in texts if not NUMERIC_DATE.match(text))
    return votes["."] > votes[","]


def _guesses(layouts: dict[frozenset[str], _Files], notes: list[str]) -> list[tuple[_Files, Guess]]:
    """A guess for each layout. Records whose layout only gained columns join the narrower one's files."""
    guesses = {header: guess for header, files in layouts.items() if (guess := _guess(files[0][1]))}
    for header, guess in sorted(guesses.items(), key=lambda item: len(item[0])):
        narrower = [other for other in guesses if other < header and guesses[other].table == guess.table]
        if narrower and guess.table not in (None, "road_layers"):
            notes.append(_note(layouts[header], "its columns that other files lack are not mapped."))
            layouts[narrower[0]] += layouts[header]
            del guesses[header]
    return [(layouts[header], guess) for header, guess in guesses.items()]


def _note(files: _Files, remark: str) -> str:
    return f"# {files[0][0].name}: {remark}\n"


def _doubts(guess: Guess, table: str) -> Iterator[str]:
    if guess.table is None:
        yield (
            "no job will use this as it stands. If it holds crashes, name its table `crashes`, remove `key`, and name "
            "a crash_id. If roads, add `into: road_layers`, remove `key`, and name a route_id, begin_milepoint "
            "and end_milepoint."
        )
    elif guess.table not in (table, "road_layers"):
        yield f"holds {guess.table} in a second layout, so no job will use it. Map its files with the first."
    elif absent := [name for name in _NEEDED.get(guess.table, ()) if not guess.has(name)]:
        yield f"found no {', '.join(absent)}. If a column holds one, give it that name on the left."


def _table(file: SourceFile, guess: Guess, taken: set[str]) -> tuple[str, dict[str, Any]]:
    is_layer = guess.table == "road_layers"
    name = (
        guess.table
        if guess.table and not is_layer and guess.table not in taken
        else snake_case(file.path.stem)
    )
    while name in taken or (name != guess.table and name in DATA_TABLES):
        name += "_2"
    mapping: dict[str, Any] = {} if name == guess.table else {"key": []}
    if is_layer:
        mapping = {"into": guess.table} | ({} if guess.has("end_milepoint") else {"extent": "until_next"})
    return name, mapping | {"columns": guess.columns()}


def _jobs(tables: set[str], has_traffic: bool) -> dict[str, Any]:
    jobs: dict[str, Any] = {}
    if {"crashes", "road_layers"} <= tables:
        jobs = {"locate": {}} | ({"screen_network": {"rank_by": "excess"}} if has_traffic else {})
    if {"inspections", "violations"} <= tables:
        jobs |= {"carrier_matrix": {}, "carrier_irt": {}}
    return jobs | {"report": {}}


def _as_yaml(study: dict[str, Any]) -> str:
    for source in study["sources"]:
        for mapping in source.get("tables", {}).values():
            for name, column in mapping["columns"].items():
                if isinstance(column, dict):
                    mapping["columns"][name] = CommentedMap(column)
                    mapping["columns"][name].fa.set_flow_style()
    yaml, text = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 1000
    yaml.dump(study, text)
    return text.getvalue()
