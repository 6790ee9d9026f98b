"""Crashes joined to 15 simulated layers: crashlake against Spark's broadcast range joins.

Both sides read the same Parquet rows and write every crash with its 15 values as Parquet, after a
small run to warm up. Our time includes the overlay. The layers have gaps but no other faults,
because the peers have no rules for them.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from crashlake.lake.session import start_session
from crashlake.roads import Network, locate_crashes
from tests.benchmarks.harness import report, timed

LAYERS = [f"layer_{index:02}" for index in range(15)]
ROUTES = 2_000
WARM_UP_SHARE = 0.05


def simulate(folder, crashes, layer_rows):
    """Routes of very unequal length, milepoints in thousandths, and a fifth of crashes on a boundary."""
    rng = np.random.default_rng(0)
    lengths = np.ceil(rng.lognormal(np.log(15_000), 1, ROUTES)).astype(np.int64)
    offsets = np.append(0, np.cumsum(lengths))
    names = pa.array([f"{route % 120 + 1:03}-KY-{route:04}  -000" for route in range(ROUTES)])

    boundaries = []
    for index, layer in enumerate(LAYERS):
        cuts = np.union1d(offsets, rng.integers(0, offsets[-1], max(layer_rows // len(LAYERS) - ROUTES, 0)))
        is_kept = rng.random(len(cuts) - 1) >= (0.02 if index else 0)
        begin, end = cuts[:-1][is_kept], cuts[1:][is_kept]
        route = np.searchsorted(offsets, begin, side="right") - 1
        columns = {
            "layer": pa.repeat(layer, len(route)),
            "route_id": names.take(route),
            "begin_milepoint": (begin - offsets[route]) / 1000,
            "end_milepoint": (end - offsets[route]) / 1000,
            "ends_route": end == offsets[route + 1],
            layer: rng.integers(0, 50_000 if index < 2 else 12, len(route), dtype=np.int32),
        }
        (folder / "layers").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / "layers" / f"{layer}.parquet")
        boundaries.append(end)

    is_on_boundary = rng.random(crashes) < 0.2
    anywhere = rng.integers(1, offsets[-1], crashes)
    places = np.where(is_on_boundary, rng.choice(np.concatenate(boundaries), crashes), anywhere)
    route = np.searchsorted(offsets, places) - 1
    columns = {
        "crash_id": pa.array(np.arange(crashes)).cast(pa.string()),
        "route_id": names.take(route),
        "milepoint": (places - offsets[route]) / 1000,
    }
    pq.write_table(pa.table(columns), folder / "crashes.parquet", row_group_size=122_880)


def crashlake_join(spark, folder, output):
    columns = "layer string, route_id string, begin_milepoint double, end_milepoint double"
    layers = spark.read.schema(", ".join([columns, *(f"{name} int" for name in LAYERS)])).parquet(
        str(folder / "layers")
    )
    values = (F.col(name).alias(name, metadata={"layers": [name]}) for name in LAYERS)
    network = Network(layers.select(*layers.columns[:4], *values))
    located = locate_crashes(spark.read.parquet(str(folder / "crashes.parquet")), network)
    located.select("crash_id", "route_id", "milepoint", *LAYERS).write.parquet(str(output))


def broadcast_range_joins(spark, folder, output):
    crashes = spark.read.parquet(str(folder / "crashes.parquet"))
    for name in LAYERS:
        layer = spark.read.parquet(str(folder / "layers" / f"{name}.parquet")).withColumnRenamed(
            "route_id", "route"
        )
        covers = F.expr(
            "route = route_id AND milepoint >= begin_milepoint "
            "AND (milepoint < end_milepoint OR ends_route AND milepoint = end_milepoint)"
        )
        crashes = crashes.join(F.broadcast(layer), covers, "left").select(*crashes.columns, name)
    crashes.write.parquet(str(output))


def same_rows(ours, theirs, crashes):
    first, second = (f"SELECT * FROM '{output}/*.parquet'" for output in (ours, theirs))
    counts = [
        duckdb.execute(f"SELECT count(*) FROM ({query})").fetchall()[0][0]
        for query in (first, second, f"{first} EXCEPT ALL {second}")
    ]
    return counts == [crashes, crashes, 0]


def compare(case, peer_name, peer, crashes):
    parser = argparse.ArgumentParser()
    parser.add_argument("--crashes", type=int, default=crashes)
    parser.add_argument("--layer-rows", type=int, default=1_800_000)
    size = parser.parse_args()
    spark = start_session()
    with tempfile.TemporaryDirectory() as scratch:
        small, full = Path(scratch, "small"), Path(scratch, "full")
        simulate(small, int(size.crashes * WARM_UP_SHARE), int(size.layer_rows * WARM_UP_SHARE))
        simulate(full, size.crashes, size.layer_rows)
        seconds = {}
        for side, join in (("our", crashlake_join), ("peer", peer)):
            join(spark, small, small / side)
            _, seconds[f"{side}_seconds"] = timed(partial(join, spark, full, full / side))
        agrees = same_rows(full / "our", full / "peer", size.crashes)
    report(case, agrees=agrees, peer=peer_name, **seconds, **vars(size))


if __name__ == "__main__":
    compare("join", "Spark broadcast range joins", broadcast_range_joins, 600_000)
