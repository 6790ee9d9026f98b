"""`ingest` with all its checks, against plain Spark copies of the same simulated FMCSA files to Delta.

Growth is measured from a tenth of the rows to all of them. Each size has a process of its own, with the same heap.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from crashlake.jobs.runner import run_study
from crashlake.lake.session import start_session
from crashlake.simulate.layouts import simulate
from crashlake.study import Study
from tests.benchmarks.harness import peak_memory, report, timed
from tests.benchmarks.plain_copy import bare_copy, typed_copy

WARM_UP_SIZE = 20_000


def ingest(spark, folder, warehouse):
    sources = [{"format": "fmcsa_sms", "files": "*.csv"}]
    return run_study(Study(data=str(folder), warehouse=str(warehouse), sources=sources), spark=spark)


def summary(inspections, violations, key, carrier, date):
    return [
        *inspections.selectExpr(
            "count(*)", f"sum(try_cast({carrier} AS bigint))", f"sum(unix_date({date}))"
        ).first(),
        violations.select(key).distinct().count(),
    ]


def measure(data, size, with_peers):
    spark = start_session()
    with tempfile.TemporaryDirectory() as out:
        ingest(spark, data / str(WARM_UP_SIZE), f"{out}/warm")
        with peak_memory() as memory:
            results, seconds = timed(lambda: ingest(spark, data / str(size), f"{out}/ours"))
        java = next(child for child in psutil.Process().children() if "java" in child.name())
        figures = {
            "seconds": seconds,
            "all_gb": memory.gb,
            "driver_gb": (psutil.Process().memory_info().rss + java.memory_info().rss) / 1e9,
            "python_gb": psutil.Process().memory_info().rss / 1e9,
        }
        if with_peers:
            typed_copy(spark, data / str(WARM_UP_SIZE), f"{out}/warm-typed")
            figures["typed"] = timed(lambda: typed_copy(spark, data / str(size), f"{out}/typed"))[1]
            figures["bare"] = timed(lambda: bare_copy(spark, data / str(size), f"{out}/bare"))[1]
            theirs = [
                spark.read.format("delta").load(f"{out}/typed/{kind}") for kind in ("Inspection", "Violation")
            ]
            ours = [results.read(table) for table in ("inspections", "violations")]
            figures["answers"] = [
                summary(*theirs, "Unique_ID", "DOT_Number", "Insp_Date"),
                summary(*ours, "inspection_id", "dot_number", "inspection_date"),
            ]
    print(json.dumps(figures))


def in_new_process(*arguments):
    command = [sys.executable, "-m", __spec__.name, *map(str, arguments)]
    # A fixed heap, because Java grows into whatever it is allowed whether or not it needs to.
    environment = {**os.environ, "SPARK_DRIVER_MEMORY": "2g", "SPARK_SUBMIT_OPTS": "-Xms2g"}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5_000_000, help="inspections")
    parser.add_argument("--data", type=Path, help="keep the simulated files here between runs")
    parser.add_argument("--step", choices=["simulate", "ours", "all"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step == "simulate":
        for size in (WARM_UP_SIZE, options.size // 10, options.size):
            simulate("fmcsa", options.data / str(size), size, seed=3)
        return
    if options.step:
        measure(options.data, options.size, with_peers=options.step == "all")
        return
    with tempfile.TemporaryDirectory() as scratch:
        data = ("--data", options.data or scratch)
        in_new_process(*data, "--size", options.size, "--step", "simulate")
        tenth = json.loads(in_new_process(*data, "--size", options.size // 10, "--step", "ours"))
        full = json.loads(in_new_process(*data, "--size", options.size, "--step", "all"))
    report(
        "ingest",
        peer_seconds=full["typed"],
        our_seconds=full["seconds"],
        agrees=full["answers"][0] == full["answers"][1],
        answers=full["answers"],
        ratio_to_bare_copy=full["bare"] / full["seconds"],
        time_growth_for_10x_rows=full["seconds"] / tenth["seconds"],
        **{name: [tenth[name], full[name]] for name in ("driver_gb", "python_gb", "all_gb")},
    )


if __name__ == "__main__":
    main()
