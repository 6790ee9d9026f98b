"""Reads files as `ingest` does, up to the point where Spark takes over."""

from crashlake.sources.loading import pieces_of
from crashlake.sources.plan import make_plan
from crashlake.sources.records import NOT_A_RECORD
from crashlake.sources.settings import IngestSettings

CRASH_COLUMNS = {
    "crash_id": "Case No",
    "route_id": {"from": "Route", "digits": 3},
    "milepoint": "Milepost",
    "crash_date": "Date",
    "hour": {"from": "Time", "type": "clock"},
    "severity": {"from": "Injury", "codes": {"01": "K", "02": "A", "05": "O"}, "missing": ["09"]},
    "is_wet": "Wet",
    "narrative": "Story",
}


def records(folder, source=None, **changes):
    """Every record of the folder's files, by table."""
    source = {"files": "*", **(source or {"tables": {"crashes": {"columns": CRASH_COLUMNS}}}), **changes}
    plan = make_plan(IngestSettings(data=str(folder), sources=[source]))
    return {
        part.name: [
            row
            for piece in pieces_of(part)
            for batch in piece.read()
            for row in batch.sort_by("_row").to_pylist()
            if row["_reason"] != NOT_A_RECORD
        ]
        for part in plan.parts
        if part.inputs
    }


def values(rows):
    return [
        {name: value for name, value in row.items() if name == "_reason" or name[0] != "_"} for row in rows
    ]
