"""Bring each carrier's census record, inspection sums and crashes together, on one machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from crashlake.carriers.edits import edit_census
from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import CRASH_INDICATOR, MatrixSettings
from crashlake.carriers.sms import crash_sums, sms_measures
from crashlake.carriers.tables import CARRIER_HISTORY, CURRENT, EARLIER

_DAYS_A_YEAR = 365.25
# Crash files lag, and a small one may have no crash for weeks.
_CRASH_GAP = timedelta(days=90)


@dataclass(frozen=True)
class Profiles:
    """`carrier_exposure`, `sms_measures` and `carrier_history`."""

    exposure: pd.DataFrame
    measures: pd.DataFrame
    history: pd.DataFrame


def describe_windows(spans: Mapping[str, tuple[date, date]], crash_dates: pd.Series) -> pd.DataFrame:
    """`carrier_windows` by period. The earlier one stays only if crashes cover most of the year after it.

    `spans` is empty for the SMS output.
    """
    if not spans:
        undated = {"first_date": None, "last_date": None, "years": sms_rules().window_months / 12}
        return pd.DataFrame(undated, [CURRENT]).assign(has_crashes=False, next_year_share=0.0)
    windows = pd.DataFrame(list(spans.values()), list(spans), ["first_date", "last_date"])
    first, last = (pd.to_datetime(windows[name]) for name in windows)
    # Quantiles, so that a stray date does not stand for a year of records.
    earliest, latest = pd.to_datetime(crash_dates.quantile([0.001, 0.999]))
    covered = (last[CURRENT] - last).clip(upper=latest - last).dt.days.where(earliest - _CRASH_GAP <= last, 0)
    windows = windows.assign(
        years=((last - first).dt.days + 1) / _DAYS_A_YEAR,
        has_crashes=(earliest - _CRASH_GAP <= first) & (last <= latest + _CRASH_GAP),
        next_year_share=(covered / _DAYS_A_YEAR).clip(0, 1),
    )
    return windows[(windows.index == CURRENT) | (covered >= _DAYS_A_YEAR - _CRASH_GAP.days)]


def profile_carriers(
    census: pd.DataFrame,
    sums: pd.DataFrame,
    crashes: pd.DataFrame,
    windows: pd.DataFrame,
    settings: MatrixSettings,
) -> Profiles:
    """`sums` has a row for each inspected carrier in each of `windows`."""
    positions, dot_numbers = pd.factorize(pd.concat([f["dot_number"] for f in (census, sums, crashes)]))
    in_census, in_sums, in_crashes = np.split(positions, np.cumsum([len(census), len(sums)]))
    census = census.drop(columns="dot_number").set_axis(in_census).reindex(pd.RangeIndex(len(dot_numbers)))
    census = census.assign(dot_number=dot_numbers)
    sums, crashes = sums.drop(columns="dot_number").set_axis(in_sums), crashes.assign(carrier=in_crashes)

    def profile(period: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        own = sums[sums["period"] == period].drop(columns="period")
        return _profile(census, own, crashes, windows.loc[period], settings)

    exposure, measures = profile(CURRENT)
    history = _history(*profile(EARLIER), crashes, windows) if EARLIER in windows.index else pd.DataFrame()
    return Profiles(exposure, measures.assign(dot_number=dot_numbers[measures.index]), history)


def _profile(
    census: pd.DataFrame, sums: pd.DataFrame, crashes: pd.DataFrame, window: Any, settings: MatrixSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The exposure and the SMS measures of one window, from no inspection or crash outside it."""
    activity = sums.filter(regex=r"^(level_\d_)?inspections$").reindex(census.index, fill_value=0)
    known = {"inspections": activity["inspections"]}
    if "combination_inspections" in sums:
        known["combination_share"] = sums["combination_inspections"] / sums["inspections"]
    edited = edit_census(census.assign(**known), window.last_date and window.last_date.year, settings.edits)
    exposure = pd.concat([census["dot_number"], activity, edited], axis=1)
    exposure["has_data"] = activity["inspections"] > 0
    if window.has_crashes:
        sums = sums.join(crash_sums(crashes, window.last_date), how="outer").fillna(0)
        exposure["crashes"] = _of_everyone(sums[f"{CRASH_INDICATOR}_events"], exposure)
    elif len(crashes) and not window.last_date:
        exposure["crashes"] = _of_everyone(crashes["carrier"].value_counts(), exposure)
    return exposure, sms_measures(sums, exposure, settings.thresholds)


def _history(
    exposure: pd.DataFrame, measures: pd.DataFrame, crashes: pd.DataFrame, windows: pd.DataFrame
) -> pd.DataFrame:
    after, last = pd.to_datetime(windows["last_date"][[EARLIER, CURRENT]])
    later = crashes["carrier"][crashes["crash_date"].between(after, last, inclusive="right")]
    history = exposure.assign(
        has_alert=exposure.index.isin(measures.index[measures["is_alert"]]),
        next_year_crashes=_of_everyone(later.value_counts(), exposure),
    )
    return history[history["has_data"]].filter([column.name for column in CARRIER_HISTORY.columns])


def _of_everyone(counts: pd.Series, exposure: pd.DataFrame) -> pd.Series:
    return counts.reindex(exposure.index, fill_value=0).astype("int32")
