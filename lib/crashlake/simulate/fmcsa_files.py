"""Render a block of carriers as lines of FMCSA's SMS input files.

Lines are joined column by column in Arrow. Columns that depend on one code, day or state are
rendered once for each, so that 30 million inspections take minutes.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crashlake.carriers.rules import is_relevant, sms_rules
from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.simulate.fmcsa_fleet import LAST_DAY, WINDOW_DAYS, Block
from crashlake.simulate.fmcsa_world import STATES, World

INSPECTION_HEADER = (
    "Unique_ID,Report_Number,Report_State,DOT_Number,Insp_Date,Insp_level_ID,County_code_State,"
    "Time_Weight,Driver_OOS_Total,Vehicle_OOS_Total,Total_Hazmat_Sent,OOS_Total,Hazmat_OOS_Total,"
    "Hazmat_Placard_req,Unit_Type_Desc,Unit_Make,Unit_License,Unit_License_State,VIN,"
    "Unit_Decal_Number,Unit_Type_Desc2,Unit_Make2,Unit_License2,Unit_License_State2,VIN2,"
    "Unit_Decal_Number2,Unsafe_Insp,Fatigued_Insp,Dr_Fitness_Insp,Subt_Alcohol_Insp,Vh_Maint_Insp,"
    "HM_Insp,BASIC_Viol,Unsafe_Viol,Fatigued_Viol,Dr_Fitness_Viol,Subt_Alcohol_Viol,Vh_Maint_Viol,"
    "HM_Viol"
)
VIOLATION_HEADER = (
    "Unique_ID,Insp_Date,DOT_Number,Viol_Code,BASIC_Desc,OOS_Indicator,OOS_Weight,Severity_Weight,"
    "Time_Weight,Total_Severity_Wght,Section_Desc,Group_Desc,Viol_Unit"
)
CRASH_HEADER = (
    "Report_number,Report_seq_no,DOT_Number,Report_Date,Report_State,Fatalities,Injuries,Tow_Away,"
    "Hazmat_released,Trafficway_Desc,Access_Control_Desc,Road_surface_Condition_Desc,"
    "Weather_Condition_Desc,Light_Condition_Desc,Vehicle_ID_Number,Vehicle_License_number,"
    "Vehicle_license_state,Severity_Weight,Time_weight,citation_issued_desc,seq_num,Not_Preventable"
)
CENSUS_HEADER = (
    "DOT_NUMBER,LEGAL_NAME,DBA_NAME,CARRIER_OPERATION,HM_FLAG,PC_FLAG,PHY_STREET,PHY_CITY,PHY_STATE,"
    "PHY_ZIP,PHY_COUNTRY,MAILING_STREET,MAILING_CITY,MAILING_STATE,MAILING_ZIP,MAILING_COUNTRY,"
    "TELEPHONE,FAX,EMAIL_ADDRESS,MCS150_DATE,MCS150_MILEAGE,MCS150_MILEAGE_YEAR,ADD_DATE,OIC_STATE,"
    "NBR_POWER_UNIT,DRIVER_TOTAL,RECENT_MILEAGE,RECENT_MILEAGE_YEAR,VMT_SOURCE_ID,PRIVATE_ONLY,"
    "AUTHORIZED_FOR_HIRE,EXEMPT_FOR_HIRE,PRIVATE_PROPERTY,PRIVATE_PASSENGER_BUSINESS,"
    "PRIVATE_PASSENGER_NONBUSINESS,MIGRANT,US_MAIL,FEDERAL_GOVERNMENT,STATE_GOVERNMENT,"
    "LOCAL_GOVERNMENT,INDIAN_TRIBE,OP_OTHER"
)

_BASIC_NAMES = {
    "unsafe_driving": "Unsafe Driving",
    "hours_of_service": "Hours-of-Service Compliance",
    "driver_fitness": "Driver Fitness",
    "drugs_alcohol": "Controlled Substances/&#8203;Alcohol",
    "vehicle_maintenance": "Vehicle Maintenance",
    "hazardous_materials": "Hazardous Materials Compliance",
}
_DRIVER_BASICS = 4
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_DAYS = [LAST_DAY - timedelta(age) for age in range(WINDOW_DAYS)]
_DATES = [f"{day.day:02}-{_MONTHS[day.month - 1]}-{day.year % 100}" for day in _DAYS]
_TIME_WEIGHTS = sms_rules().time_weight(np.array(_DAYS, "datetime64[D]"), LAST_DAY)
_FIRST_INSPECTION_ID = 80_000_000


def _text(values: Any) -> Any:
    """Arrow strings from whole numbers or flags; NaN becomes a blank."""
    if isinstance(values, str | pa.Array):
        return values
    array = pa.array(np.asarray(values), from_pandas=True)
    return (array.cast(pa.int64()) if pa.types.is_floating(array.type) else array).cast(pa.string())


def _join(separator: str, *parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*map(_text, parts), separator, null_handling="replace")


def _pick(labels: Iterable[str], positions: Any) -> pa.Array:
    return pa.array(list(labels), pa.string()).take(np.asarray(positions, dtype=np.int64))


def _lines(*columns: Any) -> bytes:
    lines = _join("", _join(",", *columns), "\n")
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])


def _flags(flags: list[np.ndarray]) -> pa.Array:
    """Several true/false columns at once."""
    bits = range(len(flags))
    labels = [",".join("true" if n >> b & 1 else "false" for b in bits) for n in range(2 ** len(bits))]
    return _pick(labels, sum(flag.astype(int) << bit for bit, flag in enumerate(flags)))


def _ids(first: int, positions: Any) -> np.ndarray:
    return np.asarray(9 * (_FIRST_INSPECTION_ID + first + positions))


def inspection_lines(world: World, block: Block, dots: np.ndarray, first: int) -> bytes:
    stops, found = block.inspections, block.violations
    carrier, count = stops["carrier"].to_numpy(), len(stops)
    basic = pd.Index(VIOLATION_BASICS).get_indexer(pd.Index(world.codes["basic"]))[found["code"]]
    cell = basic * count + found["inspection"].to_numpy()
    cited, ordered = (
        np.bincount(cells, minlength=len(VIOLATION_BASICS) * count).reshape(-1, count)
        for cells in (cell, cell[found["is_out_of_service"]])
    )
    ids, state = _ids(first, np.arange(count)), _pick(STATES, stops["state"])
    serial = _text(ids // 9)
    home = _pick(STATES, block.carriers["state"].to_numpy()[carrier])
    has_trailer = block.carriers["is_combination"].to_numpy()[carrier]
    level, is_hazmat = stops["level"].to_numpy(), stops["is_hazmat"].to_numpy()
    return _lines(
        ids,
        _join("", state, serial),
        state,
        dots[carrier],
        _pick(_DATES, stops["age"]),
        level,
        state,
        _TIME_WEIGHTS[stops["age"]],
        ordered[:_DRIVER_BASICS].sum(axis=0),
        ordered[_DRIVER_BASICS:].sum(axis=0),
        cited[-1],
        ordered.sum(axis=0),
        ordered[-1],
        is_hazmat,
        _pick(["STRAIGHT TRUCK,FORD", "TRUCK TRACTOR,FRHT"], has_trailer),
        _join("", "P", carrier),
        home,
        _join("", "SIMULATED", serial, ","),
        _pick([",,,,,", "SEMI-TRAILER,WANC,T000000,ME,SIMULATED00000000,"], has_trailer),
        _flags([is_relevant(name, level, is_hazmat) for name in VIOLATION_BASICS]),
        _flags([cited.sum(axis=0) > 0, *(cited > 0)]),
    )


def violation_lines(world: World, block: Block, dots: np.ndarray, first: int) -> bytes:
    found, codes = block.violations, world.codes
    stops = block.inspections.iloc[found["inspection"]]
    code = found["code"].to_numpy()
    adds = codes["basic"].map(lambda basic: sms_rules().basics[basic].oos_weight).to_numpy()
    oos_weight = adds[code] * found["is_out_of_service"].to_numpy()
    severity = codes["severity_weight"].to_numpy()[code]
    is_vehicle = codes["basic"].isin(VIOLATION_BASICS[_DRIVER_BASICS:]).to_numpy()[code]
    return _lines(
        _ids(first, found["inspection"]),
        _pick(_DATES, stops["age"]),
        dots[stops["carrier"]],
        _pick(codes["violation_code"] + "," + codes["basic"].map(_BASIC_NAMES), code),
        found["is_out_of_service"],
        oos_weight,
        severity,
        _TIME_WEIGHTS[stops["age"]],
        severity + oos_weight,
        _pick(codes["description"] + ',"' + codes["violation_group"] + '"', code),
        _pick("D1C2", is_vehicle + 2 * found["is_repeat"]),
    )


def crash_lines(block: Block, dots: np.ndarray) -> bytes:
    crashes = block.crashes
    dot, serial = dots[crashes["carrier"]], crashes.groupby("carrier").cumcount()
    state = _pick(STATES, block.carriers["state"].to_numpy()[crashes["carrier"]])
    is_harmful = (crashes["fatalities"] + crashes["injuries"]) > 0
    return _lines(
        _join("", state, dot * 10_000 + serial),
        "1",
        dot,
        _pick(_DATES, crashes["age"]),
        state,
        crashes["fatalities"],
        crashes["injuries"],
        crashes["is_tow_away"],
        crashes["is_hazmat_release"],
        '"Two-Way Trafficway, Not Divided",No Control,Dry,No Adverse Conditions,Daylight',
        "SIMULATED00000000,P000000",
        state,
        1 + is_harmful + crashes["is_hazmat_release"],
        _TIME_WEIGHTS[crashes["age"]],
        "NO,1",
        _pick(["", "true"], crashes["is_not_preventable"]),
    )


def census_lines(fleet: pd.DataFrame, census: pd.DataFrame, dots: np.ndarray) -> bytes:
    state = _pick(STATES, fleet["state"])
    address = _join(",", "1 MAIN ST,TOWN", state, "00000,US")
    # Some DOT numbers are padded with zeros, and some carriers date from the 1970s.
    dot = pc.if_else(dots % 50 == 0, pc.utf8_lpad(_text(dots), 8, "0"), _text(dots))
    return _lines(
        dot,
        _join("", '"CARRIER ', dots, ', LLC",'),
        _pick("AC", dots % 5 == 0),
        census["is_hazmat"],
        census["is_passenger"],
        address,
        address,
        "(555) 555-0100,,carrier@example.com",
        _pick(_DATES, dots % WINDOW_DAYS),
        census["mileage_mi"],
        census["mileage_year"],
        _pick(["01-JUN-74", "18-OCT-09", "01-JUL-15"], dots % 3),
        state,
        census["power_units"],
        census["drivers"],
        census["recent_mileage_mi"],
        census["mileage_year"].where(census["recent_mileage_mi"] > 0, 0),
        "1,false,true" + ",false" * 10 + ",N",
    )
