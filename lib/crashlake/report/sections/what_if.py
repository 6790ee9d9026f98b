"""How injuries would change under each scenario."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from crashlake.lake.words import (
    SEVERITIES,
    dollars,
    heading,
    in_quotes,
    interval,
    listed,
    roughly,
    whole,
)
from crashlake.report import injury_plots
from crashlake.report.parts import Chart, Field, Gathered, Listing, Section

_STANDARD_ERRORS = 3


def describe(found: Gathered) -> Section:
    level, results = found.settings["confidence"], found["whatif_results"]
    scenarios = found["whatif_scenarios"].sort_values(["deaths_rank", "cost_rank", "scenario"])
    scenarios = scenarios.assign(name=injury_plots.scenario_names(scenarios))
    estimated = scenarios.dropna(subset="cost_saved_usd")
    section = Section(
        "What if",
        "How injuries would differ if the same people had crashed in changed circumstances, over the whole "
        "period of the data. A survey's record counts for all the people it stands for. These are a model's "
        "associations among people who crashed: they are not proof of cause, and they leave out any crashes "
        "that a change would prevent.",
    )
    baseline = results["baseline_count"][results["severity"] == "K"].max()
    section.findings += _findings(estimated, baseline, level)
    section.cautions += _cautions(found, estimated)
    if len(estimated):
        section.exhibits.append(
            Chart(
                "Scenarios ranked by deaths avoided",
                f"With {100 * level:g}% intervals. A hollow dot could be no change at all; left of the line "
                "is harm. Scenarios overlap, so their gains do not add up.",
                partial(injury_plots.what_if_ranking, scenarios),
            )
        )
    name = Field("Scenario", "name")
    missing = scenarios.drop(estimated.index)
    section.exhibits += [
        _changes(estimated, results, level),
        Listing(
            "Scenarios that could not be estimated",
            missing.assign(note=missing["note"].fillna(missing["status"].map(heading))),
            [name, Field("Why", "note")],
        ),
    ]
    return section


def _findings(scenarios: pd.DataFrame, baseline: float, level: float) -> Iterator[str]:
    def deaths(row: pd.Series, sign: int = 1) -> str:
        low, high = sorted(sign * row[f"deaths_avoided_{end}"] for end in ("low", "high"))
        return f"{roughly(sign * row['deaths_avoided'])} ({interval(low, high, roughly, level)})"

    def named(rows: pd.DataFrame) -> str:
        return listed(map(in_quotes, rows["name"]))

    if scenarios.empty:
        yield "None of the scenarios could be estimated from these records."
        return
    helpful, harmful = (
        scenarios[scenarios["deaths_avoided_low"] > 0],
        scenarios[scenarios["deaths_avoided_high"] < 0],
    )
    if len(helpful):
        best = helpful.iloc[0]
        yield (
            f"The scenario with the largest clear gain is {named(helpful.head(1))}. Of about "
            f"{roughly(baseline)} deaths, the model expects it to avoid {deaths(best)}."
        )
    else:
        yield "No scenario clearly reduces deaths in these records."
    if len(others := helpful.iloc[1:]):
        yield f"Deaths also clearly fall under {named(others)}."
    for _, row in harmful.iterrows():
        yield f"Under {in_quotes(row['name'])}, deaths rise by {deaths(row, -1)}."
    if len(unclear := scenarios.drop([*helpful.index, *harmful.index])) and len(unclear) < len(scenarios):
        yield (
            f"For {len(unclear)} of the {len(scenarios)} scenarios, the records cannot tell whether deaths "
            "would fall or rise."
        )
    if len(saving := scenarios[scenarios["cost_saved_low_usd"] > 0].sort_values("cost_rank")):
        best = saving.iloc[0]
        yield (
            f"Counting all injuries, {named(saving.head(1))} saves the most: "
            f"{dollars(best['cost_saved_usd'])} "
            f"({interval(best['cost_saved_low_usd'], best['cost_saved_high_usd'], dollars, level)}), in "
            f"{best['dollar_year']} dollars."
        )


def _cautions(found: Gathered, scenarios: pd.DataFrame) -> Iterator[str]:
    if len(partly := scenarios[scenarios["status"] == "partly_supported"]):
        names = listed(map(in_quotes, partly["name"]))
        yield (
            f"Some people were left unchanged under {names}, as the records have too few like them to learn "
            "from."
        )
    for code, name in SEVERITIES.items():
        count, expected, error = (
            found.metric("what_if", "test", f"{metric}_{code.lower()}")
            for metric in ("count", "expected_count", "standard_error")
        )
        if abs(count - expected) > _STANDARD_ERRORS * error:
            yield (
                f"On test records the model expects {whole(expected)} people in the class "
                f"{in_quotes(name.lower())}, and there are {whole(count)}: more of a gap than chance "
                "explains."
            )


def _changes(scenarios: pd.DataFrame, results: pd.DataFrame, level: float) -> Listing:
    rows, fields = scenarios.set_index("scenario"), []
    for code, name in SEVERITIES.items():
        changes = results[results["severity"] == code].set_index("scenario")
        rows = rows.assign(**{f"{code}{end}": changes[f"change{end}"] for end in ("", "_low", "_high")})
        fields.append(Field(name, code, roughly, has_interval=True))
    return Listing(
        "Change in the number of people, by injury",
        rows,
        [Field("Scenario", "name"), Field("People affected", "affected_count", roughly), *fields],
        f"A negative number is fewer people. Small figures are {100 * level:g}% intervals.",
    )
