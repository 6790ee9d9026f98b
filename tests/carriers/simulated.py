"""Simulated carriers taken through the counting kernels, without Spark."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from crashlake.carriers.codes import class_codes, items_of
from crashlake.carriers.design import Window, cited_items
from crashlake.carriers.exposure import Profiles, describe_windows, profile_carriers
from crashlake.carriers.rules import months_before, sms_rules
from crashlake.carriers.settings import MatrixSettings
from crashlake.carriers.tables import CURRENT, EARLIER
from crashlake.carriers.tally import Citations, Stops, Tally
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
    windows: pd.DataFrame
    profiles: Profiles

    def window(self, period=CURRENT):
        facts = self.windows.assign(states=[list(STATES)] * len(self.windows)).loc[period]
        rows, items = self.rows[period], items_of(self.codes)
        if period == EARLIER:
            return Window.of(rows, self.profiles.history, cited_items(rows, items), facts)
        return Window.of(rows, self.profiles.exposure, items, facts)

    def truth(self, window):
        return self.block.carriers.loc[window.carriers["dot_number"].astype(int)].reset_index(drop=True)


def days(ages):
    return np.datetime64(LAST_DAY) - ages.to_numpy()


def count(world, block):
    settings = MatrixSettings()
    codes = class_codes(world.codes.assign(rows=1), world.codes[:0], settings)
    code = pd.Index(codes["violation_code"]).get_indexer(world.codes["violation_code"])
    stops, found = block.inspections, block.violations
    cited = world.codes.iloc[found["code"]].set_axis(found.index)
    oos_weight = cited["basic"].map({name: basic.oos_weight for name, basic in sms_rules().basics.items()})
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
            (cited["severity_weight"] + oos_weight * found["is_out_of_service"]).to_numpy(),
        ),
        codes,
    )
    rows = {period: tally.window(last) for period, (_, last) in SPANS.items()}
    sums = pd.concat(
        table.to_pandas().select_dtypes(["number", "string"]).assign(period=period)
        for period, table in rows.items()
    )
    crashes = block.crashes[~block.crashes["is_not_preventable"]]
    crashes = crashes.assign(dot_number=crashes["carrier"].astype(str), crash_date=days(crashes["age"]))
    windows = describe_windows(SPANS, crashes["crash_date"])
    census = block.census.assign(dot_number=dot_numbers, combination_units=np.nan)
    return Study(
        world, block, codes, rows, windows, profile_carriers(census, sums, crashes, windows, settings)
    )


@cache
def simulate(carriers, inspections, faults=ALL_FAULTS, code_share=0.1, seed=0):
    world = World.draw(seed, faults, code_share)
    return count(world, draw_block(world, 0, carriers, inspections))


@cache
def with_giant(carriers, inspections, giant_inspections, seed=0):
    """The last carrier has `giant_inspections`, all within a few states, and a fleet to match."""
    world = World.draw(seed, ALL_FAULTS, 0.1)
    rest, giant = draw_block(world, 0, carriers, inspections), draw_block(world, 1, 1, giant_inspections)
    units = giant_inspections / 3
    census = giant.census.assign(
        power_units=units, drivers=units, mileage_mi=50_000 * units, recent_mileage_mi=0
    )
    pairs = [
        (rest.carriers, giant.carriers),
        (rest.census, census),
        (rest.inspections, giant.inspections.assign(carrier=carriers)),
        (rest.violations, giant.violations.assign(inspection=giant.violations["inspection"] + inspections)),
        (rest.crashes, giant.crashes.assign(carrier=carriers)),
    ]
    return count(world, Block(*(pd.concat(pair, ignore_index=True) for pair in pairs)))
