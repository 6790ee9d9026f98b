"""The inspections and census behind the carrier scores, and FMCSA's own measures."""

import pandas as pd

from crashlake.lake.words import counted, day, heading, percent, whole
from crashlake.report.carrier_plots import basic_name
from crashlake.report.parts import Field, Gathered, Listing, Section

_REPORTED = "reported"


def describe(found: Gathered) -> Section:
    activity, window = found["activity"].iloc[0], found["windows"].iloc[0]
    basics = found["basics"].sort_values("alerts", ascending=False)
    section = Section(
        "Inspections",
        "The roadside inspections behind the carrier scores, and what the rules of FMCSA's Safety "
        "Measurement System (SMS) make of them in each of its categories, or BASICs.",
    )
    when = (
        ""
        if pd.isna(window["first_date"])
        else f" from {day(window['first_date'])} to {day(window['last_date'])}"
    )
    others = activity["carriers"] - activity["inspected"]
    section.findings.append(
        f"{counted(activity['inspected'], 'carrier')} had "
        f"{counted(activity['inspections'], 'inspection')}{when}."
        + (
            f" Another {whole(others)} had none and get no score, which does not make them safe."
            if others
            else ""
        )
    )
    if basics["alerts"].sum():
        top = basics.iloc[0]
        section.findings.append(
            f"By SMS's rules, the commonest alert is for {basic_name(top['basic']).lower()}, with "
            f"{counted(top['alerts'], 'carrier')}."
        )
    edits = pd.DataFrame(
        {name: found.by_subset("edits", f"{name}_rule") for name in ("power_units", "mileage")}
    )
    if activity["with_mileage"] and (replaced := edits["mileage"].drop(_REPORTED, errors="ignore").sum()):
        section.findings.append(
            f"For {percent(replaced / activity['inspected'])} of the inspected carriers, mileage was "
            "missing, old or not believable, and that of similar carriers is used."
        )
    section.exhibits += [
        Listing(
            "SMS by BASIC",
            basics.assign(basic=basics["basic"].map(basic_name)),
            [
                Field("BASIC", "basic"),
                Field("Carriers measured", "measured", whole),
                Field("With enough data for a percentile", "ranked", whole),
                Field("In alert", "alerts", whole),
            ],
        ),
        Listing(
            "Edits of the census",
            edits.assign(rule=edits.index.map(heading)),
            [
                Field("Value", "rule"),
                Field("Power units", "power_units", whole),
                Field("Mileage", "mileage", whole),
            ],
            "Inspected carriers, by whether the reported value was used or which check it failed.",
            is_folded=True,
        ),
    ]
    return section
