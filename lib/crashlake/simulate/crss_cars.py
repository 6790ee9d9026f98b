"""Crashes of light vehicles, with one another or with a pedestrian.

Shares are percentages, rounded from the CRSS 2020 files and the pedestrians of 2016 to 2021.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crashlake.simulate.draws import Columns, draw, draw_columns

# fmt: off
LIGHT_VEHICLE: Columns = {
    "BODY_TYP": {4: 40, 14: 18, 34: 15, 15: 6, 6: 5, 80: 4, 2: 3, 20: 3, 9: 3, 5: 3},
    "NUMOCCS": {1: 76, 2: 17, 3: 4.7, 4: 1.7, 5: 0.6},
    "SPEEDREL": {0: 93, 3: 1.5, 4: 4.5, 5: 1},
    "P_CRASH1": {1: 55, 5: 13, 11: 10, 14: 6, 2: 4.5, 15: 4, 10: 4, 13: 1.5, 4: 1, 6: 1},
}
NO_TRUCK = {"GVWR": 0, "TOW_VEH": 0, "CARGO_BT": 0, "HAZ_INV": 1}
_ANY_CRASH: Columns = {
    "VTRAFWAY": {1: 48, 3: 24, 2: 17, 5: 5, 6: 3, 4: 3},
    "VALIGN": {1: 91, 2: 4, 3: 4, 4: 1},
    "VPROFILE": {1: 86, 2: 8, 6: 2.6, 5: 2, 3: 1.3, 4: 0.1},
    "VTRAFCON": {0: 60, 3: 27, 20: 9, 21: 1.5, 2: 1.5, 40: 1},
    "DAY_WEEK": {1: 11.5, 2: 14, 3: 14.5, 4: 14.5, 5: 15, 6: 16.5, 7: 14},
}
_WEATHER: Columns = {
    "WEATHER": {1: 74, 10: 14, 2: 10, 5: 0.5, 4: 1.5},
    "VSURCOND": {1: 83, 2: 15, 4: 0.8, 3: 1.2},
}
_DAY, _NIGHT = (*range(9, 18), 8, 7, 18), (6, *range(19, 24), *range(6))
_CARS: Sequence[Columns] = (
    {"VSPD_LIM": {25: 11, 30: 7, 35: 20, 40: 11, 45: 22, 50: 4, 55: 11, 60: 1, 65: 7, 70: 6},
     "INT_HWY": {0: 91, 1: 9}},
    {"URBANICITY": {1: 75, 2: 25}},
    {"VE_FORMS": {1: 29, 3: 6, 4: 1, 2: 64},
     "MAN_COLL": {0: 29, 1: 28, 6: 28, 7: 9.5, 2: 3.5, 8: 2},
     "M_HARM": {9: 3, 14: 4, 11: 4, 24: 2, 30: 4, 34: 4, 42: 4, 1: 4, 12: 71}},
    {"HOUR": {**dict.fromkeys(_DAY, 70 / 12), **dict.fromkeys(_NIGHT, 30 / 12)},
     "LGT_COND": {1: 67, 5: 2.5, 4: 1.5, 3: 18, 2: 11}},
)
_STRUCK: Sequence[Columns] = (
    {"VSPD_LIM": {15: 3, 20: 4, 25: 24, 30: 14, 35: 20, 40: 9, 45: 12, 50: 3, 55: 6, 60: 1, 65: 2, 70: 2},
     "INT_HWY": {0: 97, 1: 3}},
    {"URBANICITY": {1: 86, 2: 14}},
    {"VE_FORMS": {1: 1}, "MAN_COLL": {0: 1}, "M_HARM": {8: 1}},
    {"HOUR": {**dict.fromkeys(_DAY, 56 / 12), **dict.fromkeys(_NIGHT, 44 / 12)},
     "LGT_COND": {1: 53, 5: 3, 4: 2, 3: 30, 2: 12}},
)
# fmt: on

# Log odds of a pedestrian's severe injury: stronger than the real ones, so that a small run finds
# them. Weather, the month and the day of the week have no effect.
PEDESTRIAN_FACTORS = {
    ("DRINKING", (1,)): 1.7,
    ("DRUGS", (1,)): 2.2,
    ("LGT_COND", (2, 3)): 1.0,
    ("VPROFILE", (2, 3, 4, 5, 6)): 1.3,
    ("SEX", (1,)): 0.15,
}
PER_YEAR_OF_AGE = 0.02
# Risk climbs most steeply around 40 mph and then levels off, which a logit cannot follow.
SPEED_SWING, STEEPEST_MPH, SPEED_WIDTH_MPH = 1.5, 40, 8


def draw_cars(random: np.random.Generator, size: int) -> pd.DataFrame:
    crashes = _draw_crashes(random, size, _CARS)
    harm = 1.3 * (crashes["MAN_COLL"] == 2) + 1.2 * crashes["M_HARM"].isin([1, 9, 42])
    log_odds = -2.4 + 0.025 * (crashes["VSPD_LIM"] - 45) + harm
    return crashes.assign(scenario="light_vehicles", log_odds=log_odds)


def draw_struck_pedestrians(random: np.random.Generator, size: int) -> pd.DataFrame:
    """One row for each crash, with the striking vehicle's columns and the pedestrian's."""
    crashes = _draw_crashes(random, size, _STRUCK).join(draw_people(random, size))
    speed = np.tanh((crashes["VSPD_LIM"] - STEEPEST_MPH) / SPEED_WIDTH_MPH)
    log_odds = -1.8 + SPEED_SWING * speed + PER_YEAR_OF_AGE * (crashes["AGE"] - 40)
    for (column, codes), effect in PEDESTRIAN_FACTORS.items():
        log_odds += effect * crashes[column].isin(codes)
    return crashes.assign(scenario="pedestrian", log_odds=log_odds)


def draw_people(random: np.random.Generator, size: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "AGE": (2 + 92 * random.beta(1.7, 2.5, size)).astype(int),
            "SEX": draw(random, size, {1: 57, 2: 43}),
            "DRINKING": draw(random, size, {0: 91, 1: 9}),
            "DRUGS": draw(random, size, {0: 97, 1: 3}),
        }
    )


def planted_factors() -> pd.DataFrame:
    """The linear effects on a pedestrian's log odds. The speed curve is in each crash's truth."""
    rows: list[tuple[str, int | None, float]] = [("AGE", None, PER_YEAR_OF_AGE)]
    for (column, codes), effect in PEDESTRIAN_FACTORS.items():
        rows += [(column, code, effect) for code in codes]
    return pd.DataFrame(rows, columns=["column", "code", "log_odds"]).assign(scenario="pedestrian")


def _draw_crashes(random: np.random.Generator, size: int, linked: Sequence[Columns]) -> pd.DataFrame:
    columns = draw_columns(random, size, {**LIGHT_VEHICLE, **_ANY_CRASH}, _WEATHER, *linked)
    return pd.DataFrame(columns).assign(**NO_TRUCK)
