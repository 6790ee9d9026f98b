"""Simulated crashes and the people in them, with planted causes of injury.

Drink impairs; impaired drivers speed and lose control; such drivers leave the road. Belts act
partly by preventing ejection, and the speed limit partly through ejection and entrapment.
Insurance does nothing, although the uninsured drink and speed more.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from crashlake.simulate.draws import repeat_rows

SEVERITIES = ("O", "C", "B", "A", "K")
_CUTPOINTS = np.array([3.5, 4.4, 6.2, 7.6])

# Each manner of collision: its share of crashes, and what it adds to the log odds of injury.
_MANNERS = {
    "REAR END": (0.33, 0.0),
    "SINGLE VEHICLE": (0.27, 0.0),
    "ANGLE": (0.17, 0.9),
    "SIDESWIPE-SAME DIRECTION": (0.13, -0.7),
    "SIDESWIPE-OPPOSITE DIRECTION": (0.03, 0.3),
    "BACKING": (0.03, -1.8),
    "HEAD ON": (0.02, 2.0),
    "OPPOSING LEFT TURN": (0.02, 1.1),
}
_UNIT_TYPES = {
    "PASSENGER CAR": (0.44, 0.0),
    "LT TRUCK(VAN/SPORTS UTILITY/PICKUP)": (0.44, -0.2),
    "TRUCK TRACTOR & SEMI-TRAILER": (0.06, -1.0),
    "TRUCK-SINGLE UNIT": (0.03, -0.7),
    "MOTORCYCLE": (0.03, 1.8),
}
_WEATHER = {"CLEAR": 0.7, "CLOUDY": 0.17, "RAINING": 0.11, "SNOWING": 0.013, "FOG": 0.007}

Interventions = Mapping[str, Callable[[pd.DataFrame], "pd.Series | bool"]]


def _rural_two_lane_limit(people: pd.DataFrame) -> pd.Series:
    is_rural_two_lane = (people["URBAN_TYPE"] == "RURAL") & (people["LANES"] == 2)
    return people["SPEEDLIM"].mask(is_rural_two_lane, people["SPEEDLIM"].clip(upper=45))


SCENARIOS: dict[str, Interventions] = {
    "rural_two_lane_45": {"SPEEDLIM": _rural_two_lane_limit},
    "limits_up_5": {"SPEEDLIM": lambda people: people["SPEEDLIM"] + 5},
    "no_impairment": {"impaired": lambda _: False, "drinking": lambda _: False},
    "no_road_departure": {"departed": lambda _: False},
    "helmets": {"helmeted": lambda _: True},
    "no_alcohol": {"drinking": lambda _: False},
    "no_speeding": {"speeding": lambda _: False},
    "no_ejection": {"ejected": lambda _: False},
    "driver_in_control": {"out_of_control": lambda _: False},
    "seat_belts": {"belted": lambda _: True},
    "no_entrapment": {"trapped": lambda _: False},
    "all_insured": {"insured": lambda _: True},
}


def draw_people(pieces: pd.DataFrame, crash_numbers: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """One row per occupant: circumstances, and the `luck_` draws that decide what follows."""
    crashes = _crashes(pieces, crash_numbers, rng)
    units = repeat_rows(crashes, crashes["units"], "unit")
    units["unit_type"] = _pick({k: v[0] for k, v in _UNIT_TYPES.items()}, len(units), rng)
    units["violence"] += rng.normal(0, 0.7, len(units))
    for cause in ("drinking", "impaired", "speeding", "out_of_control", "departed", "insured"):
        units[f"luck_{cause}"] = rng.random(len(units))
    is_car = units["unit_type"].str.contains("CAR|LT TRUCK")
    people = repeat_rows(units, 1 + rng.poisson(np.where(is_car, 0.45, 0.08)), "seat")
    adult_age = 16 + rng.gamma(2.2, 11.5, len(people))
    is_child = (people["seat"] > 1) & (rng.random(len(people)) < 0.35)
    people["age"] = np.where(is_child, rng.uniform(0, 16, len(people)), adult_age.clip(max=99))
    people["is_male"] = rng.random(len(people)) < 0.57
    for cause in ("belted", "helmeted", "ejected", "trapped", "injury"):
        people[f"luck_{cause}"] = rng.random(len(people))
    people = unfold(people, {})
    level = (people["luck_injury"].to_numpy()[:, None] < _worse_than(people)).sum(axis=1)
    return people.assign(severity=np.array(SEVERITIES)[level])


def _crashes(pieces: pd.DataFrame, numbers: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    count = len(numbers)
    crashes = pieces.iloc[rng.choice(len(pieces), count, p=pieces["crash_share"])]
    crashes = crashes.reset_index(drop=True)
    along = np.where(rng.random(count) < 0.05, 0, rng.uniform(0, 0.99, count))  # some on a boundary
    manner = _pick({name: share for name, (share, _) in _MANNERS.items()}, count, rng)
    is_daytime = rng.random(count) < 0.75
    return crashes.assign(
        IncidentID=30_000_000 + numbers,
        milepoint=(crashes["BEGIN_MP"] + along * (crashes["END_MP"] - crashes["BEGIN_MP"])).round(3),
        date=np.datetime64("2019-01-01") + rng.integers(0, 1826, count),
        hour=np.where(is_daytime, rng.integers(7, 19, count), rng.integers(19, 31, count) % 24),
        is_dark=~is_daytime,
        manner=manner,
        weather=_pick(_WEATHER, count, rng),
        units=np.where(manner == "SINGLE VEHICLE", 1, 2 + rng.binomial(2, 0.05, count)),
        # How hard the crash was. No coded field holds it, but the narrative hints at it.
        violence=rng.normal(0, 1.0, count),
    )


def _pick(shares: Mapping[str, float], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(list(shares), count, p=list(shares.values()))


def unfold(people: pd.DataFrame, interventions: Interventions) -> pd.DataFrame:
    """Work out each cause from those before it, except where an intervention fixes it."""
    p = people.copy(deep=False)

    def settle(cause: str, log_odds: pd.Series, possible: "pd.Series | bool" = True) -> None:
        natural = (p[f"luck_{cause}"] < expit(log_odds)) & possible
        p[cause] = interventions[cause](p) if cause in interventions else natural

    if "SPEEDLIM" in interventions:
        p["SPEEDLIM"] = interventions["SPEEDLIM"](p)
    over_45 = p["SPEEDLIM"] - 45
    p["is_rider"] = p["unit_type"] == "MOTORCYCLE"
    settle("drinking", -3.7 + 1.5 * p["is_dark"])
    settle("impaired", -3.9 + 0.7 * p["is_dark"] + 50 * p["drinking"])
    settle("speeding", -2.8 + 1.2 * p["impaired"] + 0.6 * p["is_rider"])
    settle("out_of_control", -2.3 + 1.2 * p["impaired"] + 1.0 * p["speeding"])
    settle("insured", 2.9 - 1.8 * p["drinking"] - 1.5 * p["speeding"])
    swerve = 1.2 * p["out_of_control"] + 0.6 * p["speeding"] + 0.06 * p["CURVEDEG"]
    settle("departed", swerve, p["units"] == 1)
    settle("belted", 2.8 - 0.4 * p["is_male"] - 0.4 * p["is_dark"])
    settle("helmeted", 0.4 - 0.5 * p["is_dark"])
    p["unbelted"] = ~p["belted"] & ~p["is_rider"]
    force = 0.03 * over_45 + 0.9 * p["departed"] + 0.5 * p["speeding"]
    settle("ejected", -7.0 + 4.4 * p["unbelted"] + force, ~p["is_rider"])
    settle("trapped", -5.0 + 1.5 * (p["manner"] == "HEAD ON") + force, ~p["is_rider"])
    return p


def _worse_than(p: pd.DataFrame) -> np.ndarray:
    """The chance of an injury worse than each of O, C, B and A."""
    log_odds = (
        p["violence"]
        + p["manner"].map({name: effect for name, (_, effect) in _MANNERS.items()})
        + p["unit_type"].map({name: effect for name, (_, effect) in _UNIT_TYPES.items()})
        + 0.012 * (p["age"] - 40)
        + 0.025 * (p["SPEEDLIM"] - 45)
        + 0.4 * p["drinking"]
        + 0.4 * p["impaired"]
        + 0.7 * p["speeding"]
        + 0.5 * p["out_of_control"]
        + 0.7 * p["departed"]
        + 1.0 * p["unbelted"]
        + 1.1 * (p["is_rider"] & ~p["helmeted"])
        + 3.2 * p["ejected"]
        + 2.8 * p["trapped"]
    )
    return np.asarray(expit(log_odds.to_numpy(float)[:, None] - _CUTPOINTS))


def true_effects(people: pd.DataFrame) -> pd.DataFrame:
    """Each scenario's change in the expected number of people at each severity."""

    def expected(rows: pd.DataFrame) -> np.ndarray:
        return -np.diff(np.r_[len(rows), _worse_than(rows).sum(axis=0), 0])

    baseline = expected(people)
    return pd.concat(
        pd.DataFrame(
            {
                "scenario": name,
                "severity": SEVERITIES,
                "baseline_count": baseline,
                "change": expected(unfold(people, interventions)) - baseline,
            }
        )
        for name, interventions in SCENARIOS.items()
    )
