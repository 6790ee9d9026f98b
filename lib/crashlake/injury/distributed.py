"""Build a booster's rows on the executors, and train it there."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import ArrayType, FloatType, StructType
from scipy.sparse import csr_matrix

from crashlake.injury.training import FOLD, Examples
from crashlake.lake.frames import keep
from crashlake.learning.arrow_tables import as_lists
from crashlake.learning.boosters import Booster, Matrix
from crashlake.learning.distributed import train_on_spark
from crashlake.learning.settings import BoosterSettings, Engine
from crashlake.learning.totals import chunks


@dataclass(frozen=True)
class DistributedTrainer:
    """A `SparkTrainer` over the training rows in `frame`."""

    frame: DataFrame
    engine: Engine
    seed: int

    def __call__(
        self,
        examples: Examples,
        is_categorical: Sequence[bool],
        settings: BoosterSettings,
        class_weights: Sequence[float],
        *,
        is_sparse: bool,
    ) -> Booster:
        schema = StructType().add("features", VectorUDT() if is_sparse else ArrayType(FloatType()))
        schema.add("label", "integer").add("weight", "double").add("is_validation", "boolean")
        arrow_schema = to_arrow_schema(schema)

        def build(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in chunks(batches):
                matrix, labels = examples(table)
                is_validation = np.repeat(np.asarray(table[FOLD]) == 0, len(labels) // len(table))
                columns = [labels.astype(np.int32), np.take(class_weights, labels), is_validation]
                features = _features(matrix, arrow_schema.field("features").type)
                yield pa.record_batch([features, *map(pa.array, columns)], schema=arrow_schema)

        rows = keep(self.frame.mapInArrow(build, schema))
        settings = settings.model_copy(update={"engine": self.engine})
        booster = train_on_spark(rows, is_categorical, settings, classes=len(class_weights), seed=self.seed)
        rows.unpersist()
        return booster


def _features(matrix: Matrix, kind: pa.DataType) -> pa.Array:
    if not isinstance(matrix, csr_matrix):
        return as_lists(matrix)
    rows, columns = matrix.shape
    # The storage of Spark's vector type: its kind (0 is sparse), size, indices and values.
    offsets = matrix.indptr.astype(np.int32)
    parts = [
        pa.array(np.zeros(rows, np.int8)),
        pa.array(np.full(rows, columns, np.int32)),
        pa.ListArray.from_arrays(offsets, matrix.indices.astype(np.int32), kind["indices"].type),
        pa.ListArray.from_arrays(offsets, matrix.data.astype(np.float64), kind["values"].type),
    ]
    return pa.StructArray.from_arrays(parts, fields=list(kind))
