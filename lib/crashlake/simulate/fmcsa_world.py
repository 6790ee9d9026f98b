"""The true parameters behind the simulated FMCSA files: codes, states and BASICs.

The codes are invented, in the shape of real ones. Rates follow the published national marginals.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from crashlake.carriers.settings import CRASH_INDICATOR, OVERALL_WEIGHTS, VIOLATION_BASICS

FACTORS = (*VIOLATION_BASICS, CRASH_INDICATOR)
# Neighbours in this list are near each other on the map.
STATES = np.array(
    "WA OR CA NV AZ NM UT CO WY ID MT ND SD NE KS OK TX LA AR MO IA MN WI IL IN MI OH KY TN MS "  # noqa: SIM905
    "AL FL GA SC NC VA WV MD DE PA NJ NY CT RI MA VT NH ME".split()
)
CORRELATION = np.array(
    [
        [1.00, 0.35, 0.20, 0.25, 0.10, 0.10, 0.55],
        [0.35, 1.00, 0.30, 0.20, 0.30, 0.15, 0.35],
        [0.20, 0.30, 1.00, 0.25, 0.40, 0.25, 0.10],
        [0.25, 0.20, 0.25, 1.00, 0.20, 0.10, 0.15],
        [0.10, 0.30, 0.40, 0.20, 1.00, 0.40, 0.15],
        [0.10, 0.15, 0.25, 0.10, 0.40, 1.00, 0.05],
        [0.55, 0.35, 0.10, 0.15, 0.15, 0.05, 1.00],
    ]
)
_WEIGHTS = pd.Series(OVERALL_WEIGHTS)[list(FACTORS)].to_numpy()
OVERALL = _WEIGHTS / np.sqrt(_WEIGHTS @ CORRELATION @ _WEIGHTS)
INSPECTION_SLOPE = 0.15

_BASICS = pd.DataFrame(
    [
        ("3922S", 70, 0.090, 0.70, -5.0),
        ("395", 90, 0.125, 0.80, -1.4),
        ("391", 50, 0.065, 0.90, -0.5),
        ("3924", 10, 0.0012, 0.80, 2.0),
        ("393", 430, 1.360, 0.70, -2.25),
        ("172", 250, 0.250, 0.70, -2.0),
    ],
    index=list(VIOLATION_BASICS),
    columns=["section", "codes", "per_relevant_inspection", "discrimination", "oos_intercept"],
)
_CODES_PER_GROUP = 8


@dataclass(frozen=True)
class Faults:
    """The ways in which real data departs from the textbook model."""

    wrong_mileage: bool = True
    """Census values are missing, stale, rounded, or out by orders of magnitude."""
    stop_effects: bool = True
    """Violations cluster at a stop, within and across BASICs."""
    state_effects: bool = True
    """States differ in how readily they cite each BASIC."""


@dataclass(frozen=True)
class World:
    seed: int
    faults: Faults
    codes: pd.DataFrame
    state_effects: np.ndarray
    """BASICs x states, on the log odds."""
    stop_scale: float

    @classmethod
    def draw(cls, seed: int, faults: Faults = Faults(), code_share: float = 1.0) -> "World":
        """A world of 900 codes, or of `code_share` of them."""
        random = np.random.default_rng([seed, 0])
        states = 0.4 * faults.state_effects * random.normal(size=(len(_BASICS), len(STATES)))
        states -= states.mean(axis=1, keepdims=True)
        stop_scale = 0.8 * faults.stop_effects
        shift_sd = np.hypot(stop_scale, states.std())
        codes = [_codes(basic, code_share, shift_sd, random) for basic in VIOLATION_BASICS]
        return cls(seed, faults, pd.concat(codes, ignore_index=True), states, stop_scale)


def _codes(basic: str, share: float, shift_sd: float, random: np.random.Generator) -> pd.DataFrame:
    section, total, rate, typical_slope, oos_intercept = _BASICS.to_dict("index")[basic].values()
    count = max(2, round(total * share))
    group = np.arange(count) // _CODES_PER_GROUP

    def nested(group_sd: float, code_sd: float) -> np.ndarray:
        return random.normal(0, group_sd, count)[group] + random.normal(0, code_sd, count)

    slope = typical_slope * np.exp(nested(0.15, 0.15))
    # A few codes make up most citations; common codes tend to share a group.
    popularity = -1.2 * np.log(1 + np.argsort(np.argsort(group + random.normal(0, 4, count))))
    # Worse carriers are inspected more, so the mean score at a stop is above zero.
    mean_score = INSPECTION_SLOPE * (CORRELATION @ OVERALL)[FACTORS.index(basic)]
    points, weights = np.polynomial.hermite_e.hermegauss(15)
    log_odds = popularity + slope * mean_score + np.outer(points, np.hypot(slope, shift_sd))
    level = brentq(lambda x: weights @ expit(log_odds + x).sum(axis=1) / weights.sum() - rate, -20, 9)
    title = basic.replace("_", " ").capitalize()
    return pd.DataFrame(
        {
            "violation_code": [f"{section}{k // 8 + 1}{'ABCDEFGH'[k % 8]}" for k in range(count)],
            "basic": basic,
            "violation_group": [f"{title}, Group {g + 1}" for g in group],
            "description": [f"Simulated {title.lower()} violation {k + 1}" for k in range(count)],
            "severity_weight": random.integers(1, 11, count)[group],
            "intercept": popularity + level,
            "discrimination": slope,
            "oos_intercept": oos_intercept + nested(0.7, 0.8),
        }
    )
