"""Get a Spark session that can use Delta. An existing session, and spark-submit's settings, always win."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from crashlake.lake.errors import CrashlakeError
from crashlake.lake.jars import cache_folder, find_jars, require_java, spark_home

_DEFAULTS = {
    "spark.app.name": "crashlake",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.ui.showConsoleProgress": "false",
    # Otherwise PySpark walks the stack and calls Java several times for every column operation.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
# On small data, Java's optimising compiler takes more processor time than its code saves.
_QUICK_COMPILER_ONLY = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
_CONTAINER_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def start_session(packages: Sequence[str] = (), *, is_small: bool = False) -> SparkSession:
    """The running session, one through Spark Connect or spark-submit, or else a local one.

    `is_small` tunes a new local session for tables of up to about a million rows.
    """
    # Failures reach the user as exceptions; PySpark would also log each of them as JSON.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if spark := SparkSession.getActiveSession():
        return spark
    if "SPARK_REMOTE" in os.environ:
        return _connected_session()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _submitted_session(packages)
    return _local_session(packages, is_small)


def _connected_session() -> SparkSession:
    spark = SparkSession.builder.getOrCreate()
    if code := os.environ.get("CRASHLAKE_ZIP"):
        spark.addArtifacts(code, pyfile=True)
    return spark


def _one_machine_defaults() -> dict[str, str]:
    return {
        "spark.sql.shuffle.partitions": str(8 * (os.cpu_count() or 1)),
        # Lets Spark merge the small partitions of a kept result, as it does for any other.
        "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
        "spark.databricks.delta.snapshotPartitions": "1",
        # VACUUM would otherwise list a table's files in 10,000 tasks.
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(os.cpu_count() or 1),
        "spark.ui.enabled": "false",
    }


def _local_session(packages: Sequence[str], is_small: bool) -> SparkSession:
    require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # Spark's own jars come first: Delta's dependencies include an older Jackson.
    class_path = [spark_home() / "jars" / "*", *find_jars(packages)]
    settings = {
        **_DEFAULTS,
        **_one_machine_defaults(),
        "spark.master": "local[*]",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, class_path)),
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY") or _heap_size(),
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC {_QUICK_COMPILER_ONLY if is_small else ''}",
    }
    log = cache_folder() / "spark.log"
    with _output_to(log):
        try:
            return SparkSession.builder.config(map=dict(settings)).getOrCreate()
        except PySparkRuntimeError:
            raise CrashlakeError(f"Spark did not start. It needs Java 17; its log is {log}.") from None


def _heap_size() -> str:
    """A third of the memory: Python workers and the model fits need the rest."""
    memory = psutil.virtual_memory().total
    if _CONTAINER_MEMORY_LIMIT.exists() and (limit := _CONTAINER_MEMORY_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    return f"{max(memory // 3 >> 20, 1024)}m"


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """A process started inside this block writes to `log`, and not the terminal, for its whole life."""
    terminal = {stream: os.dup(stream) for stream in (1, 2)}
    sys.stdout.flush()
    with log.open("w") as file:
        for stream in terminal:
            os.dup2(file.fileno(), stream)
    try:
        yield
    finally:
        for stream, saved in terminal.items():
            os.dup2(saved, stream)
            os.close(saved)


def _submitted_session(packages: Sequence[str]) -> SparkSession:
    """spark-submit has already started Java, so jars that it was not given are added to that process."""
    SparkContext._ensure_initialized()
    java = SparkContext._jvm
    assert java is not None
    conf = SparkConf()
    loader = java.Thread.currentThread().getContextClassLoader()
    if loader.getResource("io/delta/sql/DeltaSparkSessionExtension.class") is None:
        jars = [jar.as_uri() for jar in find_jars(packages)]
        for jar in jars:
            loader.addURL(java.java.net.URL(jar))
        conf.set("spark.jars", ",".join(filter(None, [conf.get("spark.jars", ""), *jars])))
    is_local = conf.get("spark.master", "local").startswith("local")
    defaults = {**_DEFAULTS, **(_one_machine_defaults() if is_local else {}), "spark.log.level": "FATAL"}
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    return SparkSession.builder.config(conf=conf).getOrCreate()
