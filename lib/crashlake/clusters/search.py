"""The whole of k-prototypes: every number of clusters, every start, and the choice among them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import adjusted_rand_score, silhouette_score

from crashlake.clusters import kernels
from crashlake.clusters.cells import SAMPLE_ROWS, merge_rows, sample_cells
from crashlake.clusters.clustering import Clustering
from crashlake.clusters.kernels import TIE, Cells, Indices, Prototypes
from crashlake.clusters.lloyd import Lloyd, Solution
from crashlake.clusters.seeding import Seeder
from crashlake.clusters.settings import PrototypeSettings
from crashlake.clusters.space import Space
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.encoding import Floats, Summary
from crashlake.learning.shards import Shards
from crashlake.learning.weights import Extent, describe, measure

DIAGNOSTIC_ROWS = 1_500


@dataclass(frozen=True)
class Search:
    """Where every start ended, for each number of clusters that was tried."""

    space: Space
    sample: Cells
    solutions: dict[int, list[Solution]]
    has_given_start: bool

    @cached_property
    def best(self) -> Solution:
        """The lowest cost at the elbow."""
        winners = [_cheapest(solutions) for solutions in self.solutions.values()]
        return winners[elbow(np.array([winner.cost for winner in winners]))]

    def clustering(self, first_number: int = 0) -> Clustering:
        """The best solution, numbered as its start was given, or else from the largest down."""
        order = np.arange(self.best.size)
        if not self.has_given_start:
            sizes = np.bincount(self._labels(self.sample, self.best), self.sample.weights, self.best.size)
            order = np.argsort(-sizes.astype(np.float32), kind="stable")
        # Ties go to the first prototype, so a row with nothing known joins the largest cluster.
        centres = Prototypes(self.best.centres.modes[order], self.best.centres.means[order])
        return Clustering(self.space, centres, list(range(first_number, first_number + len(order))))

    def cost_curve(self) -> pd.DataFrame:
        """For each number of clusters: the cost, the silhouette and the agreement of the starts."""
        shares = self.sample.weights / self.sample.weights.sum()
        chosen = np.random.default_rng(0).choice(len(shares), DIAGNOSTIC_ROWS, p=shares)
        rows = self.sample.take(chosen)
        gaps = kernels.distances(rows, self.space.as_prototypes(rows), self.space.gammas)
        gaps = (gaps + gaps.T) / 2
        # A row with a level that the space does not know would mismatch itself.
        np.fill_diagonal(gaps, 0)
        return pd.DataFrame([self._diagnose(found, rows, gaps) for found in self.solutions.values()])

    def _diagnose(self, solutions: list[Solution], rows: Cells, gaps: Floats) -> dict[str, float]:
        best = _cheapest(solutions)
        labels = self._labels(rows, best)
        others = [self._labels(rows, solution) for solution in solutions]
        others.pop([solution is best for solution in solutions].index(True))
        agreements = [adjusted_rand_score(labels, other) for other in others]
        is_split = 1 < len(np.unique(labels)) < len(labels)
        return {
            "n_clusters": best.size,
            "cost": best.cost,
            "worst_cost": max(solution.cost for solution in solutions),
            "silhouette": silhouette_score(gaps, labels, metric="precomputed") if is_split else np.nan,
            "stability": float(np.mean(agreements)) if agreements else np.nan,
            "iterations": best.iterations,
            "is_chosen": best is self.best,
        }

    def _labels(self, rows: Cells, solution: Solution) -> Indices:
        labels: Indices = kernels.nearest(rows, solution.centres, self.space.gammas)[0]
        return labels


def fit_prototypes(
    rows: Shards,
    features: Sequence[str],
    categorical: Collection[str],
    settings: PrototypeSettings,
    seed: int,
    *,
    start: pa.Table | None = None,
    summary: Summary | None = None,
) -> Search:
    """Cluster `rows`, which have a `WEIGHT` column, from the given `start` or from seeded ones.

    A `summary` of the rows saves a pass.
    """
    extent = measure(rows)
    space = Space.fit(summary or describe(rows, features, categorical), features, settings)
    with merge_rows(rows, space, extent) as cells:
        lloyd = Lloyd(space, sample_cells(cells, space, extent))
        if start is None:
            solutions = _from_seeds(cells, extent, lloyd, settings, seed)
        else:
            centres = space.as_prototypes(space.cells(start))
            solutions = lloyd.on_all(cells, [centres], settings.max_iter, settings.tol)
    sizes = sorted({solution.size for solution in solutions})
    by_size = {size: [found for found in solutions if found.size == size] for size in sizes}
    return Search(space, lloyd.sample, by_size, has_given_start=start is not None)


def elbow(costs: Floats) -> int:
    """The position that lies farthest below the straight line from the first cost to the last."""
    if len(costs) <= 2 or costs[-1] <= TIE * costs[0]:
        return len(costs) - 1
    return int(np.argmax(np.linspace(costs[0], costs[-1], len(costs)) - costs))


def _from_seeds(
    cells: Shards, extent: Extent, lloyd: Lloyd, settings: PrototypeSettings, seed: int
) -> list[Solution]:
    seeder = Seeder(lloyd)
    # Each start has its own stream, so fixing k gives the clusters that the curve had for that k.
    plan = [
        (size, np.random.default_rng([seed, size, start]))
        for size in _sizes(settings, len(lloyd.sample.weights))
        for start in range(settings.n_init if size > 1 else 1)
    ]
    starts = [seeder.spread_out(size, random) for size, random in plan]
    if settings.init == "refined":
        refined = seeder.refine(starts, [random for _, random in plan], settings.max_iter)
        if extent.rows <= SAMPLE_ROWS:
            return refined
        starts = [solution.centres for solution in refined]
    distinct = {_signature(centres): centres for centres in starts}
    ended = lloyd.on_all(cells, list(distinct.values()), settings.max_iter, settings.tol)
    by_signature = dict(zip(distinct, ended, strict=True))
    return [by_signature[_signature(centres)] for centres in starts]


def _sizes(settings: PrototypeSettings, distinct_rows: int) -> range:
    if settings.n_clusters is None:
        return range(1, min(settings.max_clusters, distinct_rows) + 1)
    if settings.n_clusters > distinct_rows:
        raise CrashlakeError(
            f"n_clusters is {settings.n_clusters}, but only {distinct_rows} distinct rows were "
            "found. Ask for fewer clusters, or add features."
        )
    return range(settings.n_clusters, settings.n_clusters + 1)


def _signature(centres: Prototypes) -> tuple[bytes, ...]:
    """Equal for starts that found the same prototypes, which then share their passes."""
    return tuple(sorted(row.tobytes() for row in np.hstack([centres.modes, centres.means.round(8) + 0.0])))


def _cheapest(solutions: list[Solution]) -> Solution:
    lowest = min(solution.cost for solution in solutions)
    return next(solution for solution in solutions if solution.cost <= lowest * (1 + TIE))
