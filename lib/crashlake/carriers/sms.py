"""FMCSA's Safety Measurement System: measures, peer groups, percentiles and alerts."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from crashlake.carriers.edits import REPORTED
from crashlake.carriers.rules import BasicRules, sms_rules
from crashlake.carriers.settings import CRASH_INDICATOR, Thresholds


def crash_severity(crashes: pd.DataFrame) -> pd.Series:
    """1 for a tow-away, 2 for an injury or a death, and 1 more for a release of hazardous material."""
    is_harmful = (crashes["fatalities"] > 0) | (crashes["injuries"] > 0)
    return 1 + is_harmful + crashes["is_hazmat_release"].astype("boolean").fillna(False).astype(int)


def crash_sums(crashes: pd.DataFrame, last_day: date) -> pd.DataFrame:
    """The Crash Indicator's sums by `carrier`, for the 24 months to `last_day`."""
    weight = sms_rules().time_weight(crashes["crash_date"].to_numpy(), last_day)
    each = pd.DataFrame(
        {"events": weight > 0, "points": weight * crash_severity(crashes), "recent_events": weight > 1}
    )
    return each.groupby(crashes["carrier"]).sum().add_prefix(f"{CRASH_INDICATOR}_")


def sms_measures(
    sums: pd.DataFrame, exposure: pd.DataFrame, thresholds: Mapping[Any, Thresholds]
) -> pd.DataFrame:
    """A row for each carrier and BASIC with data, indexed as `exposure` is.

    `sums` has, for each BASIC, a published `measure` or else the sums that `Tally` makes.
    """
    carriers = exposure.loc[sums.index, ["is_passenger", "is_hazmat"]].assign(
        units=_adjusted_units(exposure.loc[sums.index]),
        is_combination=exposure["segment"] == "combination",
    )
    measures = []
    basics = pd.CategoricalDtype(list(sms_rules().basics))
    for basic, rules in sms_rules().basics.items():
        own = sums.filter(regex=f"^{basic}_")
        own.columns = own.columns.str.removeprefix(f"{basic}_")
        if "events" in own:
            has_data = (own.get("relevant_inspections", own["events"]) > 0).to_numpy()
            limits = thresholds.get(basic, rules.thresholds)
            rows = _one_basic(own[has_data], carriers[has_data], rules, limits)
            measures.append(rows.assign(basic=pd.Series(basic, rows.index, basics)))
    return pd.concat(measures)


def _adjusted_units(exposure: pd.DataFrame) -> pd.Series:
    """Power units times the utilization factor, which is 1 without a believable mileage."""
    per_unit = exposure["mileage_mi"].where(exposure["mileage_rule"] == REPORTED, 0) / exposure["power_units"]
    factor = np.ones(len(exposure))
    for segment, points in sms_rules().utilization.items():
        inside = (exposure["segment"] == segment).to_numpy()
        factor[inside] = np.interp(per_unit[inside], list(points), list(points.values()), 1, 1)
    return exposure["power_units"] * factor


def _one_basic(
    sums: pd.DataFrame, carriers: pd.DataFrame, rules: BasicRules, limits: Thresholds
) -> pd.DataFrame:
    if "measure" in sums:
        measure = sums["measure"]
    else:
        divisor = carriers["units"] if rules.per == "power_unit" else sums["time_weights"]
        measure = np.floor(100 * sums["points"] / divisor + 1e-9) / 100
    counted = sums["events" if rules.grouped_by == "events" else "relevant_inspections"]
    if "all" in rules.groups:
        group, segment = np.digitize(counted, rules.groups["all"]), np.zeros(len(sums), bool)
    else:
        segment = carriers["is_combination"].to_numpy()
        combination, straight = rules.groups["combination"], rules.groups["straight"]
        group = np.where(segment, np.digitize(counted, combination), np.digitize(counted, straight))

    peers = measure.where((group > 0) & (sums["events"] > 0)).groupby([segment, group])
    percentile = 100 * (peers.rank() - 1) / (peers.transform("count") - 1).clip(lower=1)
    # Carriers with too little data are ranked with the rest, and only then withheld.
    is_sufficient = sums["events"] >= rules.min_events
    if "recent_events" in sums:
        latest = sums["latest_events"] if rules.latest_counts else 0
        is_sufficient &= sums["recent_events"] + latest > 0
    percentile = percentile.where(is_sufficient)
    threshold = np.select(
        [carriers["is_passenger"], carriers["is_hazmat"]], [limits.passenger, limits.hazmat], limits.other
    )
    return pd.DataFrame(
        {
            "relevant_inspections": sums.get("relevant_inspections"),
            "events": sums["events"],
            "measure": measure,
            "safety_event_group": pd.Series(group, sums.index).where(group > 0),
            "percentile": percentile,
            "is_alert": percentile >= threshold,
        }
    ).astype({"relevant_inspections": "Int32", "events": "int32", "safety_event_group": "Int32"})
