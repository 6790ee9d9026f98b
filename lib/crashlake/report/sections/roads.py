"""Where to look first."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from crashlake.lake.words import (
    chance,
    counted,
    decimals,
    heading,
    in_quotes,
    interval,
    label,
    listed,
    number,
    percent,
    plain,
    whole,
)
from crashlake.report import road_plots
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

_PLACES = {"open_road": "stretch of road", "intersection": "intersection site", "ramp": "ramp segment"}
_TITLES = {"open_road": "stretches of road", "intersection": "intersection sites", "ramp": "ramp segments"}
_ORDERS = {"expected": "expected crashes", "excess": "excess crashes"}
_SURE = 0.95
_POOR_FIT = 0.25
_MANY_LEFT_OUT = 0.1
_MOST_CURVES = 12
_TENTHS = decimals(1)


def describe(found: Gathered) -> Section:
    top, level, most = found["top"], found.settings["interval"], found.report.top_sites
    # Windows slide across the ends of segments, so they find an open road's worst places best.
    has_windows = top["location_type"].isin(top["location_type"][top["site_kind"] == "window"])
    top = top[~has_windows | (top["site_kind"] == "window")]
    rankings = {
        kind: top[top["location_type"] == kind] for kind in _PLACES if kind in set(top["location_type"])
    }
    ranked = {kind: sites[sites["rank"] <= most].sort_values("rank") for kind, sites in rankings.items()}
    main = next(iter(ranked))
    severe = rankings[main][rankings[main]["severe_rank"] <= most].sort_values("severe_rank")

    first = ranked[main].iloc[0]
    section = Section(
        "Roads",
        f"Where to look first, from the crashes of {first['period_from']:%B %Y} to "
        f"{first['period_to']:%B %Y}. A site's expected crashes blend its own record with what is typical "
        "of roads like it (empirical Bayes), so that bad luck alone does not put it on top. Its excess is "
        "how far that is above typical. Counts are for the whole period.",
    )
    section.findings += [
        _worst(ranked[main], level),
        _concentration(ranked[main], found["screening_coverage"]),
    ]
    if severe["observed_severe"].sum():
        section.findings.append(_most_severe(severe.iloc[0], level))
    section.findings += [_worst(sites, level) for kind, sites in ranked.items() if kind != main]
    if top["aadt"].isna().all():
        section.cautions.append(
            "There are no traffic counts, so a site may rank high only because it is busy."
        )
    section.cautions += _cautions(found["screening_coverage"], found["spf_models"])

    section.exhibits += _pictures(ranked[main], found["network"], found["strips"])
    section.exhibits += [
        _ranking(sites, found.settings, is_folded=kind != main) for kind, sites in ranked.items()
    ]
    if severe["observed_severe"].sum():
        section.exhibits.append(_ranking(severe, found.settings, is_folded=True, suffix="_severe"))
    section.exhibits += _fit(found)
    return section


def _where(site: pd.Series) -> str:
    route = " ".join(site["route_id"].split())
    return f"route {route}, from mile {plain(site['begin_milepoint'])} to {plain(site['end_milepoint'])}"


def _worst(sites: pd.DataFrame, level: float) -> str:
    site = sites.iloc[0]
    years = f"{site['years']:.2g} year{'' if round(site['years'], 1) == 1 else 's'}"
    return (
        f"The highest-ranked {_PLACES[site['location_type']]} is on {_where(site)}. It had "
        f"{counted(site['observed'], 'crash', 'crashes')} in {years}, where {number(site['predicted'])} "
        f"would be typical. Allowing for chance, the excess is {number(site['excess'])} crashes "
        f"({interval(site['excess_low'], site['excess_high'], level=level)})."
    )


def _concentration(sites: pd.DataFrame, coverage: pd.DataFrame) -> str:
    kind = sites["location_type"].iloc[0]
    screened = coverage.set_index("outcome").loc[kind].to_dict()
    miles = sites["length_mi"].sum()
    length = (
        f" are {percent(miles / screened['length_mi'])} of the miles and" if screened["length_mi"] > 0 else ""
    )
    share, sure = sites["observed"].sum() / max(screened["crashes"], 1), (sites["prob_excess"] >= _SURE).sum()
    return (
        f"The top {len(sites)} {_TITLES[kind]}{length} had {percent(share)} of the "
        f"{whole(screened['crashes'])} {label(kind)} crashes. For {'all' if sure == len(sites) else sure} of "
        f"them, it is at least {_SURE:.0%} likely that the site is worse than roads like it."
    )


def _most_severe(site: pd.Series, level: float) -> str:
    ends = interval(site["expected_severe_low"], site["expected_severe_high"], level=level)
    return (
        f"The highest ranked for fatal and serious crashes is on {_where(site)}. It had "
        f"{whole(site['observed_severe'])} of them, where {number(site['predicted_severe'])} would be typical. "
        f"Judging by its lesser crashes too, expect {number(site['expected_severe'])} in such a period "
        f"({ends})."
    )


def _cautions(coverage: pd.DataFrame, models: pd.DataFrame) -> Iterator[str]:
    in_period = coverage[coverage["outcome"] != "outside the study period"]
    left_out = in_period[~in_period["is_screened"]].sort_values("crashes")
    if (share := left_out["crashes"].sum() / max(in_period["crashes"].sum(), 1)) > _MANY_LEFT_OUT:
        yield (
            f"{percent(share)} of the crashes are left out of the rankings. The commonest reason is "
            f"{in_quotes(_reason(left_out['outcome'].iloc[-1]))}."
        )
    checked = models.dropna(subset="cure_outside_share").sort_values("observed", ascending=False)
    if len(poor := checked[checked["cure_outside_share"] > _POOR_FIT]):
        names = listed(map(road_plots.class_name, poor["location_type"], poor["road_class"]), 3)
        yield (
            f"The model of typical crashes fits poorly for {len(poor)} of "
            f"{counted(len(checked), 'class', 'classes')} of site: {names}. Their excess may be too high "
            "on some roads and too low on others. Finer road classes, or more traits of the road, may help."
        )


def _reason(outcome: str) -> str:
    return label(outcome.replace("aadt", "traffic count"))


def _pictures(sites: pd.DataFrame, network: pd.DataFrame, strips: pd.DataFrame) -> Iterator[Chart]:
    if sites["geometry"].notna().any():
        unmapped = sites["geometry"].isna().sum()
        yield Chart(
            "Map of the top sites",
            "Filled dots are the highest ranked, and rings the rest of the list. Grey lines are the "
            "screened roads; north is up."
            + (f" {counted(unmapped, 'site has', 'sites have')} no geometry to draw." if unmapped else ""),
            partial(road_plots.site_map, sites, network),
        )
    for route, segments in strips.groupby("route_id"):
        yield Chart(
            f"Along route {route}",
            "Where the solid line is above the dashed one, the road has more crashes than roads like it. "
            "Top sites are shaded, under their rank. Crashes that were screened as intersection sites are "
            "left out.",
            partial(road_plots.strip_chart, segments, sites[sites["route_id"] == route]),
        )


def _ranking(sites: pd.DataFrame, settings: dict[str, Any], *, is_folded: bool, suffix: str = "") -> Listing:
    kind = sites["location_type"].iloc[0]
    fields = [
        Field("Rank", "severe_rank" if suffix else "rank", whole),
        Field("Route", "route_id"),
        Field("From mile", "begin_milepoint", plain),
        Field("To mile", "end_milepoint", plain),
        Field("Class", "road_class"),
        Field("Vehicles a day", "aadt", whole),
        Field("Crashes", f"observed{suffix}", whole),
        Field("Typical", f"predicted{suffix}", _TENTHS),
        Field("Expected", f"expected{suffix}", _TENTHS, has_interval=True),
        Field("Excess", f"excess{suffix}", _TENTHS, has_interval=True),
    ]
    if not suffix:
        fields += [
            Field("Chance it is worse", "prob_excess", chance),
            Field("Fatal or serious", "observed_severe", whole),
        ]
    caption = (
        f"Ranked by {_ORDERS[settings['rank_by']]}{'' if kind == 'intersection' else ' a mile'}. Small "
        f"figures are {100 * settings['interval']:g}% intervals; where they overlap, the order is not "
        "settled."
    )
    title = f"Top {_TITLES[kind]}" + (" for fatal and serious crashes" if suffix else "")
    return Listing(title, sites, fields, caption, is_folded)


def _fit(found: Gathered) -> Iterator[Chart | Listing]:
    models, key = (
        found["spf_models"].sort_values("observed", ascending=False),
        ["location_type", "road_class"],
    )
    checked = models.dropna(subset="cure_outside_share")
    curves = found["spf_residuals"].merge(checked[key].head(_MOST_CURVES))
    if len(curves):
        yield Chart(
            "Does the model of typical crashes fit?",
            "Each line is a running total of crashes less those predicted (a CURE plot). A line that stays "
            "in the grey band fits. Along a long rise the model predicts too few, and along a fall too many."
            + (
                f" The {_MOST_CURVES} classes with the most crashes are drawn."
                if len(checked) > _MOST_CURVES
                else ""
            ),
            partial(road_plots.residuals, curves),
        )
    miles, thousandths = Field("Miles", "length_mi", _TENTHS), decimals(3)
    yield Listing(
        "Safety performance functions",
        models.assign(
            location_type=models["location_type"].map(heading),
            bend=10_000 * models["aadt_coefficient"].where(models["aadt_coefficient"] != 0),
        ),
        [
            Field("Location", "location_type"),
            Field("Class", "road_class"),
            Field("Origin", "origin"),
            miles,
            Field("Crashes", "observed", whole),
            Field("Intercept", "intercept", thousandths),
            Field("Power of AADT", "aadt_exponent", thousandths),
            Field("Its standard error", "aadt_exponent_se", thousandths),
            Field("Bend, per 10,000 vehicles", "bend", thousandths),
            Field("Overdispersion", "overdispersion", thousandths),
            Field("Curve outside its band", "cure_outside_share", percent),
        ],
        "The models of typical crashes, one for each class of site. AADT is vehicles a day.",
        is_folded=True,
    )
    coverage = found["screening_coverage"].sort_values(["is_screened", "crashes"], ascending=False)
    yield Listing(
        "Crashes screened and left out",
        coverage.assign(
            outcome=coverage["outcome"].map(_reason).map(heading),
            use=coverage["is_screened"].map({True: "screened", False: "left out"}),
        ),
        [Field("Group", "outcome"), Field("Use", "use"), Field("Crashes", "crashes", whole), miles],
        is_folded=True,
    )
