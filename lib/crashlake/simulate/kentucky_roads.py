"""A made-up Kentucky road network with planted risky sites, and its HIS layers."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

FEET_PER_MILE = 5280.0
COUNTY_MILES = 16.0
RISKY_SHARE = 0.02
RISKY_FACTOR = 6.0
AADT_EXPONENT = 0.8

# In the order of KYTC's county numbers, which start at 1.
COUNTIES = [
    "ADAIR", "ALLEN", "ANDERSON", "BALLARD", "BARREN", "BATH", "BELL", "BOONE", "BOURBON", "BOYD", "BOYLE",
    "BRACKEN", "BREATHITT", "BRECKINRIDGE", "BULLITT", "BUTLER", "CALDWELL", "CALLOWAY", "CAMPBELL",
    "CARLISLE", "CARROLL", "CARTER", "CASEY", "CHRISTIAN", "CLARK", "CLAY", "CLINTON", "CRITTENDEN",
    "CUMBERLAND", "DAVIESS", "EDMONSON", "ELLIOTT", "ESTILL", "FAYETTE", "FLEMING", "FLOYD", "FRANKLIN",
    "FULTON", "GALLATIN", "GARRARD", "GRANT", "GRAVES", "GRAYSON", "GREEN", "GREENUP", "HANCOCK", "HARDIN",
    "HARLAN", "HARRISON", "HART", "HENDERSON", "HENRY", "HICKMAN", "HOPKINS", "JACKSON", "JEFFERSON",
    "JESSAMINE", "JOHNSON", "KENTON", "KNOTT",
]  # fmt: skip
_NAME_STARTS = [
    "OAK", "ELM", "ASH", "PINE", "CEDAR", "MAPLE", "BIRCH", "MILL", "STONE", "CLAY", "IRON", "SALT", "FOX",
    "DEER", "ELK", "BEAR", "HAWK", "CROW", "RED", "BLUE", "GREEN", "WHITE", "LONG", "HIGH", "FAIR", "COLD",
    "SPRING", "LAUREL", "BRIAR", "CANE", "FERN", "HAZEL",
]  # fmt: skip
_NAME_ENDS = [
    "WOOD", "FIELD", "DALE", "BROOK", "RIDGE", "VIEW", "HILL", "CREEK", "FORD", "GATE", "LAND", "MONT",
    "HURST", "CREST", "GROVE", "HAVEN", "BRANCH", "LICK", "FORK", "GAP", "BEND", "KNOB", "POINT", "SIDE",
    "TON", "VILLE", "BURG", "BORO", "PORT", "WELL", "CROFT", "MOOR",
]  # fmt: skip
PLACE_NAMES = np.array([start + end for start in _NAME_STARTS for end in _NAME_ENDS])


class RouteKind(NamedTuple):
    prefix: str
    number: int
    start: tuple[float, float]  # miles from the county's corner
    heading: tuple[float, float]
    miles: float
    aadt: float
    functional_class: int
    rural_limits: tuple[int, ...]
    urban_limits: tuple[int, ...]


_EAST, _NORTH = (1.0, 0.0), (0.0, 1.0)
_ROUTES = (
    RouteKind("I ", 64, (0, 8.5), _EAST, 16, 26_000, 1, (70, 70, 65), (55, 65)),
    RouteKind("US", 60, (0, 5), _EAST, 16, 9_000, 3, (55, 55, 45), (35, 45)),
    RouteKind("KY", 11, (4, 0), _NORTH, 16, 4_500, 4, (55, 55, 55, 45), (35, 45)),
    RouteKind("KY", 213, (11, 0), _NORTH, 15, 2_400, 5, (55, 55, 55, 45), (35, 45)),
    RouteKind("KY", 1050, (0, 12), _EAST, 13, 1_200, 6, (55, 55, 50, 45, 35), (25, 35)),
    *(
        RouteKind("CR", 1001 + n, (1.5 + 4 * n, 1), _NORTH, 3, 900, 7, (35, 45, 55), (25, 35))
        for n in range(4)
    ),
    *(RouteKind("CS", 1001 + n, (3, 5.4 + 0.4 * n), _EAST, 2, 5_000, 7, (25,), (25, 35)) for n in range(4)),
)
_LAYERS = {
    "Speed": ["SPEEDLIM"],
    "Lanes": ["LANES", "LANESCRD", "LANESNC"],
    "Traffic": ["LASTCNT", "LASTCNTYR", "ADTSTATN"],
    "Curves": ["CURVECLS", "CURVEDEG", "CURVEDIR"],
    "Grades": ["GRADECLS", "GRADEDIR", "GRADEPER"],
    "FunctionalClass": ["FC", "URBAN_TYPE"],
}


def network(crashes: int, seed: int) -> pd.DataFrame:
    """One row per uniform piece of road; `crash_share` is its share of all crashes."""
    counties = int(np.clip(crashes // 3_000, 1, len(COUNTIES)))
    rng = np.random.default_rng([seed, 0])
    pieces = pd.concat(
        [_route(kind, county, rng) for county in range(counties) for kind in _ROUTES],
        ignore_index=True,
    )
    length = pieces["END_MP"] - pieces["BEGIN_MP"]
    can_be_risky = (pieces["FC"] < 7) & (length > 0.2)
    pieces["is_risky"] = can_be_risky & (rng.random(len(pieces)) < RISKY_SHARE)
    site_effect = np.where(pieces["is_risky"], RISKY_FACTOR, rng.gamma(6, 1 / 6, len(pieces)))
    rate = length * pieces["LASTCNT"] ** AADT_EXPONENT * site_effect
    rate *= np.exp(0.04 * pieces["CURVEDEG"]) * np.where(pieces["FC"] == 1, 0.45, 1.0)
    return pieces.assign(crash_share=rate / rate.sum())


def _route(kind: RouteKind, county: int, rng: np.random.Generator) -> pd.DataFrame:
    count = round(kind.miles / 0.4)
    lengths = rng.uniform(0.1, 0.7, count)
    offsets = np.round(np.r_[0, np.cumsum(lengths)] * kind.miles / lengths.sum(), 3)
    # Interstate milepoints run on across county lines.
    first_milepoint = county * COUNTY_MILES if kind.prefix == "I " else 0.0
    x = county % 15 * COUNTY_MILES + kind.start[0]
    y = county // 15 * COUNTY_MILES + kind.start[1]
    in_town = np.hypot(
        kind.start[0] + kind.heading[0] * offsets[:-1] - 4,
        kind.start[1] + kind.heading[1] * offsets[:-1] - 6,
    ) < 3  # fmt: skip

    def in_runs(values: np.ndarray, run: int) -> np.ndarray:
        return values[np.arange(count) // run]

    limits = [in_runs(rng.choice(c, count), 3) for c in (kind.urban_limits, kind.rural_limits)]
    traffic = in_runs(kind.aadt * rng.lognormal(0, 0.4, count), 4) * np.where(in_town, 1.6, 1)
    lanes = np.where((kind.functional_class == 1) | (in_town & (kind.functional_class == 3)), 4, 2)
    curve = np.round(rng.gamma(2, kind.functional_class / 1.5, count) + 0.5, 1)
    curve *= rng.random(count) < 0.3
    grade = np.round(in_runs(rng.gamma(1.5, 1.5, count), 2), 1)
    is_local = kind.functional_class == 7
    name = f"{rng.choice(PLACE_NAMES)} RD" if is_local else f"{kind.prefix.strip()}-{kind.number}"
    return pd.DataFrame(
        {
            "RT_UNIQUE": f"{county + 1:03d}-{kind.prefix}-{kind.number:04d}  -000",
            "BEGIN_MP": np.round(first_milepoint + offsets[:-1], 3),
            "END_MP": np.round(first_milepoint + offsets[1:], 3),
            "RD_NAME": name,
            "CO_NAME": COUNTIES[county],
            "SPEEDLIM": np.where(in_town, *limits),
            "LANES": lanes,
            "LANESCRD": lanes // 2,
            "LANESNC": lanes // 2,
            "LASTCNT": np.round(traffic).astype(int),
            "LASTCNTYR": 2022,
            "ADTSTATN": [f"{county + 1:03d}{n // 4:03d}" for n in range(count)],
            "CURVECLS": _classes(curve, (3.5, 5.5, 8.5, 14, 28)),
            "CURVEDEG": curve,
            "CURVEDIR": rng.choice(["L", "R"], count),
            "GRADECLS": _classes(grade, (0.5, 2.5, 4.5, 6.5, 8.5)),
            "GRADEDIR": in_runs(rng.choice(["U", "D"], count), 2),
            "GRADEPER": grade,
            "FC": kind.functional_class,
            "URBAN_TYPE": np.where(in_town, "SMALL URBAN", "RURAL"),
            "origin_x": x - kind.heading[0] * first_milepoint,
            "origin_y": y - kind.heading[1] * first_milepoint,
            "heading_x": kind.heading[0],
            "heading_y": kind.heading[1],
        }
    )


def _classes(values: np.ndarray, bounds: tuple[float, ...]) -> np.ndarray:
    return np.array(list("ABCDEF"))[np.digitize(values, bounds)]


def position_ft(pieces: pd.DataFrame, milepoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """EPSG:3089 coordinates of one milepoint on each piece. Roads wind a little."""
    east, north = pieces["heading_x"].to_numpy(), pieces["heading_y"].to_numpy()
    aside = 0.06 * np.sin(2 * milepoints)
    aside += np.where(pieces["RT_UNIQUE"].str.endswith("-010"), 80 / FEET_PER_MILE, 0)
    x = pieces["origin_x"].to_numpy() + east * milepoints - north * aside
    y = pieces["origin_y"].to_numpy() + north * milepoints + east * aside
    return 4_500_000 + x * FEET_PER_MILE, 3_600_000 + y * FEET_PER_MILE


def write_layers(pieces: pd.DataFrame, folder: Path, seed: int) -> None:
    """Write the attribute layers, with the faults of the real ones, and the centrelines."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng([seed, 1])
    for name, columns in _LAYERS.items():
        layer = _dissolve(pieces[pieces["CURVEDEG"] > 0] if name == "Curves" else pieces, columns)
        other_side = _non_cardinal(layer)
        if name == "Traffic":  # counts are kept on the cardinal side only
            other_side[columns] = None
        layer = _with_faults(pd.concat([layer, other_side], ignore_index=True), rng)
        layer.to_csv(folder / f"{name}.csv", index=False, lineterminator="\r\n")
    _write_centrelines(pd.concat([pieces, _non_cardinal(pieces)]), folder / "AllRds.geojson")


def _dissolve(pieces: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    values = pieces[["RT_UNIQUE", *columns]]
    starts = (values != values.shift()).any(axis=1)
    starts |= pieces["BEGIN_MP"] != pieces["END_MP"].shift()
    layer = pieces.loc[starts, ["RT_UNIQUE", "BEGIN_MP", "END_MP", *columns]]
    return layer.assign(END_MP=pieces["END_MP"].groupby(starts.cumsum()).last().to_numpy())


def _non_cardinal(rows: pd.DataFrame) -> pd.DataFrame:
    """The far side of each divided road, whose rows run backwards."""
    divided = rows[rows["RT_UNIQUE"].str.contains("-I ")]
    return divided.assign(
        RT_UNIQUE=divided["RT_UNIQUE"].str[:-3] + "010",
        BEGIN_MP=divided["END_MP"],
        END_MP=divided["BEGIN_MP"],
    )


def _with_faults(layer: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Gaps, overlaps, float drift and repeated rows."""
    fault = rng.choice(5, len(layer), p=[0.91, 0.015, 0.015, 0.05, 0.01])
    layer["END_MP"] = layer["END_MP"] + np.array([0, -0.04, 0.03, 1e-7, 0])[fault]
    layer["END_MP"] = layer["END_MP"].clip(lower=0).round(7)
    return pd.concat([layer, layer[fault == 4]])


def _write_centrelines(pieces: pd.DataFrame, path: Path) -> None:
    steps = np.linspace(pieces["BEGIN_MP"], pieces["END_MP"], 9)
    lines = np.round([position_ft(pieces, step) for step in steps], 1).transpose(2, 0, 1)
    properties = pieces[["RT_UNIQUE", "BEGIN_MP", "END_MP", "RD_NAME", "CO_NAME"]]
    features = [
        {
            "type": "Feature",
            "properties": row,
            "geometry": {"type": "MultiLineString", "coordinates": [line]},
        }
        for row, line in zip(properties.to_dict("records"), lines.tolist(), strict=True)
    ]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3089"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
