"""Drawing codes from tables of shares, and rows from their parents."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]
Shares = Mapping[int, float]
Columns = Mapping[str, Shares]


def pick(ranks: Floats, shares: Shares) -> Codes:
    """The code at each rank in [0, 1).

    Columns picked at the same ranks go together in the order of their tables, as rain goes with
    a wet road, and each still has exactly its own shares.
    """
    edges = np.cumsum(list(shares.values()))
    return np.array(list(shares))[np.searchsorted(edges / edges[-1], ranks, side="right")]


def draw(random: np.random.Generator, size: int, shares: Shares) -> Codes:
    return pick(random.random(size), shares)


def draw_columns(
    random: np.random.Generator, size: int, independent: Columns, *linked: Columns
) -> dict[str, Codes]:
    """Independent columns, and groups of columns that are picked at the same ranks."""
    columns = {name: draw(random, size, shares) for name, shares in independent.items()}
    for group in linked:
        ranks = random.random(size)
        columns |= {name: pick(ranks, shares) for name, shares in group.items()}
    return columns


def draw_by_group(random: np.random.Generator, groups: Codes, shares: Sequence[Shares]) -> Codes:
    """A code for each row, from the table of the row's group."""
    ranks = random.random(len(groups))
    return np.choose(groups, [pick(ranks, table) for table in shares])


def repeat_rows(rows: pd.DataFrame, counts: "pd.Series | Codes", numbered: str) -> pd.DataFrame:
    """Each row as often as its count, with its copies numbered from 1 in the column `numbered`."""
    repeated = rows.loc[rows.index.repeat(counts)]
    return repeated.assign(**{numbered: repeated.groupby(level=0).cumcount() + 1}).reset_index(drop=True)
