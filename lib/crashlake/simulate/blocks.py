"""Writes files whose rows are drawn in numbered blocks, on Spark, and joined in block order.

Each block has its own random stream, so partitioning cannot change the files.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession

_BLOCKS_HELD = 16


def write_blocks(
    spark: SparkSession, folder: Path, blocks: int, render: Callable[[int], dict[str, bytes]]
) -> None:
    """`render` gives one block's part of each file, by path, with the file's header line."""

    def render_all(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for files in map(render, batch["id"]):
                yield pd.DataFrame({"path": list(files), "content": list(files.values())})

    started: set[str] = set()
    for first in range(0, blocks, _BLOCKS_HELD):
        wave = spark.range(first, min(first + _BLOCKS_HELD, blocks))
        for path, content in wave.mapInPandas(render_all, "path string, content binary").collect():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("ab" if path in started else "wb") as file:
                file.write(content.partition(b"\n")[2] if path in started else content)
            started.add(path)
