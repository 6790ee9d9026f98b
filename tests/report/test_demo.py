"""The demo's report in a browser, and the notebooks on the demo's warehouse."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow

SECTIONS = [
    "Roads",
    "Scenarios",
    "Injury",
    "What if",
    "Pedestrians",
    "Carriers",
    "Data",
    "Locating crashes",
    "Inspections",
    "Provenance",
]
CHARTS = {
    "Map of the top sites",
    "Does the model of typical crashes fit?",
    "Cluster profiles",
    "How many clusters?",
    "Per-cluster against pooled models",
    "Factors in all records",
    "The models compared",
    "Where the best model is right and wrong",
    "Can its probabilities be trusted?",
    "Telling words",
    "Scenarios ranked by deaths avoided",
    "Effect curves",
    "Bandwidths against their bounds",
    "How sure is a score?",
    "Back-test",
    "The score against SMS",
    "Item curves",
}
IS_DRAWN = """async (charts) => Promise.all(charts.map(async (chart) => {
    for (const image of chart.querySelectorAll("image")) {
        await Object.assign(new Image(), {src: image.href.baseVal}).decode();
    }
    const marks = chart.querySelectorAll("path, text").length;
    const box = chart.querySelector("svg").getBoundingClientRect();
    return [chart.ariaLabel, box.width > 300 && box.height > 80 && marks > 15];
}))"""


@pytest.fixture
def path(demo):
    return Path(demo.warehouse.location, "report.html")


def test_every_section_and_chart_is_drawn(path, visit):
    page = visit(path)
    assert page.locator("section h2").all_text_contents() == [f"{title} Simulated data" for title in SECTIONS]
    page.locator("details").evaluate_all("folds => folds.forEach((fold) => (fold.open = true))")
    charts = page.locator(".chart").evaluate_all(IS_DRAWN)
    assert {title for title, _ in charts} >= CHARTS and all(is_drawn for _, is_drawn in charts)
    assert not {"nan", "None", "<NA>", "inf"} & set(page.locator("main").inner_text().split())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert path.stat().st_size < 10_000_000


def test_the_carriers_can_be_sorted_and_searched(demo, path, visit):
    listing = visit(path).locator(".listing", has_text="Carriers to look at")
    numbers = listing.locator("td:nth-child(2)")
    ranked = numbers.all_text_contents()
    scores = demo.read("carrier_scores").where("dimension = 'overall'").orderBy("rank", "dot_number")
    assert ranked[:50] == [row.dot_number for row in scores.take(50)]

    listing.locator("th button", has_text="DOT number").click()
    assert numbers.all_text_contents() == sorted(ranked, key=int)
    wanted = max(ranked, key=int)
    listing.locator("input").fill(wanted)
    assert numbers.all_text_contents() == [wanted]


@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.py")), ids=lambda path: path.stem)
def test_a_notebook_runs(notebook, demo, tmp_path, monkeypatch, capsys):
    warehouse = Path(demo.warehouse.location)
    options = {"study": warehouse.parent / "demo.yml", "warehouse": warehouse, "figures": tmp_path}
    monkeypatch.setattr(
        sys, "argv", [str(notebook), *(f"--{name}={value}" for name, value in options.items())]
    )
    runpy.run_path(str(notebook))
    assert len(list(tmp_path.glob("*.png"))) >= 3 and "(no rows)" not in capsys.readouterr().out
