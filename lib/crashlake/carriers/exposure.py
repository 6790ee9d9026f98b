"""Bring each carrier's census record, inspection sums and crashes together, on one machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from crashlake.carriers.edits import edit_census
from crashlake.carriers.rules import sms_rules
from crashlake.carriers.settings import CRASH_INDICATOR, MatrixSettings
from crashlake.carriers.sms import crash_sums, sms_measures
from crashlake.carriers.tables import CURRENT, EARLIER

_DAYS_A_YEAR = 365.25
# Crash files lag, and a small one may have no crash for weeks.
_CRASH_GAP = timedelta(days=90)


@dataclass(frozen=True)
class Profiles:
    windows: pd.DataFrame
    exposure: pd.DataFrame
    measures: pd.DataFrame


def profile_carriers(
    census: pd.DataFrame,
    sums: pd.DataFrame,
    crashes: pd.DataFrame,
    spans: Mapping[str, tuple[date, date]],
    settings: MatrixSettings,
) -> Profiles:
    """`carrier_windows`, `carrier_exposure` and `sms_measures`.

    `sums` has a row for each inspected carrier and period. `spans` is empty for the SMS output.
    """
    frames = (census, sums, crashes)
    positions, dot_numbers = pd.factorize(pd.concat([frame["dot_number"] for frame in frames]))
    places = np.split(positions, np.cumsum([len(census), len(sums)]))
    census, sums = (
        frame.drop(columns="dot_number").set_axis(at) for frame, at in zip(frames[:2], places, strict=False)
    )
    crashes = crashes.assign(carrier=places[2], crash_date=pd.to_datetime(crashes["crash_date"]))
    by_period = {str(period): rows.drop(columns="period") for period, rows in sums.groupby("period")}
    exposure = _exposure(census, by_period, len(dot_numbers), spans, settings)

    windows = _windows(spans, crashes["crash_date"].dropna())
    for period in windows.index[windows["has_crashes"]]:
        crashed = crash_sums(crashes, spans[period][1])
        by_period[period] = by_period[period].join(crashed, how="outer").fillna(0)
    measures = {p: sms_measures(rows, exposure, settings.thresholds) for p, rows in by_period.items()}
    exposure = exposure.assign(**_crash_counts(crashes, by_period, windows, exposure.index))
    if EARLIER in measures:
        alerted = measures[EARLIER].index[measures[EARLIER]["is_alert"]]
        then = by_period[EARLIER].index[by_period[EARLIER]["inspections"] > 0]
        exposure["has_earlier_alert"] = pd.Series(then.isin(alerted), then, "boolean")
    current = measures[CURRENT]
    return Profiles(
        windows.reset_index(),
        exposure.assign(dot_number=dot_numbers),
        current.assign(dot_number=dot_numbers[current.index]),
    )


def _exposure(
    census: pd.DataFrame,
    by_period: Mapping[str, pd.DataFrame],
    carriers: int,
    spans: Mapping[str, tuple[date, date]],
    settings: MatrixSettings,
) -> pd.DataFrame:
    everyone, current = pd.RangeIndex(carriers), by_period[CURRENT]
    busiest = pd.concat([rows["inspections"] for rows in by_period.values()], axis=1).max(axis=1)
    activity = current.filter(regex=r"^(level_\d_)?inspections$").reindex(everyone, fill_value=0)
    flags = {name: census[name].astype("boolean").reindex(everyone) for name in ("is_passenger", "is_hazmat")}
    census = census.reindex(everyone).assign(
        inspections=busiest.reindex(everyone, fill_value=0),
        **{name: flag.fillna(False).astype(bool) for name, flag in flags.items()},
    )
    if "combination_inspections" in current:
        census["combination_share"] = current["combination_inspections"] / current["inspections"]
    edited = edit_census(census, spans[CURRENT][1].year if spans else None, settings.edits)
    return pd.concat([activity, edited], axis=1).assign(has_data=activity["inspections"] > 0)


def _windows(spans: Mapping[str, tuple[date, date]], crash_dates: pd.Series) -> pd.DataFrame:
    """Each window's dates, and whether the crash file reaches over it and the year after it."""
    if not spans:
        undated = {"first_date": None, "last_date": None, "years": sms_rules().window_months / 12}
        windows = pd.DataFrame(undated, [CURRENT]).assign(has_crashes=False, next_year_share=0.0)
    else:
        windows = pd.DataFrame(list(spans.values()), list(spans), ["first_date", "last_date"])
        first, last = (pd.to_datetime(windows[name]) for name in windows)
        # Quantiles, so that a stray date does not stand for a year of records.
        earliest, latest = pd.to_datetime(crash_dates.quantile([0.001, 0.999]))
        covered = (
            (last[CURRENT] - last).clip(upper=latest - last).dt.days.where(earliest - _CRASH_GAP <= last, 0)
        )
        windows = windows.assign(
            years=((last - first).dt.days + 1) / _DAYS_A_YEAR,
            has_crashes=(earliest - _CRASH_GAP <= first) & (last <= latest + _CRASH_GAP),
            next_year_share=(covered / _DAYS_A_YEAR).clip(0, 1),
        )
    is_enough = windows["next_year_share"] >= 1 - _CRASH_GAP.days / _DAYS_A_YEAR
    return windows.assign(has_next_year_crashes=is_enough).rename_axis("period")


def _crash_counts(
    crashes: pd.DataFrame, by_period: Mapping[str, pd.DataFrame], windows: pd.DataFrame, everyone: pd.Index
) -> dict[str, pd.Series]:
    counts = {}
    if windows["last_date"].isna().all() and len(crashes):
        counts["crashes"] = crashes["carrier"].value_counts()
    for period, name in ((CURRENT, "crashes"), (EARLIER, "earlier_crashes")):
        if windows["has_crashes"].get(period):
            counts[name] = by_period[period][f"{CRASH_INDICATOR}_events"]
    if windows["has_next_year_crashes"].any():
        after, last = pd.to_datetime(windows["last_date"][[EARLIER, CURRENT]])
        is_inside = crashes["crash_date"].between(after, last, inclusive="right")
        counts["last_year_crashes"] = crashes["carrier"][is_inside].value_counts()
    return {name: count.reindex(everyone, fill_value=0).astype("int32") for name, count in counts.items()}
