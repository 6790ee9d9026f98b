"""Simulated national files, from CSV to ranked Delta tables, beside a plain typed Spark copy."""

import argparse
import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from crashlake.jobs.runner import open_results, run_jobs
from crashlake.lake.frames import to_arrow
from crashlake.lake.session import start_session
from crashlake.simulate import fmcsa
from crashlake.study import load_study
from tests.benchmarks.harness import peak_memory, report, timed
from tests.benchmarks.plain_copy import typed_copy

STUDY = """
sources: [{format: fmcsa_sms, files: "*.csv"}]
carrier_matrix: {}
carrier_irt: {}
"""


def progress(job, doing):
    print(f"{time.strftime('%X')} {job}: {doing}", flush=True)


def run(spark, study):
    seconds = {}
    for outcome in run_jobs(study, spark=spark, force=True, progress=progress):
        if outcome.error:
            raise outcome.error
        print(f"{outcome.job}: {outcome.duration_s:.0f} s.", *outcome.messages, flush=True)
        seconds[f"{outcome.job}_seconds"] = outcome.duration_s
    return seconds


def check(results, data):
    scores = results.read("carrier_scores")
    overall = to_arrow(scores.where("dimension = 'overall'")).to_pandas().astype({"dot_number": int})
    overall = overall.merge(pd.read_csv(data / "truth/carriers.csv", usecols=["dot_number", "overall"]))
    return {
        "carriers": len(overall),
        "codes": results.read("violation_items").count(),
        "dimensions": scores.count() / len(overall),
        "inspections": results.read("carrier_exposure").groupBy().sum("inspections").first()[0],
        "coverage_90": np.mean(overall["overall"].between(overall["theta_low"], overall["theta_high"])),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=30_000_000)
    parser.add_argument(
        "--folder", type=Path, help="keep the files and the warehouse here, and reuse the files"
    )
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "5g")  # What a session takes on a machine of 16 GB.
    spark = start_session()
    with TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        data, warehouse = folder / f"fmcsa-{options.size}", folder / f"warehouse-{options.size}"
        if not (data / "truth/carriers.csv").exists():
            fmcsa.write(spark, data, options.size, seed=0)
        shutil.rmtree(warehouse, ignore_errors=True)
        (folder / "national.yml").write_text(STUDY)
        study = load_study(folder / "national.yml", str(data), str(warehouse))

        # Ours runs first, so it is the peer that gets the warmed Java process.
        with peak_memory() as memory:
            stages, our_seconds = timed(lambda: run(spark, study))
        found = check(open_results(study, spark), data)
        print(our_seconds, memory.gb, found, flush=True)
        peer_seconds = None
        if not options.no_peer:
            _, peer_seconds = timed(lambda: typed_copy(spark, data, Path(scratch, "copy")))
    agrees = found["inspections"] == options.size and found["dimensions"] == 8 and found["coverage_90"] > 0.85
    report(
        "national",
        peer_seconds=peer_seconds,
        our_seconds=our_seconds,
        agrees=agrees,
        peak_gb=memory.gb,
        **stages,
        **found,
    )


if __name__ == "__main__":
    main()
