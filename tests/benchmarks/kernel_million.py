"""The whole `kernel_severity` job on a million simulated pedestrians, within 4 GB of memory."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from pyspark.sql import functions as F
from scipy.special import expit

from crashlake.jobs.runner import run_study
from crashlake.lake.session import start_session
from crashlake.simulate.crss_cars import draw_struck_pedestrians
from crashlake.study import load_study
from tests.benchmarks.harness import peak_memory, report, timed

MEMORY_LIMIT_GB = 4
STUDY = """
sources:
  files: people.parquet
  tables:
    persons:
      columns:
        crash_id: crash_id
        vehicle_number: {sql: "0"}
        person_number: {sql: "1"}
        severity: severity
        speed_limit_mph: VSPD_LIM
        age_years: {from: AGE, type: int}
        is_male: {from: SEX, codes: {1: true, 2: false}}
        is_drinking: {from: DRINKING, codes: {0: false, 1: true}}
        is_drugged: {from: DRUGS, codes: {0: false, 1: true}}
        is_dark: {from: LGT_COND, codes: {"1, 4, 5": false, "2, 3": true}}
        is_on_grade: {from: VPROFILE, codes: {1: false, "2-6": true}}
        is_weekend: {from: DAY_WEEK, codes: {"2-6": false, "1, 7": true}}
        truth: {from: truth, type: number}
kernel_severity:
  rows: {table: persons}
  features: [speed_limit_mph, age_years, is_male, is_drinking, is_drugged, is_dark, is_on_grade, is_weekend]
  bins: {age_years: 2}
"""


def write_people(path, rows):
    random = np.random.default_rng(0)
    people = draw_struck_pedestrians(random, rows).assign(crash_id=range(rows))
    people["truth"] = expit(people["log_odds"])
    people["severity"] = np.where(random.random(rows) < people["truth"], "A", "C")
    people.to_parquet(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    # Left alone, the session sizes its heap to the machine, and Java then uses what it is given.
    os.environ["SPARK_DRIVER_MEMORY"] = "1200m"
    with tempfile.TemporaryDirectory() as name:
        folder, spark = Path(name), start_session()
        write_people(folder / "people.parquet", rows)
        (folder / "study.yml").write_text(STUDY)
        study = load_study(folder / "study.yml", warehouse=str(folder / "warehouse"))
        run_study(study, ["ingest"], spark=spark)
        with peak_memory() as memory:
            results, seconds = timed(lambda: run_study(study, ["kernel_severity"], spark=spark))

        scored = results.read("kernel_predictions").join(results.read("persons"), "crash_id")
        count, error = scored.select(
            F.count("*"), F.avg(F.abs(F.col("prob_kernel_density") - F.col("truth")))
        ).first()
        irrelevant = [
            row.feature for row in results.read("kernel_bandwidths").where("is_irrelevant").collect()
        ]
        metrics = {row.metric: row.value for row in results.read("model_metrics").collect()}
    report(
        "kernel-million",
        peer_seconds=None,
        our_seconds=seconds,
        agrees=count == rows and error < 0.02 and memory.gb < MEMORY_LIMIT_GB,
        rows=count,
        peak_gb=memory.gb,
        mean_error_against_truth=error,
        irrelevant=irrelevant,
        **{name: metrics[name] for name in ("distinct_points", "binning_error_mean", "binning_error_max")},
    )


if __name__ == "__main__":
    main()
