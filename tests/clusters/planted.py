"""Simulated crashes in three scenarios, each with its own risk factors."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from crashlake.clusters import cases
from crashlake.clusters.scenarios import fit_scenarios
from crashlake.clusters.settings import ClusterSettings
from crashlake.learning.arrow_tables import compact
from crashlake.learning.shards import LocalShards
from crashlake.learning.weights import WEIGHT

# In each scenario: the feature, its level, and what that adds to the log odds.
FACTORS = [("light", "dark", 2.0), ("weather", "rain", 2.0), ("cargo", "tank", 2.0)]
SETTING = ["road", "area", "control", "body", "grade", "speed_limit_mph"]
FEATURES = [*SETTING, "light", "weather", "cargo", "weekday", "vehicles"]


def crashes(size, seed=0):
    random = np.random.default_rng(seed)
    scenario = random.choice(3, size, p=[0.45, 0.33, 0.22])
    table = {"crash_id": [f"c{n}" for n in range(size)], "scenario": scenario}
    for name in SETTING[:-1]:
        level = np.where(random.random(size) < 0.75, scenario, random.integers(3, size=size))
        table[name] = np.array([f"{name} a", f"{name} b", f"{name} c"])[level]
    table["speed_limit_mph"] = 5.0 * np.round(np.array([13, 9, 6])[scenario] + random.normal(0, 1.3, size))
    table["light"] = random.choice(["day", "dark"], size, p=[0.8, 0.2])
    table["weather"] = random.choice(["clear", "rain", "snow"], size, p=[0.75, 0.2, 0.05])
    table["cargo"] = random.choice(["van", "tank", "flatbed"], size, p=[0.7, 0.2, 0.1])
    table["weekday"] = random.choice(["yes", "no"], size, p=[0.85, 0.15])
    table["vehicles"] = 1 + random.binomial(3, 0.3, size)
    margin = -3.4 + 0.45 * table["vehicles"]
    for number, (name, level, effect) in enumerate(FACTORS):
        margin += effect * (scenario == number) * (table[name] == level)
    table["is_severe"] = random.random(size) < expit(margin)
    return pd.DataFrame(table)


def settings(**changes):
    given = {"rows": {"table": "crashes"}, "outcome": "is_severe", "features": FEATURES}
    return ClusterSettings(**given | {"clustering": {"n_clusters": 3, "n_init": 3}} | changes)


def with_split(rows, seed=0):
    """What `select_cases` gives, without Spark."""
    random = np.random.default_rng([seed, 1])
    draws = random.random(len(rows)).astype(np.float32)
    split = random.choice(["train", "validation", "test"], len(rows), p=[0.56, 0.14, 0.3])
    added = {cases.SPLIT: split, cases.DRAW: draws, cases.GROUP: draws, WEIGHT: 1.0}
    return rows.assign(**added, **{cases.OUTCOME: rows["is_severe"]})


def fit(rows, study, **options):
    table = compact(pa.Table.from_pandas(rows, preserve_index=False))
    categorical = [name for name in study.features if pa.types.is_dictionary(table[name].type)]
    return fit_scenarios(LocalShards(table), categorical, study, **options)
