"""A fitted clustering: assigns rows, keeps its numbers across refits, and is stored as JSON."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import linear_sum_assignment

from crashlake.clusters import kernels
from crashlake.clusters.kernels import Indices, Prototypes
from crashlake.clusters.space import Space
from crashlake.learning.encoding import MISSING, Floats


@dataclass(frozen=True)
class Clustering:
    space: Space
    centres: Prototypes
    numbers: list[int]
    """What each of `centres` is called."""

    def assign(self, table: pa.Table) -> tuple[Indices, Floats]:
        """Each row's cluster, and its distance from the prototype: NaN if nothing is known of it."""
        cells = self.space.cells(table)
        nearest, gaps = kernels.nearest(cells, self.centres, self.space.gammas)
        gaps[(cells.codes == MISSING).all(axis=0) & np.isnan(cells.values).all(axis=0)] = np.nan
        return np.array(self.numbers)[nearest], gaps

    def prototypes(self) -> pd.DataFrame:
        """A row for each cluster, in the levels and units of the data."""
        return self.space.decode(self.centres).set_index(pd.Index(self.numbers, name="cluster"))

    def numbered_like(self, previous: "Clustering") -> "Clustering":
        """Give clusters the numbers of the previous ones that they most resemble, one to one.

        Clusters that are left over get numbers above all the previous ones.
        """
        old = pa.Table.from_pandas(previous.prototypes(), preserve_index=False)
        comparable = {
            name: old[name]
            if name in old.column_names and (name in self.space.levels) == (name in previous.space.levels)
            else pa.nulls(len(old), pa.float64())
            for name in self.space.features
        }
        old_cells = self.space.cells(pa.table(comparable))
        gaps = kernels.distances(old_cells, self.centres, self.space.gammas)
        matches = dict(zip(*linear_sum_assignment(gaps), strict=True))
        fresh = iter(range(max(previous.numbers) + 1, max(previous.numbers) + 1 + len(gaps)))
        numbers = [
            previous.numbers[matches[centre]] if centre in matches else next(fresh)
            for centre in range(len(gaps))
        ]
        return replace(self, numbers=numbers)

    def to_json(self) -> dict[str, Any]:
        centres = {"modes": self.centres.modes.tolist(), "means": self.centres.means.tolist()}
        return {"space": asdict(self.space), "numbers": self.numbers} | centres

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Clustering":
        centres = Prototypes(np.array(stored["modes"], np.int16), np.array(stored["means"], float))
        return cls(Space(**stored["space"]), centres, stored["numbers"])
