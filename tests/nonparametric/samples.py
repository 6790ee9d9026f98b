"""Seeded samples with planted truth, R's reference values, and slow but plain kernel sums."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

NP_CASES = json.loads((Path(__file__).parent / "fixtures/np_reference.json").read_text())["cases"]
# The coefficients of `true_probability`, relative to that of speed.
TRUE_INDEX = {"light=dark": 15, "light=dusk": 0, "alcohol=true": 20, "age": 0}
HELD = {"speed": 40, "light": "dark", "alcohol": False, "age": 45, "sex": "male"}
GRADES = {"grade": ["0", "1", "2", "3"]}


def true_probability(X):
    index = 0.06 * (X.speed - 40) + 0.9 * (X.light == "dark") + 1.2 * X.alcohol
    return expit(index - 1.2)


def pedestrians(rows, seed=0):
    """Speed, darkness and alcohol matter; age and sex do not."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "speed": random.uniform(15, 70, rows).round(),
            "light": random.choice(["day", "dark", "dusk"], rows, p=[0.55, 0.35, 0.1]),
            "alcohol": random.random(rows) < 0.25,
            "age": random.integers(5, 90, rows),
            "sex": random.choice(["female", "male"], rows),
        }
    )
    return X, (random.random(rows) < true_probability(X)).to_numpy(int)


def bent_probability(X):
    """What no logit fits: a step in speed that darkness steepens, a U in age, and a faint effect of alcohol."""
    step = 2 * expit((X.speed - 42) / 4) * (1 + 0.5 * (X.light == "dark"))
    return expit(step + 0.3 * X.alcohol + ((X.age - 40) / 45) ** 2 - 1.6)


def band_coverage(model, truth):
    """For each feature, the share of its effect curve whose band holds the truth, and the band's mean width."""
    found = {}
    for name in HELD:
        curve = model.effect_curve(name, HELD)
        values = curve.value if curve.level.isna().all() else curve.level
        true = truth(pd.DataFrame(HELD | {name: values == "true" if name == "alcohol" else values}))
        low, high = curve.probability_low, curve.probability_high
        found[name] = {"coverage": true.between(low, high).mean(), "width": (high - low).mean()}
    return pd.DataFrame(found).T


def plain_kernel(X, bandwidths):
    """The product kernel between every pair of rows, from its textbook definition."""
    kernel = np.ones((len(X), len(X)))
    for name, bandwidth in bandwidths.items():
        values = X[name].to_numpy()
        if values.dtype.kind in "if":
            kernel *= np.exp(-(((values[:, None] - values) / bandwidth) ** 2) / 2)
        else:
            mismatch = bandwidth / (len(set(values)) - 1)
            kernel *= np.where(values[:, None] == values, 1 - bandwidth, mismatch)
    return kernel


def plain_log_loss(kernel, y, weights):
    others = kernel * (1 - np.eye(len(y))) * weights
    own = (others * (y[:, None] == y)).sum(axis=1) / others.sum(axis=1)
    return -np.average(np.log(own), weights=weights)
