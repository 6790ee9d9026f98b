"""Simulated people laid out as the seven tables of the Kentucky State Police download."""

from typing import Any

import numpy as np
import pandas as pd
from pyproj import Transformer

from crashlake.simulate.kentucky_roads import position_ft

HEADERS = {
    "Incident": """IncidentID AgencyORI AgencyName IncidentStatusDesc County RdwyNumber Street
        RoadwayName StreetSfx StreetDir IntersectionRdwy IntersectionRdwyName BetweenStRdwy1
        BetweenStRdwyName1 BetweenStRdwy2 BetweenStRdwyName2 Latitude Longitude Milepoint
        CollisionDate CollisionTime UnitsInvolved MotorVehiclesInvolved NumberKilled NumberInjured
        Weather RdwyConditionCode HitandRun DirAnalysisCode MannerofCollision RdwyCharacter
        LightCondition RampFromRdwyId RampToRdwyId AcceptedDate IsSecondaryCollision OwnerBadge
        IncidentStatus""",
    "Vehicle": """IncidentID UnitNumber UnitType AirbagSwitchCde IsCommercialVeh CrashAvoidCde
        DriverIdentifiedCde EventCollWithFirstCde EventCollWithSecondCde HasFire PreCollActionCde
        UnderOverrideCde VehicleIsInsured MakeCde ModelCde VehicleType MakeDescription
        ModelDescription""",
    "Person": """IncidentID UnitNumber PersonNo PersonTypeCde DeathDte AgeAtIncident Gender IsOwner
        WasTransported InjurySeverityCde InjuryLocationCde PosInVehicleCde RestraintUseCde
        TrappedCde EjectionCde EjectionPathCde SuspectedOfDrinking TestOffered TestRefused
        TestedForCde TestSentTo TestResults HasOpLicense HasCDLicense HasLicenseRestrictions
        HasOpEndorsements""",
    "UnitFactor": "IncidentId UnitNumber Factor_Type Factor",
    "PersonAirBag": "IncidentId UnitNumber PersonNo AirBagNo AirBag",
    "IncidentTrafficControl": "IncidentId TrafficControlNo TrafficControl",
    "PersonPropertyDamage": "IncidentId PersonNo PropertyDamageNo PropDamageType DamageDescription",
}
_ANALYSES = {
    "REAR END": "REAR END IN TRAFFIC LANES BOTH VEHICLES MOVING",
    "SINGLE VEHICLE": "OTHER ROADWAY OR MID-BLOCK COLLISION",
    "ANGLE": "ANGLE COLLISION - OTHER",
    "SIDESWIPE-SAME DIRECTION": "SIDESWIPE COLLISION - SAME DIRECTION",
    "SIDESWIPE-OPPOSITE DIRECTION": "SIDESWIPE COLLISION - OPPOSITE DIRECTION",
    "BACKING": "VEHICLE BACKING NON INTERSECTION",
    "HEAD ON": "HEAD-ON COLLISION",
    "OPPOSING LEFT TURN": "OTHER INTERSECTION COLLISIONS",
}
_RAN_OFF = "RAN OFF ROADWAY (1 VEHICLE WITH/EARTH EMBANKMENT/DITCH)"
_SEVERITY_CODES = {"K": "01", "A": "02", "B": "03", "C": "04", "O": "05"}


def download(people: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Each table's filled columns, keyed by `IncidentID` whatever the file calls it."""
    people = people.assign(UnitNumber=people["unit"], PersonNo=people.groupby("IncidentID").cumcount() + 1)
    drivers = people[people["seat"] == 1]
    crashes = drivers[drivers["unit"] == 1]
    others = _others(people, crashes, rng)
    damaged = others.loc[others["PersonTypeCde"] == "09", ["IncidentID", "PersonNo"]]
    return {
        "Incident": _incidents(crashes, people, rng),
        "Vehicle": _vehicles(drivers, rng),
        "Person": pd.concat([_persons(people, rng), others]),
        "UnitFactor": _factors(drivers, rng),
        "PersonAirBag": _airbags(people, rng),
        "IncidentTrafficControl": _controls(crashes),
        "PersonPropertyDamage": damaged.assign(
            PropertyDamageNo=1, PropDamageType="PRIVATE PROPERTY", DamageDescription="FENCE"
        ),
    }


def _chance(rows: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(rows)) < share


def _date_text(rows: pd.DataFrame) -> pd.Series:
    month, day, year = (getattr(rows["date"].dt, p).astype(str) for p in ("month", "day", "year"))
    return pd.Series(month + "/" + day + "/" + year + " 12:00:00 AM")


def _incidents(crashes: pd.DataFrame, people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    def count(severities: str) -> np.ndarray:
        hurt = people["severity"].isin(list(severities))
        return hurt.groupby(people["IncidentID"]).sum().to_numpy()

    shape = np.where(crashes["CURVEDEG"] > 3, "CURVE & ", "STRAIGHT & ")
    lighting = np.where(crashes["URBAN_TYPE"] == "RURAL", "DARK-HWY NOT LIGHTED", "DARK-HWY LIGHTED/ON")
    surfaces = {"RAINING": "WET", "SNOWING": "SNOW/SLUSH"}
    clock = crashes["hour"] * 100 + rng.integers(0, 60, len(crashes))
    return _locations(crashes, rng).assign(
        AgencyORI=crashes["RT_UNIQUE"].str[:3] + "0000",
        AgencyName=crashes["CO_NAME"] + " COUNTY SHERIFF DEPT.",
        IncidentStatusDesc="Accepted",
        CollisionDate=_date_text(crashes),
        CollisionTime=clock.astype(str).str.zfill(4),
        UnitsInvolved=crashes["units"],
        MotorVehiclesInvolved=crashes["units"],
        NumberKilled=count("K"),
        NumberInjured=count("ABC"),
        Weather=crashes["weather"],
        RdwyConditionCode=crashes["weather"].map(surfaces).fillna("DRY"),
        HitandRun=_chance(crashes, 0.08, rng),
        DirAnalysisCode=crashes["manner"].map(_ANALYSES).mask(crashes["departed"], _RAN_OFF),
        MannerofCollision=crashes["manner"],
        RdwyCharacter=np.char.add(shape, np.where(crashes["GRADEPER"] > 4, "GRADE", "LEVEL")),
        LightCondition=np.where(crashes["is_dark"], lighting, "DAYLIGHT"),
        AcceptedDate=_date_text(crashes.assign(date=crashes["date"] + pd.Timedelta(days=3))),
        IsSecondaryCollision=_chance(crashes, 0.015, rng),
        OwnerBadge=0,
        IncidentStatus="Accepted",
    )


def _locations(crashes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Where the officer says it happened: local roads unnumbered, and some fields wrong."""
    route, is_local = crashes["RT_UNIQUE"], crashes["FC"] == 7
    number = route.str[4:6] + route.str[7:11]
    is_ramp = (crashes["FC"] == 1) & _chance(crashes, 0.04, rng)
    milepoint = crashes["milepoint"].mask(is_ramp, rng.uniform(0.05, 0.4, len(crashes)))
    x, y = position_ft(crashes, crashes["milepoint"].to_numpy())
    error_ft = rng.normal(0, 20, (2, len(crashes)))
    to_degrees = Transformer.from_crs(3089, 4326, always_xy=True)
    longitude, latitude = np.round(to_degrees.transform(x + error_ft[0], y + error_ft[1]), 7)
    fault = rng.choice(3, len(crashes), p=[0.99, 0.006, 0.004])  # sound, placeholder, swapped
    at_junction = crashes["manner"].isin(["ANGLE", "OPPOSING LEFT TURN"]) & (crashes["FC"] > 1)
    return pd.DataFrame(
        {
            "IncidentID": crashes["IncidentID"],
            "County": crashes["CO_NAME"],
            "RdwyNumber": number.mask(is_local),
            "RoadwayName": crashes["RD_NAME"].str.removesuffix(" RD").str.replace("-", ""),
            "StreetSfx": np.where(is_local, "RD", ""),
            "IntersectionRdwyName": np.where(at_junction & _chance(crashes, 0.6, rng), "MAIN", ""),
            "Latitude": np.choose(fault, [latitude, 0, longitude]),
            "Longitude": np.choose(fault, [longitude, 0, latitude]),
            "Milepoint": milepoint.map("{:.3f}".format).mask(_chance(crashes, 0.02, rng)),
            "RampFromRdwyId": number.where(is_ramp),
            "RampToRdwyId": np.where(is_ramp, "KY0011", ""),
        }
    )


def _vehicles(drivers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return drivers[["IncidentID", "UnitNumber"]].assign(
        UnitType=drivers["unit_type"],
        AirbagSwitchCde=rng.choice(["01", "02", "03"], len(drivers), p=[0.47, 0.05, 0.48]),
        IsCommercialVeh=drivers["unit_type"].str.startswith("TRUCK"),
        DriverIdentifiedCde="DI",
        EventCollWithFirstCde=np.select([drivers["units"] > 1, drivers["departed"]], ["05", "41"], "08"),
        HasFire=_chance(drivers, 0.002, rng),
        PreCollActionCde=rng.choice(
            ["05", "13", "16", "03", "10"], len(drivers), p=[0.58, 0.2, 0.1, 0.07, 0.05]
        ),
        UnderOverrideCde="01",
        VehicleIsInsured=drivers["insured"],
    )


def _persons(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    is_driver, severity = people["seat"] == 1, people["severity"]
    restraint = np.select(
        [people["is_rider"] & people["helmeted"], people["is_rider"], people["belted"]],
        ["06", "07", "01"],
        "02",
    )
    is_transported = severity.isin(["K", "A"]) | ((severity != "O") & _chance(people, 0.7, rng))
    return people[["IncidentID", "UnitNumber", "PersonNo"]].assign(
        PersonTypeCde=np.where(is_driver, "01", "02"),
        DeathDte=_date_text(people).where(severity == "K"),
        AgeAtIncident=people["age"].astype(int).astype(str).mask(_chance(people, 0.01, rng)),
        Gender=np.where(people["is_male"], "MALE", "FEMALE"),
        IsOwner=is_driver & _chance(people, 0.6, rng),
        WasTransported=is_transported,
        InjurySeverityCde=severity.map(_SEVERITY_CODES).mask(_chance(people, 0.003, rng)),
        InjuryLocationCde=np.where(severity == "O", "", rng.choice(["01", "02", "08"], len(people))),
        PosInVehicleCde=np.array(["11", "13", "23", "21", "22"])[people["seat"].clip(upper=5) - 1],
        RestraintUseCde=restraint,
        TrappedCde=np.where(people["trapped"], "02", "01"),
        EjectionCde=np.where(people["ejected"], "03", "01"),
        EjectionPathCde=np.where(people["ejected"], "10", "01"),
        SuspectedOfDrinking=people["drinking"].where(is_driver),
        TestOffered=(people["drinking"] | (severity == "K")).where(is_driver),
        HasOpLicense=pd.Series(_chance(people, 0.975, rng), people.index).where(is_driver),
        HasCDLicense=people["unit_type"].str.startswith("TRUCK").where(is_driver),
    )


def _others(people: pd.DataFrame, crashes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Witnesses and owners, who fill a quarter of the person table and are not casualties."""
    shares = {"07": 0.17, "08": 0.7, "09": 0.08}
    others = pd.concat(
        crashes.loc[_chance(crashes, share, rng), ["IncidentID"]].assign(
            PersonTypeCde=code, UnitNumber="1" if code == "08" else ""
        )
        for code, share in shares.items()
    ).reset_index(drop=True)
    occupants = others["IncidentID"].map(people["IncidentID"].value_counts())
    return others.assign(PersonNo=occupants + others.groupby("IncidentID").cumcount() + 1)


def _factors(drivers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    human: dict[str, Any] = {
        "01": drivers["drinking"],
        "05": drivers["impaired"] & ~drivers["drinking"],
        "07": drivers["speeding"],
        "18": drivers["out_of_control"],
        "14": _chance(drivers, 0.21, rng),
        "11": (drivers["manner"] == "REAR END") & _chance(drivers, 0.17, rng),
    }
    human["99"] = ~np.any(list(human.values()), axis=0)
    units = drivers[["IncidentID", "UnitNumber"]]
    return pd.concat(
        [units[has].assign(Factor_Type="HUMAN FACTOR", Factor=code) for code, has in human.items()]
        + [units.assign(Factor_Type=f"{kind} FACTOR", Factor="99") for kind in ("VEHICULAR", "ENVIRON")]
    )  # fmt: skip


def _airbags(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    keys = people[["IncidentID", "UnitNumber", "PersonNo"]]
    deployed = (people["violence"] + rng.normal(0, 1.5, len(people)) > 2.2) & ~people["is_rider"]
    state = np.select(
        [people["is_rider"], deployed], ["NOT INSTALLED", "DEPLOYED-FRONT"], "INSTALLED/NOT DEPLOYED"
    )
    second = keys[deployed & _chance(people, 0.2, rng)].assign(AirBagNo=2, AirBag="DEPLOYED-SIDE")
    return pd.concat([keys.assign(AirBagNo=1, AirBag=state), second])


def _controls(crashes: pd.DataFrame) -> pd.DataFrame:
    first = np.select([crashes["FC"] == 1, crashes["FC"] < 7], ["MEDIAN", "CENTER LINE"], "NONE")
    on_bend = crashes.loc[crashes["CURVEDEG"] > 6, ["IncidentID"]]
    return pd.concat(
        [
            crashes[["IncidentID"]].assign(TrafficControlNo=1, TrafficControl=first),
            on_bend.assign(TrafficControlNo=2, TrafficControl="CURVE SIGN"),
        ]
    )
