"""Simulated carriers taken through the counting kernels, without Spark."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.carriers.codes import class_codes, items_of
from crashlake.carriers.exposure import Profiles, profile_carriers
from crashlake.carriers.rules import months_before
from crashlake.carriers.settings import MatrixSettings
from crashlake.carriers.tables import CURRENT, EARLIER
from crashlake.carriers.tally import Citations, Stops, Tally
from crashlake.carriers.window import Window
from crashlake.simulate.fmcsa_fleet import LAST_DAY, WINDOW_DAYS, Block, draw_block
from crashlake.simulate.fmcsa_world import STATES, Faults, World

NO_FAULTS = Faults(wrong_mileage=False, stop_effects=False, state_effects=False)
ALL_FAULTS = Faults()
FIRST_DAY = LAST_DAY - timedelta(WINDOW_DAYS - 1)
SPANS = {CURRENT: (FIRST_DAY, LAST_DAY), EARLIER: (FIRST_DAY, months_before(LAST_DAY, 12))}


@dataclass
class Study:
    world: World
    block: Block
    codes: pd.DataFrame
    rows: dict[str, pa.Table]
    profiles: Profiles

    def window(self, period=CURRENT):
        facts = self.profiles.windows.assign(states=[list(STATES)] * 2).set_index("period", drop=False)
        return Window.of(self.rows[period], self.profiles.exposure, items_of(self.codes), facts.loc[period])

    def truth(self, window):
        return self.block.carriers.loc[window.carriers["dot_number"].astype(int)].reset_index(drop=True)


def days(ages):
    return np.datetime64(LAST_DAY) - ages.to_numpy()


def count(world, block):
    settings = MatrixSettings()
    codes = class_codes(world.codes.assign(rows=1), world.codes[:0], settings)
    code = pd.Index(codes["violation_code"]).get_indexer(world.codes["violation_code"])
    stops, found = block.inspections, block.violations
    dot_numbers = block.carriers.index.astype(str)
    tally = Tally(
        list(dot_numbers),
        Stops(
            stops["carrier"].to_numpy(),
            days(stops["age"]),
            *(stops[name].to_numpy() for name in ("level", "state", "is_hazmat")),
            block.carriers["is_combination"].to_numpy()[stops["carrier"]],
            np.zeros(len(stops), bool),
        ),
        Citations(
            found["inspection"].to_numpy(),
            code[found["code"]],
            found["is_out_of_service"].to_numpy(),
            world.codes["severity_weight"].to_numpy()[found["code"]],
        ),
        codes,
    )
    rows = {period: tally.window(last) for period, (_, last) in SPANS.items()}
    sums = pd.concat(
        table.to_pandas().select_dtypes(["number", "string"]).assign(period=period)
        for period, table in rows.items()
    )
    crashes = block.crashes[~block.crashes["is_not_preventable"]]
    profiles = profile_carriers(
        block.census.assign(dot_number=dot_numbers, combination_units=np.nan),
        sums,
        crashes.assign(dot_number=crashes["carrier"].astype(str), crash_date=days(crashes["age"])),
        SPANS,
        settings,
    )
    return Study(world, block, codes, rows, profiles)


@cache
def simulate(carriers, inspections, faults=ALL_FAULTS, code_share=0.1, seed=0):
    world = World.draw(seed, faults, code_share)
    return count(world, draw_block(world, 0, carriers, inspections))
