"""Kentucky State Police downloads, narratives and HIS layers, with known truth.

2019/ ... 2023/        the seven `.txt` tables, and Narrative.csv
his/                   six attribute layers, and the AllRds centrelines
truth/sites.csv        every piece of road, its expected crashes, and whether it was made risky
truth/locations.csv    where each crash really happened
truth/effects.csv      each what-if scenario's true change in expected injuries
"""

from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from crashlake.simulate import kentucky_people, kentucky_roads, kentucky_tables
from crashlake.simulate.blocks import write_blocks
from crashlake.simulate.kentucky_narratives import narratives

BLOCK_CRASHES = 10_000
_EFFECTS = "truth/effects.csv"
_PLACE = ["RT_UNIQUE", "SPEEDLIM", "LANES", "LASTCNT"]


def write(
    spark: SparkSession | None, folder: Path, size: int, seed: int, pieces: pd.DataFrame | None = None
) -> None:
    """Write `size` crashes and their roads, which are `pieces` or else a network that suits the size."""
    pieces = kentucky_roads.network(size, seed) if pieces is None else pieces
    kentucky_roads.write_layers(pieces, folder / "his", seed)
    write_blocks(
        spark, folder, -(-size // BLOCK_CRASHES), lambda block: render_block(pieces, block, size, seed)
    )
    effects = pd.read_csv(folder / _EFFECTS).groupby(["scenario", "severity"], sort=False).sum()
    effects.round(4).to_csv(folder / _EFFECTS)
    sites = pieces[[*_PLACE, "BEGIN_MP", "END_MP", "is_risky"]]
    sites = sites.assign(expected_crashes=(size * pieces["crash_share"]).round(4))
    sites.to_csv(folder / "truth/sites.csv", index=False)


def render_block(pieces: pd.DataFrame, block: int, size: int, seed: int) -> dict[str, bytes]:
    """One block's share of each file, with its header."""
    rng = np.random.default_rng([seed, 2, block])
    numbers = np.arange(block * BLOCK_CRASHES, min((block + 1) * BLOCK_CRASHES, size))
    people = kentucky_people.draw_people(pieces, numbers, rng)
    crashes = people.drop_duplicates("IncidentID").set_index("IncidentID")
    files = {
        _EFFECTS: kentucky_people.true_effects(people).to_csv(index=False),
        "truth/locations.csv": crashes[["milepoint", *_PLACE]].to_csv(),
    }
    tables = kentucky_tables.download(people, rng)
    tables["Narrative"] = narratives(people, int(rng.integers(2**32)))
    for name, table in tables.items():
        years = table["IncidentID"].map(crashes["date"].dt.year).to_numpy()
        for year in np.unique(crashes["date"].dt.year):
            suffix = "csv" if name == "Narrative" else "txt"
            files[f"{year}/{name}.{suffix}"] = _as_text(name, table[years == year])
    return {path: text.encode() for path, text in files.items()}


def _as_text(name: str, rows: pd.DataFrame) -> str:
    rows = rows.sort_values("IncidentID", kind="stable")
    if name in kentucky_tables.HEADERS:
        key, *columns = kentucky_tables.HEADERS[name].split()
        # The unnamed last column gives every line the download's trailing comma.
        rows = rows.rename(columns={"IncidentID": key}).reindex(columns=[key, *columns, ""])
    return rows.to_csv(index=False, lineterminator="\r\n")
