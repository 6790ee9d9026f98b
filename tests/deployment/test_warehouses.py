"""A warehouse in a catalog and on object storage, and one whose writer is killed."""

import sys

import psutil
import pytest

from crashlake.jobs.runner import open_results
from crashlake.lake.jars import find_jars, spark_home
from crashlake.study import load_study
from tests.conftest import ROOT
from tests.deployment.processes import (
    COMMAND,
    SPARK_BIN,
    conf,
    finish,
    free_port,
    kill,
    running,
    stored,
    wait_for,
)
from tests.jobs.test_refresh import contents, deliver, write_first_delivery

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    return write_first_delivery(tmp_path)


def test_a_catalogs_schema(spark, run_study, folder):
    spark.sql(f"CREATE SCHEMA safety LOCATION '{folder / 'schema'}'")
    run_study(folder / "study.yml", warehouse="spark_catalog.safety")
    deliver(folder, 2, range(10, 14))
    results = run_study(folder / "study.yml", warehouse="spark_catalog.safety")
    assert spark.table("safety.located_crashes").where("aadt = 900").count() == 14
    assert "located_crashes" in results.log.published["locate"].appended_files


def test_sources_and_warehouse_on_object_storage(folder):
    import s3fs

    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    hadoop = next(spark_home().glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
    credentials = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    settings = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    with running(
        sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port, port=port, log=folder / "s3.log"
    ):
        store = s3fs.S3FileSystem(key="test", secret="test", endpoint_url=endpoint, use_listings_cache=False)
        store.mkdir("agency")
        store.put(f"{folder}/*.csv", "agency/data/")
        output = finish(
            *(SPARK_BIN / "spark-submit", "--packages", f"org.apache.hadoop:hadoop-aws:{hadoop}"),
            *conf({f"spark.hadoop.fs.s3a.{key}": value for key, value in settings.items()}),
            *(ROOT / "jobs" / "refresh.py", folder / "study.yml"),
            *("--data", "s3://agency/data", "--warehouse", "s3a://agency/warehouse"),
            FSSPEC_S3_ENDPOINT_URL=endpoint,
            **credentials,
        )
        assert "Located 10 of 10 crashes" in output
        assert len(store.glob("agency/warehouse/runs/_delta_log/*.json")) == 2


def test_killed_at_any_point_it_serves_whole_results_and_the_next_run_finishes(spark, run_study, folder):
    warehouse = folder / "warehouse"
    study = load_study(folder / "study.yml", warehouse=str(warehouse))
    before = contents(run_study(folder / "study.yml", warehouse=warehouse))
    deliver(folder, 2, range(8, 14), mile=1.5)
    after = contents(run_study(folder / "study.yml"))
    command = (COMMAND, "run", folder / "study.yml", "--warehouse", warehouse)

    def commits(table):
        return len(list(warehouse.glob(f"{table}/_delta_log/*.json")))

    # Within ingest's writes, just after it has published, and within locate's writes.
    for table in ("crashes", "runs", "road_segments"):
        so_far = commits(table)
        with running(*command) as process:
            wait_for(lambda: commits(table) > so_far, process)  # noqa: B023
            kill(process)
        served = contents(open_results(study, spark))
        for tables in (
            ("crashes", "vehicles", "source_files", "data_quality"),
            ("located_crashes",),
        ):
            assert {name: served[name] for name in tables} in [
                {name: whole[name] for name in tables} for whole in (before, after)
            ]
    finish(*command)
    assert contents(open_results(study, spark)) == after


def test_a_second_process_is_refused_while_the_first_writes(folder):
    command = (COMMAND, "run", folder / "study.yml", "--warehouse", folder / "warehouse")
    with running(*command) as first:
        next(line for line in first.stdout if "checking" in line)
        psutil.Process(first.pid).suspend()
        with running(*command) as second:
            assert "Another run is writing" in second.communicate()[0]
        assert second.returncode == 1


def test_no_secret_reaches_the_terminal_the_logs_or_the_run_log(folder):
    address = "s3a://key:hunter2@agency/files?token=hunter2"
    study, cache = folder / "study.yml", folder / "cache"
    study.write_text(study.read_text().replace("make: }", f"make: , origin: {{sql: \"'{address}'\"}}}}"))
    command = (COMMAND, "run", study, "ingest", "--warehouse", folder / "warehouse")
    own_logs = {"XDG_CACHE_HOME": str(cache), "CRASHLAKE_JARS": str(find_jars()[0].parent)}
    printed = finish(*command, **own_logs)
    for option in ("--data", "--warehouse"):
        with running(*command, option, address, **own_logs) as refused:
            printed += refused.communicate()[0]
    assert printed.count("s3a://agency/files was given with a password") == 2
    recorded = stored(folder / "warehouse", "runs").to_csv()
    assert "agency" in recorded
    assert "hunter2" not in printed + recorded + (cache / "crashlake" / "spark.log").read_text()
