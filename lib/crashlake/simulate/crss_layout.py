"""CRSS records as each year's release has them: file names, columns, gaps, labels and encoding."""

import numpy as np
import pandas as pd

# fmt: off
_SURVEY = ("CASENUM STRATUM REGION PSU PSU_VAR PSUSTRAT URBANICITY WEIGHT VE_FORMS MONTH HOUR MINUTE "
           "HARM_EV MAN_COLL")
COLUMNS = {
    "accident": f"{_SURVEY} VE_TOTAL PVH_INVL PEDS YEAR DAY_WEEK MAX_SEV RELJCT2 WRK_ZONE LGT_COND "
                "WEATHER INT_HWY".split(),
    "vehicle": f"{_SURVEY} VEH_NO NUMOCCS BODY_TYP MOD_YEAR VIN TOW_VEH GVWR GVWR_FROM GVWR_TO CARGO_BT "
               "HAZ_INV ROLLOVER M_HARM SPEEDREL VTRAFWAY VSPD_LIM VALIGN VPROFILE VSURCOND VTRAFCON "
               "P_CRASH1".split(),
    "person": f"{_SURVEY} VEH_NO PER_NO STR_VEH AGE SEX PER_TYP INJ_SEV SEAT_POS REST_USE DRINKING "
              "DRUGS LOCATION".split(),
}
# Each column's own code for "not reported" or "unknown", and how often it appears. Together they
# leave about 63% of truck crashes complete, as in the real files.
GAPS = {
    "accident": {"MAX_SEV": (9, 0.019), "WEATHER": (98, 0.045), "LGT_COND": (8, 0.007)},
    "vehicle": {
        "VPROFILE": (8, 0.09), "VTRAFWAY": (8, 0.08), "VTRAFCON": (97, 0.07), "VSPD_LIM": (98, 0.07),
        "VALIGN": (8, 0.02), "VSURCOND": (98, 0.03), "NUMOCCS": (99, 0.015), "P_CRASH1": (99, 0.01),
    },
    "person": {
        "AGE": (998, 0.05), "SEX": (8, 0.02), "DRINKING": (8, 0.27), "DRUGS": (8, 0.33),
        "INJ_SEV": (9, 0.005),
    },
}
# fmt: on
IMPUTED = {
    "MAX_SEV": "MAXSEV_IM",
    "WEATHER": "WEATHR_IM",
    "LGT_COND": "LGTCON_IM",
    "P_CRASH1": "PCRASH1_IM",
    "AGE": "AGE_IM",
    "SEX": "SEX_IM",
    "INJ_SEV": "INJSEV_IM",
}
FIRST_LABELLED_YEAR, FIRST_VIN_YEAR = 2019, 2020
CP1252_YEARS = (2019, 2020)
_REGIONS = {
    1: "Northeast (PA, NJ, NY)",
    2: "Midwest (OH, IN, IL)",
    3: "South (MD, VA, KY)",
    4: "West (MT, ID, WA)",
}
# The real labels hold commas, and dashes that are not ASCII.
_LABELS = {"REGION": _REGIONS, "URBANICITY": {1: "Urban \N{EN DASH} Area", 2: "Rural \N{EN DASH} Area"}}


def file_name(table: str, year: int) -> str:
    if year >= 2020:
        return f"{year}/CRSS{year}CSV/{table}.csv"
    if year == 2019:
        return f"{year}/{table}.{'csv' if table == 'vehicle' else 'CSV'}"
    return f"{year}/{table.upper()}.{'csv' if year == 2018 else 'CSV'}"


def as_reported(table: str, records: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """The table's columns with gaps. An imputed twin keeps the value that was lost."""
    reported = records[COLUMNS[table]].copy()
    for column, (code, share) in GAPS[table].items():
        if column in IMPUTED:
            reported[IMPUTED[column]] = reported[column]
        reported[column] = reported[column].mask(random.random(len(reported)) < share, code)
    return reported.astype(dict.fromkeys(reported.columns.difference(["WEIGHT", "VIN"]), int))


def as_released(table: str, year: int, rows: pd.DataFrame) -> bytes:
    """One year's rows of a table as CSV, with the header."""
    retired = ["GVWR"] if year >= FIRST_VIN_YEAR else ["GVWR_FROM", "GVWR_TO"]
    rows = rows.drop(columns=retired, errors="ignore")
    if year >= FIRST_LABELLED_YEAR:
        labelled = ["REGION"] if table == "accident" else list(_LABELS)
        rows = rows.assign(**{f"{name}NAME": rows[name].map(_LABELS[name]) for name in labelled})
    order = ["CASENUM", *np.random.default_rng(year).permutation(rows.columns[1:])]
    text = rows[order].to_csv(index=False, lineterminator="\n" if year % 2 else "\r\n")
    return text.encode("cp1252" if year in CP1252_YEARS else "utf-8")
