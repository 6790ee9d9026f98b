"""One study from nothing, through the command, spark-submit, the Python API and Spark Connect."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from crashlake.study import load_study
from tests.benchmarks.awkward import BASE_SIZE, awkward_study
from tests.benchmarks.harness import report
from tests.benchmarks.ways import WAYS, measure, show


def disagreements(runs):
    """The tables whose row counts are not the same in every way."""
    counts = pd.DataFrame(
        {
            way: {
                f"{job}: {table}": n for job, tables in run.row_counts.items() for table, n in tables.items()
            }
            for way, run in runs.items()
        }
    )
    return counts[counts.nunique(axis=1, dropna=False) > 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help="by default, the awkward simulated study")
    parser.add_argument("--data", type=Path, help="the study's data, or where to keep the simulated files")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study = options.study or awkward_study(options.data or Path(scratch), BASE_SIZE)
        data = (options.study and options.data) or Path(load_study(study).data)
        runs = {way: measure(way, study, data) for way in options.ways}
    table = pd.concat({way: run.figures for way, run in runs.items()}, axis=1)
    show("The whole run includes starting Spark, or the Connect server.", table)
    if len(differing := disagreements(runs)):
        show("These row counts differ:", differing)
    whole = table.loc["whole"]
    report(
        "interfaces",
        peer_seconds=None,
        our_seconds=whole[options.ways[0], "seconds"],
        agrees=differing.empty and all(run.has_succeeded for run in runs.values()),
        **{f"{way}_{figure}": value for (way, figure), value in whole.items()},
    )


if __name__ == "__main__":
    main()
