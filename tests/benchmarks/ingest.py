"""`ingest` with all its checks, against plain Spark copies of the same simulated FMCSA files to Delta."""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from crashlake.jobs.runner import run_study
from crashlake.lake.session import start_session
from crashlake.simulate.layouts import simulate
from crashlake.study import Study
from tests.benchmarks.harness import report, timed
from tests.benchmarks.plain_copy import bare_copy, typed_copy
from tests.conftest import ROOT
from tests.deployment.processes import SPARK_BIN, running

WARM_UP_SIZE = 20_000
SOURCES = [{"format": "fmcsa_sms", "files": "*.csv"}]


def ingest(spark, folder, warehouse):
    return run_study(Study(data=str(folder), warehouse=str(warehouse), sources=SOURCES), spark=spark)


def summary(inspections, violations, key, carrier, date):
    return [
        *inspections.selectExpr(
            "count(*)", f"sum(try_cast({carrier} AS bigint))", f"sum(unix_date({date}))"
        ).first(),
        violations.select(key).distinct().count(),
    ]


def compare_times(data, size):
    spark = start_session()
    for rows in (WARM_UP_SIZE, size // 10, size):
        simulate("fmcsa", data / str(rows), rows, seed=3)
    with tempfile.TemporaryDirectory() as out:
        ingest(spark, data / str(WARM_UP_SIZE), f"{out}/warm")
        typed_copy(spark, data / str(WARM_UP_SIZE), f"{out}/warm-typed")
        tenth_seconds = timed(lambda: ingest(spark, data / str(size // 10), f"{out}/tenth"))[1]
        results, our_seconds = timed(lambda: ingest(spark, data / str(size), f"{out}/ours"))
        peer_seconds = timed(lambda: typed_copy(spark, data / str(size), f"{out}/typed"))[1]
        bare_seconds = timed(lambda: bare_copy(spark, data / str(size), f"{out}/bare"))[1]
        theirs = [
            spark.read.format("delta").load(f"{out}/typed/{kind}") for kind in ("Inspection", "Violation")
        ]
        ours = [results.read(table) for table in ("inspections", "violations")]
        expected = summary(*theirs, "Unique_ID", "DOT_Number", "Insp_Date")
        agrees = summary(*ours, "inspection_id", "dot_number", "inspection_date") == expected
    spark.stop()
    return {
        "peer_seconds": peer_seconds,
        "our_seconds": our_seconds,
        "agrees": agrees,
        "ratio_to_bare_copy": bare_seconds / our_seconds,
        "time_growth_for_10x_rows": our_seconds / tenth_seconds,
    }


def driver_peak_gb(folder):
    """The driver's Java and Python together, with the executor in a process of its own."""
    with tempfile.TemporaryDirectory() as out:
        study = Path(out, "study.yml")
        study.write_text(
            json.dumps({"data": str(folder), "warehouse": f"{out}/warehouse", "sources": SOURCES})
        )
        submit = (
            SPARK_BIN / "spark-submit",
            "--master",
            "local-cluster[1,2,3072]",
            "--executor-memory",
            "3g",
        )
        settings = ("--conf", "spark.sql.shuffle.partitions=16", "--driver-memory", "1g")
        with running(
            *submit, *settings, ROOT / "jobs/ingest.py", study, log=Path(out, "log"), JAVA_TOOL_OPTIONS=""
        ) as run:
            java, peak = psutil.Process(run.pid), 0
            while run.poll() is None:
                with suppress(psutil.Error):
                    driver = [java, *(child for child in java.children() if "python" in child.name())]
                    peak = max(peak, sum(process.memory_info().rss for process in driver))
                time.sleep(0.2)
            assert run.returncode == 0, Path(out, "log").read_text()[-3000:]
    return peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5_000_000, help="inspections")
    parser.add_argument("--data", type=Path, help="keep the simulated files here between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = options.data or Path(scratch)
        figures = compare_times(data, options.size)
        driver_gb = [driver_peak_gb(data / str(rows)) for rows in (options.size // 10, options.size)]
    report("ingest", **figures, driver_gb_at_a_tenth_and_in_full=driver_gb)


if __name__ == "__main__":
    main()
