"""Which carriers to look at, and how sure that is."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from scipy.special import ndtri

from crashlake.carriers.settings import OVERALL
from crashlake.lake.words import chance, counted, decimals, interval, percent, span, whole
from crashlake.report import carrier_plots
from crashlake.report.carrier_plots import basic_name
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

_RATE = "crashes_per_million_mi"
_HUNDREDTHS = decimals(2)
_SHORT_BASICS = {
    "unsafe_driving": "driving",
    "hours_of_service": "hours",
    "driver_fitness": "fitness",
    "drugs_alcohol": "drugs",
    "vehicle_maintenance": "vehicle",
    "hazardous_materials": "hazmat",
    "crash_indicator": "crashes",
}


def describe(found: Gathered) -> Section:
    worst = f"worst {100 * found.settings['worst_share']:g}%"
    section = Section(
        "Carriers",
        "Each inspected carrier has a safety score, estimated from its violations by an item response "
        "(IRT) model. A carrier with few inspections has a vague score, so carriers are ranked by their "
        f"chance of being among the {worst}. They are set beside the Safety Measurement System (SMS), by "
        "which FMCSA, the federal regulator, raises alerts. The scores are research estimates, not official "
        "safety ratings.",
    )
    section.findings += [
        *_flags(found, worst),
        *_backtest(found["carrier_backtest"]),
        *_backtest_by_size(found["carrier_backtest"]),
        *_hindsight(found["crash_associations"]),
    ]
    if found["carrier_backtest"].empty:
        section.cautions.append(
            "The scores have not been tested against later crashes. That needs fleet sizes, at least 18 "
            "months of dated inspections, and crashes for the last 12 of them."
        )
    elif found["crash_rate_curve"].empty and found["carrier_backtest"][_RATE].notna().any():
        section.cautions.append(
            "Next year's crashes do not clearly rise with the score, so no crash rates are forecast."
        )
    section.exhibits += [_listed(found, worst), *_charts(found, worst), *_details(found)]
    return section


def _flags(found: Gathered, worst: str) -> Iterator[str]:
    flags, sure = found["flags"], f"at least {found.settings['flag_probability']:.0%} likely"
    likely = flags[flags["is_likely_worst"]]
    count, scored = likely["carriers"].sum(), counted(flags["carriers"].sum(), "inspected carrier")
    if count:
        yield (
            f"Of {scored}, {whole(count)} {'is' if count == 1 else 'are'} {sure} to be among the {worst}. "
            f"If the model is right, about {whole(max(1, count - likely['prob_worst'].sum()))} of those may "
            "be flagged wrongly."
        )
        yield (
            f"SMS has an alert on {whole(likely['carriers'][likely['has_alert']].sum())} of those "
            f"{whole(count)}, and on {whole(flags['carriers'][flags['has_alert']].sum())} of all the "
            "inspected carriers."
        )
    else:
        yield (
            f"Of {scored}, none is {sure} to be among the {worst}: there are too few inspections to be that "
            "sure."
        )
    if len(found["crash_rate_curve"]):
        risky = flags["carriers"][flags["is_flagged"]].sum()
        yield (
            f"{counted(risky, 'carrier is', 'carriers are')} {sure} to have an underlying rate above "
            f"{_HUNDREDTHS(_limit(found))} crashes a million miles next year."
        )


def _limit(found: Gathered) -> float:
    return found.metric("crash_curve", OVERALL, f"cutoff_{_RATE}")


def _backtest(backtest: pd.DataFrame) -> Iterator[str]:
    overall = backtest[backtest["fleet_size"] == "all"].set_index("method")
    if overall.empty or not overall["carriers"]["sms"] or overall[_RATE].isna().any():
        return
    rate, reach = overall[_RATE], ndtri(0.975) * overall[f"{_RATE}_se"]
    low, high = (rate - reach).clip(lower=0), rate + reach
    overlap = (
        " The two intervals overlap, so the difference may be chance."
        if low[["irt", "sms"]].max() <= high[["irt", "sms"]].min()
        else ""
    )
    yield (
        f"The {counted(overall['carriers']['irt'], 'carrier')} that the score ranked worst a year ago went "
        f"on to {_HUNDREDTHS(rate['irt'])} crashes a million miles "
        f"({interval(low['irt'], high['irt'], _HUNDREDTHS)}). As many chosen by SMS had "
        f"{_HUNDREDTHS(rate['sms'])} ({span(low['sms'], high['sms'], _HUNDREDTHS)}), and all carriers "
        f"{_HUNDREDTHS(rate['everyone'])}.{overlap}"
    )


def _backtest_by_size(backtest: pd.DataFrame) -> Iterator[str]:
    """The methods flag fleets of different sizes, which can make one look better overall than at any size."""
    sizes = backtest[backtest["fleet_size"] != "all"].dropna(subset=_RATE)
    score, sms = (sizes[sizes["method"] == method].set_index("fleet_size") for method in ("irt", "sms"))
    if len(gaps := (score[_RATE] - sms[_RATE]).dropna()) > 1:
        is_apart = gaps.abs() > ndtri(0.975) * (score[f"{_RATE}_se"] + sms[f"{_RATE}_se"])[gaps.index]
        yield (
            f"Comparing fleets of like size, the score's carriers went on to crash more often than SMS's in "
            f"{(gaps > 0).sum()} of {len(gaps)} size groups. The two differ clearly in "
            f"{is_apart.sum() or 'none'} of the {len(gaps)}."
        )


def _hindsight(associations: pd.DataFrame) -> Iterator[str]:
    pooled = associations[(associations["inspections"] == "all") & (associations["dimension"] == OVERALL)]
    for row in pooled.dropna(subset="rate_ratio_low").to_dict("records"):
        ends = interval(row["rate_ratio_low"], row["rate_ratio_high"], _HUNDREDTHS)
        yield (
            f"Looking back over {counted(row['crashes'], 'crash', 'crashes')} on file, the fifth of "
            f"carriers with the worst scores had {_HUNDREDTHS(row['rate_ratio'])} times the crashes per "
            f"inspection of the rest ({ends}). That does not allow for mileage, and is not a forecast."
        )


def _listed(found: Gathered, worst: str) -> Listing:
    rows, flags = found["listed"].sort_values(["rank", "dot_number"]), found["flags"]
    reasons = {
        (True, True): "score and crash risk",
        (True, False): "score",
        (False, True): "crash risk",
        (False, False): "not flagged",
    }
    rows = rows.rename(columns={"theta_mean": "theta"}).assign(
        flag=[reasons[pair] for pair in zip(rows["is_likely_worst"], rows["is_flagged"], strict=True)],
        weakest_basic=rows["weakest_basic"].map(basic_name, na_action="ignore"),
        alerts=rows["alerts"].map(
            lambda names: ", ".join(_SHORT_BASICS[name] for name in names), na_action="ignore"
        ),
    )
    flagged, shown = (
        flags["carriers"][flags["is_likely_worst"] | flags["is_flagged"]].sum(),
        (rows["flag"] != "not flagged").sum(),
    )
    extent = (
        f"The {whole(shown)} highest ranked of {whole(flagged)} flagged carriers. " if shown < flagged else ""
    )
    fields = [
        Field("Rank", "rank", whole),
        Field("DOT number", "dot_number"),
        Field("Flagged for", "flag"),
        Field(f"Chance of {worst}", "prob_worst", chance),
        Field("Score", "theta", decimals(1), has_interval=True),
        Field("Forecast crashes a million miles", _RATE, _HUNDREDTHS),
        Field("Power units", "power_units", whole),
        Field("Inspections", "inspections", whole),
        Field("Crashes", "crashes", whole),
        Field("Weakest BASIC", "weakest_basic"),
        Field("SMS alerts", "alerts"),
    ]
    caption = (
        f"{extent}A score of 0 is average, and higher is worse; small figures are its "
        f"{100 * found.settings['interval']:g}% interval. Ranks go by how sure it is that a carrier is "
        "among the worst. A BASIC is one of FMCSA's categories of safety. Click a heading to sort."
    )
    return Listing("Carriers to look at", rows, fields, caption, most_rows=found.report.top_carriers)


def _charts(found: Gathered, worst: str) -> Iterator[Chart]:
    cutoff, sample, scored = (
        carrier_plots.worst_cutoff(found["sample"]),
        found["sample"],
        found["flags"]["carriers"].sum(),
    )
    yield Chart(
        "How sure is a score?",
        "Where the true score of a few carriers may lie. The shaded part of each curve is the chance of "
        f"being among the {worst}. A narrow curve just past the cut-off can outrank a wide one with a worse "
        "centre.",
        partial(carrier_plots.posteriors, carrier_plots.contrasting_carriers(sample, cutoff), cutoff),
    )
    if len(found["crash_rate_curve"]):
        yield Chart(
            "Next year's crash rate by score",
            "Learned from the scores of a year ago and the crashes since, with a "
            f"{100 * found.settings['interval']:g}% band.",
            partial(carrier_plots.crash_rate, found["crash_rate_curve"], _limit(found)),
        )
    if len(found["carrier_backtest"]):
        yield Chart(
            "Back-test",
            "Carriers flagged a year ago, and their crashes in the year since. In each group the score "
            "flags as many carriers as SMS does, so the method with the taller bar found the riskier ones. "
            "Any lines are 95% intervals.",
            partial(carrier_plots.backtest, found["carrier_backtest"]),
        )
    yield Chart(
        "The score against SMS",
        "Each dot is a carrier. SMS ranks one BASIC at a time, among carriers with about as many inspections."
        + (
            f" A random {percent(len(sample) / scored)} of the carriers are drawn."
            if len(sample) < scored
            else ""
        ),
        partial(carrier_plots.against_sms, sample, cutoff),
    )
    yield Chart(
        "Item curves",
        "The chance that an inspection cites a violation, by category (BASIC). The steeper the curve, the "
        "more the violation says about a carrier.",
        partial(carrier_plots.item_curves, found["violation_items"]),
    )


def _details(found: Gathered) -> Iterator[Listing]:
    items = found["violation_items"].sort_values(["citations", "item"], ascending=[False, True])
    fields = [
        Field("Item", "item"),
        Field("BASIC", "basic"),
        Field("Description", "description"),
        Field("Citations", "citations", whole),
        Field("Discrimination", "discrimination", _HUNDREDTHS),
        Field("Its standard error", "discrimination_se", _HUNDREDTHS),
        Field("Misfit", "misfit", decimals(1)),
    ]
    caption = "The most cited first. Discrimination is the steepness of the curve; a misfit over 4 is poor."
    yield Listing(
        "Violation items", items.assign(basic=items["basic"].map(basic_name)), fields, caption, is_folded=True
    )

    carriers, crashes = Field("Carriers", "carriers", whole), Field("Crashes", "crashes", whole)
    backtest = carrier_plots.by_fleet_size(found["carrier_backtest"])
    fields = [
        Field("Power units", "fleet_size"),
        Field("Group", "method"),
        carriers,
        crashes,
        Field("A million miles", _RATE, _HUNDREDTHS),
        Field("Its standard error", f"{_RATE}_se", _HUNDREDTHS),
        Field("Per 100 power units", "crashes_per_100_units", _HUNDREDTHS),
    ]
    yield Listing(
        "The back-test in figures",
        backtest.assign(method=backtest["method"].map(carrier_plots.METHODS)),
        fields,
        is_folded=True,
    )

    ratios = found["crash_associations"]
    fields = [
        Field("Score", "dimension"),
        Field("Inspections", "inspections"),
        carriers,
        crashes,
        Field("Ratio", "rate_ratio", _HUNDREDTHS, has_interval=True),
    ]
    caption = (
        "Crashes per inspection of the worst fifth, over those of the rest. Retrospective, and without "
        "mileage. Small figures are 95% intervals."
    )
    yield Listing(
        "Scores and crashes on file",
        ratios.assign(dimension=ratios["dimension"].map(basic_name)),
        fields,
        caption,
        is_folded=True,
    )
