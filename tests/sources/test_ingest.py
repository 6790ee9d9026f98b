"""The whole job on Spark: every row is accounted for, and the newest version of a record wins."""

import os

import pytest
from deltalake import DeltaTable

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.marks import Mark, marked

STUDY = """
sources:
  - files: "download*"
    max_reject_share: 0.5
    tables:
      crashes:
        columns:
          crash_id: Case
          crash_date: Day
          severity: {from: Worst, codes: {1: K, 2: A, 5: O}, missing: [9]}
          driver: {from: Driver, personal: true}
          hurt: {from: Hurt, type: int, outcome: true}
          is_anyone_hurt: {sql: hurt > 0}
      factors:
        parent: crashes
        stored: false
        key: [crash_id, factor]
        columns: {crash_id: Case, factor: Factor}
        parent_summaries:
          is_speeding: bool_or(factor = 'speed')
"""
OLD = {
    "crashes.csv": "Case,Day,Worst,Hurt,Driver\n"
    "01,2020-03-01,2,1,Ann Lee\n02,2020-04-01,7,0,Bo Ray\n03,someday,5,0,Cy Fox\n"
    "\n,2020-05-01,5,0,Di Poe\n04,2020-06-01,9,0,Ed Orr\n",
    "factors.csv": "Case,Factor\n01,speed\n01,fatigue\n02,speed\n02,drink\n99,speed\n",
}
NEW = {
    "crashes.csv": "Driver,Hurt,Worst,Day,Case\nAnn Lee,1,1,2020-03-01,01\nFay Wu,0,5,2021-01-05,05\n",
    "factors.csv": "Case,Factor\n01,fatigue\n",
    "contacts.csv": "Name,Phone\nAnn Lee,555-0100\n",
}


def write(folder, files, modified):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
        os.utime(folder / name, (modified, modified))


def rows(results, table, *columns):
    return sorted((tuple(row) for row in results.read(table).select(*columns).collect()), key=repr)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    # The older download has the later name, so that only its time can tell.
    write(folder / "download_b", OLD, 1e9)
    write(folder / "download_a", NEW, 1.5e9)
    return folder


@pytest.fixture(scope="module")
def results(run_study, data):
    return run_study(STUDY, data)


def test_the_newest_version_wins_and_takes_its_children_with_it(results):
    assert rows(results, "crashes", "crash_id", "year", "severity", "is_speeding") == [
        ("01", 2020, "K", False),
        ("02", 2020, None, True),
        ("04", 2020, None, None),
        ("05", 2021, "O", None),
    ]


def test_rows_read_are_loaded_rejected_or_superseded(results):
    counts = ("rows_read", "rows_loaded", "rows_rejected", "rows_superseded")
    assert rows(results, "source_files", "source_file", *counts) == [
        ("download_a/contacts.csv", None, None, None, None),
        ("download_a/crashes.csv", 2, 2, 0, 0),
        ("download_a/factors.csv", 1, 1, 0, 0),
        ("download_b/crashes.csv", 5, 2, 2, 1),
        ("download_b/factors.csv", 5, 3, 0, 2),
    ]


def test_rejects_have_their_file_row_and_reason(results):
    assert rows(results, "rejected_rows", "source_file", "source_row", "reason") == [
        ("download_b/crashes.csv", 4, "Day is not a date"),
        ("download_b/crashes.csv", 6, "has no crash_id"),
    ]


def test_quality_counts_nulls_unlisted_codes_orphans_and_duplicates(results):
    quality = {
        (row.source_table, row.year, row.column_name): row for row in results.read("data_quality").collect()
    }
    severity = quality["crashes", 2020, "severity"]
    assert (severity.rows, severity.nulls, severity.unlisted_code_rows, severity.unlisted_codes) == (
        3,
        2,
        1,
        ["7"],
    )
    assert quality["crashes", 2020, "crash_id"].duplicates == 1
    assert quality["factors", None, "crash_id"].orphans == 1


def test_outcome_marks_survive_delta_and_pass_to_derived_columns(results):
    assert set(marked(results.read("crashes"), Mark.OUTCOME)) == {"severity", "hurt", "is_anyone_hurt"}


def test_delta_rs_reads_every_table_and_none_holds_a_name(results):
    for table in results.names:
        stored = DeltaTable(f"{results.warehouse.location}/{table}").to_pyarrow_table()
        assert stored.num_rows > 0
        assert not any(name in str(stored.to_pylist()) for name in ("Ann Lee", "Cy Fox", "Di Poe"))


def test_rows_are_not_lost_when_a_downloads_files_differ_in_age(run_study, tmp_path):
    write(tmp_path / "download_a", NEW, 1.5e9)
    write(tmp_path / "download_b", OLD, 1e9)
    os.utime(tmp_path / "download_b" / "factors.csv", (2e9, 2e9))
    assert ("01", False) in rows(run_study(STUDY, tmp_path), "crashes", "crash_id", "is_speeding")


def test_too_many_rejects_leave_the_old_tables_standing(run_study, data, results):
    with pytest.raises(CrashlakeError, match=r"download_b/crashes.csv: 2 of 5 rows would be rejected"):
        run_study(
            STUDY, data, warehouse=results.warehouse.location, changes=["sources.0.max_reject_share=0.1"]
        )
    assert DeltaTable(f"{results.warehouse.location}/crashes").version() == 0


def test_ids_that_start_again_each_year_are_not_taken_for_corrections(run_study, tmp_path):
    for year in (2020, 2021):
        (tmp_path / f"{year}.csv").write_text(
            "id,year\n" + "".join(f"{number},{year}\n" for number in range(9))
        )
    study = "sources:\n  - {files: '*.csv', tables: {crashes: {columns: {crash_id: id, year: year}}}}"
    with pytest.raises(CrashlakeError, match="ids start again each year"):
        run_study(study, tmp_path)


def test_a_misspelt_column_in_an_expression_stops_the_run_before_it_reads(run_study, data):
    with pytest.raises(
        CrashlakeError, match=r"crashes.columns.is_anyone_hurt: unknown column 'hurtt'.*'hurt'"
    ):
        run_study(STUDY.replace("hurt > 0", "hurtt > 0"), data)


def test_an_error_on_an_executor_reaches_the_user_as_its_message(run_study, tmp_path):
    (tmp_path / "crashes.csv").write_text("id,road\n" + "1,Main Street\n" * 200_000 + '2,"Elm\n3,Oak\n')
    with pytest.raises(CrashlakeError, match=r"^crashes.csv has an unclosed or stray quote"):
        run_study("sources:\n  - {files: '*.csv', tables: {crashes: {columns: {crash_id: id}}}}", tmp_path)


def test_delta_folders_and_catalog_tables_are_sources(spark, run_study, tmp_path):
    table = spark.sql("SELECT 7 AS `Case`, DATE '2020-03-01' AS Day, 'Fatal' AS Worst")
    table.write.format("delta").save(str(tmp_path / "lake" / "crashes"))
    table.createOrReplaceTempView("agency_crashes")
    mapping = "tables: {crashes: {columns: {crash_id: Case, crash_date: Day, severity: Worst}}}"
    study = f"sources:\n  - {{files: lake, {mapping}}}\n  - {{name: other, catalog_table: agency_crashes, {mapping}}}"
    results = run_study(study, tmp_path)
    for name in ("crashes", "other_crashes"):
        assert rows(results, name, "crash_id", "year", "severity") == [("7", 2020, "K")]
