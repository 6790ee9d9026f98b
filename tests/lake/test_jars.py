import pytest

from crashlake.lake import jars
from crashlake.lake.errors import CrashlakeError, without_secrets


def test_missing_java_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CrashlakeError, match="needs Java 17.*JAVA_HOME"):
        jars.require_java()


def test_a_failed_fetch_says_how_to_use_local_jars(monkeypatch, tmp_path):
    monkeypatch.delenv(jars.JARS_VARIABLE, raising=False)
    monkeypatch.setattr(jars, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(jars.subprocess, "call", lambda *_, **__: 1)
    with pytest.raises(CrashlakeError, match="Could not fetch io.delta:delta-spark.*CRASHLAKE_JARS"):
        jars.find_jars()


def test_local_jars_must_include_delta(monkeypatch, tmp_path):
    monkeypatch.setenv(jars.JARS_VARIABLE, str(tmp_path))
    with pytest.raises(CrashlakeError, match="holds no delta-spark jar"):
        jars.find_jars()
    (tmp_path / "delta-spark_4.1_2.13-4.4.1.jar").touch()
    assert jars.find_jars() == [tmp_path / "delta-spark_4.1_2.13-4.4.1.jar"]


@pytest.mark.parametrize(
    ("spark", "delta", "artifact"),
    [
        ("3.5.7", "3.3.3", "2.12:3.3.3"),
        ("4.0.1", "4.0.1", "2.13:4.0.1"),
        ("4.0.5", "4.4.1", "4.0_2.13:4.4.1"),
    ],
)
def test_the_coordinate_follows_the_installed_versions(monkeypatch, spark, delta, artifact):
    monkeypatch.setattr(jars.pyspark, "__version__", spark)
    monkeypatch.setattr(jars, "version", lambda _: delta)
    assert jars.delta_coordinate() == f"io.delta:delta-spark_{artifact}"


def test_addresses_lose_their_secrets():
    text = '{"data": "s3a://key:se/cret@bucket/a?sig=abc", "warehouse": "abfss://box@account/w"}'
    assert without_secrets(text) == '{"data": "s3a://bucket/a", "warehouse": "abfss://box@account/w"}'
    assert without_secrets("s3a://key:p@ss@bucket/a@b.csv") == "s3a://bucket/a@b.csv"
    assert without_secrets("s3a://bucket/20??/state=KY/a.csv") == "s3a://bucket/20??/state=KY/a.csv"
    assert without_secrets("s3a://bucket/20??/a.csv?sig=abc") == "s3a://bucket/20??/a.csv"
