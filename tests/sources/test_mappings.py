"""Mappings as people write them, and downloads with more in them than a format reads."""

from decimal import Decimal
from unittest import mock

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.yaml_file import parse_yaml
from crashlake.sources import settings
from crashlake.sources.plan import make_plan
from crashlake.sources.preview import preview
from crashlake.sources.settings import IngestSettings
from crashlake.study import Study
from tests.sources.reading import records


def read_column(folder, name, mapping, cells):
    lines = [f'{number},"{cell}"' for number, cell in enumerate(cells, 1)]
    (folder / "a.csv").write_text("\n".join(["id,x", *lines]) + "\n")
    columns = {"crash_id": "id", name: {"from": "x", **parse_yaml(mapping, "mapping")}}
    rows = records(folder, {"tables": {"crashes": {"columns": columns}}})["crashes"]
    return [row["_reason"] or row[name] for row in rows]


@pytest.mark.parametrize(
    ("name", "mapping", "cells", "expected"),
    [
        ("severity", "{}", ["None", "Fatal", "possible injury"], ["O", "K", "C"]),
        ("aadt", "{missing: [9, 9999, -99]}", ["9,999", "9,000", "-99.0", "09"], [None, 9000, None, None]),
        ("hour", "{type: clock}", ["4:30 p.m.", "4:30P", "4:30\u202fPM", "12:05 a.m."], [16, 16, 16, 0]),
        ("hour", "{}", ["14", "1430"], [14, "x is not from 0 to 24"]),
        ("age", "{codes: {16-20: teen, N/A: none}}", ["16-20", "17", "N/A"], ["teen", "teen", "none"]),
        (
            "dot_number",
            "{}",
            ["1.926.619", "1\u00a0926\u00a0619", "NaN", "0017.0"],
            ["1926619", "1926619", None, "17"],
        ),
        ("longitude", "{}", ["(83.5)", "83.5-", "8-3"], [-83.5, -83.5, "x is not a number"]),
        ("year", "{}", ["06", "99", "2021", "21021"], [2006, 1999, 2021, "x is not from 1900 to 2100"]),
        ("crash_date", "{missing: [0000-00-00]}", ["0000-00-00"], [None]),
    ],
)
def test_values(tmp_path, name, mapping, cells, expected):
    assert read_column(tmp_path, name, mapping, cells) == expected


def test_files_are_listed_once_for_each_run_of_a_study(tmp_path):
    source = {"files": "*.csv", "tables": {"crashes": {"columns": {"crash_id": "id"}}}}
    study = Study.model_validate({"data": str(tmp_path), "sources": [source]})
    for count in (1, 2):
        (tmp_path / f"{count}.csv").write_text(f"id\n{count}\n")
        with mock.patch.object(settings, "matching_files", wraps=settings.matching_files) as listing:
            [(_, ingest)] = study.sections(["ingest"])
            assert ingest.is_small()
            assert "listings" not in ingest.recorded()
            assert len(ingest.outside_inputs()) == len(make_plan(ingest).parts[0].inputs) == count
        assert listing.call_count == 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3,66", "17.387"], [3.66, 17387]),
        ([3.66, 17.387], [3.66, 17.387]),
        (["3,66", 17.387], [None, 17.387]),
    ],
)
def test_a_workbook_may_hold_decimal_commas_as_text(tmp_path, cells, expected):
    book = openpyxl.Workbook()
    for row in [("id", "aadt"), *enumerate(cells)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    rows = records(tmp_path, {"tables": {"crashes": {"columns": {"crash_id": "id", "aadt": None}}}})[
        "crashes"
    ]
    assert [row["aadt"] for row in rows] == expected


def test_check_sums_up_many_files_and_names_the_faulty(tmp_path):
    for number in range(30):
        (tmp_path / f"{number}.csv").write_text(f"id,lanes\n{number},2\n" + ",4\n" * (number == 7))
    table = {"columns": {"crash_id": "id", "lanes": None}}
    source = {"files": "*", "max_reject_share": 0.5, "tables": {"crashes": table}}
    assert list(preview(IngestSettings(data=str(tmp_path), sources=[source])))[:-1] == [
        "30 files: crashes, 1 with remarks.",
        "7.csv: crashes, 2 rows tried.",
        "  1 of 2 rows would be rejected, as in row 3: has no crash_id.",
    ]


def test_bare_hours_are_not_taken_for_times(tmp_path):
    with pytest.raises(CrashlakeError, match="holds hours"):
        read_column(tmp_path, "hour", "{type: clock}", ["7", "14", "23"])


def test_a_databases_decimal_ids_stay_whole(tmp_path):
    pq.write_table(pa.table({"id": pa.array([Decimal(120)], pa.decimal128(38, 10))}), tmp_path / "a.parquet")
    rows = records(tmp_path, {"tables": {"crashes": {"columns": {"crash_id": "id"}}}})["crashes"]
    assert rows[0]["crash_id"] == "120"


def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path):
    (tmp_path / "a.csv").write_text('id,road,aadt,lanes\n1,"BIG ROAD,5,2\n2,ELM,6,2\n3,PIPE 6",7,2\n')
    with pytest.raises(CrashlakeError, match="stray quote"):
        records(tmp_path, {"tables": {"crashes": {"columns": {"crash_id": "id"}}}})


@pytest.mark.parametrize(
    ("format", "read", "others"),
    [
        (
            "fars",
            {"ACCIDENT.CSV": "ST_CASE,YEAR,FATALS,HOUR", "vehicle.csv": "ST_CASE,VEH_NO,BODY_TYP,NUMOCCS"},
            {
                "ACC_AUX.CSV": "ST_CASE,YEAR,FATALS,A_RU",
                "vehiclesf.csv": "ST_CASE,VEH_NO,VEHICLESF",
                "a.sas7bdat": "x",
            },
        ),
        (
            "ciss",
            {"EJECT.csv": "CASEID,VEHNO,OCCNO,EJECTTYPE"},
            {"INJURY.csv": "CASEID,VEHNO,OCCNO,AIS", "notes.txt": ""},
        ),
        (
            "kentucky_his",
            {"SL.csv": "RT_UNIQUE,BEGIN_MP,END_MP,SPEEDLIM"},
            {"Shoulders.csv": "RT_UNIQUE,BEGIN_MP,END_MP,SHLDWID"},
        ),
    ],
)
def test_the_other_files_of_a_download_are_listed_and_left(tmp_path, format, read, others):
    for name, header in (read | others).items():
        (tmp_path / name).write_text(header and header + "\n")
    plan = make_plan(IngestSettings(data=str(tmp_path), sources=[{"format": format, "files": "*"}]))
    assert {each.file.name for part in plan.parts for each in part.inputs} == set(read)
    assert {file.name for file in plan.skipped} == set(others)
