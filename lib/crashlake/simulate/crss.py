"""NHTSA's Crash Report Sampling System for 2016 to 2021, with known truth.

2016/ ... 2021/      the accident, vehicle and person files, named as in each year's release
truth/cases.csv      each crash's scenario, and its true probability of being severe
truth/factors.csv    the log odds planted in each truck scenario and for pedestrians

The truth describes the rows as sampled. Severe crashes carry smaller weights, as in the real
survey, so a weighted model has the same slopes and a lower intercept.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from crashlake.simulate import crss_cars, crss_layout, crss_records, crss_trucks
from crashlake.simulate.blocks import write_blocks

BLOCK_CRASHES = 20_000


def write(spark: SparkSession | None, folder: Path, size: int, seed: int) -> None:
    """Write `size` crashes. About 35% involve a large truck and 12% a pedestrian."""
    blocks = -(-size // BLOCK_CRASHES)
    write_blocks(spark, folder, blocks, partial(render_block, size=size, seed=seed))
    factors = pd.concat([crss_trucks.planted_factors(), crss_cars.planted_factors()])
    factors.astype({"code": "Int64"}).to_csv(folder / "truth/factors.csv", index=False)


def render_block(block: int, size: int, seed: int) -> dict[str, bytes]:
    """One block's share of each file, with its header."""
    random = np.random.default_rng([seed, block])
    numbers = np.arange(block * BLOCK_CRASHES, min((block + 1) * BLOCK_CRASHES, size))
    crashes = crss_records.draw_crashes(random, numbers)
    vehicles = crss_records.draw_vehicles(random, crashes)
    persons = crss_records.draw_persons(random, crashes, vehicles)

    truth = crashes[["CASENUM", "scenario", "severe_probability"]].rename(columns={"CASENUM": "crash_id"})
    files = {"truth/cases.csv": truth.round(6).to_csv(index=False, lineterminator="\n").encode()}
    for table, records in {"accident": crashes, "vehicle": vehicles, "person": persons}.items():
        reported = crss_layout.as_reported(table, records, random)
        for year in np.unique(records["YEAR"]).tolist():
            rows = reported[records["YEAR"] == year]
            files[crss_layout.file_name(table, year)] = crss_layout.as_released(table, year, rows)
    return files
