"""Exported files, read back by other libraries."""

from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from crashlake.jobs.export import export_table
from crashlake.lake.errors import CrashlakeError

NOTES = ["=1+1", "{=SUM(1)}", "@cmd", "http://example.org", "007"]


@pytest.fixture(scope="module")
def rows(spark):
    values = [(note, -1.5, date(2024, 2, 29), ["a"]) for note in NOTES]
    return spark.createDataFrame(values, "note string, change double, day date, tags array<string>")


def test_a_workbook_has_text_numbers_and_dates_but_no_formula(rows, tmp_path):
    assert export_table(rows, tmp_path / "a.xlsx") == len(NOTES)
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert list(sheet.values)[1:] == [(note, -1.5, datetime(2024, 2, 29), '["a"]') for note in NOTES]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_parquet_keeps_every_value_as_it_is(rows, tmp_path):
    export_table(rows, tmp_path / "a.parquet")
    assert list(pd.read_parquet(tmp_path / "a.parquet")["note"]) == NOTES


def test_a_text_too_long_for_excel_is_refused_and_leaves_no_file(rows, tmp_path):
    with pytest.raises(CrashlakeError, match="Row 1 has a text of over 32,767"):
        export_table(rows.selectExpr("repeat('x', 40000) AS story", "change"), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())
