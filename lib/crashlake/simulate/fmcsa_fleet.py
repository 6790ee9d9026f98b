"""Draw a block of carriers with their inspections, violations and crashes, as arrays."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from crashlake.carriers.rules import is_relevant
from crashlake.carriers.settings import CRASH_INDICATOR, VIOLATION_BASICS
from crashlake.simulate.fmcsa_world import (
    CORRELATION,
    FACTORS,
    INSPECTION_SLOPE,
    OVERALL,
    STATES,
    World,
)

LAST_DAY = date(2025, 12, 26)
WINDOW_DAYS = 731
_LEVELS = {1: 0.262, 2: 0.354, 3: 0.3518, 4: 0.0012, 5: 0.031}
_CRASHES_PER_MILE = 0.43e-6
_CRASH_SLOPE = 0.45
_OOS_SLOPE = 0.25
# Share of a stop effect's variance that is common to all BASICs.
_SHARED_AT_STOP = 0.3


@dataclass(frozen=True)
class Block:
    """Events refer to `carriers` and `inspections` by position; `age` is in days."""

    carriers: pd.DataFrame
    """The truth about each carrier."""
    census: pd.DataFrame
    """What each carrier reported."""
    inspections: pd.DataFrame
    violations: pd.DataFrame
    crashes: pd.DataFrame


def draw_block(world: World, number: int, carriers: int, inspections: int) -> Block:
    """Exactly `inspections` inspections, shared unevenly among `carriers`; some get none."""
    random = np.random.default_rng([world.seed, 1, number])
    fleet = _carriers(carriers, random)
    stops = _inspections(fleet, inspections, random)
    shared = random.normal(size=inspections)
    violations = pd.concat(
        [_violations(world, basic, fleet, stops, shared, random) for basic in VIOLATION_BASICS]
    ).sort_values("inspection", kind="stable", ignore_index=True)
    crashes = _crashes(fleet, random)
    return Block(fleet, reported(fleet, world.faults.wrong_mileage, random), stops, violations, crashes)


def _carriers(count: int, random: np.random.Generator) -> pd.DataFrame:
    theta = random.normal(size=(count, len(FACTORS))) @ np.linalg.cholesky(CORRELATION).T
    units = np.clip(0.95 / (1 - random.random(count)), 1, np.clip(count // 4, 1, 5_000)).astype(int)
    miles = np.rint(units * np.minimum(random.lognormal(np.log(50_000), 0.5, count), 190_000))
    fleet = pd.DataFrame(theta, columns=list(FACTORS)).assign(
        overall=theta @ OVERALL,
        power_units=units,
        mileage_mi=miles,
        is_passenger=random.random(count) < 0.025,
        is_hazmat=random.random(count) < 0.07,
        is_combination=random.random(count) < 0.6,
        state=random.integers(len(STATES), size=count),
    )
    rate = _CRASHES_PER_MILE * np.exp(_CRASH_SLOPE * fleet[CRASH_INDICATOR] - _CRASH_SLOPE**2 / 2)
    return fleet.assign(crashes_per_million_mi=rate * 1e6, next_year_crashes=random.poisson(rate * miles))


def _inspections(fleet: pd.DataFrame, count: int, random: np.random.Generator) -> pd.DataFrame:
    luck = random.normal(0, 0.6, len(fleet))
    traits = INSPECTION_SLOPE * fleet["overall"] - 0.5 * fleet["is_passenger"]
    share = (fleet["mileage_mi"] ** 0.9 * np.exp(traits + luck)).to_numpy()
    carrier = np.repeat(np.arange(len(fleet)), random.multinomial(count, share / share.sum()))
    # Small fleets stay near home, which is what confounds a state's habits with its carriers.
    reach = 0.4 * np.sqrt(fleet["power_units"].to_numpy())[carrier]
    away = np.rint(random.laplace(0, reach)).astype(int)
    placard_share = np.where(fleet["is_hazmat"], 0.7, 0.005)[carrier]
    return pd.DataFrame(
        {
            "carrier": carrier,
            "age": random.integers(WINDOW_DAYS, size=count),
            "level": random.choice(list(_LEVELS), count, p=list(_LEVELS.values())),
            "state": (fleet["state"].to_numpy()[carrier] + away) % len(STATES),
            "is_hazmat": random.random(count) < placard_share,
        }
    ).sort_values("age", kind="stable", ignore_index=True)


def _violations(
    world: World,
    basic: str,
    fleet: pd.DataFrame,
    stops: pd.DataFrame,
    shared: np.ndarray,
    random: np.random.Generator,
) -> pd.DataFrame:
    """Cite each code independently with its logistic probability, without visiting every code.

    Candidates arrive at the rate of the odds, and each is kept with probability
    log(1 + odds) / odds. At least one is then left with probability odds / (1 + odds). A code
    kept twice at a stop is left so: real files repeat codes too.
    """
    codes = world.codes[world.codes["basic"] == basic]
    relevant = np.flatnonzero(is_relevant(basic, stops["level"].to_numpy(), stops["is_hazmat"].to_numpy()))
    carrier, theta = stops["carrier"].to_numpy()[relevant], fleet[basic].to_numpy()
    own = random.normal(size=len(relevant))
    stop = np.sqrt(_SHARED_AT_STOP) * shared[relevant] + np.sqrt(1 - _SHARED_AT_STOP) * own
    place = world.state_effects[FACTORS.index(basic), stops["state"].to_numpy()[relevant]]
    multiplier = np.exp(world.stop_scale * stop + place)

    odds = np.exp(codes["intercept"].to_numpy() + np.outer(theta, codes["discrimination"]))
    totals = odds.sum(axis=1)
    at = np.repeat(np.arange(len(relevant)), random.poisson(totals[carrier] * multiplier))
    ladder = (odds / totals[:, None]).cumsum()  # Carrier i's codes span the interval (i, i + 1).
    code = np.searchsorted(ladder, carrier[at] + random.random(len(at))) % len(codes)
    chosen_odds = odds[carrier[at], code] * multiplier[at]
    is_kept = random.random(len(at)) * chosen_odds < np.log1p(chosen_odds)
    citations, repeats = np.unique((at * len(codes) + code)[is_kept], return_counts=True)
    at, code = np.divmod(citations, len(codes))

    oos_chance = expit(codes["oos_intercept"].to_numpy()[code] + _OOS_SLOPE * theta[carrier[at]])
    found = pd.DataFrame(
        {
            "inspection": relevant[at],
            "code": codes.index.to_numpy()[code],
            "is_out_of_service": random.random(len(at)) < oos_chance,
            "is_repeat": False,
        }
    )
    again = found[(repeats > 1) & (random.random(len(at)) < 0.1)]
    return pd.concat([found, again.assign(is_out_of_service=False, is_repeat=True)])


def _crashes(fleet: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    expected = fleet["crashes_per_million_mi"] / 1e6 * fleet["mileage_mi"] * WINDOW_DAYS / 365.25
    carrier = np.repeat(np.arange(len(fleet)), random.poisson(expected))
    fatal, injury, tow, release, excused = random.random((5, len(carrier)))
    return pd.DataFrame(
        {
            "carrier": carrier,
            "age": random.integers(WINDOW_DAYS, size=len(carrier)),
            "fatalities": (fatal < 0.028).astype(int),
            "injuries": (injury < 0.366).astype(int) + (injury < 0.1),
            "is_tow_away": (tow < 0.87) | ((fatal >= 0.028) & (injury >= 0.366)),
            "is_hazmat_release": release < 0.005,
            "is_not_preventable": excused < 0.04,
        }
    )


def dormant_carriers(world: World, number: int, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The truth and the census of carriers that are registered but never seen on the road."""
    random = np.random.default_rng([world.seed, 2, number])
    fleet = _carriers(count, random)
    return fleet, reported(fleet, world.faults.wrong_mileage, random)


def reported(fleet: pd.DataFrame, has_errors: bool, random: np.random.Generator) -> pd.DataFrame:
    """The census as carriers fill it in. NaN is a blank."""
    units, miles = fleet["power_units"].astype(float), fleet["mileage_mi"]
    count = len(fleet)
    census = fleet[["is_passenger", "is_hazmat"]].assign(
        power_units=units,
        drivers=np.ceil(units * random.uniform(0.8, 1.3, count)),
        mileage_mi=miles,
        recent_mileage_mi=miles,
        mileage_year=float(LAST_DAY.year - 1),
    )
    if not has_errors:
        return census
    kind, unit_kind, is_recent = random.random((3, count))
    guess = np.maximum(np.round(miles * random.lognormal(0, 0.2, count), -3), 1_000)
    # Blank, zero, one, a few hundred, a slipped digit or two either way, and absurd.
    errors: list[Any] = [np.nan, 0, 1, random.integers(2, 1_000, count), guess / 10, guess * 10, guess * 1e4]
    edges = np.cumsum([0.34, 0.03, 0.066, 0.027, 0.03, 0.02, 0.003])
    miles_given = np.select([kind < edge for edge in edges], errors, guess)
    years = LAST_DAY.year - random.geometric(0.55, count)
    return census.assign(
        power_units=np.select(
            [unit_kind < 0.038, unit_kind < 0.06, unit_kind < 0.0605], [np.nan, 0, 599_994], units
        ),
        mileage_mi=miles_given,
        recent_mileage_mi=np.where(is_recent < 0.65, np.nan_to_num(miles_given), 0),
        mileage_year=np.where(np.isnan(miles_given), np.nan, years),
    )
