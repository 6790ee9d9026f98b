"""Good starts for k-prototypes, found on a sample."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from crashlake.clusters import kernels
from crashlake.clusters.kernels import TIE, Prototypes
from crashlake.clusters.lloyd import Lloyd, Solution
from crashlake.learning.encoding import Floats

SWAPS = 2


@dataclass(frozen=True)
class Seeder:
    lloyd: Lloyd

    def spread_out(self, size: int, random: Generator) -> Prototypes:
        """Greedy k-means++: draw a few rows far from those chosen, and take the most useful."""
        sample, gammas = self.lloyd.sample, self.lloyd.space.gammas
        gaps = np.full(len(sample.weights), np.inf)
        chosen = []
        for position in range(size):
            if position == 0:
                candidates = self._draw(sample.weights, 1, random)
            else:
                candidates = self._draw(sample.weights * gaps, 2 + int(np.log(size)), random)
            outcomes = np.minimum(gaps, kernels.distances(sample, candidates, gammas))
            costs = np.einsum("cr,r->c", outcomes, sample.weights)
            best = np.argmax(costs <= costs.min() * (1 + TIE))
            gaps = outcomes[best]
            chosen.append((candidates.modes[best], candidates.means[best]))
        return Prototypes(*(np.array(part) for part in zip(*chosen, strict=True)))

    def refine(self, starts: list[Prototypes], randoms: list[Generator], max_iter: int) -> list[Solution]:
        """Run each start to its end, then try moving one prototype, and keep a move that pays.

        Modes change in jumps, so k-prototypes sticks in poor optima far more often than k-means.
        """
        solutions = self.lloyd.on_sample(starts, max_iter)
        for _ in range(SWAPS):
            swapped = list(map(self._swap, solutions, randoms))
            solutions = [
                new if new.cost < old.cost * (1 - TIE) else old
                for old, new in zip(solutions, self.lloyd.on_sample(swapped, max_iter), strict=True)
            ]
        return solutions

    def _swap(self, solution: Solution, random: Generator) -> Prototypes:
        sample = self.lloyd.sample
        _, gaps = kernels.nearest(sample, solution.centres, self.lloyd.space.gammas)
        new = self._draw(sample.weights * gaps, 1, random)
        modes, means = solution.centres.modes.copy(), solution.centres.means.copy()
        centre = random.integers(solution.size)
        modes[centre], means[centre] = new.modes[0], new.means[0]
        return Prototypes(modes, means)

    def _draw(self, chances: Floats, count: int, random: Generator) -> Prototypes:
        edges = chances.cumsum()
        rows = np.searchsorted(edges, random.random(count) * edges[-1])
        return self.lloyd.space.as_prototypes(self.lloyd.sample.take(rows))
