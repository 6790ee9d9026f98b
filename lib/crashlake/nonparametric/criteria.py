"""The conditional density's leave-one-out criteria and their exact gradients, block by block."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce

import numpy as np
from joblib import cpu_count

from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.features import Array, Positions
from crashlake.nonparametric.grid import Grid
from crashlake.nonparametric.kernels import ProductKernel
from crashlake.nonparametric.settings import Criterion

# The weight of the class shares in every kernel sum. It decides only where no row is near.
BACKGROUND = 1e-120

BlockSum = Callable[[Callable[[int], Array], int, float], Array]
"""Adds up a function of the block number, given the number of blocks and their cost in pairs."""


def sum_on_threads(function: Callable[[int], Array], blocks: int, cost_in_pairs: float) -> Array:
    if blocks == 1 or cost_in_pairs < 1e6:
        return reduce(np.add, map(function, range(blocks)))
    with ThreadPoolExecutor(min(cpu_count(), 8)) as pool:
        return reduce(np.add, pool.map(function, range(blocks)))


class LeaveOneOut:
    """Scores kernel rates by how well each row is predicted from all the others."""

    def __init__(self, kernel: ProductKernel, cells: Cells) -> None:
        self.cells = cells
        self.grid = Grid(kernel, cells)
        self.blocks = self.grid.blocks(self.grid.rows)

    def evaluate(
        self, rates: Array, blend: float, criterion: Criterion, add_up: BlockSum = sum_on_threads
    ) -> tuple[float, Array]:
        """The mean loss, and its gradient in the rates and then the blend.

        `blend` is the outcome's kernel: the share of each probability that is spread evenly.
        """
        function = partial(self._block, rates, blend, criterion)
        total = add_up(function, len(self.blocks), self.grid.cost_in_pairs) / self.cells.size
        return float(total[0]), total[1:]

    def _block(self, rates: Array, blend: float, criterion: Criterion, number: int) -> Array:
        grid, (block, held) = self.grid, self.blocks[number]
        rows, columns = grid.rows.terms, grid.columns.terms
        place = (
            grid.rows.pattern_of[held] - block.start,
            slice(None),
            grid.columns.pattern_of[held],
        )

        # A point's own term is kept out, not subtracted, which would lose far neighbours to rounding.
        row_kernel = rows[block].kernel(rows, rates)
        np.fill_diagonal(row_kernel[:, block], 0)
        column_kernel = columns.kernel(columns, rates)
        np.fill_diagonal(column_kernel, 0)
        other_rows = grid.along_rows(row_kernel)
        all_rows = (other_rows + grid.weights[block]).reshape(-1, len(grid.columns))
        others = other_rows + (all_rows @ column_kernel).reshape(other_rows.shape)

        loss, sum_slopes, blend_slope = self._loss(held, others[place], blend, criterion)

        slopes = np.zeros_like(others)
        slopes[place] = sum_slopes
        slopes = slopes.reshape(all_rows.shape)
        row_slopes = (slopes + slopes @ column_kernel).reshape(len(row_kernel), -1)
        row_kernel *= row_slopes @ grid.weights.reshape(len(grid.rows), -1).T
        column_kernel *= slopes.T @ all_rows
        rate_slopes = -rows[block].distance_sums(rows, row_kernel, len(rates))
        rate_slopes -= columns.distance_sums(columns, column_kernel, len(rates))
        return np.concatenate([[loss], rate_slopes, [blend_slope]])

    def _loss(
        self, held: Positions, others: Array, blend: float, criterion: Criterion
    ) -> tuple[float, Array, float]:
        """The summed loss at some points, with its slopes in their class sums and in the blend."""
        cells = self.cells
        others = (others + BACKGROUND * cells.shares).T
        weights, companions = cells.weights[held].T, cells.companions[held].T
        # Indexed by (class predicted, class of the row left out, point).
        is_own = np.eye(len(weights))[:, :, None]
        sums = others[:, None] + np.where(is_own, companions, weights[:, None])
        totals = sums.sum(axis=0)
        shares = sums / totals
        towards_even = 1 / len(weights) - shares
        probabilities = shares + blend * towards_even

        if criterion == "likelihood":
            own = np.einsum("kki->ki", probabilities)
            losses, slopes = -np.log(own), is_own * (-weights / own)
        else:
            losses = (probabilities * (probabilities - 2 * is_own)).sum(axis=0)
            slopes = 2 * weights * (probabilities - is_own)
        sum_slopes = (1 - blend) * (slopes - (slopes * shares).sum(axis=0)) / totals
        return np.vdot(weights, losses), sum_slopes.sum(axis=1).T, np.vdot(slopes, towards_even)
