"""Turns dated segments into fixed sites and windows, and counts crashes on them.

Sites are pandas frames in order of `begin`, with `begin` and `end` as positions on the number line
of `crashlake.roads.ranges`, and the half-open `start` and `stop` of the crashes that they hold.
"""

import numpy as np
import pandas as pd

from crashlake.roads import ranges
from crashlake.roads.ranges import TICKS_PER_MILE, Floats, Ints
from crashlake.roads.settings import DRIFT_MI, ScreenSettings

SEVERITIES = ("K", "A", "B", "C", "O")
DRIFT = int(ranges.to_ticks(DRIFT_MI))
_DAYS_PER_YEAR = 365.25


def build_sites(segments: pd.DataFrame, period: tuple[int, int], settings: ScreenSettings) -> pd.DataFrame:
    """The road on the period's last day, with `years` of exposure and the terms' means over them.

    A term is NaN on a site where it is never known.
    """
    terms = settings.terms
    current = segments[segments["_last_day"] >= period[1]].sort_values("begin")
    begin, end = current["begin"].to_numpy(), current["end"].to_numpy()
    is_first = ranges.changes(*(pd.factorize(current[name])[0] for name in ("road_class", *terms)))
    is_first[1:] |= begin[1:] != end[:-1]
    first, last = ranges.bounds(is_first)
    stretch, begin, end = _divide(begin[first], end[last], int(ranges.to_ticks(settings.segment_mi)))
    sites = current.iloc[first[stretch]][["route_id", "road_class", "is_ramp_route"]]
    sites = sites.assign(begin=begin, end=end).reset_index(drop=True)
    sites["start"], sites["stop"] = ranges.reach(begin, end, DRIFT)
    sites["length_mi"] = (sites["end"] - sites["begin"]) / TICKS_PER_MILE

    segment, site, miles = overlaps(segments, sites)
    days = segments["_last_day"].clip(upper=period[1]) - segments["_first_day"].clip(period[0]) + 1
    exposure = miles * days.to_numpy()[segment] / (period[1] - period[0] + 1)
    sites["years"] = np.bincount(site, exposure, len(sites)) / sites["length_mi"] * years_in(period)
    for name in terms:
        sites[name] = weighted_mean(site, segments[name].to_numpy(float)[segment], exposure, len(sites))
    return sites


def _divide(begins: Ints, ends: Ints, longest: int) -> tuple[Ints, Ints, Ints]:
    """Cut stretches at the multiples of a length, as (stretch, begin, end)."""
    low, high = ranges.ticks_of(begins), ranges.ticks_of(ends)
    stretch, cell = ranges.expand(low // longest, -(-high // longest))
    origin = (begins - low)[stretch]
    begin = np.maximum(cell * longest, low[stretch])
    return stretch, origin + begin, origin + np.minimum((cell + 1) * longest, high[stretch])


def years_in(period: tuple[int, int]) -> float:
    """The length of a period of whole months."""
    return round((period[1] - period[0] + 1) / _DAYS_PER_YEAR * 12) / 12


def slide_windows(sites: pd.DataFrame, window_mi: float, step_mi: float) -> pd.DataFrame:
    """Windows along each unbroken run of sites. The last ends with the run; a short run is one."""
    length, step = ranges.to_ticks([window_mi, step_mi])
    begins, ends = ranges.runs(sites["begin"].to_numpy(), sites["end"].to_numpy(), 0)
    slack = np.maximum(ends - begins - length, 0)
    run, index = ranges.expand(np.zeros_like(begins), -(-slack // step) + 1)
    begin = begins[run] + np.minimum(index * step, slack[run])
    end = np.minimum(begin + length, ends[run])

    def site_at(points: Ints) -> pd.DataFrame:
        return sites.iloc[np.searchsorted(sites["begin"], points, side="right") - 1]

    middle = site_at((begin + end) // 2)[["route_id", "road_class"]].reset_index(drop=True)
    return middle.assign(
        begin=begin,
        end=end,
        start=begin - DRIFT,
        stop=np.where(end == ends[run], site_at(end - 1)["stop"], end - DRIFT),
        length_mi=(end - begin) / TICKS_PER_MILE,
    )


def overlaps(pieces: pd.DataFrame, sites: pd.DataFrame) -> tuple[Ints, Ints, Floats]:
    """(piece, site, miles in common) for every pair that shares some road."""
    low, high, begin, end = (frame[c].to_numpy() for frame in (pieces, sites) for c in ("begin", "end"))
    piece, site = ranges.overlapping(begin, end, low, high)
    shared = np.minimum(high[piece], end[site]) - np.maximum(low[piece], begin[site])
    return piece[shared > 0], site[shared > 0], shared[shared > 0] / TICKS_PER_MILE


def weighted_mean(group: Ints, values: Floats, weights: Floats, count: int) -> Floats:
    """Each group's mean of its known values."""
    is_known = np.isfinite(values)
    group, values, weights = group[is_known], values[is_known], weights[is_known]
    with np.errstate(invalid="ignore"):
        return np.bincount(group, values * weights, count) / np.bincount(group, weights, count)


def count_crashes(sites: pd.DataFrame, crashes: pd.DataFrame) -> pd.DataFrame:
    """Add `observed`, and the count of each severity. The crashes are in order of `position`."""
    first, stop = (np.searchsorted(crashes["position"], sites[edge]) for edge in ("start", "stop"))

    def total(counts: pd.Series) -> Ints:
        running = np.append(0, np.cumsum(counts.to_numpy(np.int64)))
        return running[stop] - running[first]

    by_severity = {s: total(crashes["crashes"].where(crashes["severity"] == s, 0)) for s in SEVERITIES}
    return sites.assign(observed=total(crashes["crashes"]), **by_severity)


def peaks(windows: pd.DataFrame, order: Ints) -> Ints:
    """Of the windows in this order, those that overlap none chosen before them."""
    begin, end = windows["begin"].to_numpy(), windows["end"].to_numpy()
    first = np.searchsorted(end, begin, side="right").tolist()
    stop = np.searchsorted(begin, end, side="left").tolist()
    is_covered = np.zeros(len(windows), dtype=bool)
    chosen = []
    for window in order.tolist():
        if not is_covered[window]:
            chosen.append(window)
            is_covered[first[window] : stop[window]] = True
    return np.array(chosen, dtype=np.int64)
