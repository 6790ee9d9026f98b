"""Publishing, skipping and refusing, on a two-job study."""

import json
from datetime import datetime, timedelta

import pytest
from deltalake import DeltaTable

from crashlake.jobs import locate
from crashlake.jobs.export import export_table, select_table
from crashlake.jobs.planning import Step
from crashlake.jobs.runner import open_results, run_jobs
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.runs import Run
from crashlake.lake.settings import JobSettings
from crashlake.lake.warehouse import FORMAT_VERSION, Warehouse
from crashlake.roads.tables import LOCATED_CRASHES
from crashlake.study import load_study

STUDY = """
sources:
  - files: "*.csv"
    tables:
      crashes:
        columns: {crash_id: id, route_id: road, milepoint: mile, crash_date: day, note: }
      traffic:
        into: road_layers
        columns: {route_id: road, begin_milepoint: start, end_milepoint: end, aadt: , geometry: line}
locate:
"""


def write_study(folder):
    (folder / "crashes.csv").write_text(
        "id,road,mile,day,note\n1,A,0.5,2020-01-31,=1+1\n2,A,7,2020-02-01,plain\n"
    )
    (folder / "traffic.csv").write_text(
        'road,start,end,aadt,line\nA,0,1,900,"LINESTRING (-84 38, -84 38.0145)"\n'
    )
    (folder / "study.yml").write_text(STUDY)
    return load_study(folder / "study.yml", warehouse=str(folder / "warehouse"))


def statuses(study, spark, *jobs, **options):
    return {outcome.job: outcome.status for outcome in run_jobs(study, jobs, spark=spark, **options)}


@pytest.fixture(scope="module")
def study(spark, tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("study"))
    assert statuses(study, spark) == {"ingest": "succeeded", "locate": "succeeded"}
    return study


def test_the_log_has_each_jobs_versions_and_counts(study, spark):
    run = open_results(study, spark).log.published["locate"]
    assert run.input_versions == {"crashes": 0, "road_layers": 0}
    assert (run.output_versions["located_crashes"], run.row_counts["located_crashes"]) == (0, 2)


def test_nothing_runs_when_nothing_changed(study, spark):
    assert statuses(study, spark) == {"ingest": "up to date", "locate": "up to date"}


def test_a_job_that_fails_after_a_write_publishes_nothing(study, spark, monkeypatch):
    def write_a_repeated_key(job):
        job.write(LOCATED_CRASHES, spark.sql("SELECT 'x' AS crash_id FROM range(3)"))

    monkeypatch.setattr(locate, "run", write_a_repeated_key)
    assert statuses(study, spark, "locate", force=True) == {"locate": "failed"}
    assert open_results(study, spark).read("located_crashes").count() == 2
    latest = DeltaTable(f"{study.warehouse}/located_crashes").to_pyarrow_table()
    assert sorted(latest["crash_id"].to_pylist()) == ["1", "2"]


def test_a_model_that_only_rescored_is_refitted_when_its_fit_is_old(study, spark):
    results, now = open_results(study, spark), datetime.now()
    rescored = Run("id", "cluster_boost", "succeeded", now, fitted_at=now - timedelta(days=40))
    news = [
        Step("cluster_boost", JobSettings(), days, last_run=rescored).news(rescored, results)
        for days in (30, 60)
    ]
    assert news == ["its model is due for a refit", None]


def test_a_second_writer_is_refused(study, spark):
    with Warehouse(spark, study.warehouse).writing(), pytest.raises(CrashlakeError, match="Another run"):
        statuses(study, spark)


def test_exports_keep_text_as_text_and_lines_as_lines(study, spark, tmp_path):
    results = open_results(study, spark)
    export_table(
        select_table(results, "crashes", order_by="milepoint desc", columns="note"), tmp_path / "a.csv"
    )
    assert (tmp_path / "a.csv").read_text().split() == ['"note"', '"plain"', '"\'=1+1"']
    export_table(select_table(results, "road_layers"), tmp_path / "roads.geojson")
    [feature] = json.loads((tmp_path / "roads.geojson").read_text())["features"]
    assert (feature["properties"]["aadt"], feature["geometry"]["coordinates"][0]) == (900, [-84, 38])


def test_anothers_table_is_never_overwritten_and_later_jobs_wait(spark, tmp_path):
    study = write_study(tmp_path)
    spark.range(3).write.format("delta").save(f"{study.warehouse}/crashes")
    assert statuses(study, spark) == {"ingest": "failed", "locate": "blocked"}
    assert DeltaTable(f"{study.warehouse}/crashes").version() == 0


def test_a_newer_warehouse_is_refused(study, spark, tmp_path):
    started_at = open_results(study, spark).log.history[0].started_at
    newer = write_study(tmp_path)
    open_results(newer, spark).log.record(
        Run("id", "ingest", "succeeded", started_at, format_version=FORMAT_VERSION + 1)
    )
    with pytest.raises(CrashlakeError, match="newer crashlake"):
        open_results(newer, spark)
