"""How many crashes found their road, and why the others did not."""

from crashlake.lake.words import counted, heading, percent, plain, whole
from crashlake.report.parts import Field, Gathered, Listing, Section
from crashlake.roads.join import BY_COORDINATES, BY_MILEPOINT

_OUTCOMES = {
    BY_MILEPOINT: "Located by route and milepoint",
    BY_COORDINATES: "Located by coordinates",
    "no_route": "The record names no route",
    "unknown_route": "The route is not in the roadway layers",
    "no_milepoint": "The record has no milepoint",
    "off_route": "The milepoint is not on the route",
    "ramp_not_on_network": "The crash is on a ramp that is not in the roadway layers",
}
_WORRYING_SHARE = 0.1


def describe(found: Gathered) -> Section:
    matches = found["matches"]
    is_located = matches["match_status"].isin([BY_MILEPOINT, BY_COORDINATES])
    matches = matches.assign(located=matches["crashes"].where(is_located, 0))
    total, located = matches["crashes"].sum(), matches["located"].sum()
    statuses = matches.groupby("match_status", as_index=False)[["crashes", "located"]].sum()
    statuses = statuses.sort_values(["located", "crashes"], ascending=False).assign(
        outcome=lambda rows: [_OUTCOMES.get(status, heading(status)) for status in rows["match_status"]],
        share=lambda rows: rows["crashes"] / total,
    )

    section = Section(
        "Locating crashes", "Each crash is placed on the road network, and takes its road's traits."
    )
    lead = (
        f"{whole(located)} of {counted(total, 'crash', 'crashes')} ({percent(located / max(total, 1))}) "
        "were placed on a road."
    )
    if len(missed := statuses[statuses["located"] == 0]):
        reason = missed["outcome"].iloc[0]
        part = "the others" if len(missed) == 1 else f"{whole(missed['crashes'].iloc[0])} of the others"
        lead += f" For {part}, {reason[0].lower()}{reason[1:]}."
    section.findings.append(lead)
    if conflicts := matches["conflicts"].sum():
        section.findings.append(
            f"In {counted(conflicts, 'crash', 'crashes')}, the coordinates and the reported milepoint are "
            f"over {found.settings['disagreement_m']:g} m apart, so one of them is wrong."
        )
    if borrowed := matches["from_other_dates"].sum():
        section.findings.append(
            f"For {counted(borrowed, 'crash', 'crashes')}, some of the road's traits come from the nearest "
            "date on file."
        )
    if total - located > _WORRYING_SHARE * total:
        section.cautions.append(
            f"{percent(1 - located / total)} of the crashes could not be placed. Site rankings leave them "
            "out, and understate the places where they happened."
        )

    years = matches.groupby("year", as_index=False)[["crashes", "located"]].sum()
    crashes = Field("Crashes", "crashes", whole)
    faults = found["faults"].sort_values("count", ascending=False)
    section.exhibits += [
        Listing(
            "What became of the crashes",
            statuses,
            [Field("Outcome", "outcome"), crashes, Field("Share", "share", percent)],
        ),
        Listing(
            "Located crashes by year",
            years.assign(share=years["located"] / years["crashes"]),
            [
                Field("Year", "year", plain),
                crashes,
                Field("Located", "located", whole),
                Field("Share", "share", percent),
            ],
            is_folded=True,
        ),
        Listing(
            "Faults in the roadway layers",
            faults.assign(fault=faults["fault"].map(heading)),
            [
                Field("Fault", "fault"),
                Field("Layer", "layer"),
                Field("Places", "count", whole),
                Field("What was done", "rule"),
            ],
            is_folded=True,
        ),
    ]
    return section
