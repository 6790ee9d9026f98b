"""Account for every row: what became of each file's records, and how complete each column is."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import to_arrow
from crashlake.sources.loading import IGNORED, LOADED, REJECTED, SUPERSEDED, Piece, literals
from crashlake.sources.plan import Part
from crashlake.sources.records import MOST_CODES_LISTED, count_unlisted, refuse_mostly_unlisted
from crashlake.sources.tables import DATA_QUALITY

_COUNTED = {LOADED: "rows_loaded", REJECTED: "rows_rejected", SUPERSEDED: "rows_superseded"}
_SUMMED = ["rows", "nulls", "unlisted_code_rows", "orphans", "duplicates"]


@dataclass(frozen=True)
class Link:
    """The loaded records of the table that a part's rows point to."""

    records: DataFrame
    key: list[str]
    part: Part


class Tally:
    """One pass over a part's records, counted by piece, year and status."""

    def __init__(self, part: Part, pieces: list[Piece], records: DataFrame, link: Link | None) -> None:
        self.part, self.pieces, self.records = part, pieces, records
        self.link_key = link.key if link else []
        self.columns = [
            name
            for name in part.mapping.columns
            if not name.startswith("_") and name not in ("layer", "extent")
        ]
        self.groups = to_arrow(self._counts(link)).to_pandas()
        self.groups["file"] = self.groups["_piece"].map(lambda number: pieces[number].file_number)

    def _counts(self, link: Link | None) -> DataFrame:
        own_year = _year(self.part)
        rows = self.records.select(
            *self.link_key,
            *("_piece", "_row", "_status", "_reason", "_unlisted", "_is_collision"),
            own_year.alias("_year"),
            *(F.col(name).isNull().alias(f"_null_{name}") for name in self.columns),
        )
        is_orphan, linked_year = F.lit(False), F.col("_year")
        if link:
            year = _year(link.part) if link.part.name == self.part.mapping.parent else F.lit(None).cast("int")
            found = link.records.select(*link.key, year.alias("_linked_year"), F.lit(True).alias("_is_found"))
            rows = rows.join(found, link.key, "left")
            rows = rows.withColumn("_year", F.coalesce("_year", "_linked_year"))
            is_orphan, linked_year = F.col("_is_found").isNull(), F.col("_linked_year")
        return rows.groupBy("_piece", "_year", "_status", "_reason", "_unlisted").agg(
            F.count("*").alias("rows"),
            F.max("_row").alias("last_row"),
            F.min(F.least("_year", linked_year)).alias("first_year"),
            F.max(F.greatest("_year", linked_year)).alias("last_year"),
            F.count_if(is_orphan).alias("orphans"),
            F.count_if("_is_collision").alias("collisions"),
            *(F.count_if(f"_null_{name}").alias(f"_null_{name}") for name in self.columns),
        )

    def count(self, status: int) -> int:
        return int(self.groups.loc[self.groups["_status"] == status, "rows"].sum())

    @cached_property
    def files(self) -> pd.DataFrame:
        """Rows of `source_files`."""
        files = pd.DataFrame({"source_file": [each.file.name for each in self.part.inputs]})
        files["source_table"] = self.part.label
        for status, name in _COUNTED.items():
            rows = self.groups[self.groups["_status"] == status].groupby("file")["rows"].sum()
            files[name] = rows.reindex(files.index, fill_value=0)
        files["rows_read"] = files[list(_COUNTED.values())].sum(axis=1)
        years = self._readable().groupby("file")
        has_years = years["_year"].count() == years.size()
        files["first_year"] = years["first_year"].min().where(has_years).astype(float)
        files["last_year"] = years["last_year"].max().where(has_years).astype(float)
        return files

    def _readable(self) -> pd.DataFrame:
        """The groups of rows that could be read."""
        return self.groups[self.groups["_status"].isin([LOADED, SUPERSEDED])]

    def refuse_if_unfit(self) -> None:
        """Stop before anything is written if a file, or the mapping, is plainly wrong."""
        limit, label = self.part.source.max_reject_share, self.part.label
        for number, file in self.files[
            self.files["rows_rejected"] > limit * self.files["rows_read"]
        ].iterrows():
            rejects = self.groups[(self.groups["file"] == number) & (self.groups["_status"] == REJECTED)]
            reason = rejects.groupby("_reason")["rows"].sum().idxmax()
            example = rejects[rejects["_reason"] == reason].iloc[0]
            raise CrashlakeError(
                f"{file['source_file']}: {file['rows_rejected']:,} of {file['rows_read']:,} rows would be "
                f"rejected, over the source's max_reject_share of {limit:g}. The commonest reason, as in row "
                f"{self._offsets()[example['_piece']] + example['last_row']}: {reason}."
            )
        records = self.groups.loc[self.groups["_status"] != IGNORED, "rows"].sum()
        if not records and self.part.mapping.stored:
            raise self.part.inputs[0].file.error("has a header but no rows.")
        if (collisions := self.groups["collisions"].sum()) > max(limit * records, 1):
            raise CrashlakeError(
                f"{label}: {collisions:,} records share their {', '.join(self.part.mapping.key or ())} with a record "
                "of another year. If ids start again each year, build the id from the year and the number with `sql`."
            )
        refuse_mostly_unlisted(self.unlisted(), self.count(LOADED), self.part.mapping, label)

    def unlisted(self, groups: pd.DataFrame | None = None) -> dict[str, Counter[str]]:
        """For each column, the loaded rows that have each code that is not in its list."""
        groups = self.groups if groups is None else groups
        groups = groups[(groups["_status"] == LOADED) & groups["_unlisted"].notna()]
        return count_unlisted(zip(groups["_unlisted"], groups["rows"], strict=True))

    def quality(self) -> pd.DataFrame:
        """Rows of `data_quality`."""
        rows = []
        for year, groups in self._readable().groupby("_year", dropna=False):
            totals = groups[groups["_status"] == LOADED].sum(numeric_only=True)
            duplicates = int(groups.loc[groups["_status"] == SUPERSEDED, "rows"].sum())
            unlisted = self.unlisted(groups)
            rows += [
                {
                    "source_table": self.part.label,
                    "year": year,
                    "column_name": name,
                    "rows": int(totals["rows"]),
                    "nulls": int(totals[f"_null_{name}"]) if name in self.columns else None,
                    "unlisted_code_rows": unlisted[name].total(),
                    "unlisted_codes": sorted(unlisted[name])[:MOST_CODES_LISTED],
                    "orphans": int(totals["orphans"]) if name in self.link_key else None,
                    "duplicates": duplicates if name in (self.part.mapping.key or ()) else None,
                }
                for name in dict.fromkeys([*self.columns, *unlisted])
            ]
        quality = pd.DataFrame(rows, columns=[column.name for column in DATA_QUALITY.columns])
        return quality.astype(dict.fromkeys(["year", *_SUMMED], float))

    def rejects(self) -> DataFrame:
        """Rows of `rejected_rows`."""
        offsets = literals(list(map(str, self._offsets()))).cast("array<bigint>")
        return self.records.where(F.col("_status") == REJECTED).select(
            "source_file",
            (F.col("_row") + offsets[F.col("_piece")]).alias("source_row"),
            F.lit(self.part.label).alias("source_table"),
            F.col("_reason").alias("reason"),
            F.col("_record").alias("record"),
        )

    def _offsets(self) -> list[int]:
        """For each piece, the rows of its file that come before it."""
        lengths = self.groups.groupby("_piece")["last_row"].max().to_dict()
        offsets, rows_so_far = [], dict[int, int]()
        for piece in self.pieces:
            header_rows = piece.input.reader.header_rows if piece.input.reader else 0
            offsets.append(rows_so_far.get(piece.file_number, header_rows))
            rows_so_far[piece.file_number] = offsets[-1] + lengths.get(piece.number, 0)
        return offsets


def added_up(qualities: list[pd.DataFrame]) -> pd.DataFrame:
    """`data_quality`, from its rows for several sets of files."""
    groups = pd.concat(qualities).groupby(["source_table", "year", "column_name"], dropna=False, sort=False)
    codes = groups["unlisted_codes"].agg(lambda lists: sorted(set().union(*lists))[:MOST_CODES_LISTED])
    return groups[_SUMMED].sum(min_count=1).assign(unlisted_codes=codes).reset_index()


def _year(part: Part) -> Column:
    columns = part.mapping.columns
    if year := next((name for name in ("year", "_year") if name in columns), None):
        return F.col(year).cast("int")
    dated = next((name for name in ("crash_date", "inspection_date", "valid_from") if name in columns), None)
    return F.year(dated) if dated else F.lit(None).cast("int")
