"""Edit routines for the census: flag implausible sizes, and impute them from like carriers."""

import numpy as np
import pandas as pd

from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import EditSettings

CENSUS = {
    "power_units": "double",
    "combination_units": "double",
    "drivers": "double",
    "mileage_mi": "double",
    "recent_mileage_mi": "double",
    "mileage_year": "double",
    "is_passenger": "boolean",
    "is_hazmat": "boolean",
}
REPORTED = "reported"
_FLEET_EDGES = (2, 6, 26, 101)
# Small fleets often report one driver or none, which says nothing against their units.
_ALWAYS_BELIEVED_UNITS = 100
# A mileage further than this factor from like carriers' may be true, but is not relied on.
_TRUSTED_FACTOR = 3


def edit_census(census: pd.DataFrame, year: int | None, limits: EditSettings) -> pd.DataFrame:
    """The reported and the used power units and mileage of each carrier, with the rule applied.

    `census` has the `CENSUS` columns, `inspections` and, if known, `combination_share`.
    """
    units, units_rule = _power_units(census, limits)
    share = census["combination_units"] / census["power_units"].where(lambda given: given > 0)
    if "combination_share" in census:
        share = share.fillna(census["combination_share"])
    is_combination = share >= sms_rules().combination_share

    most_units = units.where(units_rule == REPORTED, np.fmax(units, _largest_believable(census, limits)))
    reported, rule = _mileage(census, units, most_units, year, limits)
    per_unit = (reported / units).where((rule == REPORTED) & (units_rule == REPORTED))
    flags = census[["is_passenger", "is_hazmat"]].astype("boolean").fillna(False).astype(bool)
    traits = [flags["is_passenger"], is_combination, np.digitize(units, _FLEET_EDGES)]
    usual = _like_carriers(per_unit, traits, limits.min_donors)
    # An imputed fleet is only a guess, so it gives way to a mileage that it could not have driven.
    most_each = np.minimum(_TRUSTED_FACTOR * usual, limits.max_miles_per_unit)
    is_outgrown = (rule == REPORTED) & (reported > units * most_each)
    units = units.mask(is_outgrown, np.minimum(np.ceil(reported / usual), most_units))
    typical = units * usual
    return pd.DataFrame(
        {
            "reported_power_units": census["power_units"],
            "power_units": units,
            "power_units_rule": units_rule,
            "reported_mileage_mi": reported,
            "mileage_mi": reported.where(rule == REPORTED, typical),
            "mileage_rule": rule,
            "typical_mileage_mi": typical,
            "segment": pd.Categorical.from_codes(
                is_combination.astype(int), pd.Index(["straight", "combination"])
            ),
            "is_passenger": flags["is_passenger"],
            "is_hazmat": flags["is_hazmat"],
        }
    )


def trusted_mileage(exposure: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Miles a year as the models take them, and whether each is the carrier's own figure."""
    own, typical = exposure["mileage_mi"], exposure["typical_mileage_mi"]
    is_near = (own / typical).between(1 / _TRUSTED_FACTOR, _TRUSTED_FACTOR)
    is_trusted = (exposure["mileage_rule"] == REPORTED) & is_near
    return own.where(is_trusted, typical).to_numpy(float), is_trusted.to_numpy()


def _power_units(census: pd.DataFrame, limits: EditSettings) -> tuple[pd.Series, pd.Series]:
    units, drivers, inspections = census["power_units"], census["drivers"], census["inspections"]
    outnumber_drivers = (drivers > 0) & (units > drivers * limits.max_units_per_driver)
    rule = _first_failed(
        missing=~(units > 0),
        too_many=(units > limits.max_power_units) | (outnumber_drivers & (units > _ALWAYS_BELIEVED_UNITS)),
        too_few=inspections > units * limits.max_inspections_per_unit,
    )
    believed = units.where(rule == REPORTED)
    # Like carriers are inspected about as often and have about as many drivers.
    has_drivers = drivers.between(1, limits.max_power_units) & (rule != "too_few")
    driver_class = np.log2(drivers.where(has_drivers, 0.5)).round()
    activity = np.ceil(np.log2(inspections + 1))
    like = _like_carriers(believed, [activity, driver_class], limits.min_donors)
    least = np.ceil(inspections / limits.max_inspections_per_unit)
    return believed.fillna(np.maximum(like.round(), least)), rule


def _largest_believable(census: pd.DataFrame, limits: EditSettings) -> pd.Series:
    """The most power units that a carrier which reports none could have, given its other signs of size."""
    signs = np.fmax(census["drivers"], census["inspections"]) * limits.max_units_per_driver
    return pd.Series(signs).clip(_ALWAYS_BELIEVED_UNITS, limits.max_power_units)


def _mileage(
    census: pd.DataFrame, units: pd.Series, most_units: pd.Series, year: int | None, limits: EditSettings
) -> tuple[pd.Series, pd.Series]:
    """The latest mileage if it is plausible, else the registration form's, and its rule."""
    least, most = units * limits.min_miles_per_unit, most_units * limits.max_miles_per_unit
    recent, on_form = census["recent_mileage_mi"], census["mileage_mi"]
    use_recent = recent.between(least, most) | ((recent > 0) & ~(on_form > 0))
    reported = recent.where(use_recent, on_form)
    age = (year or np.nan) - census["mileage_year"].where(census["mileage_year"] > 0)
    return reported, _first_failed(
        missing=~(reported > 0),
        too_low=reported < least,
        too_high=reported > most,
        stale=(age > limits.max_mileage_age_years) & (reported == on_form),
    )


def _first_failed(**failures: pd.Series) -> pd.Series:
    first = np.select(list(failures.values()), range(len(failures)), len(failures))
    rules = pd.Categorical.from_codes(first, pd.Index([*failures, REPORTED]))
    return pd.Series(rules, next(iter(failures.values())).index)


def _like_carriers(values: pd.Series, traits: list[pd.Series | np.ndarray], donors: int) -> pd.Series:
    """The median among carriers with the same traits, dropping the last until enough are left."""
    medians = pd.Series(values.median(), values.index)
    for shared in range(1, len(traits) + 1):
        classes = values.groupby(traits[:shared])
        medians = medians.mask(classes.transform("count") >= donors, classes.transform("median"))
    return medians
