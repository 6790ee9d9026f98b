"""Load the parts of a plan as Spark frames, with the account of every row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from crashlake.lake.frames import keep
from crashlake.lake.table import Table
from crashlake.sources.assembly import assemble, shared_key, table_of
from crashlake.sources.loading import loaded, outdated_parents, pieces_of, read_records
from crashlake.sources.plan import Part, Plan
from crashlake.sources.quality import Link, Tally

_CONCURRENT_PARTS = 3
Stored = Callable[[Table], DataFrame | None]


class Ingestion:
    """Reads the files only when asked to `account`. For an increment, `stored` gives the tables so far."""

    def __init__(self, spark: SparkSession, plan: Plan, stored: Stored = lambda table: None) -> None:
        self.spark, self.plan, self.stored = spark, plan, stored
        self.tallies: list[Tally] = []
        self._records: dict[Part, DataFrame] = {}

    def empty_tables(self) -> dict[Table, DataFrame]:
        """The tables' columns, with every expression of every mapping checked."""
        for part in self.plan.parts:
            self._pointed_to(part)
        return self.tables()

    def account(self, progress: Callable[[str], None]) -> None:
        """Read every file, and raise if one is unfit."""
        waiting = [part for part in self.plan.parts if part.inputs]
        while waiting:
            # A part waits for the one that it points to, whose records it then finds kept.
            ready = [part for part in waiting if self._pointed_to(part) not in waiting] or waiting
            progress(f"reading {', '.join(part.label for part in ready)}")
            with ThreadPoolExecutor(_CONCURRENT_PARTS) as pool:
                self.tallies += pool.map(self._tally, ready)
            waiting = [part for part in waiting if part not in ready]

    def tables(self) -> dict[Table, DataFrame]:
        return assemble(self.plan, cache(self._loaded))

    def stands_apart(self) -> bool:
        """Whether this increment only adds: no record replaces a stored one, or belongs to one."""
        for tally in self.tallies:
            mapping = tally.part.mapping
            if mapping.parent and tally.groups["orphans"].any():
                return False
            has_new_parents_key = mapping.parent and set(tally.link_key) <= set(mapping.key or ())
            if (
                mapping.key
                and not has_new_parents_key
                and self._repeats_a_stored_key(tally.part, mapping.key)
            ):
                return False
        return True

    def _repeats_a_stored_key(self, part: Part, key: tuple[str, ...]) -> bool:
        stored = self.stored(table_of(part))
        if stored is None or not set(key) <= set(stored.columns):
            return True
        # As a struct, keys with a null part match one another.
        old, new = (rows.select(F.struct(*key).alias("key")) for rows in (stored, self._loaded(part)))
        return bool(old.join(new, "key", "left_semi").count())

    def _loaded(self, part: Part) -> DataFrame:
        return loaded(self._records[part] if part in self._records else read_records(self.spark, part, []))

    def _pointed_to(self, part: Part) -> Part | None:
        name = part.mapping.parent or part.mapping.refers_to
        if not name or not part.inputs:
            return None
        other = self.plan.relative(part, name)
        if not other.inputs and not part.mapping.stored:
            raise part.inputs[0].file.error(
                f"adds columns to {other.label}, but no file of that table was found."
            )
        shared_key(part, other)
        return other

    def _tally(self, part: Part) -> Tally:
        pieces = pieces_of(part)
        link = outdated = None
        if other := self._pointed_to(part):
            targets = self._loaded(other) if other in self._records else self.stored(table_of(other))
            link = None if targets is None else Link(targets, shared_key(part, other), other)
            if part.mapping.parent and other in self._records:
                outdated = outdated_parents(part, other, self._records[other])
        self._records[part] = keep(read_records(self.spark, part, pieces, outdated))
        tally = Tally(part, pieces, self._records[part], link)
        tally.refuse_if_unfit()
        return tally
