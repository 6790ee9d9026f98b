"""Network screening on local frames: from segments and crash counts to ranked sites."""

import datetime
import re
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.roads import ranges
from crashlake.roads.empirical_bayes import GROUPS, estimate, with_severity_priors
from crashlake.roads.functions import INTERSECTION, OPEN_ROAD, RAMP, agency_overdispersion, fit_functions
from crashlake.roads.ranges import TICKS_PER_MILE
from crashlake.roads.regression import fit_overdispersion
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.sites import (
    SEVERITIES,
    build_sites,
    count_crashes,
    overlaps,
    peaks,
    slide_windows,
    weighted_mean,
)
from crashlake.roads.tables import SITE_RANKINGS

_RANKS = {"rank": "", "severe_rank": "_severe", "cost_rank": "_cost_usd"}
Frame = TypeVar("Frame")


@dataclass(frozen=True)
class Screening(Generic[Frame]):
    """The tables `site_rankings`, `spf_models`, `spf_residuals` and `screening_coverage`."""

    rankings: Frame
    models: pd.DataFrame
    residuals: pd.DataFrame
    coverage: pd.DataFrame
    period: tuple[datetime.date, datetime.date]


def rank_sites(
    segments: pd.DataFrame, crashes: pd.DataFrame, period: tuple[int, int], settings: ScreenSettings
) -> Screening[pd.DataFrame]:
    """Screen a network over an inclusive period of days.

    Args:
        segments: those in force at some time in the period, with `route_id`, `_begin` and `_end` in
            ticks, `_first_day`, `_last_day`, `is_ramp_route`, `road_class` and the settings' terms.
        crashes: counts of `crashes` by `route_id`, `_tick`, `severity`, `is_intersection` and
            `left_out`, which is a reason or null.
    """
    routes = pd.Index(segments["route_id"].unique()).sort_values()
    line = routes.get_indexer(segments["route_id"])
    ends = {end: ranges.position(line, segments[f"_{end}"].to_numpy()) for end in ("begin", "end")}
    sites = build_sites(segments.assign(**ends), period, settings)
    for road_class in settings.functions:
        if road_class not in (classes := sorted(sites["road_class"].dropna().unique())):
            raise unknown_name("road class", road_class, classes, "screen_network.functions")
    sites["outcome"] = _site_outcomes(sites, settings)
    crashes = _with_outcomes(crashes, routes, sites, settings)

    miles = sites.groupby("outcome")["length_mi"].sum()
    parts, screened = [], []
    for location_type, roads in ((OPEN_ROAD, OPEN_ROAD), (INTERSECTION, OPEN_ROAD), (RAMP, RAMP)):
        own, own_sites = crashes[crashes["outcome"] == location_type], sites[sites["outcome"] == roads]
        has_agency_functions = (
            location_type == OPEN_ROAD and own_sites["road_class"].isin(settings.functions).any()
        )
        if own["crashes"].sum() >= settings.min_class_crashes or has_agency_functions:
            parts.append(_screen(own_sites, own, location_type, settings))
            screened.append(location_type)
        else:
            crashes.loc[own.index, "outcome"] = f"too few {location_type} crashes to fit a function"

    counts = crashes.groupby("outcome")["crashes"].sum()
    if not parts:
        reasons = "; ".join(f"{outcome}: {count:,}" for outcome, count in counts.items())
        raise CrashlakeError(
            f"screen_network: fewer than min_class_crashes ({settings.min_class_crashes}) crashes can be "
            f"screened ({reasons}). Lengthen the period, or give the agency's own functions."
        )
    coverage = (
        pd.concat([counts, miles], axis=1)
        .fillna({"crashes": 0})
        .astype({"crashes": int})
        .rename_axis("outcome")
        .reset_index()
    )
    rankings, models, residuals = (
        pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True)
    )
    first, last = np.array(period, dtype="datetime64[D]").tolist()
    return Screening(
        rankings.assign(period_from=first, period_to=last),
        models,
        residuals,
        coverage.assign(is_screened=coverage["outcome"].isin(screened)),
        (first, last),
    )


def _site_outcomes(sites: pd.DataFrame, settings: ScreenSettings) -> pd.Series:
    outcomes = np.where(sites["is_ramp_route"], RAMP, OPEN_ROAD)
    for name in reversed(("road_class", *settings.terms)):
        outcomes = np.where(sites[name].isna(), f"no {name}", outcomes)
    return pd.Series(outcomes)


def _with_outcomes(
    crashes: pd.DataFrame, routes: pd.Index, sites: pd.DataFrame, settings: ScreenSettings
) -> pd.DataFrame:
    """The crashes in order of `position`, each with its location type or why it is left out."""
    position = ranges.position(
        routes.get_indexer(pd.Index(crashes["route_id"])), crashes["_tick"].fillna(0).to_numpy(np.int64)
    )
    site = ranges.containing(sites["start"].to_numpy(), sites["stop"].to_numpy(), position)
    outcome = np.append(sites["outcome"].to_numpy(object), "no road there at the end of the period")[site]
    if settings.separate_intersections:
        outcome[(outcome == OPEN_ROAD) & crashes["is_intersection"].to_numpy(bool)] = INTERSECTION
    outcome = np.where(crashes["left_out"].isna(), outcome, crashes["left_out"])
    return crashes.assign(position=position, outcome=outcome).sort_values("position", ignore_index=True)


def _screen(
    sites: pd.DataFrame, crashes: pd.DataFrame, location_type: str, settings: ScreenSettings
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    fit = fit_functions(count_crashes(sites, crashes), location_type, settings)
    sites = with_severity_priors(fit.sites, settings)
    kinds = {"segment": sites}
    if location_type == OPEN_ROAD:
        kinds["window"] = _windows(sites, crashes, settings)
    if location_type == INTERSECTION:
        # With no inventory of intersections, only a crash shows that a segment has one.
        kinds["segment"] = sites[sites["observed"] > 0]
    totals = sites[list(SEVERITIES)].sum()
    ranked = (
        _rank(estimate(rows, settings, totals), kind, location_type, settings) for kind, rows in kinds.items()
    )
    return pd.concat(ranked), fit.models, fit.residuals


def _windows(sites: pd.DataFrame, crashes: pd.DataFrame, settings: ScreenSettings) -> pd.DataFrame:
    """Windows, each predicted as the sum of the parts of the sites that it covers."""
    windows = count_crashes(slide_windows(sites, settings.window_mi, settings.step_mi), crashes)
    window, site, miles = overlaps(windows, sites)
    predicted = miles * (sites["predicted"] / sites["length_mi"]).to_numpy()[site]
    windows["predicted"] = np.bincount(window, predicted, len(windows))
    priors = [f"{group}_{quantity}" for group in GROUPS for quantity in ("share", "overdispersion")]
    for name in ("years", *settings.terms, *priors):
        weights = predicted if name in priors else miles
        windows[name] = weighted_mean(window, sites[name].to_numpy()[site], weights, len(windows))

    # Overdispersion depends on the length of the unit, so the windows get their own.
    origins = dict(zip(sites["road_class"], sites["origin"], strict=True))
    for road_class, members in windows.groupby("road_class"):
        if origins[road_class] == "agency":
            k = agency_overdispersion(settings.functions[str(road_class)], members)
        else:
            sample = members if origins[road_class] == "fitted" else windows
            k = np.full(
                len(members), fit_overdispersion(*sample[["observed", "predicted"]].to_numpy(float).T)
            )
        windows.loc[members.index, "overdispersion"] = k
    return windows


def _rank(sites: pd.DataFrame, kind: str, location_type: str, settings: ScreenSettings) -> pd.DataFrame:
    """The rows of `site_rankings`. An intersection is a point, so it is not ranked by the mile."""
    unit = "" if location_type == INTERSECTION else "_per_mi"
    for name, suffix in _RANKS.items():
        scores = sites[f"{settings.rank_by}{suffix}{unit}"].to_numpy(np.float32)  # rounding noise is a tie
        order = np.argsort(-scores, kind="stable")
        order = order[~np.isnan(scores[order])]
        order = peaks(sites, order) if kind == "window" else order
        sites[name] = pd.Series(np.arange(len(order)) + 1, sites.index[order], dtype="Int32")
    sites = sites.dropna(subset=list(_RANKS), how="all")

    begin, end = (ranges.ticks_of(sites[edge].to_numpy()) / TICKS_PER_MILE for edge in ("begin", "end"))
    tag = "".join(f":{word}" for word in (kind, location_type) if word not in ("segment", OPEN_ROAD))
    names = {
        route: re.sub(r"\s+(?=-)", "", route.strip()).replace(" ", "_") for route in set(sites["route_id"])
    }
    sites = sites.assign(
        site_id=[
            f"{names[route]}@{mile}{tag}"
            for route, mile in zip(sites["route_id"].tolist(), begin.tolist(), strict=True)
        ],
        site_kind=kind,
        location_type=location_type,
        begin_milepoint=begin,
        end_milepoint=end,
        is_run_end=sites["stop"] > sites["end"],
    )
    return sites.filter([*(column.name for column in SITE_RANKINGS.columns), *settings.covariates])
