"""Load a study's sources as Spark frames, with the account of every row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from crashlake.lake.frames import keep
from crashlake.lake.table import Table
from crashlake.sources.assembly import assemble, shared_key
from crashlake.sources.loading import (
    REJECTED,
    loaded,
    open_table,
    pieces_of,
    read_records,
    supersede_with_parent,
)
from crashlake.sources.plan import Part, make_plan
from crashlake.sources.quality import Link, Tally
from crashlake.sources.settings import IngestSettings
from crashlake.sources.tables import DATA_QUALITY, REJECTED_ROWS, SOURCE_FILES

_CONCURRENT_PARTS = 3


class Ingestion:
    """Looks at the files' first rows when it is made; reads them whole only when asked to `account`."""

    def __init__(self, spark: SparkSession, settings: IngestSettings) -> None:
        self.spark = spark
        self.plan = make_plan(settings, lambda file: open_table(spark, file).columns)
        self.tallies: list[Tally] = []
        self._records: dict[int, DataFrame] = {}

    def empty_tables(self) -> dict[Table, DataFrame]:
        """The tables' columns, with every expression of every mapping checked."""
        for part in self.plan.parts:
            self._linked(part)
        return assemble(self.plan, lambda part: loaded(read_records(self.spark, part, [])))

    def account(self, progress: Callable[[str], None] = lambda doing: None) -> None:
        """Read every file, and raise if one is unfit."""
        waiting = [part for part in self.plan.parts if part.inputs]
        while waiting:
            # A part waits for the one that it points to, whose records it then finds kept.
            ready = [
                part for part in waiting if not any(self._linked(part) is other for other in waiting)
            ] or waiting
            progress(f"reading {', '.join(part.label for part in ready)}")
            with ThreadPoolExecutor(_CONCURRENT_PARTS) as pool:
                self.tallies += pool.map(self._tally, ready)
            waiting = [part for part in waiting if id(part) not in self._records]

    def tables(self) -> dict[Table, DataFrame]:
        return assemble(self.plan, self._loaded)

    def account_tables(self) -> dict[Table, DataFrame | pd.DataFrame]:
        files = [row for tally in self.tallies for row in tally.files()]
        files += [{"source_file": file.name} for file in self.plan.skipped]
        rejects = [tally.rejects() for tally in self.tallies if tally.count(REJECTED)]
        return {
            SOURCE_FILES: pd.DataFrame(files),
            DATA_QUALITY: pd.DataFrame([row for tally in self.tallies for row in tally.quality()]),
            REJECTED_ROWS: reduce(DataFrame.unionByName, rejects)
            if rejects
            else REJECTED_ROWS.empty(self.spark),
        }

    def _loaded(self, part: Part) -> DataFrame:
        return loaded(self._records[id(part)] if part.inputs else read_records(self.spark, part, []))

    def _linked(self, part: Part) -> Part | None:
        name = part.mapping.parent or part.mapping.refers_to
        other = self.plan.relative(part, name) if name and part.inputs else None
        if other and not other.inputs and not part.mapping.stored:
            raise part.inputs[0].file.error(
                f"adds columns to {other.label}, but no file of that table was found."
            )
        return other if other and other.inputs and shared_key(part, other) else None

    def _tally(self, part: Part) -> Tally:
        pieces = pieces_of(part)
        records, link = read_records(self.spark, part, pieces), None
        if (other := self._linked(part)) and id(other) in self._records:
            link = Link(self._loaded(other), shared_key(part, other), other)
            if part.mapping.parent:
                records = supersede_with_parent(records, part, self._records[id(other)], other)
        self._records[id(part)] = keep(records)
        tally = Tally(part, pieces, self._records[id(part)], link)
        tally.refuse_if_unfit()
        return tally
