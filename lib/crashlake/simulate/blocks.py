"""Writes files whose rows are drawn in numbered blocks, and joined in block order.

Each block has its own random stream, so where it is drawn cannot change the files.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pyspark.sql import SparkSession


def write_blocks(
    spark: SparkSession | None, folder: Path, blocks: int, render: Callable[[int], dict[str, bytes]]
) -> None:
    """`render` gives one block's part of each file, by path, with the file's header line.

    Several blocks are drawn on `spark`, if there is one. Its executors must be able to reach `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".parts-", dir=folder.resolve()) as parts:

        def save(block: int) -> None:
            Path(parts, str(block)).mkdir(exist_ok=True)  # Fails on an executor that cannot see the folder.
            for name, content in render(block).items():
                path = Path(parts, str(block), name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

        def save_all(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for batch in batches:
                for block in batch["id"]:
                    save(block)
                yield batch

        if spark and blocks > 1:
            spark.range(blocks).mapInPandas(save_all, "id long").collect()
        else:
            for block in range(blocks):
                save(block)
        _join([Path(parts, str(block)) for block in range(blocks)], folder)


def _join(blocks: list[Path], folder: Path) -> None:
    started: set[Path] = set()
    for block in blocks:
        for part in filter(Path.is_file, sorted(block.rglob("*"))):
            whole = folder / part.relative_to(block)
            whole.parent.mkdir(parents=True, exist_ok=True)
            with part.open("rb") as source, whole.open("ab" if whole in started else "wb") as target:
                if whole in started:
                    source.readline()
                shutil.copyfileobj(source, target, 2**22)
            started.add(whole)
            part.unlink()
