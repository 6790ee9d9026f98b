"""Find a source's files, and open them wherever they are: local or remote, plain or inside archives."""

import gzip
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from fsspec.core import url_to_fs

from crashlake.lake.errors import CrashlakeError, without_secrets

MOST_EXPANSION = 300
"""Agency files compress up to 30 to 1. Anything may expand to `_SMALL_BYTES`."""
_SMALL_BYTES = 100 << 20
_USUAL_EXPANSION = 8
_MOST_NESTING = 2
SIMULATION_NOTE = "README-SIMULATED.txt"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_STAMP = re.compile(
    rf"(?<!\d)((?:19|20)\d\d)[-_ ]?(0[1-9]|1[0-2]|{'|'.join(_MONTHS)})(?:[-_ ]?([0-3]\d))?(?!\d)"
)


@dataclass(frozen=True)
class SourceFile:
    address: str
    name: str
    """Its path from the data folder, through any archives: what messages and tables call it."""
    size: int
    modified: float
    signature: str = ""
    """The outermost file's name, size and time: if these are as they were, so are its rows."""
    members: tuple[str, ...] = ()
    """The way to it through zips."""
    sheet: str | None = None
    """A sheet of a workbook, or a layer of a GeoPackage."""
    is_table: bool = False
    """A Delta folder or a catalog table, which Spark opens."""

    @property
    def path(self) -> PurePosixPath:
        """The innermost file's name, in lower case and without `.gz`."""
        return PurePosixPath((self.members or [self.address])[-1].lower().removesuffix(".gz"))

    @property
    def suffix(self) -> str:
        return "" if self.is_table else self.path.suffix

    @property
    def is_gzip(self) -> bool:
        return (self.members or [self.address])[-1].lower().endswith(".gz")

    @property
    def text_size(self) -> int:
        """Roughly what it would take as plain text."""
        is_packed = self.is_gzip or self.suffix in (".zip", ".parquet", ".xlsx")
        return self.size * (_USUAL_EXPANSION if is_packed else 1)

    @property
    def is_seekable(self) -> bool:
        return not self.members and not self.is_gzip

    @property
    def stamp(self) -> tuple[int, ...]:
        """The last year and month in its name, with any day: when it was downloaded."""
        if not (found := _STAMP.findall(self.name.lower())):
            return ()
        year, month, day = found[-1]
        return int(year), int(month) if month.isdigit() else _MONTHS.index(month) + 1, int(day or 0)

    @property
    def download(self) -> str:
        """Shared by the files that were downloaded together."""
        return f"{posixpath.dirname(self.name)} {self.stamp}"

    def error(self, problem: str) -> CrashlakeError:
        return CrashlakeError(f"{self.name} {problem}")

    def refuse_expansion(self, expanded: int, packed: int) -> None:
        if expanded > max(_SMALL_BYTES, MOST_EXPANSION * packed):
            raise self.error(f"expands over {MOST_EXPANSION} times, far more than real data does.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        filesystem, path = url_to_fs(self.address)
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(filesystem.open(path, "rb"))
                for member in self.members:
                    stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(member))
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")) if self.is_gzip else stream
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
            with filesystem.open(path, "rb") as raw:
                refuse_non_data(self, raw.read(io.DEFAULT_BUFFER_SIZE))
            raise self.error("is a damaged or cut-off archive. Download it again.") from None
        except UnicodeDecodeError:
            raise self.error("ends in the middle of a character, or is damaged. Download it again.") from None
        except NotImplementedError:
            raise self.error("is zipped by a method that Python cannot read. Unpack it first.") from None
        except (FileNotFoundError, PermissionError) as error:
            raise self.error(f"cannot be opened: {error.strerror or 'not found'}.") from None


def refuse_non_data(file: SourceFile, head: bytes) -> None:
    text = head.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not text:
        raise file.error("is empty.")
    if re.match(rb"<(!doctype|html|head|body|\?xml|!--)", text):
        raise file.error("is an HTML page, probably an error from the download site. Download it again.")


def matching_files(data: str, patterns: Sequence[str]) -> list[SourceFile]:
    """The files that the globs match, whatever their letter case, and all files in matching folders."""
    found: dict[str, SourceFile] = {}
    for pattern in patterns:
        is_absolute = "://" in pattern or pattern.startswith(("/", "~"))
        filesystem, root = url_to_fs(pattern if is_absolute else data)
        start, steps = (filesystem.root_marker, root) if is_absolute else (root, pattern)
        paths = _walk(filesystem, start, [step for step in steps.split("/") if step not in ("", ".")])
        files = [file for path in paths for file in _files_at(filesystem, path)]
        if not files:
            raise CrashlakeError(without_secrets(f"No file matches '{pattern}' in {data}. Is --data right?"))
        for file in files:
            name = file.name if is_absolute else posixpath.relpath(file.name, root)
            signature = f"{name}\t{file.size}\t{max(file.modified, _companions_modified(filesystem, file))}"
            found[file.address] = replace(file, name=name, signature=signature)
    return [found[address] for address in sorted(found)]


def _companions_modified(filesystem: Any, file: SourceFile) -> float:
    """A shapefile's attributes and coordinate system are in files of their own."""
    endings = (".dbf", ".DBF", ".prj", ".PRJ") if file.suffix == ".shp" else ()
    paths = filter(filesystem.exists, (file.name[:-4] + ending for ending in endings))
    return max((_modified(filesystem.info(path)) for path in paths), default=0.0)


def are_simulated(files: Sequence[SourceFile]) -> bool:
    """Whether `simulate` wrote any of them: it leaves a note in the folder."""
    local = [
        Path(file.address.removeprefix("file://")) for file in files if file.address.startswith("file://")
    ]
    return any(
        (folder / SIMULATION_NOTE).exists() for folder in {up for path in local for up in path.parents}
    )


def _walk(filesystem: Any, path: str, steps: list[str]) -> Iterator[str]:
    """A glob that ignores case, and lists only the folders that it must."""
    if not steps:
        yield path
        return
    step, *rest = steps
    if filesystem.exists(exact := posixpath.normpath(posixpath.join(path, step))):
        yield from _walk(filesystem, exact, rest)
    elif filesystem.isdir(path):
        if step == "**":
            yield from _walk(filesystem, path, rest)
        for child in filesystem.ls(path, detail=False):
            name = posixpath.basename(child.rstrip("/"))
            if fnmatchcase(name.lower(), step.lower()) and not _is_clutter(name):
                yield from _walk(filesystem, child, steps if step == "**" else rest)


def _files_at(filesystem: Any, path: str) -> list[SourceFile]:
    """The file at `path`, or all under that folder. A Delta table counts as one file."""
    inside = filesystem.find(path, detail=True) if filesystem.isdir(path) else {path: filesystem.info(path)}
    files: list[SourceFile] = []
    tables: dict[str, SourceFile] = {}
    for inner, info in sorted(inside.items()):
        name, is_log, _ = inner.partition("/_delta_log/")
        file = SourceFile(
            filesystem.unstrip_protocol(name), name, info["size"], _modified(info), is_table=bool(is_log)
        )
        if is_log:
            tables[name] = max(file, tables.get(name, file), key=lambda each: each.modified)
        elif not _is_clutter(inner[len(path) :]):
            files.append(file)
    within_tables = tuple(f"{name}/" for name in tables)
    return [*tables.values(), *(file for file in files if not file.name.startswith(within_tables))]


def _modified(info: dict[str, Any]) -> float:
    when = info.get("mtime") or info.get("LastModified") or info.get("last_modified") or 0.0
    return when.timestamp() if isinstance(when, datetime) else float(when)


def _is_clutter(path: str) -> bool:
    """What macOS, Office and Spark leave beside data."""
    return any(part.startswith((".", "~$")) or part in ("__MACOSX", "_SUCCESS") for part in path.split("/"))


def unzipped(file: SourceFile) -> Iterator[SourceFile]:
    """The files inside `file` if it is a zip, and otherwise the file itself."""
    if file.suffix != ".zip":
        yield file
        return
    if len(file.members) >= _MOST_NESTING:
        raise file.error(f"is nested in more than {_MOST_NESTING} zips. Unpack it first.")
    for entry in archive_entries(file):
        if not entry.is_dir() and not _is_clutter(entry.filename.removeprefix("./")):
            members = (*file.members, entry.filename)
            yield from unzipped(
                replace(file, name=f"{file.name}/{entry.filename}", size=entry.file_size, members=members)
            )


def archive_entries(file: SourceFile) -> list[zipfile.ZipInfo]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        entries = archive.infolist()
    file.refuse_expansion(sum(entry.file_size for entry in entries), file.size)
    if any(entry.flag_bits & 1 for entry in entries):
        raise file.error("is protected by a password. Unpack it first.")
    return entries


def oldest_first(files: Sequence[SourceFile]) -> list[SourceFile]:
    """By the date in their names if all have one, then by when they were changed, then by name."""
    all_stamped = all(file.stamp for file in files)
    return sorted(files, key=lambda file: (file.stamp if all_stamped else (), file.modified, file.name))
