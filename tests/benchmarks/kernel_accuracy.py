"""How well the kernel estimators recover planted truth, over repeated samples of the paper's size."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import xlogy

from crashlake.nonparametric import KernelDensityClassifier, KleinSpadyClassifier
from tests.benchmarks.harness import report, timed
from tests.nonparametric.samples import (
    TRUE_INDEX,
    band_coverage,
    bent_probability,
    pedestrians,
    true_probability,
)

NEW_ROWS = pedestrians(5000, seed=10**6)[0]


def expected_log_loss(probability):
    truth, probability = true_probability(NEW_ROWS), probability.clip(1e-15, 1 - 1e-15)
    return -(xlogy(truth, probability) + xlogy(1 - truth, 1 - probability)).mean()


def measure(rows, seed):
    X, y = pedestrians(rows, seed)
    models = {
        "density": KernelDensityClassifier().fit(X, y),
        "index": KleinSpadyClassifier().fit(X, y),
        "floored_index": KleinSpadyClassifier(bandwidth_floor=1).fit(X, y),
    }
    marks = models["density"].bandwidth_table().set_index("feature")
    figures = {
        "noise_smoothed_out": marks.is_smoothed_out[["age", "sex"]].mean(),
        "noise_marked_irrelevant": marks.is_irrelevant[["age", "sex"]].mean(),
        "signal_marked_irrelevant": marks.is_irrelevant[["speed", "light", "alcohol"]].mean(),
        "true_log_loss": expected_log_loss(true_probability(NEW_ROWS)),
    }
    for name, model in models.items():
        figures[f"{name}_log_loss"] = expected_log_loss(model.predict_proba(NEW_ROWS)[:, 1])
        figures |= band_coverage(model, true_probability).mean().add_prefix(f"{name}_band_").to_dict()
        if name != "density":
            terms = model.coefficient_table().set_index("term").loc[list(TRUE_INDEX)]
            errors = (terms.coefficient - pd.Series(TRUE_INDEX)).abs()
            figures[f"{name}_coefficient_coverage"] = (errors < 1.96 * terms.standard_error).mean()
    bent = KernelDensityClassifier().fit(
        X, np.random.default_rng([seed, 1]).random(rows) < bent_probability(X)
    )
    return figures | band_coverage(bent, bent_probability).mean().add_prefix("bent_density_band_").to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=711)
    parser.add_argument("--samples", type=int, default=40)
    given = parser.parse_args()
    measured = (measure(given.rows, seed) for seed in range(given.samples))
    figures, seconds = timed(lambda: pd.DataFrame(measured).mean())
    covers = min(figures["density_band_coverage"], figures["bent_density_band_coverage"]) > 0.92
    separates = figures["noise_marked_irrelevant"] > 0.8 and figures["signal_marked_irrelevant"] < 0.2
    report("kernel-accuracy", peer_seconds=None, our_seconds=seconds, agrees=separates and covers, **figures)


if __name__ == "__main__":
    main()
