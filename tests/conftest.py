import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    if "SPARK_REMOTE" in os.environ:
        for item in items:
            if item.get_closest_marker("classic"):
                item.add_marker(pytest.mark.skip(reason="cannot run through Spark Connect"))


@pytest.fixture(scope="session")
def spark():
    import pyspark

    from crashlake.lake.session import start_session
    from crashlake.learning.settings import SYNAPSEML_PACKAGE

    session = start_session(
        [SYNAPSEML_PACKAGE] if pyspark.__version__.startswith("3.") else [], is_small=True
    )
    # More than one partition, or mistakes in merging partial results would hide.
    session.conf.set("spark.sql.shuffle.partitions", "3")
    session.conf.set("spark.sql.ansi.enabled", "true")
    return session


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real agency data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def run_study(spark, tmp_path_factory):
    """Runs a study, given as a path or as YAML text, in a new warehouse unless one is named."""
    from crashlake.jobs import runner
    from crashlake.study import load_study

    def run(study, data=None, jobs=(), warehouse=None, changes=(), force=False):
        folder = tmp_path_factory.mktemp("study")
        if isinstance(study, str) and "\n" in study:
            (folder / "study.yml").write_text(study)
            study = folder / "study.yml"
        warehouse = str(warehouse or folder / "warehouse")
        loaded = load_study(ROOT / study, data and str(data), warehouse, changes)
        return runner.run_study(loaded, jobs, spark=spark, force=force)

    return run


@pytest.fixture(scope="session")
def demo(run_study, tmp_path_factory):
    """The results of the whole demo study, for slow tests. Its study file and data are beside its warehouse."""
    from crashlake.simulate.layouts import write_demo

    folder = tmp_path_factory.mktemp("demo")
    return run_study(write_demo(folder), warehouse=folder / "warehouse")
