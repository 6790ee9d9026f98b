"""A two-parameter logistic fit with scores, on simulated binary responses, beside R's mirt."""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from crashlake.carriers import CarrierIRT, Counts
from tests.benchmarks.harness import report, timed


def mirt(responses):
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "responses.csv"), Path(folder, "fit.json")
        pd.DataFrame(responses).to_csv(given, index=False)
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), given, found], check=True)
        return json.loads(found.read_text())


def fit(responses):
    return CarrierIRT(form="one_factor", priors=False).fit(Counts.from_totals(responses))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=100)
    options = parser.parse_args()
    random = np.random.default_rng(1)
    slopes = np.outer(random.normal(size=options.rows), random.lognormal(0, 0.25, options.items))
    responses = random.binomial(1, expit(random.normal(size=options.items) + slopes)).astype("int8")

    # The kernel is compiled once for each installation; that is timed apart, like R's start.
    _, load_seconds = timed(lambda: fit(responses[:500, :10]))
    model, our_seconds = timed(lambda: fit(responses))
    peer = mirt(responses)

    gaps = {
        f"max_{name}_gap": np.abs(model.items_[name] - peer[name]).max()
        for name in ("discrimination", "intercept")
    }
    correlation = np.corrcoef(model.scores_.of("overall")[0], peer["theta"])[0, 1]
    report(
        "irt-mirt",
        peer_seconds=peer["fit_seconds"] + peer["score_seconds"],
        our_seconds=our_seconds,
        agrees=max(gaps.values()) < 0.02 and correlation > 0.9999,
        peer_fit_seconds=peer["fit_seconds"],
        score_correlation=correlation,
        kernel_load_seconds=load_seconds,
        **gaps,
    )


if __name__ == "__main__":
    main()
