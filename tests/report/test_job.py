"""From a crash file and a road file in a layout of their own to a located, ranked report."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import fsspec
import numpy as np
import pytest
from bs4 import BeautifulSoup

from crashlake.jobs import report
from crashlake.jobs.runner import open_results
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.runs import FAILED
from crashlake.report.settings import ReportSettings
from crashlake.study import load_study

HOT_ROUTE = "<b>SR 7</b>"
STUDY = """
title: Two roads
sources:
  - files: "*.csv"
    personal: driver
    tables:
      crashes:
        columns:
          {crash_id: id, route_id: road, milepoint: mile, crash_date: day, severity: hurt, narrative: story,
           driver: {personal: true}}
      traffic:
        into: road_layers
        columns: {route_id: road, begin_milepoint: start, end_milepoint: end, aadt: , geometry: line}
locate:
screen_network: {name: main, rank_by: excess}
report: {top_sites: 5}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("roads"), np.random.default_rng(0)
    places = [(route, mile) for route in ("A", HOT_ROUTE) for mile in random.uniform(0, 10, 150)]
    places += [(HOT_ROUTE, 4.15)] * 40 + [("Z", 1)] * 3
    rows = [
        f"{number},{route},{mile:.3f},{2020 + number % 2}-{1 + number // 2 % 12:02}-15,{'KABCO'[number % 5]}"
        for number, (route, mile) in enumerate(places)
    ]
    lines = [f"{row},swerved near Quince Lane,Zebulon" for row in [*rows, "999,A,far,2020-01-01,O"]]
    (folder / "crashes.csv").write_text("\n".join(["id,road,mile,day,hurt,story,driver", *lines]))
    roads = [
        f"{route},{mile},{mile + 1},{1000 + 100 * mile},"
        f'"LINESTRING ({x} {38 + mile / 69}, {x} {38 + (mile + 1) / 69})"'
        for route, x in (("A", -84), (HOT_ROUTE, -84.1))
        for mile in range(10)
    ]
    (folder / "traffic.csv").write_text("\n".join(["road,start,end,aadt,line", *roads]))
    (folder / "study.yml").write_text(STUDY)
    return folder / "study.yml"


@pytest.fixture(scope="module")
def results(run_study, study):
    return run_study(study, warehouse=study.parent / "warehouse")


@pytest.fixture(scope="module")
def page(results):
    path = Path(results.warehouse.location, "report.html")
    assert str(path) in results.log.published["report"].messages[0]
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_the_report_leads_with_the_planted_site(page, results):
    titles = [title.text for title in page.select("section h2")]
    assert page.h1.text == "Two roads" and titles == [
        "Roads (main)",
        "Data",
        "Locating crashes",
        "Provenance",
    ]
    worst = results.read("main_site_rankings").where("site_kind = 'window' AND rank = 1").first()
    roads, data, located = (finding.text for finding in page.select("header dd"))
    assert worst.begin_milepoint <= 4.15 <= worst.end_milepoint
    assert (
        f"{HOT_ROUTE}, from mile {worst.begin_milepoint:g}" in roads and f"{worst.observed} crashes" in roads
    )
    assert "364 rows in 2 files, 363 were loaded" in data and located.startswith("340 of 343 crashes")
    assert len(page.select_one("#section-1 tbody").select("tr")) == 5
    assert [chart["aria-label"] for chart in page.select(".chart")][:2] == [
        "Map of the top sites",
        f"Along route {HOT_ROUTE}",
    ]


def test_no_narrative_personal_detail_or_markup_gets_in(page):
    assert "Quince" not in str(page) and "Zebulon" not in str(page) and not page.select("b")


def test_it_is_outdated_once_the_file_is_gone(results, page, tmp_path):
    assert not report.is_outdated(ReportSettings(), results)
    assert report.is_outdated(ReportSettings(path=str(tmp_path / "gone.html")), results)


def test_after_a_failure_the_earlier_results_are_shown_as_such(run_study, study, results, page, tmp_path):
    again = open_results(load_study(study, warehouse=results.warehouse.location), results.spark)
    failure = replace(
        again.log.published["locate"], status=FAILED, started_at=datetime(2099, 1, 2), messages=["Zebulon"]
    )
    again.log.record(failure)
    assert report.is_outdated(ReportSettings(), again)
    path = tmp_path / "new" / "later.html"
    run_study(
        study,
        jobs=["report"],
        warehouse=results.warehouse.location,
        changes=[f"report.path={path}", "report.routes=A"],
    )
    text = path.read_text(encoding="utf-8")
    assert "failed on 2099-01-02" in text and "Zebulon" not in text and "Along route A" in text
    assert list(path.parent.iterdir()) == [path]


def test_an_unknown_route_is_refused_and_the_old_report_stays(run_study, study, results, page):
    path = Path(results.warehouse.location, "report.html")
    before = path.read_bytes()
    with pytest.raises(CrashlakeError, match="no screened route is called 'Q'"):
        run_study(study, jobs=["report"], warehouse=path.parent, changes=["report.routes=Q"])
    assert path.read_bytes() == before


def test_a_named_report_has_the_jobs_of_its_name_and_those_that_they_read(run_study, study, results, page):
    def titles(name):
        text = Path(results.warehouse.location, f"{name}_report.html").read_text(encoding="utf-8")
        return [title.text for title in BeautifulSoup(text, "html.parser").select("section h2")]

    again = open_results(load_study(study, warehouse=results.warehouse.location), results.spark)
    screening = again.log.published["main_screen_network"]
    again.log.record(
        replace(screening, job="other_screen_network", settings='{"name": "other"}', status=FAILED)
    )
    options = {"jobs": ["report"], "warehouse": results.warehouse.location}
    run_study(study, changes=["report.name=main"], **options)
    assert titles("main") == ["Roads (main)", "Data", "Locating crashes", "Provenance"]
    assert "other_screen_network" not in Path(options["warehouse"], "main_report.html").read_text("utf-8")
    with pytest.raises(CrashlakeError, match="Did you mean 'main'"):
        run_study(study, changes=["report.name=mian"], **options)


def test_a_warehouse_at_an_address_has_its_report_here_or_at_another_address(
    run_study, study, results, page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = {"jobs": ["report"], "warehouse": Path(results.warehouse.location).as_uri()}
    assert not run_study(study, **options).warehouse.is_folder
    assert "Roads (main)" in (tmp_path / "report.html").read_text(encoding="utf-8")

    address = "memory://bucket/reports/roads.html"
    elsewhere = run_study(study, changes=[f"report.path={address}"], **options)
    store = fsspec.filesystem("memory")
    assert store.find("bucket") == ["/bucket/reports/roads.html"] and b"Roads (main)" in store.cat(address)
    assert not report.is_outdated(ReportSettings(path=address), elsewhere)
    store.rm(address)
    assert report.is_outdated(ReportSettings(path=address), elsewhere)


def test_only_a_web_page_is_written_over(study):
    with pytest.raises(CrashlakeError, match=r"must end in \.html"):
        load_study(study, changes=["report.path=crashes.csv"])
