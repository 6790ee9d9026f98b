"""What was loaded, what was not, and what changed between years."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from crashlake.lake.words import counted, in_quotes, interval, label, listed, percent, plain, whole
from crashlake.report import data_plots
from crashlake.report.intervals import change_bounds
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

ROW_COUNTS = (
    Field("Read", "rows_read", whole),
    Field("Loaded", "rows_loaded", whole),
    Field("Rejected", "rows_rejected", whole),
    Field("Repeats or older versions", "rows_superseded", whole),
)
_TABLE = Field("Table", "source_table")
_NOTABLE_SHIFT = 0.2
_FEWEST_ROWS = 100


def describe(found: Gathered) -> Section:
    files, quality, rejects = found["source_files"], found["data_quality"], found["rejects"]
    tables = files.groupby("source_table", as_index=False)[[each.column for each in ROW_COUNTS]].sum()
    section = Section("Data", "What was read, what could not be used, and what changed from year to year.")
    section.findings += _account(files, rejects)
    reasons = [
        _TABLE,
        Field("Reason", "reason"),
        Field("Rows", "rows", whole),
        Field("First file", "source_file"),
    ]
    section.exhibits += [
        Listing("Rows by table", tables.sort_values("rows_read", ascending=False), [_TABLE, *ROW_COUNTS]),
        Listing(
            "Why rows were rejected",
            rejects,
            reasons,
            "The table rejected_rows has each one, with its row number.",
        ),
    ]
    if "years" in found.frames:
        for table, counts in found["years"].dropna(subset="year").groupby("table"):
            _add_years(section, counts, label(str(table)))
    _add_quality(section, quality)
    return section


def _account(files: pd.DataFrame, rejects: pd.DataFrame) -> Iterator[str]:
    read, loaded, rejected, superseded = (files[each.column].sum() for each in ROW_COUNTS)
    used = files["source_file"][files["source_table"].notna()].nunique()
    lost = [f"{whole(rejected)} could not be read and were rejected"] * bool(rejected)
    lost += [f"{whole(superseded)} were repeats or older versions"] * bool(superseded)
    source = f"{counted(read, 'row')} in {counted(used, 'file')}"
    yield (
        f"Of {source}, {whole(loaded)} were loaded; {listed(lost)}." if lost else f"All {source} were loaded."
    )
    if len(rejects):
        top = rejects.nlargest(1, "rows").iloc[0]
        yield (
            f"The commonest reason for rejection, in {counted(top['rows'], 'row')} of {top['source_table']}, "
            f"is {in_quotes(top['reason'])}."
        )
    if skipped := list(files["source_file"][files["source_table"].isna()]):
        yield f"Not read, as they fit none of the sources' tables: {listed(skipped, 3)}."


def _add_years(section: Section, counts: pd.DataFrame, name: str) -> None:
    if counts.empty:
        return
    counts = counts.assign(severe=counts["crashes"].where(counts["severity"].isin(["K", "A"]), 0))
    years = counts.groupby("year").agg(
        crashes=("crashes", "sum"),
        severe=("severe", "sum"),
        first=("first_month", "min"),
        last=("last_month", "max"),
    )
    is_partial = (years["first"] > 1) | (years["last"] < 12)
    caption = "By the worst injury in the crash."
    if is_partial.any():
        caption += (
            f" The records cover only part of {listed(f'{year:.0f}' for year in years.index[is_partial])}."
        )
    if counts["is_sampled"].any():
        caption += " These are unweighted counts of a survey's records, so they show no trend on the roads."
    elif len(full := years[~is_partial].tail(2)) > 1:
        section.findings.append(_change(full["crashes"], f"Recorded {name}"))
        if full["severe"].all():
            section.findings.append(_change(full["severe"], "The fatal and serious ones among them"))
    section.exhibits.append(
        Chart(f"Records of {name} by year", caption, partial(data_plots.crashes_by_year, counts))
    )


def _change(crashes: pd.Series, subject: str) -> str:
    (first_year, before), (last_year, after) = crashes.items()
    low, high = change_bounds(before, after)
    verdict = ", which chance alone could explain" if low <= 0 <= high else ""
    return (
        f"{subject} went from {whole(before)} in {first_year:.0f} to {whole(after)} in "
        f"{last_year:.0f}: a change of {percent(after / before - 1)} "
        f"({interval(low, high, percent)}){verdict}."
    )


def _add_quality(section: Section, quality: pd.DataFrame) -> None:
    shifts = _shifts(quality)
    if len(shifts):
        names = listed(map(in_quotes, shifts["column_name"].map(label).unique()), 3)
        section.cautions.append(
            f"Some columns are filled in far more often in one year than in another: {names}. A model can "
            "mistake a change of form or coding for a change on the roads."
        )
    column = Field("Column", "column_name")
    shift_fields = [
        Field("Fullest year", "best_year", plain),
        Field("Missing then", "least", percent),
        Field("Emptiest year", "worst_year", plain),
        Field("Missing then", "most", percent),
    ]
    counts = ["rows", "nulls", "unlisted_code_rows", "orphans"]
    columns = quality.groupby(["source_table", "column_name"], as_index=False)[counts].sum()
    columns["missing"] = columns["nulls"] / columns["rows"]
    flaws = [
        Field("Missing", "missing", percent),
        Field("Rows with an unlisted code", "unlisted_code_rows", whole),
        Field("Rows that point to nothing", "orphans", whole),
    ]
    years = quality.groupby(["source_table", "year"], as_index=False)[["rows"]].max()
    section.exhibits += [
        Listing("Columns that change between years", shifts, [_TABLE, column, *shift_fields], is_folded=True),
        Listing(
            "Rows by year",
            years,
            [_TABLE, Field("Year", "year", plain), Field("Loaded", "rows", whole)],
            is_folded=True,
        ),
        Listing("Completeness of each column", columns, [_TABLE, column, *flaws], is_folded=True),
    ]


def _shifts(quality: pd.DataFrame) -> pd.DataFrame:
    """The columns whose share of missing values differs most between two years."""
    rows = quality[quality["rows"] >= _FEWEST_ROWS].dropna(subset=["year", "nulls"])
    rows = rows.assign(missing=rows["nulls"] / rows["rows"]).sort_values(["missing", "year"])
    ends = rows.groupby(["source_table", "column_name"], as_index=False).agg(
        best_year=("year", "first"),
        least=("missing", "first"),
        worst_year=("year", "last"),
        most=("missing", "last"),
    )
    shift = (ends["most"] - ends["least"]).sort_values(ascending=False, kind="stable")
    return ends.loc[shift.index[shift >= _NOTABLE_SHIFT]]
