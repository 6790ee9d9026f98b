"""The `join` benchmark with ten times the crashes, against DuckDB's ASOF joins."""

import duckdb

from tests.benchmarks.join import LAYERS, compare


def asof_joins(_spark, folder, output):
    values = (
        f"CASE WHEN milepoint < {name}.end_milepoint "
        f"OR {name}.ends_route AND milepoint = {name}.end_milepoint THEN {name}.{name} END AS {name}"
        for name in LAYERS
    )
    joins = (
        f"ASOF LEFT JOIN '{folder}/layers/{name}.parquet' AS {name} "
        f"ON crashes.route_id = {name}.route_id AND milepoint >= {name}.begin_milepoint"
        for name in LAYERS
    )
    query = (
        f"SELECT crashes.*, {', '.join(values)} FROM '{folder}/crashes.parquet' AS crashes {' '.join(joins)}"
    )
    with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
        connection.sql(f"COPY ({query}) TO '{output}' (FORMAT parquet, PER_THREAD_OUTPUT)")


if __name__ == "__main__":
    compare("join-large", f"DuckDB {duckdb.__version__} ASOF joins", asof_joins, 6_000_000)
