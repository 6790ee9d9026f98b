from datetime import date

import numpy as np
import pandas as pd
import pytest

from crashlake.carriers.edits import CENSUS, edit_census, trusted_mileage
from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import EditSettings, Thresholds
from crashlake.carriers.sms import crash_severity, sms_measures

USUAL = {
    "power_units": 2.0,
    "mileage_mi": 10_000.0,
    "mileage_rule": "reported",
    "segment": "straight",
    "is_passenger": False,
    "is_hazmat": False,
}


def measure(basic, sums, thresholds=None, **exposure):
    sums = pd.DataFrame({"time_weights": 3, "recent_events": 1, "latest_events": 0, **sums})
    carriers = pd.DataFrame(USUAL | exposure, sums.index)
    return sms_measures(sums.add_prefix(f"{basic}_"), carriers, thresholds or {})


def test_measures_are_truncated_not_rounded():
    rows = measure(
        "vehicle_maintenance", {"relevant_inspections": 3, "events": 1, "points": [2, 29 * 3 / 100]}
    )
    assert list(rows["measure"]) == [0.66, 0.29]


@pytest.mark.parametrize(
    ("segment", "miles_each", "factor"),
    [
        ("combination", 50_000, 1),
        ("combination", 120_000, 1.3),
        ("combination", 200_000, 1.6),
        ("combination", 200_001, 1),
        ("straight", 19_000, 1),
        ("straight", 40_000, 2),
        ("straight", 100_000, 3),
        ("straight", 250_000, 1),
    ],
)
def test_unsafe_driving_is_per_power_unit_times_utilization(segment, miles_each, factor):
    sums = {"relevant_inspections": 9, "events": 3, "points": [60]}
    rows = measure("unsafe_driving", sums, segment=segment, mileage_mi=2 * miles_each)
    assert rows["measure"][0] == pytest.approx(30 / factor, abs=0.01)
    imputed = measure(
        "unsafe_driving", sums, segment=segment, mileage_mi=2 * miles_each, mileage_rule="missing"
    )
    assert imputed["measure"][0] == 30


def test_carriers_are_ranked_in_their_group_before_percentiles_are_withheld():
    rows = measure(
        "vehicle_maintenance",
        {
            "relevant_inspections": [6, 6, 6, 6, 6, 6, 4, 30],
            "events": [5, 5, 2, 5, 5, 0, 4, 9],
            "points": [3, 6, 9, 12, 15, 0, 99, 99],
            "recent_events": [1, 0, 1, 1, 0, 0, 1, 1],
            "latest_events": [0, 0, 0, 0, 1, 0, 0, 0],
        },
        is_hazmat=[False, False, False, True, False, False, False, False],
    )
    np.testing.assert_array_equal(rows["percentile"], [0, np.nan, np.nan, 75, 100, np.nan, np.nan, 0])
    assert list(rows.index[rows["is_alert"]]) == [3, 4]
    assert list(rows["safety_event_group"].fillna(0)) == [1, 1, 1, 1, 1, 1, 0, 3]


def test_a_study_can_change_the_thresholds():
    sums = {"relevant_inspections": 6, "events": 5, "points": [3, 6, 9]}
    lower = {"driver_fitness": Thresholds(passenger=10, hazmat=10, other=50)}
    assert measure("driver_fitness", sums)["is_alert"].sum() == 1
    assert measure("driver_fitness", sums, lower)["is_alert"].sum() == 2


def test_crash_weights_match_every_real_row(real_data):
    real = pd.read_csv(real_data / "fmcsa_crashes_2015/crashes.csv.gz")
    crashes = real.rename(columns=str.lower).assign(is_hazmat_release=real["HAZMAT_RELEASED"] == "Y")
    days = pd.to_datetime(real["REPORT_DATE"], format="%m/%d/%Y").to_numpy()
    assert len(real) == 225_863
    assert (crash_severity(crashes) == real["SEVERITY_WEIGHT"]).all()
    assert (sms_rules().time_weight(days, date(2015, 11, 27)) == real["PERIOD_WEIGHT"]).all()


def edited(**odd):
    """The last of many carriers: like the 4-unit ones, but for `odd`."""
    usual = dict.fromkeys(CENSUS, np.nan) | {"is_passenger": False, "is_hazmat": False, "mileage_year": 2024}
    small = usual | {"power_units": 4, "drivers": 4, "mileage_mi": 120_000, "inspections": 5}
    large = usual | {"power_units": 200, "drivers": 220, "mileage_mi": 18e6, "inspections": 400}
    census = pd.DataFrame([small] * 30 + [large] * 40 + [small | odd])
    return edit_census(census, 2025, EditSettings()).iloc[-1]


@pytest.mark.parametrize(
    ("odd", "rule", "reported", "used"),
    [
        ({"mileage_mi": 90_000}, "reported", 90_000, 90_000),
        ({"mileage_mi": 1, "recent_mileage_mi": 80_000}, "reported", 80_000, 80_000),
        ({"mileage_mi": 90_000, "recent_mileage_mi": 7e9}, "reported", 90_000, 90_000),
        ({"mileage_mi": 0, "recent_mileage_mi": 0}, "missing", 0, 120_000),
        ({"mileage_mi": 900}, "too_low", 900, 120_000),
        ({"mileage_mi": 7e9}, "too_high", 7e9, 120_000),
        ({"mileage_mi": 90_000, "mileage_year": 2009}, "stale", 90_000, 120_000),
    ],
)
def test_mileage_edits_keep_the_original_the_value_used_and_the_rule(odd, rule, reported, used):
    carrier = edited(**odd)
    assert (carrier["mileage_rule"], carrier["reported_mileage_mi"], carrier["mileage_mi"]) == (
        rule,
        reported,
        used,
    )


@pytest.mark.parametrize(
    ("odd", "rule", "used"),
    [
        ({"power_units": np.nan}, "missing", 4),
        ({"power_units": 0}, "missing", 4),
        ({"power_units": 599_994}, "too_many", 4),
        ({"power_units": 4_000}, "too_many", 4),
        ({"power_units": 1, "inspections": 400}, "too_few", 200),
    ],
)
def test_implausible_fleets_take_the_size_of_like_carriers(odd, rule, used):
    carrier = edited(**odd)
    assert (carrier["power_units_rule"], carrier["power_units"]) == (rule, used)


@pytest.mark.parametrize(
    ("odd", "rule", "units", "miles"),
    [
        ({"power_units": np.nan, "mileage_mi": 3e6}, "reported", 100, 3e6),
        ({"power_units": 0, "mileage_mi": 600_000}, "reported", 20, 600_000),
        ({"power_units": np.nan, "mileage_mi": 200_000}, "reported", 4, 200_000),
        ({"power_units": np.nan, "mileage_mi": 7e9}, "too_high", 4, 120_000),
        ({"power_units": 4, "mileage_mi": 3e6}, "too_high", 4, 120_000),
    ],
)
def test_a_large_mileage_outweighs_an_imputed_fleet_but_not_a_reported_one(odd, rule, units, miles):
    carrier = edited(**odd)
    assert (carrier["mileage_rule"], carrier["power_units"]) == (rule, units)
    assert trusted_mileage(pd.DataFrame([carrier]))[0] == [miles]


def test_every_real_census_row_ends_with_a_plausible_size(real_data):
    real = pd.read_csv(real_data / "fmcsa_census_sample/census.csv")
    names = {
        "nbr_power_unit": "power_units",
        "driver_total": "drivers",
        "mcs150_mileage": "mileage_mi",
        "recent_mileage": "recent_mileage_mi",
        "mcs150_mileage_year": "mileage_year",
        "pc_flag": "is_passenger",
        "hm_flag": "is_hazmat",
    }
    census = real.rename(columns=names).assign(combination_units=np.nan, inspections=0)
    carriers = edit_census(census, 2025, EditSettings())
    assert (carriers["power_units_rule"] == "missing").sum() == 43 + 27
    assert (carriers["mileage_mi"] / carriers["power_units"]).between(1_000, 300_000).all()
