"""Every job gives local mode's results on executors that do not have crashlake installed."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.deployment.processes import (
    COMMAND,
    SPARK_BIN,
    assert_same_tables,
    code_zip,
    conf,
    connect_server,
    finish,
    free_port,
    kill,
    python_without_crashlake,
    running,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def study(demo):
    return Path(demo.warehouse.location).parent / "demo.yml"


def assert_equals_local_mode(warehouse, demo):
    # A stored model's floats are compared through the scores that it gives.
    tables = [name for name in demo.names if name not in ("runs", "models")]
    assert_same_tables(warehouse, demo.warehouse.location, tables)
    assert (warehouse / "report.html").exists()


def test_spark_submit_on_two_workers_of_which_one_is_killed(demo, study, tmp_path):
    port, python = free_port(), python_without_crashlake(tmp_path / "bare")
    master = f"spark://127.0.0.1:{port}"

    def daemon(kind, log, *options, port=None):
        options = ("--host", "127.0.0.1", "--webui-port", free_port(), *options)
        name = f"org.apache.spark.deploy.{kind}"
        settings = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "PYSPARK_PYTHON": str(python)}
        return running(SPARK_BIN / "spark-class", name, *options, port=port, log=tmp_path / log, **settings)

    with ExitStack() as stack:
        stack.enter_context(daemon("master.Master", "master.log", "--port", port, port=port))
        workers = [
            stack.enter_context(
                daemon("worker.Worker", f"{name}.log", "-c", 1, "-m", "2g", "-d", tmp_path / name, master)
            )
            for name in ("first", "second")
        ]
        settings = {
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": 4,
            "spark.databricks.delta.snapshotPartitions": 1,
        }
        submit = stack.enter_context(
            running(
                *(SPARK_BIN / "spark-submit", "--master", master, "--py-files", code_zip(tmp_path)),
                *conf(settings),
                *(ROOT / "jobs" / "refresh.py", study, "--warehouse", tmp_path / "warehouse"),
                PYSPARK_PYTHON=str(python),
            )
        )
        lines = []
        for line in submit.stdout:
            lines.append(line)
            if line.startswith("... injury_severity: scoring"):
                kill(workers[0])
        assert submit.wait() == 0, "".join(lines[-60:])
        assert [worker.poll() is None for worker in workers] == [False, True]
    assert_equals_local_mode(tmp_path / "warehouse", demo)


def test_spark_connect(demo, study, tmp_path):
    python = str(python_without_crashlake(tmp_path / "bare"))
    with connect_server(
        *("--master", "local[2]", "--driver-memory", "2g", *conf({"spark.sql.shuffle.partitions": 5})),
        log=tmp_path / "server.log",
        PYSPARK_PYTHON=python,
        PYSPARK_DRIVER_PYTHON=python,
    ) as address:
        client = {"SPARK_REMOTE": address, "CRASHLAKE_ZIP": code_zip(tmp_path)}
        finish(COMMAND, "run", study, "--warehouse", tmp_path / "warehouse", **client)
    assert_equals_local_mode(tmp_path / "warehouse", demo)
