"""The whole `cluster_boost` job of conf/inspection-scenarios.yml, on simulated inspections.

There is no peer. It agrees if every inspection is assigned, memory stays within 16 GB, and the
predicted rate of out-of-service orders on test rows is within a point of the observed one.
"""

import argparse
import tempfile
import time
from pathlib import Path

from crashlake.jobs.runner import open_results, run_jobs, run_study
from crashlake.lake.session import start_session
from crashlake.simulate import fmcsa
from crashlake.study import load_study
from tests.benchmarks.harness import peak_memory, report, timed

STUDY = Path(__file__).parents[2] / "conf" / "inspection-scenarios.yml"


def run_job(spark, study):
    started = time.perf_counter()

    def progress(job, doing):
        print(f"{time.perf_counter() - started:5.0f} s  {doing}", flush=True)

    [outcome] = run_jobs(study, ["cluster_boost"], spark=spark, force=True, progress=progress)
    if outcome.error:
        raise outcome.error
    print(*outcome.messages, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspections", type=int, default=25_000_000)
    parser.add_argument("--warehouse", help="one that already holds inspections and carriers")
    options = parser.parse_args()
    spark = start_session()
    with tempfile.TemporaryDirectory() as folder:
        study = load_study(STUDY, folder, options.warehouse or f"{folder}/warehouse")
        if not options.warehouse:
            fmcsa.write(spark, Path(folder, "fmcsa"), options.inspections, seed=0)
            run_study(study, ["ingest"], spark=spark)
        with peak_memory() as memory:
            _, seconds = timed(lambda: run_job(spark, study))
        results = open_results(study, spark)
        inspections, assigned = (
            results.read(name).count() for name in ("inspections", "cluster_assignments")
        )
        on_test = results.read("model_metrics").where("model = 'per_cluster' AND subset = 'test'")
        metrics = dict(on_test.select("metric", "value").collect())
    is_calibrated = abs(metrics["mean_probability"] - metrics["positive_rate"]) < 0.01
    report(
        "inspection-scenarios",
        peer_seconds=None,
        our_seconds=seconds,
        agrees=assigned == inspections and memory.gb <= 16 and is_calibrated,
        inspections=inspections,
        peak_gb=memory.gb,
        roc_auc=metrics["roc_auc"],
    )


if __name__ == "__main__":
    main()
