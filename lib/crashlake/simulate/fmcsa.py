"""FMCSA's SMS input files for 24 months, with known truth.

    SMS_Input_Inspection.csv, _Violation.csv, _Crash.csv and _Census.csv
    truth/carriers.csv    each active carrier's scores, real size, and crashes in the following year
    truth/codes.csv       each violation code's parameters
    truth/states.csv      each state's effect on the log odds of each BASIC

Besides the three faults of `Faults`, the files have repeated codes, zero-padded DOT numbers,
two-digit years back to 1974, quoted commas, and inspected carriers that the census lacks.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from pyspark.sql import SparkSession

from crashlake.carriers.settings import VIOLATION_BASICS
from crashlake.simulate import fmcsa_files as files
from crashlake.simulate.blocks import write_blocks
from crashlake.simulate.fmcsa_fleet import dormant_carriers, draw_block
from crashlake.simulate.fmcsa_world import STATES, World

BLOCK_INSPECTIONS = 250_000
_INSPECTIONS_PER_CARRIER = 8
# The industry does not grow with the number of inspections: about 700,000 of these get one.
_MAX_ACTIVE_CARRIERS = 712_000
_DORMANT_PER_ACTIVE = 2
_FIRST_DOT_NUMBER = 100_000
_UNREGISTERED_EVERY = 47


def write(spark: SparkSession | None, folder: Path, size: int, seed: int) -> None:
    """Write `size` inspections, with their violations, carriers and crashes."""
    world = World.draw(seed)
    write_blocks(spark, folder, _blocks(size), partial(render_block, world, size=size))
    world.codes.round(5).to_csv(folder / "truth/codes.csv", index=False)
    effects = pd.DataFrame(world.state_effects.T, pd.Index(STATES, name="state"), VIOLATION_BASICS)
    effects.round(5).to_csv(folder / "truth/states.csv")


def _blocks(size: int) -> int:
    return -(-size // BLOCK_INSPECTIONS)


def render_block(world: World, number: int, size: int) -> dict[str, bytes]:
    """One block's share of each file, with its header. No carrier is in two blocks."""
    blocks = _blocks(size)
    first, last = size * number // blocks, size * (number + 1) // blocks
    active = -(-min(-(-size // _INSPECTIONS_PER_CARRIER), _MAX_ACTIVE_CARRIERS) // blocks)
    block = draw_block(world, number, active, last - first)

    registered = active * (1 + _DORMANT_PER_ACTIVE)
    dots = _FIRST_DOT_NUMBER + number * registered + np.arange(registered)
    dormant, dormant_census = dormant_carriers(world, number, registered - active)
    is_listed = dots % _UNREGISTERED_EVERY > 0
    census_lines = files.census_lines(
        pd.concat([block.carriers, dormant])[is_listed],
        pd.concat([block.census, dormant_census])[is_listed],
        dots[is_listed],
    )
    bodies = {
        "Inspection": (files.INSPECTION_HEADER, files.inspection_lines(world, block, dots, first)),
        "Violation": (files.VIOLATION_HEADER, files.violation_lines(world, block, dots, first)),
        "Crash": (files.CRASH_HEADER, files.crash_lines(block, dots)),
        "Census": (files.CENSUS_HEADER, census_lines),
    }
    rendered = {
        f"SMS_Input_{name}.csv": f"{header}\n".encode() + lines for name, (header, lines) in bodies.items()
    }
    truth = block.carriers.round(4).assign(dot_number=dots[:active], state=STATES[block.carriers["state"]])
    text = pa.BufferOutputStream()
    csv.write_csv(pa.Table.from_pandas(truth, preserve_index=False), text)
    return rendered | {"truth/carriers.csv": text.getvalue().to_pybytes()}
