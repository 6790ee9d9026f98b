"""What runs on Spark: large kernel sums, scoring, and the measure of binning error."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StructField, StructType

from crashlake.lake.frames import require_columns, to_arrow
from crashlake.lake.table import quoted
from crashlake.learning.totals import Sums, add_up, total
from crashlake.nonparametric.comparison import SeverityModels
from crashlake.nonparametric.criteria import BlockSum, sum_on_threads
from crashlake.nonparametric.density import plain_sums
from crashlake.nonparametric.features import Array, encode
from crashlake.nonparametric.tables import DENSITY, MODEL_NAMES
from crashlake.nonparametric.threads import one_blas_thread

BINNING_PROBES = 200


def binned(features: Sequence[str], bins: Mapping[str, float]) -> list[Column]:
    """The feature columns, with those in `bins` rounded to the nearest multiple of their step."""
    columns = {name: F.col(quoted(name)) for name in features}
    for name, step in bins.items():
        columns[name] = (F.rint(columns[name] / step) * step).alias(name)
    return list(columns.values())


def score_rows(rows: DataFrame, models: SeverityModels, kept: Sequence[str]) -> DataFrame:
    """The `kept` columns of each row, and its probability of severe injury under each model."""
    features = list(dict.fromkeys(feature.column for feature in models.features))
    require_columns(rows, [*features, *kept], "the rows to score")
    added = [f"prob_{name}" for name in MODEL_NAMES]
    stored = models.to_json()

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        local = SeverityModels.from_json(stored)
        for batch in batches:
            values = pa.RecordBatch.from_struct_array(batch.column("_features")).to_pandas()
            probabilities = [pa.array(column) for _, column in local.predict(values).items()]
            yield pa.record_batch([*batch.columns[:-1], *probabilities], names=[*kept, *added])

    schema = [rows.schema[name] for name in kept] + [StructField(n, DoubleType()) for n in added]
    inputs = F.struct(*binned(features, models.bins)).alias("_features")
    return rows.select(*map(quoted, kept), inputs).mapInArrow(score, StructType(schema))


def sum_where_cheapest(spark: SparkSession, distribute_above_pairs: float) -> BlockSum:
    """Adds up blocks of kernel sums on the driver's threads or, when they are costly, on executors."""

    def block_sum(function: Callable[[int], Array], blocks: int, cost_in_pairs: float) -> Array:
        if cost_in_pairs <= distribute_above_pairs:
            return sum_on_threads(function, blocks, cost_in_pairs)

        def sum_blocks(numbers: pa.Table) -> Sums:
            with one_blas_thread():
                return add_up(("sum", function(number)) for number in numbers["id"].to_pylist())

        return total(spark.range(blocks), sum_blocks)["sum"]

    return block_sum


def binning_errors(training: DataFrame, models: SeverityModels) -> Array:
    """How far binning moves the conditional density's probability, at a sample of the rows.

    The exact value sums over every unbinned row at the same bandwidths. `training` has the
    features, `_is_severe`, `_weight` and `_fraction`.
    """
    density, features = models.density, models.features
    kernel, rates = density.kernel, density.rates
    sample = training.orderBy("_fraction").limit(BINNING_PROBES)
    both = sample.select("*", F.struct(*binned(sample.columns, models.bins)).alias("_binned"))
    probes = to_arrow(both)
    points = encode(features, probes.drop_columns("_binned").to_pandas())

    def exact_sums(table: pa.Table) -> Sums:
        rows = table.to_pandas()
        weights = np.eye(2)[rows["_is_severe"].to_numpy(int)] * rows[["_weight"]].to_numpy()
        return {"sums": plain_sums(kernel, rates, points, encode(features, rows), weights)}

    exact = density.from_sums(total(training, exact_sums)["sums"])[:, 1]
    rounded = pa.Table.from_struct_array(probes["_binned"]).to_pandas()
    return np.abs(models.predict(rounded)[DENSITY].to_numpy() - exact)
