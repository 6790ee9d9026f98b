"""Run a study from nothing, in fresh processes, in each way that users call it, and measure the run."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory

import pandas as pd
from deltalake import DeltaTable

from tests.benchmarks.harness import peak_memory, timed
from tests.conftest import ROOT
from tests.deployment.processes import COMMAND, SPARK_BIN, conf, connect_server, running

WAYS = ("command", "submit", "api", "connect")
API_SCRIPT = "import sys, crashlake; crashlake.run_study(crashlake.load_study(*sys.argv[1:]))"
HEAP = os.environ.get("SPARK_DRIVER_MEMORY", "5g")  # What a session takes on a machine of 16 GB.
# Undoes what the deployment tests set to suit their small data.
ENVIRONMENT = {
    "SPARK_DRIVER_MEMORY": HEAP,
    "JAVA_TOOL_OPTIONS": "",
    "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
}
LOCAL = ("--master", "local[*]", "--driver-memory", HEAP)
# A client cannot configure the server, so it is given what suits one machine.
SERVER_SETTINGS = {
    "spark.sql.shuffle.partitions": 8 * os.cpu_count(),
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}


@dataclass
class Measurement:
    has_succeeded: bool
    figures: pd.DataFrame
    """`seconds` and `peak_gb` of each job that succeeded, and of the `whole` run."""
    row_counts: dict


def measure(way, study, data, limit_s=None):
    """Prints the figures at once, with the end of the output if the run failed or passed `limit_s`."""
    study, data = study.resolve(), data.resolve()
    with TemporaryDirectory() as scratch:
        warehouse, log = Path(scratch, "warehouse"), Path(scratch, "output.log")
        with peak_memory(children_only=True) as memory:
            has_succeeded, seconds = timed(lambda: _run(way, study, data, warehouse, log, limit_s))
        if not has_succeeded:
            print(f"This run did not finish:\n{log.read_text()[-3000:]}")
        runs = _successful_runs(warehouse)
    figures = {run["job"]: (run["duration_s"], _peak_during(run, memory)) for run in runs}
    figures["whole"] = (seconds, memory.gb)
    table = pd.DataFrame.from_dict(figures, orient="index", columns=["seconds", "peak_gb"])
    show(f"{study}, by {way}", table)
    return Measurement(has_succeeded, table, {run["job"]: dict(run["row_counts"]) for run in runs})


def show(title, table):
    print(f"{title}\n{table.to_string(float_format='{:.1f}'.format, na_rep='-')}\n", flush=True)


def _run(way, study, data, warehouse, log, limit_s):
    def succeeds(*command, **environment):
        with running(*command, log=log, **ENVIRONMENT, **environment) as process, suppress(TimeoutExpired):
            return process.wait(limit_s) == 0
        return False

    arguments = (study, "--data", data, "--warehouse", warehouse)
    if way == "command":
        return succeeds(COMMAND, "run", *arguments)
    if way == "submit":
        return succeeds(SPARK_BIN / "spark-submit", *LOCAL, ROOT / "jobs" / "refresh.py", *arguments)
    if way == "api":
        return succeeds(sys.executable, "-c", API_SCRIPT, study, data, warehouse)
    with connect_server(
        *LOCAL, *conf(SERVER_SETTINGS), log=log.with_name("server.log"), **ENVIRONMENT
    ) as address:
        return succeeds(COMMAND, "run", *arguments, SPARK_REMOTE=address)


def _successful_runs(warehouse):
    if not (warehouse / "runs").exists():
        return []
    runs = DeltaTable(warehouse / "runs").to_pyarrow_table().sort_by("started_at").to_pylist()
    return [run for run in runs if run["status"] == "succeeded"]


def _peak_during(run, memory):
    start = run["started_at"].timestamp()
    return max((gb for at, gb in memory.samples.items() if 0 <= at - start <= run["duration_s"]), default=0.0)
