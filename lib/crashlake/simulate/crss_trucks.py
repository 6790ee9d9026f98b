"""Large-truck crashes in three planted scenarios, each with injury factors of its own.

Shares are percentages from Tables 2, 3 and 5 of the truck study. Where a table groups several
codes, the split among them is ours.
"""

import numpy as np
import pandas as pd

from crashlake.simulate.draws import Codes, Floats, Shares, draw, draw_by_group, draw_columns

SCENARIOS = ("divided_highway", "heavy_off_interstate", "light_without_trailer")
SCENARIO_SHARES = {0: 28.11, 1: 36.29, 2: 35.60}

# fmt: off
BY_SCENARIO: dict[str, list[Shares]] = {
    "TOW_VEH": [{0: 19.25, 1: 77.75, 2: 3}, {0: 25.75, 1: 73.25, 2: 1}, {0: 93.25, 1: 6.75}],
    "GVWR": [{2: 12.95, 3: 87.05}, {2: 12.17, 3: 87.83}, {2: 80.79, 3: 19.21}],
    "INT_HWY": [{0: 23.58, 1: 76.42}, {0: 98.55, 1: 1.45}, {0: 94.28, 1: 5.72}],
    "VTRAFWAY": [
        {1: 1.83, 3: 77.76, 2: 15.49, 5: 0.37, 4: 1.38, 6: 3.17},
        {1: 56.62, 3: 8.82, 2: 18.01, 5: 5.49, 4: 3.73, 0: 4.80, 6: 2.54},
        {1: 49.47, 3: 18.77, 2: 16.65, 5: 6.45, 4: 3.36, 0: 2.98, 6: 2.33},
    ],
    "VSPD_LIM": [
        {45: 3, 50: 3, 55: 17, 60: 11, 65: 32, 70: 30, 75: 4},
        {15: 2, 25: 13, 30: 8, 35: 17, 40: 11, 45: 17, 50: 4, 55: 21, 60: 2, 65: 5},
        {15: 2, 25: 13, 30: 8, 35: 15, 40: 8, 45: 21, 50: 4, 55: 19, 60: 2, 65: 6, 70: 2},
    ],
}
INDEPENDENT = {
    "CARGO_BT": {1: 31.90, 2: 3.58, 3: 9.06, 4: 5.61, 96: 4.56, 98: 19.50,
                 97: 14.79, 5: 1, 6: 1, 7: 3, 8: 2, 10: 1, 11: 2, 12: 1},
    "HAZ_INV": {1: 98.81, 2: 1.19},
    "SPEEDREL": {0: 96.04, 3: 0.6, 4: 2.9, 5: 0.46},
    "NUMOCCS": {1: 87, 2: 9.5, 3: 2.3, 4: 0.9, 5: 0.3},
    "VTRAFCON": {0: 74.37, 3: 15.79, 2: 1, 20: 4.49, 21: 1.6, 40: 1.25, 50: 0.5, 98: 1},
    "URBANICITY": {1: 69.05, 2: 30.95},
    "P_CRASH1": {1: 50.83, 11: 8.02, 14: 7.31, 5: 7.24, 15: 6.92, 10: 6.08, 13: 4.59, 2: 3.95,
                 6: 1.03, 4: 1.5, 16: 1, 12: 0.52, 98: 1},
    "DAY_WEEK": {1: 5.2, 7: 7.34, **dict.fromkeys(range(2, 7), 87.46 / 5)},
    # Without the 2.8% on non-trafficways, which have code 0 in both.
    "VALIGN": {1: 87.06, 3: 4.54, 2: 4.14, 4: 1.46},
    "VPROFILE": {1: 79.43, 2: 9.28, 6: 3.79, 5: 2.98, 3: 1.4, 4: 0.32},
}
# The columns of each group are picked at the same ranks.
LINKED = (
    {
        "VE_FORMS": {1: 20.2, 3: 10, 4: 1.6, 5: 0.5, 2: 67.7},
        "MAN_COLL": {0: 20.20, 1: 28.88, 7: 24.19, 6: 17.79, 8: 3.17, 2: 2.30, 9: 1.48, 11: 2},
        "M_HARM": {8: 1.12, 9: 0.44, 14: 2.74, 11: 1.06, 24: 1.02, 25: 1.9, 30: 2, 34: 2, 42: 2.01,
                   1: 3.64, 2: 0.33, 18: 1, 54: 1.77, 12: 78.97},
    },
    {
        "WEATHER": {1: 70.23, 10: 17.48, 2: 9.02, 5: 0.85, 3: 0.5, 4: 1.91},
        "VSURCOND": {1: 80.37, 2: 13.40, 4: 1.43, 3: 2},
    },
    {
        "HOUR": {**dict.fromkeys(range(11, 17), 44.45 / 6), **dict.fromkeys((10, 9, 8, 7), 6.1),
                 17: 5.2, 18: 4.1, 6: 4.78, 19: 2.89, **dict.fromkeys(range(20, 24), 6.5 / 4),
                 **dict.fromkeys(range(6), 7.68 / 6)},
        "LGT_COND": {1: 78.35, 4: 1.7, 5: 1.2, 6: 0.49, 3: 7.70, 2: 10.56},
    },
)
BODY_TYPES = ({61: 42, 62: 24, 67: 29, 60: 3, 71: 2}, {63: 68, 64: 10, 78: 17, 72: 5}, {66: 1})

# Log odds of a severe crash in each scenario, as (column, code): effects.
FACTORS = {
    ("MAN_COLL", 2): (2.0, 2.0, 2.0),
    ("MAN_COLL", 7): (-1.2, -1.2, -1.2),
    ("M_HARM", 8): (2.5, 2.5, 2.5),
    ("P_CRASH1", 5): (0.6, 0.6, 0.6),
    ("LGT_COND", 2): (2.0, 0.0, 0.0),
    ("MAN_COLL", 1): (1.3, 0.0, 0.0),
    ("MAN_COLL", 6): (0.0, 1.9, 0.4),
    ("M_HARM", 1): (0.0, 2.2, 0.0),
    ("URBANICITY", 2): (0.0, 0.0, 1.7),
    ("CARGO_BT", 4): (0.0, 0.0, 1.9),
}
# fmt: on
PER_MPH, PER_VEHICLE = 0.03, 0.4
# Set so that 14.89%, 12.80% and 10.19% of the scenarios' crashes are severe.
INTERCEPTS = (-3.203, -2.514, -3.166)


def draw_trucks(random: np.random.Generator, size: int) -> pd.DataFrame:
    """One row for each crash: its own columns, the truck's, the scenario and the true log odds."""
    scenario = draw(random, size, SCENARIO_SHARES)
    columns = {name: draw_by_group(random, scenario, by) for name, by in BY_SCENARIO.items()}
    columns |= draw_columns(random, size, INDEPENDENT, *LINKED)
    body = (columns["GVWR"] == 3) * (1 + (columns["TOW_VEH"] > 0))
    crashes = pd.DataFrame(columns).assign(BODY_TYP=draw_by_group(random, body, BODY_TYPES))
    crashes.loc[crashes["VTRAFWAY"] == 0, ["VALIGN", "VPROFILE", "VSURCOND", "VSPD_LIM"]] = 0
    return crashes.assign(scenario=np.array(SCENARIOS)[scenario], log_odds=_log_odds(crashes, scenario))


def planted_factors() -> pd.DataFrame:
    rows: list[tuple[str, str, int | None, float]] = [
        (scenario, column, code, effect)
        for (column, code), effects in FACTORS.items()
        for scenario, effect in zip(SCENARIOS, effects, strict=True)
    ]
    for scenario in SCENARIOS:
        rows += [(scenario, "VSPD_LIM", None, PER_MPH), (scenario, "VE_FORMS", None, PER_VEHICLE)]
    return pd.DataFrame(rows, columns=["scenario", "column", "code", "log_odds"])


def _log_odds(crashes: pd.DataFrame, scenario: Codes) -> Floats:
    total = np.array(INTERCEPTS)[scenario]
    total += PER_MPH * (crashes["VSPD_LIM"].to_numpy() - 45)
    total += PER_VEHICLE * (crashes["VE_FORMS"].to_numpy() - 2)
    for (column, code), effects in FACTORS.items():
        total += np.array(effects)[scenario] * (crashes[column].to_numpy() == code)
    return total
