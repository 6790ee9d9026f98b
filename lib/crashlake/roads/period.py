"""The study period: the months that the crash files cover. Knows nothing of Spark."""

import numpy as np
import pandas as pd

from crashlake.lake.errors import CrashlakeError
from crashlake.roads import ranges
from crashlake.roads.settings import ScreenSettings

_STRAY_SHARE = 0.05
_CRASHES_TO_MISS = 30


def study_period(dates: pd.DataFrame, settings: ScreenSettings) -> tuple[int, int]:
    """First and last day, from counts of `crashes` by `year` and `month`, which may be null.

    A few mistyped dates must not stretch the period, since every rate is divided by its length.
    """
    counts = _by_month(dates[dates["year"].between(settings.first_year or 1, settings.last_year or 9999)])
    if counts.empty:
        raise CrashlakeError(
            "screen_network: no crash has a date in the study period. Check first_year and last_year, "
            "and that the crash source maps crash_date or year."
        )
    usual = np.average(counts, weights=counts)
    covered = counts.index[counts >= max(_STRAY_SHARE * usual, min(2, usual / 5))].to_numpy()
    firsts, lasts = ranges.runs(covered, covered, max(12, int(_CRASHES_TO_MISS / usual)))
    crashes = np.array([counts.loc[first:last].sum() for first, last in zip(firsts, lasts, strict=True)])
    main = crashes.argmax()
    if crashes[main] < (1 - _STRAY_SHARE) * crashes.sum():
        gap = np.argsort(crashes)[-2:].min()
        before, after = np.array([lasts[gap], firsts[gap + 1]], "datetime64[M]")
        raise CrashlakeError(
            f"screen_network: next to no crash is dated between {before} and {after}. Add the missing "
            "files, or set first_year and last_year to years without such a gap."
        )
    first, stop = (
        np.array([firsts[main], lasts[main] + 1], "datetime64[M]").astype("datetime64[D]").astype(int)
    )
    return int(first), int(stop) - 1


def _by_month(dates: pd.DataFrame) -> pd.Series:
    """Crashes by months since 1970. Those with only a year are spread over it."""
    january = (dates["year"].to_numpy(np.int64) - 1970) * 12
    first, last = (january + dates["month"].fillna(end).to_numpy(np.int64) - 1 for end in (1, 12))
    row, month = ranges.expand(first, last + 1)
    return pd.Series((dates["crashes"].to_numpy() / (last - first + 1))[row]).groupby(month).sum()
