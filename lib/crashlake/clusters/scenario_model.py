"""Everything that is needed to place a row in a scenario, score it and explain the score."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, IntegerType, NumericType, StructField, StructType
from scipy.special import expit

from crashlake.clusters.clustering import Clustering
from crashlake.clusters.kernels import Indices
from crashlake.clusters.tables import POOLED_MODEL
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import require_columns
from crashlake.learning.arrow_tables import side_by_side
from crashlake.learning.boosters import Booster
from crashlake.learning.encoding import Encoder, Floats

_MANIFEST = "scenarios"

SCORE_FIELDS = [
    StructField("cluster", IntegerType()),
    *(StructField(name, DoubleType()) for name in ("distance", "probability", "pooled_probability")),
]


def model_name(cluster: int) -> str:
    return f"cluster_{cluster}"


@dataclass(frozen=True)
class ScenarioModel:
    """The clusters, the pooled booster, and a booster for each cluster that earned one.

    Load a study's model with `ScenarioModel.load(lambda name: results.model("cluster_boost", name))`.
    """

    clustering: Clustering
    encoder: Encoder
    pooled: Booster
    own: dict[int, Booster]
    continued_share: float | None
    """The share of the margins of `own` that is added to the pooled one; None if they replace it."""
    shift: float
    """The log odds that rebalancing added in training, which scoring takes off again."""

    def pooled_margins(self, table: pa.Table) -> Floats:
        return self.pooled.margins(self.encoder.matrix(table)) - self.shift

    def own_margins(self, table: pa.Table, clusters: Indices, pooled: Floats) -> Floats:
        """Each row's log odds by its cluster's model, given those by the pooled one."""
        margins, matrix = pooled.copy(), self.encoder.matrix(table)
        for cluster, booster in self.own.items():
            if (rows := clusters == cluster).any():
                margins[rows] = (
                    self._combine(pooled[rows] + self.shift, booster.margins(matrix[rows])) - self.shift
                )
        return margins

    def explain(self, table: pa.Table, clusters: Indices) -> tuple[Floats, Floats]:
        """SHAP values by the pooled model and by each row's own: the features, then the bias."""
        matrix = self.encoder.matrix(table)
        # For no rows, XGBoost returns no second axis.
        pooled = self.pooled.contributions(matrix).reshape(len(matrix), matrix.shape[1] + 1)
        own = pooled.copy()
        for cluster, booster in self.own.items():
            if (rows := clusters == cluster).any():
                own[rows] = self._combine(pooled[rows], booster.contributions(matrix[rows]))
        for values in (pooled, own):
            values[:, -1] -= self.shift
        return pooled, own

    def score(self, table: pa.Table) -> pa.Table:
        """`cluster`, `distance`, `probability` and `pooled_probability` for each row."""
        clusters, distances = self.clustering.assign(table)
        pooled = self.pooled_margins(table)
        return score_table(clusters, distances, self.own_margins(table, clusters, pooled), pooled)

    def check(self, frame: DataFrame) -> None:
        """Refuse rows that lack a feature, or that no longer hold a numeric one as numbers."""
        require_columns(frame, self.encoder.features, "ScenarioModel")
        for name in self.encoder.features:
            if name not in self.encoder.levels and not isinstance(frame.schema[name].dataType, NumericType):
                raise CrashlakeError(f"'{name}' held numbers when the model was fitted. Cast it, or refit.")

    def transform(self, frame: DataFrame) -> DataFrame:
        """`frame` with the columns of `score`, computed on the executors."""
        self.check(frame)
        kept = [field for field in frame.schema if field.name not in StructType(SCORE_FIELDS).names]
        names = [field.name for field in kept]

        def add_scores(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in (pa.Table.from_batches([batch]) for batch in batches):
                yield from side_by_side(table.select(names), self.score(table)).to_batches()

        return frame.mapInArrow(add_scores, StructType(kept + SCORE_FIELDS))

    def parts(self) -> Iterator[tuple[str, str, bytes]]:
        """The name, format and content of each file to store."""
        manifest = {
            "clustering": self.clustering.to_json(),
            "encoder": asdict(self.encoder),
            "own": list(self.own),
            "continued_share": self.continued_share,
            "shift": self.shift,
        }
        yield _MANIFEST, "json", json.dumps(manifest).encode()
        yield POOLED_MODEL, "xgboost", self.pooled.model
        for cluster, booster in self.own.items():
            yield model_name(cluster), "xgboost", booster.model

    @classmethod
    def load(cls, read: Callable[[str], bytes]) -> "ScenarioModel":
        """Rebuild the model from `parts`, which `read` returns by name."""
        manifest = json.loads(read(_MANIFEST))
        return cls(
            Clustering.from_json(manifest["clustering"]),
            Encoder(**manifest["encoder"]),
            Booster(read(POOLED_MODEL)),
            {cluster: Booster(read(model_name(cluster))) for cluster in manifest["own"]},
            manifest["continued_share"],
            manifest["shift"],
        )

    def _combine(self, pooled: Floats, own: Floats) -> Floats:
        return own if self.continued_share is None else pooled + self.continued_share * own


def stored_clustering(read: Callable[[str], bytes | None]) -> Clustering | None:
    """The clusters alone of a stored model, if there is one."""
    manifest = read(_MANIFEST)
    return Clustering.from_json(json.loads(manifest)["clustering"]) if manifest else None


def score_table(clusters: Indices, distances: Floats, own: Floats, pooled: Floats) -> pa.Table:
    columns = [clusters.astype(np.int32), pa.array(distances, from_pandas=True), expit(own), expit(pooled)]
    return pa.table(columns, names=[field.name for field in SCORE_FIELDS])
