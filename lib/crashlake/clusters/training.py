"""Trains one booster on some of a study's rows, wherever the engine needs them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, BooleanType, DoubleType, FloatType, StructType

from crashlake.clusters.cases import CLUSTER, DRAW, OUTCOME, POOLED, in_split, labelled
from crashlake.clusters.settings import ClusterSettings
from crashlake.learning.boosters import Booster, TrainingRows, train_local
from crashlake.learning.distributed import choose_engine, train_on_spark
from crashlake.learning.encoding import Encoder, numbers
from crashlake.learning.merging import merge_identical, row_hashes
from crashlake.learning.shards import Shards
from crashlake.learning.splits import TRAIN, VALIDATION
from crashlake.learning.weights import WEIGHT


@dataclass(frozen=True)
class Trainer:
    spark: SparkSession | None
    """None where the rows are on this machine, and stay here."""
    settings: ClusterSettings
    encoder: Encoder
    mean_weight: float
    shift: float

    def train(self, cases: Shards, rows: int, cluster: int | None = None) -> Booster:
        """The pooled model, or that of `cluster`. `rows` is how many it learns and stops on."""
        booster, seed = self.settings.booster, self.settings.seed
        is_continued = cluster is not None and self.settings.cluster_models == "continued"
        if is_continued:
            # Shallow trees learn slowly, and only a share of them is added.
            rate = min(1.0, booster.learning_rate / self.settings.continued_share)
            booster = booster.model_copy(
                update={"max_depth": self.settings.continued_depth, "learning_rate": rate}
            )
        is_local = self.spark is None or choose_engine(self.spark, booster, rows) == "xgboost"
        share = booster.max_local_rows / rows if is_local and booster.engine == "auto" else 1.0
        select = _Selection(self.encoder, self.mean_weight, self.shift, cluster, is_continued, share)
        if self.spark is None or is_local:
            return train_local(_arrays(cases, select), self.encoder.is_categorical, booster, seed=seed)
        # XGBoost sees rows only through weighted sums, but LightGBM also counts them.
        chosen = (
            cases.map(select)
            if booster.engine == "synapseml"
            else merge_identical(cases, select.hashed, rows)
        )
        schema = select.schema()
        with chosen:
            frame = chosen.frame(self.spark, lambda table: table.select(schema.names), schema)
            return train_on_spark(frame, self.encoder.is_categorical, booster, seed=seed)


@dataclass(frozen=True)
class _Selection:
    """Picks and encodes the rows of one model. It travels to the executors."""

    encoder: Encoder
    mean_weight: float
    shift: float
    cluster: int | None
    is_continued: bool
    share: float

    def __call__(self, table: pa.Table) -> pa.Table:
        chosen = labelled(table, TRAIN, VALIDATION) & (table[DRAW].to_numpy() <= self.share)
        if self.cluster is not None:
            chosen &= table[CLUSTER].to_numpy() == self.cluster
        table = table.filter(chosen)
        labels, matrix = numbers(table[OUTCOME]), self.encoder.matrix(table)
        starts = np.arange(len(table) + 1, dtype=np.int32) * matrix.shape[1]
        columns = {
            "features": pa.ListArray.from_arrays(starts, matrix.ravel()),
            "label": labels,
            "weight": numbers(table[WEIGHT]) * np.exp(self.shift * labels) / self.mean_weight,
            "is_validation": in_split(table, VALIDATION),
        }
        if self.is_continued:
            columns["offset"] = numbers(table[POOLED]) + self.shift
        return pa.table(columns | {DRAW: table[DRAW]})

    def hashed(self, table: pa.Table) -> pa.Table:
        rows = self(table)
        columns = [*self.matrix(rows).T, rows["label"].to_numpy(), rows["is_validation"].to_numpy()]
        return rows.drop_columns(DRAW).append_column("hash", pa.array(row_hashes(columns)))

    def matrix(self, rows: pa.Table) -> NDArray[np.float32]:
        values: NDArray[np.float32] = rows["features"].combine_chunks().flatten().to_numpy()
        return values.reshape(len(rows), len(self.encoder.features))

    def schema(self) -> StructType:
        schema = StructType().add("features", ArrayType(FloatType()))
        schema.add("label", DoubleType()).add("weight", DoubleType()).add("is_validation", BooleanType())
        return schema.add("offset", DoubleType()) if self.is_continued else schema


def _arrays(cases: Shards, select: _Selection) -> TrainingRows:
    # XGBoost's bins depend a little on the order of the rows.
    table = cases.collect(select).sort_by(DRAW)
    return TrainingRows(
        select.matrix(table),
        table["label"].to_numpy(),
        table["is_validation"].to_numpy(),
        table["weight"].to_numpy(),
        table["offset"].to_numpy() if select.is_continued else None,
    )
