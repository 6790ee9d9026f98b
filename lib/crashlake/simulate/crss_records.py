"""Grows each drawn crash into CRSS accident, vehicle and person records, all still in codes."""

import numpy as np
import pandas as pd
from scipy.special import expit

from crashlake.simulate import crss_cars, crss_trucks
from crashlake.simulate.draws import Codes, Columns, draw, draw_by_group, draw_columns, repeat_rows

YEARS = range(2016, 2022)
# Trucks and pedestrians are oversampled so that a small run can be modelled. Weights undo that.
KINDS = {0: 35, 1: 12, 2: 53}
TRUCK, PEDESTRIAN, CAR = KINDS
KIND_WEIGHTS, SEVERE_WEIGHT_SHARE = (24.0, 11.0, 200.0), 0.4
SEVERITY_BY_KIND = {
    True: ({4: 3.39, 3: 9.07}, {4: 6.8, 3: 19.2}, {4: 2.5, 3: 11.5}),
    False: ({2: 10.12, 1: 13.61, 0: 63.81}, {2: 36, 1: 35.6, 0: 0.8}, {2: 17.4, 1: 22.2, 0: 44.2}),
}
SAMPLING_UNITS, UNITS_IN_STRATUM = 60, 3
IMPLIED_PERSON_TYPE = {8: 5, 9: 6}  # a pedestrian or a cyclist, by most harmful event
_CRASH_DETAILS: Columns = {
    "MONTH": dict.fromkeys(range(1, 13), 1),
    "MINUTE": dict.fromkeys(range(60), 1),
    "RELJCT2": {1: 45, 2: 23, 3: 22, 8: 6.5, 18: 2.3, 5: 1.2},
    "WRK_ZONE": {0: 98.2, 1: 1, 2: 0.1, 4: 0.7},
    "PSU": dict.fromkeys(range(10, 10 + SAMPLING_UNITS), 1),
}


def draw_crashes(random: np.random.Generator, numbers: Codes) -> pd.DataFrame:
    """One row for each crash, with the columns of its first vehicle and what is true of it."""
    size = len(numbers)
    kind = draw(random, size, KINDS)
    drawers = (crss_trucks.draw_trucks, crss_cars.draw_struck_pedestrians, crss_cars.draw_cars)
    parts = [
        drawer(random, int((kind == each).sum())).set_index(np.flatnonzero(kind == each))
        for each, drawer in zip(KINDS, drawers, strict=True)
    ]
    crashes = pd.concat(parts).sort_index().assign(**draw_columns(random, size, _CRASH_DETAILS))
    crashes["severe_probability"] = expit(crashes.pop("log_odds"))
    is_severe = random.random(size) < crashes["severe_probability"].to_numpy()
    severities = (draw_by_group(random, kind, SEVERITY_BY_KIND[each]) for each in (True, False))
    year = np.array(YEARS)[numbers % len(YEARS)]
    weight = np.array(KIND_WEIGHTS)[kind] * np.where(is_severe, SEVERE_WEIGHT_SHARE, 1.0)
    has_non_motorist, parked = crashes["M_HARM"].isin(IMPLIED_PERSON_TYPE), crashes["M_HARM"] == 14
    return crashes.assign(
        CASENUM=year * 10**8 + numbers // len(YEARS) + 1,
        YEAR=year,
        MAX_SEV=np.where(is_severe, *severities),
        HARM_EV=crashes["M_HARM"],
        PEDS=has_non_motorist.astype(int),
        PVH_INVL=parked.astype(int),
        VE_TOTAL=crashes["VE_FORMS"] + parked,
        STRATUM=np.select([has_non_motorist, is_severe, kind == TRUCK], [2, 5, 7], 10),
        WEIGHT=(weight * random.lognormal(0, 0.25, size)).round(6),
        PSU_VAR=crashes["PSU"],
        PSUSTRAT=crashes["PSU"] // UNITS_IN_STRATUM,
        REGION=crashes["PSU"] // UNITS_IN_STRATUM % 4 + 1,
    )


def draw_vehicles(random: np.random.Generator, crashes: pd.DataFrame) -> pd.DataFrame:
    """The first vehicle as drawn with its crash, then light vehicles on the same road."""
    vehicles = repeat_rows(crashes, crashes["VE_FORMS"], "VEH_NO")
    is_other = vehicles["VEH_NO"] > 1
    light = draw_columns(random, int(is_other.sum()), crss_cars.LIGHT_VEHICLE)
    for column, codes in (light | crss_cars.NO_TRUCK | {"M_HARM": 12}).items():
        vehicles.loc[is_other, column] = codes
    classes = ({11: 75, 12: 25}, {11: 1}, {13: 35, 14: 15, 15: 15, 16: 35}, {17: 12, 18: 88})
    weight_class = draw_by_group(random, vehicles["GVWR"].to_numpy(), classes)
    return vehicles.assign(
        GVWR_FROM=weight_class,
        GVWR_TO=weight_class,
        MOD_YEAR=vehicles["YEAR"] - random.poisson(8, len(vehicles)),
        ROLLOVER=(vehicles["M_HARM"] == 1).astype(int),
        VIN="SIMULATED000",
    )


def draw_persons(random: np.random.Generator, crashes: pd.DataFrame, vehicles: pd.DataFrame) -> pd.DataFrame:
    """Occupants and non-motorists. The last person of each crash has its worst injury."""
    occupants = repeat_rows(vehicles, vehicles["NUMOCCS"], "PER_NO")
    is_driver = occupants["PER_NO"] == 1
    occupants = occupants.drop(columns=["AGE", "SEX", "DRINKING", "DRUGS"]).assign(
        PER_TYP=np.where(is_driver, 1, 2),
        SEAT_POS=np.where(is_driver, 11, 13),
        REST_USE=draw(random, len(occupants), {3: 92, 20: 8}),
        STR_VEH=0,
        LOCATION=0,
    )
    struck = crashes[crashes["PEDS"] > 0].assign(VEH_NO=0, PER_NO=1, STR_VEH=1, SEAT_POS=0, REST_USE=96)
    struck["PER_TYP"] = struck["M_HARM"].map(IMPLIED_PERSON_TYPE)
    struck["LOCATION"] = np.where(struck["RELJCT2"].isin([2, 3]), 1, 11)
    persons = pd.concat([occupants, struck]).sort_values("CASENUM", kind="stable", ignore_index=True)
    # A planted pedestrian keeps the traits that were drawn with the crash.
    persons = persons.fillna(crss_cars.draw_people(random, len(persons)))
    persons.loc[persons["PER_TYP"] == 1, "AGE"] = persons["AGE"].clip(lower=16)
    is_worst = ~persons.duplicated("CASENUM", keep="last")
    lesser = random.binomial(persons["MAX_SEV"], np.where(persons["PEDS"] > 0, 0.02, 0.3))
    return persons.assign(INJ_SEV=np.where(is_worst, persons["MAX_SEV"], lesser))
