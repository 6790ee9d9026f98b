import pytest


@pytest.mark.spark35
def test_every_job_of_the_demo_runs_on_spark_3_5(demo):
    assert demo.spark.version.startswith("3.5")
    assert [run.job for run in demo.log.history if run.status != "succeeded"] == []
    assert demo.read("located_crashes").count() == demo.read("crashes").count() > 0
