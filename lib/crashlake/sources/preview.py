"""Try a study's mappings on the first rows of its files, without Spark."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.words import listed
from crashlake.sources.plan import Input, Part, make_plan
from crashlake.sources.records import MOST_CODES_LISTED, NOT_A_RECORD, count_unlisted, refuse_mostly_unlisted
from crashlake.sources.settings import IngestSettings

_MOST_FILES_LISTED = 20


def preview(settings: IngestSettings) -> Iterator[str]:
    """Lines that say what each file is and what is wrong with it. Raises on what would stop a run."""
    plan = make_plan(settings)
    for part in plan.parts:
        tried = [list(_try_file(part, each)) for each in part.inputs]
        if len(tried) > _MOST_FILES_LISTED:
            faulty = [lines for lines in tried if lines[1:]]
            yield f"{len(tried):,} files: {part.label}, {len(faulty):,} with remarks."
            tried = faulty[:_MOST_FILES_LISTED]
        yield from chain.from_iterable(tried)
    if plan.skipped:
        yield f"Not read, as the source has no such table: {listed([file.name for file in plan.skipped])}."
    for file in plan.unopened:
        yield f"{file.name}: a table that only Spark can open; `run` checks it."
    yield "The study and the files' first rows are fit to run. `run` checks the SQL and the jobs' columns."


def _try_file(part: Part, each: Input) -> Iterator[str]:
    sample = each.sample()
    names = ["_reason", "_unlisted", "_row"]
    records = (
        each.binding.records(sample).select(names).to_pydict() if sample else {name: [] for name in names}
    )
    rows = [row for row, reason in enumerate(records["_reason"]) if reason != NOT_A_RECORD]
    if not rows and part.mapping.stored and len(part.inputs) == 1:
        raise each.file.error("has a header but no rows.")
    yield f"{each.file.name}: {part.label}, {len(rows):,} rows tried."

    present = {*each.binding.position_of, "geometry"}
    if absent := [name for name in part.mapping.read_columns if name not in present and name[0] != "_"]:
        yield f"  It lacks {listed(absent)}, which will be null."
    reasons = Counter(reason for row in rows if (reason := records["_reason"][row]))
    for reason, count in reasons.most_common():
        row = records["_row"][records["_reason"].index(reason)] + (
            each.reader.header_rows if each.reader else 0
        )
        problem = f"{count:,} of {len(rows):,} rows would be rejected, as in row {row}: {reason}."
        if reasons.total() > part.source.max_reject_share * len(rows):
            raise CrashlakeError(f"{each.file.name}: {problem}")
        yield f"  {problem}"
    unlisted = count_unlisted((notes, 1) for notes in records["_unlisted"] if notes)
    refuse_mostly_unlisted(unlisted, len(rows), part.mapping, part.label)
    for name, codes in unlisted.items():
        some = listed(sorted(codes), MOST_CODES_LISTED)
        yield f"  {name} has codes that are not in its list, and will be null: {some}."
