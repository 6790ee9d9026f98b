"""`locate`, `screen_network` and the site look-up, on simulated Kentucky files with known truth."""

import io
import shutil
from functools import partial

import pandas as pd
import pytest
import shapely
from rich.console import Console

from crashlake.jobs.site_lookup import explain_site
from crashlake.lake.errors import CrashlakeError
from crashlake.simulate import kentucky

SIZE = 4_000
STUDY = """
sources:
  - {format: ksp, files: "20*/Incident.txt"}
  - {format: kentucky_his, files: "his/*"}
locate: {}
screen_network:
  name: lanes
  road_class: "if(lanes > 2, 'multilane', 'two-lane')"
  covariates: {speed: speed_limit_mph}
  rank_by: excess
"""


@pytest.fixture(scope="module")
def data(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kentucky")
    kentucky.write(spark, folder, SIZE, seed=1)
    return folder


@pytest.fixture(scope="module")
def results(run_study, data):
    return run_study(STUDY, data=data)


@pytest.fixture(scope="module")
def worst_windows(results):
    return (
        results.read("lanes_site_rankings")
        .filter("site_kind = 'window' AND rank <= 5")
        .orderBy("rank")
        .collect()
    )


def test_crashes_get_the_road_that_they_happened_on(results, data):
    truth = pd.read_csv(data / "truth/locations.csv", dtype={"IncidentID": str}, index_col="IncidentID")
    located = results.read("located_crashes").toPandas().set_index("crash_id")
    assert len(located) == SIZE
    placed = located.dropna(subset="segment_id").join(truth, rsuffix="_true")
    assert len(placed) > 0.97 * SIZE
    assert ((placed["milepoint"] - placed["milepoint_true"]).abs() < 0.05).mean() > 0.97
    assert (placed["aadt"] == placed["LASTCNT"]).mean() > 0.95


def test_the_worst_windows_truly_have_an_excess_and_are_drawn(worst_windows, data):
    truth = pd.read_csv(data / "truth/sites.csv")
    assert len(worst_windows) == 5
    for site in worst_windows:
        pieces = truth[truth["RT_UNIQUE"] == site.route_id]
        begin, end = (
            pieces[c].clip(site.begin_milepoint, site.end_milepoint) for c in ("BEGIN_MP", "END_MP")
        )
        covered = (end - begin) / (pieces["END_MP"] - pieces["BEGIN_MP"])
        assert (covered * pieces["expected_crashes"]).sum() > 1.5 * site.predicted
        assert shapely.from_wkb(bytes(site.geometry)).length > 0


def test_every_crash_is_accounted_for(results):
    coverage = results.read("lanes_screening_coverage").toPandas()
    segments = results.read("lanes_site_rankings").filter("site_kind = 'segment'")
    assert coverage["crashes"].sum() == SIZE
    assert coverage.query("is_screened")["crashes"].sum() == segments.groupBy().sum("observed").first()[0]


def test_a_divided_road_is_screened_once(results):
    other_sides = results.read("road_segments").filter("route_id LIKE '%-010'").toPandas()
    assert len(other_sides)
    assert (other_sides["cardinal_route_id"] == other_sides["route_id"].str[:-3] + "000").all()
    assert results.read("lanes_site_rankings").filter("route_id LIKE '%-010'").isEmpty()


def test_the_look_up_lists_the_crashes_that_were_ranked(results, worst_windows):
    site = worst_windows[0]
    parts = list(explain_site(results, site.site_id))
    assert parts[-1].row_count == site.observed
    console = Console(file=io.StringIO(), width=150)
    console.print(*parts)
    assert f"{site.expected:.1f}" in console.file.getvalue()
    with pytest.raises(CrashlakeError, match=f"Did you mean '{site.site_id}'"):
        list(explain_site(results, site.site_id + "s", name="lanes"))


@pytest.mark.slow
def test_a_new_years_crashes_are_appended_and_equal_a_rebuild(run_study, data, results, tmp_path):
    shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("2023"))
    run = partial(
        run_study, STUDY, data=tmp_path / "data", jobs=["ingest", "locate"], warehouse=tmp_path / "lake"
    )
    before = run().log.versions
    shutil.copytree(data / "2023", tmp_path / "data" / "2023")
    refreshed = run()

    assert refreshed.log.versions["road_segments"] == before["road_segments"]
    ours, rebuilt = (r.read("located_crashes").orderBy("crash_id").toPandas() for r in (refreshed, results))
    pd.testing.assert_frame_equal(ours, rebuilt)


def test_a_misspelt_column_is_caught_before_any_work(run_study, data):
    with pytest.raises(CrashlakeError, match="road_class: unknown column 'lane'"):
        run_study(STUDY.replace("lanes", "lane"), data=data)
