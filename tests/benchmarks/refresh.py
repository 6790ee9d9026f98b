"""A refresh of ingest and locate after 1% more crashes arrive in a new file, against a rebuild. Simulated data.

Then the whole command with nothing new, against a command that only starts Spark.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from crashlake import load_study, run_study, start_session
from tests.benchmarks.harness import report, timed

ROUTES, SEGMENTS = 500, 300
STUDY = """
sources:
  - files: "*.csv"
    tables:
      crashes:
        columns: {crash_id: , route_id: , milepoint: , crash_date: , severity: , hour: , light: , weather: , county: }
      roads:
        into: road_layers
        columns: {route_id: , begin_milepoint: , end_milepoint: , aadt: , speed_limit_mph: , lanes: }
locate:
"""


def write_roads(folder, rng):
    route, start = np.divmod(np.arange(ROUTES * SEGMENTS), SEGMENTS)
    columns = {"route_id": route, "begin_milepoint": start / 10, "end_milepoint": (start + 1) / 10}
    values = {"aadt": (100, 90_000), "speed_limit_mph": (25, 70), "lanes": (1, 6)}
    columns |= {name: rng.integers(*bounds, len(route)) for name, bounds in values.items()}
    pyarrow.csv.write_csv(pa.table(columns), folder / "roads.csv")


def write_crashes(folder, first, count, rng):
    def labels(*choices):
        return pa.array(choices).take(rng.integers(len(choices), size=count))

    columns = {
        "crash_id": np.arange(first, first + count),
        "route_id": rng.integers(ROUTES, size=count),
        "milepoint": rng.uniform(0, SEGMENTS / 9.8, count).round(3),
        "crash_date": np.datetime64("2020-01-01") + rng.integers(1800, size=count),
        "severity": labels(*"KABCOOOOO"),
        "hour": rng.integers(24, size=count),
        "light": labels("daylight", "dusk", "dark lighted", "dark not lighted"),
        "weather": labels("clear", "cloudy", "rain", "snow"),
        "county": labels(*(f"County {number}" for number in range(120))),
    }
    pyarrow.csv.write_csv(pa.table(columns), folder / f"crashes_{first}.csv")


def digest(results):
    tables = [results.read(name) for name in ("crashes", "located_crashes")]
    return [table.selectExpr("count(*)", "bit_xor(xxhash64(*))").first() for table in tables]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5_000_000)
    size, rng, spark = parser.parse_args().size, np.random.default_rng(0), start_session()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "study.yml").write_text(STUDY)
        write_roads(folder, rng)
        write_crashes(folder, 0, size, rng)

        def run(warehouse):
            return run_study(load_study(folder / "study.yml", warehouse=str(folder / warehouse)), spark=spark)

        run("refreshed")
        write_crashes(folder, size, size // 100, rng)
        refreshed, our_seconds = timed(lambda: run("refreshed"))
        rebuilt, peer_seconds = timed(lambda: run("rebuilt"))
        agrees = digest(refreshed) == digest(rebuilt)
        spark.stop()

        def command(*arguments):
            return timed(
                lambda: subprocess.run([sys.executable, "-c", *arguments], check=True, capture_output=True)
            )[1]

        files = set(folder.rglob("*"))
        start_up = command("from crashlake import start_session; start_session().range(1).collect()")
        idle = command(
            "from crashlake.cli import main; main()",
            "run",
            folder / "study.yml",
            "--warehouse",
            folder / "refreshed",
        )
        report(
            "refresh",
            peer_seconds=peer_seconds,
            our_seconds=our_seconds,
            agrees=agrees and files == set(folder.rglob("*")),
            seconds_by_job={name: round(run.duration_s, 1) for name, run in refreshed.log.published.items()},
            nothing_new_seconds=idle,
            start_up_seconds=start_up,
        )


if __name__ == "__main__":
    main()
