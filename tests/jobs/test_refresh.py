"""A refresh reads only what changed, and its tables equal those of a rebuild from nothing."""

import os
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from deltalake import DeltaTable

from crashlake.jobs.runner import open_results, run_jobs
from crashlake.lake import upkeep
from crashlake.lake.errors import CrashlakeError
from crashlake.study import load_study

STUDY = """
sources:
  - files: "*.csv"
    max_reject_share: 0.5
    tables:
      crashes:
        columns: {crash_id: id, route_id: road, milepoint: mile, year: , light: {codes: {1: day}}}
      vehicles:
        parent: crashes
        columns: {crash_id: id, vehicle_number: unit, make: }
      traffic:
        into: road_layers
        columns: {route_id: road, begin_milepoint: start, end_milepoint: end, aadt: }
locate:
"""
TABLES = (
    "crashes",
    "vehicles",
    "located_crashes",
    "source_files",
    "rejected_rows",
    "data_quality",
)


def deliver(folder, month, ids, mile=0.5):
    """A month's download, whose last crash is unreadable and whose first has an unlisted code."""
    crashes = [f"{number},A,{mile},2020,{1 if number != ids[0] else month + 1}" for number in ids]
    files = {
        "crashes": ["id,road,mile,year,light", *crashes, f"x{month},A,far,2020,1"],
        "vehicles": ["id,unit,make", *(f"{number},1,Make{month}" for number in ids)],
    }
    for name, lines in files.items():
        (folder / f"{name}_2020-{month:02}.csv").write_text("\n".join(lines) + "\n")


def contents(results):
    return {table: sorted(map(repr, results.read(table).collect())) for table in TABLES}


def write_first_delivery(folder):
    (folder / "study.yml").write_text(STUDY)
    (folder / "traffic.csv").write_text("road,start,end,aadt\nA,0,1,900\nA,1,2,700\n")
    deliver(folder, 1, range(10))
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_first_delivery(tmp_path)


@pytest.fixture
def refresh(run_study, folder):
    return lambda **options: run_study(folder / "study.yml", warehouse=folder / "warehouse", **options)


@pytest.mark.slow
def test_new_records_are_appended_even_over_a_killed_runs_rows(spark, run_study, refresh, folder):
    first = refresh()
    first.read("crashes").limit(2).write.format("delta").mode("append").save(
        str(folder / "warehouse/crashes")
    )
    deliver(folder, 2, range(10, 14))
    study = load_study(folder / "study.yml", warehouse=str(folder / "warehouse"))
    assert [outcome.messages for outcome in run_jobs(study, spark=spark, dry_run=True)] == [
        ["Because crashes_2020-02.csv and vehicles_2020-02.csv came, went or changed."],
        ["Because crashes and road_layers may change."],
    ]

    results = refresh()
    ingest, locate = results.log.published["ingest"], results.log.published["locate"]
    assert set(ingest.appended_files) == {"crashes", "vehicles"}
    assert (ingest.row_counts["crashes"], ingest.output_versions["road_layers"]) == (14, 0)
    assert (set(locate.appended_files), locate.output_versions["road_segments"]) == ({"located_crashes"}, 0)
    assert contents(results) == contents(run_study(folder / "study.yml"))
    assert open_results(study, spark, first.log.history[0].run_id).read("located_crashes").count() == 10


@pytest.mark.slow
def test_corrections_replace_records_and_withdrawn_files_take_theirs_away(run_study, refresh, folder):
    before = contents(refresh())
    deliver(folder, 2, range(8, 12), mile=1.5)
    corrected = refresh()
    assert corrected.read("located_crashes").where("aadt = 700").count() == 4
    assert contents(corrected) == contents(run_study(folder / "study.yml"))
    for path in folder.glob("*2020-02.csv"):
        path.unlink()
    assert contents(refresh()) == before


def deliver_year(folder, year, ids, mile=0.5):
    crashes = [f"{year}-{number},A,{mile},{year},{1 if number != 3 else mile}" for number in ids]
    (folder / f"crashes_{year}.csv").write_text(
        "\n".join(["id,road,mile,year,light", *crashes, "x,A,far,,1"])
    )
    vehicles = [f"{year}-{number},1,Make{mile}" for number in ids]
    (folder / f"vehicles_{year}.csv").write_text("\n".join(["id,unit,make", *vehicles]))


@contextmanager
def unreadable(path):
    """The file keeps its size and time, so only a run that opens its rows can tell."""
    content, status = path.read_bytes(), path.stat()

    def write(text):
        path.write_bytes(text)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    write(content.replace(b"A,0.5", b"A,???"))
    yield
    write(content)


@pytest.mark.slow
def test_a_corrected_or_withdrawn_year_leaves_the_other_years_unread(run_study, refresh, folder):
    deliver_year(folder, 2021, range(1, 6))
    deliver_year(folder, 2022, range(1, 4))
    refresh()

    deliver_year(folder, 2021, range(3, 8), mile=1.5)
    for path in folder.glob("*2022.csv"):
        path.unlink()
    with unreadable(folder / "crashes_2020-01.csv"):
        corrected = refresh()
    assert corrected.read("located_crashes").where("aadt = 700").count() == 5
    assert contents(corrected) == contents(run_study(folder / "study.yml"))

    # Its vehicles' file has not changed, but one of them is now an orphan.
    path = folder / "crashes_2021.csv"
    path.write_text(path.read_text().replace("2021-3,", "2021-30,"))
    assert contents(refresh()) == contents(run_study(folder / "study.yml"))


@pytest.mark.slow
def test_new_rows_inherit_from_an_unchanged_lookup_table(run_study, tmp_path):
    study = """
    sources:
      - files: "*.csv"
        tables:
          crashes: {columns: {crash_id: id, county: , year: }, inherits: counties}
          counties: {key: county, columns: {county: name, district: }}
    """
    (tmp_path / "counties.csv").write_text("name,district\nAdair,South\n")
    for year in (2020, 2021):
        (tmp_path / f"crashes_{year}.csv").write_text(f"id,county,year\n{year},Adair,{year}\n")
        results = run_study(study, data=tmp_path, warehouse=tmp_path / "warehouse")
    assert [row.district for row in results.read("crashes").collect()] == ["South", "South"]


@pytest.mark.slow
def test_a_table_whose_files_are_all_withdrawn_is_emptied(refresh, folder):
    refresh(jobs=["ingest"])
    (folder / "vehicles_2020-01.csv").unlink()
    assert not refresh(jobs=["ingest"], force=True).has("vehicles")
    assert DeltaTable(str(folder / "warehouse/vehicles")).to_pyarrow_table().num_rows == 0


def test_a_much_smaller_source_stops_the_run_until_it_is_forced(refresh, folder):
    refresh(jobs=["ingest"])
    deliver(folder, 1, range(3))
    with pytest.raises(CrashlakeError, match="crashes now hold 3 rows, and held 10"):
        refresh(jobs=["ingest"])
    assert DeltaTable(str(folder / "warehouse/crashes")).version() == 0
    assert refresh(jobs=["ingest"], force=True).read("crashes").count() == 3


@pytest.mark.slow
def test_old_results_outlive_keep_days_a_killed_write_and_upkeep(spark, refresh, folder):
    results = refresh(jobs=["ingest"], changes=["keep_days=7"])
    spark.range(1).write.format("delta").mode("overwrite").option("overwriteSchema", True).save(
        str(folder / "warehouse/crashes")
    )
    for path in (folder / "warehouse").rglob("*"):
        os.utime(path, (1e9, 1e9))
    results.log.history[0].started_at = datetime.now() - timedelta(days=900)
    upkeep.keep_up(results.log, "later")

    operations = {
        table: next(iter(DeltaTable(str(folder / "warehouse" / table)).history(1)))["operation"]
        for table in TABLES[:2]
    }
    assert operations == {"crashes": "WRITE", "vehicles": "VACUUM END"}
    study = load_study(folder / "study.yml", warehouse=str(folder / "warehouse"))
    assert open_results(study, spark).read("crashes").select("crash_id").distinct().count() == 10


@pytest.mark.slow
def test_the_report_refuses_tables_of_two_runs(refresh, folder):
    refresh()
    deliver(folder, 2, range(10, 14))
    refresh(jobs=["ingest"])
    with pytest.raises(CrashlakeError, match="results of locate are older than crashes"):
        refresh(jobs=["report"])
