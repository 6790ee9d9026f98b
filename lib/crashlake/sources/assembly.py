"""Put the loaded records of all parts together as warehouse tables."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import expression
from crashlake.lake.rows import derive, inherited_marks, join_by_key
from crashlake.lake.table import Table
from crashlake.sources.plan import Part, Plan
from crashlake.sources.tables import DATA_TABLES, ROAD_LAYERS

RowsOf = Callable[[Part], DataFrame]


def assemble(plan: Plan, rows_of: RowsOf) -> dict[Table, DataFrame]:
    """Each table that some file fills. `rows_of` gives a part's loaded records."""
    groups: dict[Table, list[Part]] = defaultdict(list)
    for part in plan.parts:
        if part.inputs and part.mapping.stored:
            groups[table_of(part)].append(part)
    tables = {}
    for table, parts in groups.items():
        frames = [_without_helpers(_joined(plan, part, rows_of)) for part in parts]
        tables[table] = _stacked(parts, frames) if parts[0].mapping.is_layer else _side_by_side(table, frames)
    return tables


def table_of(part: Part) -> Table:
    into = str(part.mapping.into)
    key = () if part.mapping.repeats else part.mapping.key or ()
    table = DATA_TABLES.get(into) or Table(into, f"One record of the source's {into} files.", key)
    if not set(key or ["no key"]) <= set(table.key):
        table = Table(table.name, table.grain, key if table.key else (), table.columns)
    return table.prefixed(part.source.name)


def _joined(plan: Plan, part: Part, rows_of: RowsOf) -> DataFrame:
    """A part's rows with the summaries of its children and the columns that it inherits; never more rows."""
    frame, key = rows_of(part), list(part.mapping.key or ())
    for name, mapping in part.source.tables.items():
        if mapping.parent_summaries and mapping.parent == part.name:
            frame = join_by_key(frame, _summarised(plan.relative(part, name), key, rows_of), key)
    for name in part.mapping.inherits:
        other = plan.relative(part, name)
        frame = join_by_key(frame, _without_helpers(_joined(plan, other, rows_of)), shared_key(part, other))
    for name, sql in part.mapping.derive_after_joins.items():
        frame = derive(frame, name, sql, f"{part.label}.derive_after_joins.{name}")
    return frame


def shared_key(part: Part, other: Part) -> list[str]:
    """The key of `other`, by which the rows of `part` point to it."""
    key = list(other.mapping.key or ())
    if not key or other.mapping.repeats or not set(key) <= set(part.mapping.columns):
        raise CrashlakeError(
            f"{part.label} points to {other.label}, so it needs that table's key: {', '.join(key)}."
        )
    return key


def _summarised(child: Part, key: list[str], rows_of: RowsOf) -> DataFrame:
    rows = rows_of(child)
    summaries = [
        expression(rows, sql, f"{child.label}.parent_summaries.{name}").alias(
            name, metadata=inherited_marks(rows, sql)
        )
        for name, sql in child.mapping.parent_summaries.items()
    ]
    return rows.groupBy(*key).agg(*summaries)


def _without_helpers(frame: DataFrame) -> DataFrame:
    return frame.drop(*(name for name in frame.columns if name.startswith("_")))


def _stacked(parts: list[Part], frames: list[DataFrame]) -> DataFrame:
    """All layers in one table. Each value column's metadata names the layers that supply it."""
    core = {column.name for column in ROAD_LAYERS.columns} | {"year"}
    metadata: dict[str, dict] = defaultdict(lambda: {"layers": []})
    for part, frame in zip(parts, frames, strict=True):
        for field in frame.schema:
            if field.name not in core:
                metadata[field.name] |= {
                    **field.metadata,
                    "layers": [*metadata[field.name]["layers"], part.name],
                }
    stack = reduce(lambda above, below: above.unionByName(below, allowMissingColumns=True), frames).drop(
        "year"
    )
    return stack.select(*(F.col(name).alias(name, metadata=metadata.get(name, {})) for name in stack.columns))


def _side_by_side(table: Table, frames: list[DataFrame]) -> DataFrame:
    def join(left: DataFrame, right: DataFrame) -> DataFrame:
        added = [name for name in right.columns if name not in left.columns]
        return left.join(right.select(*table.key, *added), list(table.key), "full")

    return reduce(join, frames)
