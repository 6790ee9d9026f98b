"""The wheel, the launchers and the Databricks bundle, checked offline."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from databricks.bundles.jobs import Job

from crashlake.lake.yaml_file import parse_yaml
from crashlake.study import JOBS
from tests.conftest import ROOT

BUNDLE = parse_yaml((ROOT / "databricks.yml").read_text(), "bundle")
JOB_TEXT = (ROOT / "resources" / "refresh.job.yml").read_text()
JOB = parse_yaml(JOB_TEXT, "job")["resources"]["jobs"]["refresh"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_job_is_valid_for_databricks_and_runs_alone():
    assert Job.from_dict(JOB).max_concurrent_runs == 1


def test_tasks_call_the_command_for_each_job_in_order():
    assert [task["task_key"] for task in JOB["tasks"]] == list(JOBS)
    for before, task in zip([None, *JOBS], JOB["tasks"], strict=False):
        call = task["python_wheel_task"]
        assert task.get("depends_on") == (before and [{"task_key": before}])
        assert (call["package_name"], call["parameters"][2]) == (PROJECT["name"], task["task_key"])
        assert call["entry_point"] in PROJECT["scripts"]


def test_the_schedule_is_quartz_with_seconds_first():
    second, minute, hour, day, month, weekday = JOB["schedule"]["quartz_cron_expression"].split()
    assert int(second) < 60 and int(minute) < 60 and int(hour) < 24
    assert (month, sorted([day, weekday])) == ("*", ["*", "?"])


def test_the_bundle_declares_its_variables_and_targets():
    assert set(re.findall(r"\$\{var\.(\w+)\}", JOB_TEXT)) == set(BUNDLE["variables"])
    assert {name: target["mode"] for name, target in BUNDLE["targets"].items()} == {
        "dev": "development",
        "prod": "production",
    }


def test_every_job_has_a_launcher():
    for job in JOBS:
        assert f'launch("{job}")' in (ROOT / "jobs" / f"{job}.py").read_text()


def test_installing_on_a_cluster_does_not_shadow_its_spark():
    assert not [name for name in PROJECT["dependencies"] if name.startswith(("pyspark", "delta"))]


def test_only_the_session_and_the_boosters_reach_past_the_dataframe_api():
    users = {
        path.name
        for path in (ROOT / "lib").rglob("*.py")
        if re.search(r"\.(sparkContext|_jvm|_jdf|rdd)\b", path.read_text())
    }
    assert users <= {"session.py", "distributed.py", "lightgbm.py"}


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
    shutil.copytree(ROOT / "lib", tmp_path / "lib", ignore=ignored)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {
        str(path.relative_to(tmp_path / "lib")) for path in (tmp_path / "lib").rglob("*") if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--wheel", tmp_path], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("crashlake/")} == sources
