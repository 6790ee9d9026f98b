"""How the people were sampled, and the jackknife that follows from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_matrix
from scipy.special import stdtrit

from crashlake.injury.storage import Array
from crashlake.injury.training import Labels
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import key_fraction, to_arrow
from crashlake.learning.encoding import Floats
from crashlake.learning.weights import WEIGHT

UNIT = "_unit"
DESIGN_COLUMNS = ("sampling_stratum", "sampling_unit")
# Without a design, or with more units than the limit, random groups of whole units stand in for them.
RANDOM_GROUPS = 400
MAX_UNITS = 2_000


@dataclass(frozen=True)
class Survey:
    units: list[str]
    strata: Array
    is_sample: bool
    """Whether the people stand for others, so that who was drawn adds to the uncertainty."""

    @classmethod
    def of(cls, frame: DataFrame, is_sample: bool, seed: int, place: str) -> tuple["Survey", Column]:
        """The design of rows that have a `WEIGHT`, and their `UNIT`."""
        clusters = ["crash_id"]
        if is_sample:
            design = [name for name in DESIGN_COLUMNS if name in frame.columns]
            stratum = F.concat_ws(
                "/", F.lit(""), *(F.col(n).cast("string") for n in design if n != "sampling_unit")
            )
            unit = F.concat_ws("/", F.lit(""), *(F.col(name).cast("string") for name in design))
            _check_weights(frame, place)
            if "sampling_unit" in design:
                found = (
                    frame.select(unit.alias(UNIT), stratum.alias("stratum")).distinct().limit(MAX_UNITS + 1)
                )
                units = to_arrow(found).to_pandas().sort_values(UNIT)
                if 1 < len(units) <= MAX_UNITS:
                    return cls(units[UNIT].tolist(), _pool_lonely(units["stratum"]), True), unit
                clusters = design if len(units) > 1 else clusters
        group = F.floor(key_fraction(clusters, seed + 3) * RANDOM_GROUPS).cast("string")
        return cls(list(map(str, range(RANDOM_GROUPS))), np.zeros(RANDOM_GROUPS, int), is_sample), group

    def positions(self, table: pa.Table) -> Labels:
        return np.asarray(pc.index_in(table[UNIT].cast(pa.string()), pa.array(self.units)))

    def totals(self, positions: Labels, weights: NDArray[Any], values: NDArray[Any]) -> Floats:
        """Each unit's weighted sum of the rows of `values`."""
        rows = np.arange(len(positions))
        return csr_matrix((weights, (positions, rows)), (len(self.units), len(rows))) @ values

    def deviations(self, totals: Floats) -> Floats:
        """The change in a sum when each unit is dropped and its stratum reweighted, scaled so that
        the squares add up to the jackknife variance."""
        sizes = np.bincount(self.strata)[self.strata, None]
        means = pd.DataFrame(totals.astype(float)).groupby(self.strata).transform("mean").to_numpy()
        return (means - totals) * np.sqrt(sizes / (sizes - 1))

    def multiplier(self, confidence: float) -> float:
        """Standard errors in half an interval: Student's t, since units may be few."""
        return float(stdtrit(len(self.units) - len(np.unique(self.strata)), (1 + confidence) / 2))


def _check_weights(frame: DataFrame, place: str) -> None:
    weight = F.col(WEIGHT)
    if unusable := frame.where(weight.isNull() | ~((weight >= 0) & (weight < float("inf")))).count():
        raise CrashlakeError(
            f"{place}.weight: {unusable:,} people have a weight that is missing, negative or infinite. "
            "Filter them out, or set the weight to null."
        )


def _pool_lonely(strata: pd.Series) -> Labels:
    """A stratum needs two units. Those with one are pooled, with the first other stratum if need be."""
    is_lonely = ~strata.duplicated(keep=False)
    pool = strata[is_lonely if is_lonely.sum() > 1 else ~is_lonely].iloc[0]
    return pd.factorize(strata.mask(is_lonely, pool))[0]
