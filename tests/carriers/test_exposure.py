from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from crashlake.carriers.exposure import describe_windows
from crashlake.carriers.tables import CURRENT, EARLIER
from tests.carriers.simulated import SPANS, count, days, simulate


@pytest.mark.parametrize(
    ("youngest", "oldest", "has_crashes", "next_year_share"),
    [
        (0, 730, True, 1),
        (60, 730, True, 0.83),
        (0, 180, False, None),
        (200, 730, False, None),
        (1, 0, False, None),
    ],
)
def test_windows_say_how_far_the_crash_file_reaches(youngest, oldest, has_crashes, next_year_share):
    windows = describe_windows(SPANS, pd.Series(days(pd.RangeIndex(youngest, oldest + 1))))
    assert windows["has_crashes"][CURRENT] == has_crashes
    assert windows["next_year_share"].get(EARLIER) == pytest.approx(next_year_share, abs=0.02)


def test_the_earlier_window_knows_nothing_of_the_year_after_it():
    study = simulate(300, 4_000)
    block = study.block
    is_later = block.inspections["age"] < 365
    # One carrier, of straight trucks, takes every later inspection and crash.
    one = block.carriers["is_combination"].idxmin()
    changed = replace(
        block,
        inspections=block.inspections.assign(carrier=block.inspections["carrier"].mask(is_later, one)),
        violations=block.violations[~is_later[block.violations["inspection"]].to_numpy()],
        crashes=block.crashes.assign(carrier=block.crashes["carrier"].mask(block.crashes["age"] < 365, one)),
    )
    before, after = study.window(EARLIER), count(study.world, changed).window(EARLIER)
    assert not before.carriers["next_year_crashes"].equals(after.carriers["next_year_crashes"])
    pd.testing.assert_frame_equal(*(w.carriers.drop(columns="next_year_crashes") for w in (before, after)))
    np.testing.assert_array_equal(before.counts.inspections.traits, after.counts.inspections.traits)
    assert (before.counts.cited != after.counts.cited).nnz == 0
    assert before.counts.cited.sum(axis=0).min() > 0
