"""Every job on awkward simulated files, at a base size and at ten times that."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.benchmarks.awkward import BASE_SIZE, awkward_study
from tests.benchmarks.harness import report
from tests.benchmarks.ways import measure, show

FACTOR = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=BASE_SIZE, help="Kentucky crashes at the base size")
    parser.add_argument("--data", type=Path, help="keep the files here, and reuse them")
    parser.add_argument("--limit", type=float, help="stop a run after this many seconds")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        studies = (awkward_study(options.data or Path(scratch), options.size * n) for n in (1, FACTOR))
        base, large = (measure("command", study, study.parent / "data", options.limit) for study in studies)
    growth = large.figures / base.figures
    table = pd.concat({"1x": base.figures, f"{FACTOR}x": large.figures, "growth": growth}, axis=1)
    show("Simulated data. Java keeps the memory that it has once used, so a job's peak includes that.", table)
    report(
        "scaling",
        peer_seconds=None,
        our_seconds=large.figures.loc["whole", "seconds"],
        agrees=base.has_succeeded and large.has_succeeded and (growth <= FACTOR).all(axis=None),
        base_seconds=base.figures.loc["whole", "seconds"],
        base_peak_gb=base.figures.loc["whole", "peak_gb"],
        peak_gb=large.figures.loc["whole", "peak_gb"],
        worst_job=growth["seconds"].idxmax(),
        worst_growth=growth["seconds"].max(),
    )


if __name__ == "__main__":
    main()
