"""The demo's study on simulated files of awkward shapes, with a seed that the demo does not use.

One route holds every road but the interstates, and one carrier about a third of the inspections.
Both crash tables have 300 more columns, all mapped. Inspections and violations come in files of
150 rows, and narratives are about 3,000 characters long.
"""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd

from crashlake.lake.yaml_file import parse_yaml
from crashlake.simulate import crss, fmcsa, kentucky, kentucky_roads
from crashlake.simulate.layouts import DEMO_SIZES
from tests.conftest import ROOT

SEED = 41
BASE_SIZE = 3000
ROWS_PER_FILE = 150
GIANT_DOT_NUMBER = "100002"
# The names give the types: a third each are numbers, flags and labels.
EXTRA_COLUMNS = {
    name: np.array(values)
    for n in range(100)
    for name, values in (
        (f"gauge_{n}_ft", [str(value) for value in range(100)]),
        (f"is_marked_{n}", ["Y", "N", ""]),
        (f"remark_{n}", ["north", "south", "east", "west", "other"]),
    )
}

read = partial(pd.read_csv, dtype=str, keep_default_na=False, encoding="latin-1")


def awkward_study(parent, size):
    """The study file for `size` Kentucky crashes, with the other sources in proportion. Made only once."""
    folder = parent / f"awkward-{size}"
    study, data = folder / "study.yml", folder / "data"
    if not study.exists():
        shutil.rmtree(data, ignore_errors=True)
        sizes = {layout: count * size // DEMO_SIZES["kentucky"] for layout, count in DEMO_SIZES.items()}
        random = np.random.default_rng(SEED)
        kentucky.write(None, data / "kentucky", size, SEED, one_giant_route(size))
        crss.write(None, data / "crss", sizes["crss"], SEED)
        fmcsa.write(None, data / "fmcsa", sizes["fmcsa"], SEED)
        for path in sorted(data.rglob("*.*")):
            if path.stem.lower() in ("incident", "accident"):
                save(widened(read(path), random), path)
            elif path.stem == "Narrative":
                save(lengthened(read(path), random), path)
        make_one_giant_carrier(data / "fmcsa")
        for name in ("Inspection", "Violation"):
            split(data / f"fmcsa/SMS_Input_{name}.csv")
        study.write_text(study_text())
    return study


def save(rows, path):
    rows.to_csv(path, index=False, encoding="latin-1")


def one_giant_route(size):
    """Routes are laid end to end by milepoint, and stay where they are on the map."""
    pieces = kentucky_roads.network(size, SEED)
    others, giant = pieces[pieces["FC"] == 1], pieces[pieces["FC"] > 1]
    lengths = giant.groupby("RT_UNIQUE")["END_MP"].max()
    shift = giant["RT_UNIQUE"].map(lengths.cumsum() - lengths)
    giant = giant.assign(
        RT_UNIQUE="001-KY-0011  -000",
        CO_NAME=kentucky_roads.COUNTIES[0],
        BEGIN_MP=(giant["BEGIN_MP"] + shift).round(3),
        END_MP=(giant["END_MP"] + shift).round(3),
        origin_x=giant["origin_x"] - giant["heading_x"] * shift,
        origin_y=giant["origin_y"] - giant["heading_y"] * shift,
    )
    return pd.concat([others, giant.sort_values("BEGIN_MP")], ignore_index=True)


def widened(rows, random):
    extra = {name: random.choice(values, len(rows)) for name, values in EXTRA_COLUMNS.items()}
    return rows.loc[:, ~rows.columns.str.startswith("Unnamed")].join(pd.DataFrame(extra))


def lengthened(rows, random):
    """Adds the opening sentences of other narratives, which say nothing of injuries."""
    openings = (rows["Narrative"].str.partition(".")[0] + ".").to_numpy()
    padding = [" ".join(random.choice(openings, count)) for count in random.integers(10, 80, len(rows))]
    return rows.assign(Narrative=rows["Narrative"] + " " + padding)


def make_one_giant_carrier(folder):
    """It takes over the records and the fleet of every third carrier."""
    for name in ("Inspection", "Violation", "Crash"):
        rows = read(path := folder / f"SMS_Input_{name}.csv")
        rows.loc[rows["DOT_Number"].astype(int) % 3 == 0, "DOT_Number"] = GIANT_DOT_NUMBER
        save(rows, path)
    truth = pd.read_csv(folder / "truth/carriers.csv").query("dot_number % 3 == 0")
    units, miles = (str(int(truth[name].sum())) for name in ("power_units", "mileage_mi"))
    census = read(path := folder / "SMS_Input_Census.csv")
    fleet = ["NBR_POWER_UNIT", "DRIVER_TOTAL", "MCS150_MILEAGE", "RECENT_MILEAGE"]
    census.loc[census["DOT_NUMBER"] == GIANT_DOT_NUMBER, fleet] = [units, units, miles, miles]
    save(census, path)


def split(path):
    header, *lines = path.read_bytes().splitlines(keepends=True)
    for number, first in enumerate(range(0, len(lines), ROWS_PER_FILE)):
        part = [header, *lines[first : first + ROWS_PER_FILE]]
        path.with_stem(f"{path.stem}_{number}").write_bytes(b"".join(part))
    path.unlink()


def study_text():
    study = parse_yaml((ROOT / "conf" / "demo.yml").read_text(), "demo.yml")
    for source in study["sources"]:
        if source["format"] in ("ksp", "crss"):
            source["tables"] = {"crashes": {"columns": {name: name for name in EXTRA_COLUMNS}}}
    return json.dumps(study, indent=2)
