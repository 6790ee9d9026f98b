"""Simulated people as ingest and locate would leave them, without the round trip through files."""

import numpy as np
import pandas as pd

from crashlake.simulate import kentucky_people, kentucky_roads
from crashlake.simulate.kentucky_narratives import narratives

_COLUMNS = {
    "unit": "vehicle_number",
    "seat": "person_number",
    "severity": "severity",
    "manner": "collision_type",
    "unit_type": "vehicle_type",
    "age": "age_years",
    "is_male": "is_male",
    "is_dark": "is_dark",
    "weather": "weather",
    "hour": "hour",
    "SPEEDLIM": "speed_limit_mph",
    "LANES": "lanes",
    "LASTCNT": "aadt",
    "CURVEDEG": "curve_degree",
    "drinking": "is_driver_drinking",
    "impaired": "is_driver_impaired",
    "speeding": "is_speeding",
    "out_of_control": "is_out_of_control",
    "departed": "is_road_departure",
    "insured": "is_insured",
    "ejected": "is_ejected",
    "trapped": "is_trapped",
}


def draw(crashes, seed):
    pieces = kentucky_roads.network(crashes, seed)
    return kentucky_people.draw_people(pieces, np.arange(crashes), np.random.default_rng(seed))


def records(people, with_narratives=False):
    rows = people[list(_COLUMNS)].rename(columns=_COLUMNS)
    rows = rows.assign(
        crash_id=people["IncidentID"].astype(str),
        is_rural=people["URBAN_TYPE"] == "RURAL",
        functional_class=people["FC"].astype(str),
        is_belted=people["belted"].astype("boolean").mask(people["is_rider"]),
        is_helmeted=people["helmeted"].astype("boolean").where(people["is_rider"]),
    )
    if with_narratives:
        rows["narrative"] = people["IncidentID"].map(
            narratives(people, 0).set_index("IncidentID")["Narrative"]
        )
    return rows


def truth(people):
    return pd.Series(kentucky_people.true_effects(people).set_index(["scenario", "severity"])["change"])
