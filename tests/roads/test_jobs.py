"""`locate`, `screen_network` and the site look-up, on simulated Kentucky files with known truth."""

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
        results.read("site_rankings").filter("site_kind = 'window' AND rank <= 5").orderBy("rank").collect()
    )


def test_crashes_get_the_road_that_they_happened_on(results, data):
    truth = pd.read_csv(data / "truth/locations.csv", dtype={"IncidentID": str}, index_col="IncidentID")
    located = results.read("located_crashes").toPandas().set_index("crash_id")
    assert len(located) == SIZE
    placed = located.dropna(subset="segment_id").join(truth, rsuffix="_true")
    assert len(placed) > 0.97 * SIZE
    assert ((placed["milepoint"] - placed["milepoint_true"]).abs() < 0.05).mean() > 0.97
    assert (placed["aadt"] == placed["LASTCNT"]).mean() > 0.95


def test_the_worst_windows_are_planted_ones_and_are_drawn(worst_windows, data):
    risky = pd.read_csv(data / "truth/sites.csv").query("is_risky")
    for site in worst_windows:
        on_route = risky[risky["RT_UNIQUE"] == site.route_id]
        assert (
            (on_route["BEGIN_MP"] < site.end_milepoint) & (on_route["END_MP"] > site.begin_milepoint)
        ).any()
        assert shapely.from_wkb(bytes(site.geometry)).length > 0


def test_every_crash_is_accounted_for(results):
    coverage = results.read("screening_coverage").toPandas()
    segments = results.read("site_rankings").filter("site_kind = 'segment'")
    assert coverage["crashes"].sum() == SIZE
    assert coverage.query("is_screened")["crashes"].sum() == segments.groupBy().sum("observed").first()[0]


def test_the_look_up_lists_the_crashes_that_were_ranked(results, worst_windows):
    site = worst_windows[0]
    parts = list(explain_site(results, site.site_id))
    assert parts[-1].row_count == site.observed
    console = Console(record=True, width=150, quiet=True)
    console.print(*parts)
    assert f"{site.expected:.1f}" in console.export_text()
    with pytest.raises(CrashlakeError, match=f"Did you mean '{site.site_id}'"):
        list(explain_site(results, site.site_id + "s"))


def test_a_misspelt_column_is_caught_before_any_work(run_study, data):
    with pytest.raises(CrashlakeError, match="screen_network.road_class: unknown column 'lane'"):
        run_study(STUDY.replace("lanes", "lane"), data=data)
