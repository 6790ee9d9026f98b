"""Draft a study from a user's files."""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from glob import escape
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.files import SourceFile, matching_files
from crashlake.sources.guessing import guess_table, snake_case
from crashlake.sources.mapping import TableMapping, header_key
from crashlake.sources.plan import expand
from crashlake.sources.readers import DATA_SUFFIXES, Reader, open_reader
from crashlake.sources.recognition import recognise, wanted_headers
from crashlake.sources.settings import Source, format_names
from crashlake.sources.values import cleaned

_PREFACE = """\
# Drafted from the files' headers and first rows. Before you run it:
# - see that each column on the left is fed by the right column of your files;
# - replace any '?' among the severity codes with K, A, B, C or O, or move the code to `missing: [...]`;
# - mark `outcome: true` on columns that give away the injuries, and `personal: true` on those that name people.
"""


def draft_study(paths: Sequence[Path], study_folder: Path) -> str:
    """The text of a study in `study_folder` that loads `paths`, with the jobs that they allow."""
    formats = {name: Source(format=name, files=("*",)) for name in format_names()}
    mappings = {name: list(source.mappings().values()) for name, source in formats.items()}
    wanted = wanted_headers([mapping for each in mappings.values() for mapping in each])
    known: dict[str, list[str]] = defaultdict(list)
    unknown: dict[frozenset[str], list[tuple[SourceFile, Reader]]] = defaultdict(list)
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
    sources = [{"format": name, "files": files} for name, files in known.items()]
    for group in unknown.values():
        named = {name for source in sources for name in source.get("tables", ())}
        if source := _guessed_source(group, taken=tables | named):
            sources.append(source)
            tables |= {mapping.get("into", name) for name, mapping in source["tables"].items()}
    if not sources:
        raise CrashlakeError("None of those files holds a table that can be read.")
    return _as_yaml({"data": ".", "warehouse": "warehouse", "sources": sources, **_jobs(tables, sources)})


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


def _guessed_source(group: list[tuple[SourceFile, Reader]], taken: set[str]) -> dict[str, Any] | None:
    file, reader = group[0]
    named = [position for position, header in enumerate(reader.header) if header]
    if not named or not (sample := reader.sample(named)):
        return None
    samples = {
        reader.header[position]: cleaned(text) for position, text in zip(named, sample.columns, strict=True)
    }
    kind, columns = guess_table(samples, "," if reader.delimiter == ";" else ".")
    mapping: dict[str, Any] = {"columns": columns}
    name = kind if kind and kind != "road_layers" and kind not in taken else snake_case(file.path.stem)
    while name in taken:
        name += "_2"
    if kind == "road_layers":
        mapping = {
            "into": kind,
            **({} if "end_milepoint" in columns else {"extent": "until_next"}),
            **mapping,
        }
    elif name != kind:
        mapping = {"key": [], **mapping}
    return {"files": list(dict.fromkeys(escape(outer.name) for outer, _ in group)), "tables": {name: mapping}}


def _jobs(tables: set[str], sources: list[dict[str, Any]]) -> dict[str, Any]:
    jobs: dict[str, Any] = {}
    if {"crashes", "road_layers"} <= tables:
        jobs["locate"] = {}
        guessed_layers = [m["columns"] for s in sources for m in s.get("tables", {}).values() if "into" in m]
        if any("aadt" in columns for columns in guessed_layers) or any(
            s.get("format") == "hsis" for s in sources
        ):
            jobs["screen_network"] = {}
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
    yaml.width = 120
    yaml.dump(study, text)
    return _PREFACE + text.getvalue()
