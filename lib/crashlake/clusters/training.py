"""Trains one booster on some of a study's rows, wherever the engine needs them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, BooleanType, DoubleType, FloatType, StructType

from crashlake.clusters.cases import CLUSTER, DRAW, OUTCOME, POOLED, in_split, labelled
from crashlake.clusters.settings import ClusterSettings
from crashlake.learning.arrow_tables import as_lists, as_matrix
from crashlake.learning.boosters import Booster, TrainingRows, train_local
from crashlake.learning.distributed import choose_engine, train_on_spark
from crashlake.learning.encoding import Encoder, numbers
from crashlake.learning.merging import merge_identical, row_hashes
from crashlake.learning.settings import BoosterSettings
from crashlake.learning.shards import Shards
from crashlake.learning.splits import TRAIN, VALIDATION
from crashlake.learning.weights import WEIGHT

# A split that may pick any set of levels from few rows fits noise, and a county outranks real factors.
# With fewer than four levels, rare ones of real crashes cannot join to fill a leaf.
SPLIT_LEVELS, ROWS_PER_SPLIT_LEVEL = 4, 20_000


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
        is_continued = cluster is not None and self.settings.cluster_models == "continued"
        booster, seed = self._booster(rows, is_continued), self.settings.seed
        is_local = self.spark is None or choose_engine(self.spark, booster, rows) == "xgboost"
        share = booster.max_local_rows / rows if is_local and booster.engine == "auto" else 1.0
        select = _Selection(self.encoder, self.mean_weight, self.shift, cluster, is_continued, share)
        if self.spark is None or is_local:
            return train_local(_arrays(cases, select), self.encoder.is_categorical, booster, seed=seed)
        # XGBoost sees rows only through weighted sums, but LightGBM also counts them.
        is_merged, schema = booster.engine != "synapseml", select.schema()
        chosen = merge_identical(cases, select.hashed, rows) if is_merged else cases.map(select)
        with chosen:
            frame = chosen.frame(self.spark, lambda table: table.select(schema.names), schema)
            return train_on_spark(frame, self.encoder.is_categorical, booster, seed=seed)

    def _booster(self, rows: int, is_continued: bool) -> BoosterSettings:
        booster = self.settings.sized_booster
        changes: dict[str, float] = {
            "levels_per_split": booster.levels_per_split or SPLIT_LEVELS + rows // ROWS_PER_SPLIT_LEVEL
        }
        if is_continued:
            # Shallow trees learn slowly, and only a share of them is added.
            rate = min(1.0, booster.learning_rate / self.settings.continued_share)
            changes |= {"max_depth": self.settings.continued_depth, "learning_rate": rate}
        return booster.model_copy(update=changes)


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
        labels = numbers(table[OUTCOME])
        columns = {
            "features": as_lists(self.encoder.matrix(table)),
            "label": labels,
            "weight": numbers(table[WEIGHT]) * np.exp(self.shift * labels) / self.mean_weight,
            "is_validation": in_split(table, VALIDATION),
        }
        if self.is_continued:
            columns["offset"] = numbers(table[POOLED]) + self.shift
        return pa.table(columns | {DRAW: table[DRAW]})

    def hashed(self, table: pa.Table) -> pa.Table:
        rows = self(table)
        matrix = as_matrix(rows["features"], len(self.encoder.features))
        columns = [*matrix.T, rows["label"].to_numpy(), rows["is_validation"].to_numpy()]
        return rows.drop_columns(DRAW).append_column("hash", pa.array(row_hashes(columns)))

    def schema(self) -> StructType:
        schema = StructType().add("features", ArrayType(FloatType()))
        schema.add("label", DoubleType()).add("weight", DoubleType()).add("is_validation", BooleanType())
        return schema.add("offset", DoubleType()) if self.is_continued else schema


def _arrays(cases: Shards, select: _Selection) -> TrainingRows:
    # XGBoost's bins depend a little on the order of the rows.
    table = cases.collect(select).sort_by(DRAW)
    return TrainingRows(
        as_matrix(table["features"], len(select.encoder.features)),
        table["label"].to_numpy(),
        table["is_validation"].to_numpy(),
        table["weight"].to_numpy(),
        table["offset"].to_numpy() if select.is_continued else None,
    )
