"""Find the Delta Lake jars that match the installed Spark, fetching them on first use."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pyspark
from filelock import FileLock
from platformdirs import user_cache_path
from pyspark.find_spark_home import _find_spark_home

from crashlake.lake.errors import CrashlakeError

JARS_VARIABLE = "CRASHLAKE_JARS"


def cache_folder() -> Path:
    return user_cache_path("crashlake", ensure_exists=True)


def spark_home() -> Path:
    return Path(_find_spark_home())


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        looked = f"JAVA_HOME is {home}, which has no bin/java" if home else "there is no `java` on the PATH"
        raise CrashlakeError(
            f"Spark needs Java 17, but {looked}. Install it (on Debian or Ubuntu: "
            "`apt install openjdk-17-jre-headless`), or set JAVA_HOME to where it is."
        )


def delta_coordinate() -> str:
    """The Maven coordinate of the installed delta-spark release, built for the installed Spark."""
    try:
        delta = version("delta-spark")
    except PackageNotFoundError:
        raise CrashlakeError(
            "Delta Lake is not installed. Install crashlake with its `spark` extra."
        ) from None
    spark = ".".join(pyspark.__version__.split(".")[:2])
    scala = "2.12" if spark.startswith("3.") else "2.13"
    # From Delta 4.1 the artifact's name carries the Spark version.
    suffix = scala if delta.startswith(("3.", "4.0.")) else f"{spark}_{scala}"
    return f"io.delta:delta-spark_{suffix}:{delta}"


def find_jars(packages: Sequence[str] = ()) -> list[Path]:
    """The jars of Delta and of `packages`: the user's own folder, or else a cache filled from Maven."""
    if folder := os.environ.get(JARS_VARIABLE):
        jars = sorted(Path(folder).resolve().glob("*.jar"))
        if not any("delta-spark" in jar.name for jar in jars):
            raise CrashlakeError(f"{JARS_VARIABLE} is {folder}, which holds no delta-spark jar.")
        return jars
    coordinates = ",".join([delta_coordinate(), *sorted(set(packages))])
    ivy = cache_folder() / f"ivy-{hashlib.sha256(coordinates.encode()).hexdigest()[:12]}"
    with FileLock(ivy.with_suffix(".lock")):
        if not (ivy / "complete").exists():
            _fetch(coordinates, ivy)
    return sorted((ivy / "jars").glob("*.jar"))


def _fetch(coordinates: str, ivy: Path) -> None:
    """Have spark-submit resolve the coordinates, so that its Ivy settings and mirrors apply."""
    ivy.mkdir(exist_ok=True)
    program, log = ivy / "nothing.py", ivy / "fetch.log"
    program.touch()
    submit = spark_home() / "bin" / "spark-submit"
    options = ["--master", "local[1]", "--packages", coordinates, "--conf", f"spark.jars.ivy={ivy}"]
    with log.open("w") as output:
        status = subprocess.call([submit, *options, program], stdout=output, stderr=output)
    if status and "UnsupportedClassVersionError" in log.read_text():
        raise CrashlakeError("The Java that was found is too old for Spark. Set JAVA_HOME to Java 17.")
    if status:
        raise CrashlakeError(
            f"Could not fetch {coordinates} from Maven Central (details: {log}). Check the network, or put "
            f"these jars and their dependencies in a folder and set {JARS_VARIABLE} to that folder."
        )
    (ivy / "complete").touch()
