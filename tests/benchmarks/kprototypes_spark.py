"""k-prototypes on Spark, beside MLlib's KMeans on the one-hot form of the same simulated crashes.

Both make the same number of starts and, in each, at most the same number of passes over all rows.
MLlib's time leaves out the one-hot encoding and the caching of its result; ours includes reading
and encoding the table. Two unequal one-hot columns are 2 apart, so they are scaled to match gamma.
"""

import argparse
import tempfile

import numpy as np
from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import ElementwiseProduct, OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors

from crashlake.clusters import SparkKPrototypes
from crashlake.lake.session import start_session
from crashlake.simulate.crss_trucks import draw_trucks
from tests.benchmarks.harness import report, timed
from tests.benchmarks.kprototypes import CATEGORICAL, NUMERIC, cost, features

FILE_ROWS = 500_000
CHECKED_ROWS = 50_000


def write_crashes(folder, size):
    for number, first in enumerate(range(0, size, FILE_ROWS)):
        crashes = draw_trucks(np.random.default_rng(number), min(FILE_ROWS, size - first))
        features(crashes).to_parquet(f"{folder}/{number}.parquet")


def one_hot(crashes, gamma):
    indices, vectors = ([f"{name}_{kind}" for name in CATEGORICAL] for kind in ("index", "vector"))
    stages = [
        StringIndexer(inputCols=CATEGORICAL, outputCols=indices),
        OneHotEncoder(inputCols=indices, outputCols=vectors, dropLast=False),
        VectorAssembler(inputCols=NUMERIC + vectors, outputCol="unscaled"),
    ]
    assembled = Pipeline(stages=stages).fit(crashes).transform(crashes)
    levels = assembled.schema["unscaled"].metadata["ml_attr"]["num_attrs"] - len(NUMERIC)
    scales = Vectors.dense([1.0] * len(NUMERIC) + [(gamma / 2) ** 0.5] * levels)
    return ElementwiseProduct(scalingVec=scales, inputCol="unscaled", outputCol="features").transform(
        assembled
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--clusters", type=int, default=5)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--iterations", type=int, default=5)
    options = parser.parse_args()
    spark = start_session()
    with tempfile.TemporaryDirectory() as folder:
        write_crashes(folder, options.rows)
        crashes = spark.read.parquet(folder)
        ours = SparkKPrototypes(
            inputCols=NUMERIC + CATEGORICAL,
            n_clusters=options.clusters,
            init="k-means++",
            n_init=options.starts,
            max_iter=options.iterations,
            tol=0,
        )
        model, our_seconds = timed(lambda: ours.fit(crashes))
        gamma = model.gamma_[CATEGORICAL[0]]

        encoded, indexing_seconds = timed(lambda: one_hot(crashes, gamma))
        vectors = encoded.select("features").cache()
        _, caching_seconds = timed(vectors.count)
        peer = KMeans(k=options.clusters, maxIter=options.iterations, tol=0, predictionCol="peer")
        fits, peer_seconds = timed(
            lambda: [peer.setSeed(seed).fit(vectors) for seed in range(options.starts)]
        )
        best = min(fits, key=lambda fit: fit.summary.trainingCost)

        labelled = model.transform(best.transform(encoded.limit(CHECKED_ROWS)))
        sample = labelled.select(*NUMERIC, *CATEGORICAL, "prediction", "peer").toPandas()
    our_cost, peer_cost = (cost(sample, sample[name], gamma) for name in ("prediction", "peer"))
    report(
        "kprototypes-spark",
        peer_seconds=peer_seconds,
        our_seconds=our_seconds,
        agrees=our_cost <= peer_cost,
        rows=options.rows,
        peer_encoding_seconds=indexing_seconds + caching_seconds,
        our_iterations=model.cost_curve_["iterations"].item(),
        peer_iterations=best.summary.numIter,
        our_cost=our_cost,
        peer_cost=peer_cost,
    )


if __name__ == "__main__":
    main()
