"""Real processes on loopback, and a comparison of two warehouses."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
from deltalake import DeltaTable

from crashlake.lake.jars import spark_home
from tests.conftest import ROOT

SPARK_BIN = spark_home() / "bin"
COMMAND = Path(sys.executable).with_name("crashlake")
ENVIRONMENT = {
    **{
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SPARK_", "PYSPARK_", "PYTHONPATH"))
    },
    "SPARK_HOME": str(spark_home()),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_DRIVER_MEMORY": "2g",
    "PYSPARK_DRIVER_PYTHON": sys.executable,
    "PYSPARK_PYTHON": sys.executable,
    "PYTHONUNBUFFERED": "1",
    # The data is small: the optimising compiler would cost more than it saves.
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill(process):
    """SIGKILL, for a process and all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for each in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(*command, port=None, log=None, **environment):
    """A process whose output goes to `log` or else to a pipe. With `port`, once it listens there."""
    output = log.open("w") if log else subprocess.PIPE
    arguments = list(map(str, command))
    process = subprocess.Popen(
        arguments,
        env=ENVIRONMENT | environment,
        stdout=output,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=log and log.parent,
    )
    try:
        if port:
            wait_for(lambda: _listens(port), process)
        yield process
    finally:
        if process.poll() is None:
            kill(process)


def conf(settings):
    return [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]


@contextmanager
def connect_server(*options, log, **environment):
    """Yields the address of a server with Delta, given more of spark-submit's `options`."""
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.ui.enabled": "false",
    }
    with running(
        *(SPARK_BIN / "spark-submit", "--properties-file", ROOT / "conf" / "spark.properties"),
        *(*options, *conf(settings)),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
        port=port,
        log=log,
        **environment,
    ):
        yield f"sc://127.0.0.1:{port}"


def finish(*command, **environment):
    """Run to the end, which must be a success, and return the output."""
    with running(*command, **environment) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output[-4000:]
    return output


def wait_for(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def python_without_crashlake(folder):
    """It sees this environment's libraries, but not the path file by which that finds the checkout."""
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python = folder / "bin" / "python"
    assert subprocess.run([python, "-c", "import crashlake"], capture_output=True, env=ENVIRONMENT).returncode
    return python


def code_zip(folder):
    return shutil.make_archive(str(folder / "crashlake"), "zip", ROOT / "lib", "crashlake")


def stored(warehouse, table):
    """A table as delta-rs reads it, in a fixed order."""
    rows = DeltaTable(f"{warehouse}/{table}").to_pandas()
    exact = [name for name in rows if rows[name].dtype.kind not in "f"]
    order = (
        rows[exact]
        .map(repr)
        .join(rows.drop(columns=exact).round(6))
        .sort_values([*exact, *rows.columns.drop(exact)])
    )
    return rows.loc[order.index].reset_index(drop=True)


def assert_same_tables(warehouse, expected, tables):
    for table in tables:
        found, wanted = stored(warehouse, table), stored(expected, table)
        pd.testing.assert_frame_equal(found, wanted, check_exact=False, rtol=1e-9, atol=1e-9, obj=table)
