"""Accuracy, not speed: the ten models on CISS over several splits by crash, on the same features."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

from crashlake.injury import InjurySettings
from crashlake.injury.comparison import Experiment, subset
from crashlake.jobs.runner import run_study
from crashlake.lake.session import start_session
from crashlake.study import load_study

ROOT = Path(__file__).parents[2]


def scores_on_test_rows(people, seed):
    experiment = Experiment.prepare(people, InjurySettings(seed=seed), "benchmark")
    test = subset(experiment.sample, "test")
    for name in experiment.candidates.possible():
        metrics = experiment.candidates.fit(name).evaluate(test).metrics()
        print(seed, name, f"{metrics['macro_f1']:.4f} {metrics['log_loss']:.4f}", flush=True)
        yield {"seed": seed, "model": name, **metrics}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", default=str(ROOT.parent / "shared" / "data"))
    parser.add_argument("--warehouse", help="reuse one that already holds CISS")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = load_study(ROOT / "conf/narratives.yml", options.data, options.warehouse or folder, ())
        people = run_study(study, ["ingest"], spark=start_session()).read("persons")
        scores = pd.DataFrame(
            row for seed in range(options.splits) for row in scores_on_test_rows(people, seed)
        )
    shown = ["macro_f1", "weighted_f1", "accuracy", "log_loss", "calibration_error", "f1_k", "count_k"]
    means = scores.groupby("model", sort=False)[[*shown, "label_count_k", "expected_count_k"]].mean()
    print(means.round(3).to_string())
    tuned, published = means.loc["tuned"], means.drop("tuned")
    gain = tuned["macro_f1"] - published["macro_f1"].max()
    agrees = gain >= 0.03 and tuned["log_loss"] < published["log_loss"].min()
    print(
        json.dumps(
            {"case": "injury-ciss", "ratio": None, "agrees": bool(agrees), "macro_f1_gain": round(gain, 4)}
        )
    )


if __name__ == "__main__":
    main()
