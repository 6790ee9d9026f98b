"""The manual is true: its pages are current, its links lead somewhere, and its examples run."""

import re
import shlex
import shutil

import pytest

from crashlake.cli import main
from crashlake.lake.yaml_file import parse_yaml
from crashlake.study import Study, load_study
from tests.conftest import ROOT
from tests.reference_pages import PAGES

DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in DOCS if blocks(page, language)], ids=lambda page: page.stem
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_generated_pages_are_current(page):
    assert page.read_text() == PAGES[page](), "Run `make docs`."


def test_links_lead_to_files():
    links = [
        (page, link) for page in DOCS for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pages_with("yaml")
def test_study_snippets_are_valid(page):
    for block in blocks(page, "yaml"):
        snippet = parse_yaml(block, page.name)
        assert Study.model_validate(
            {"sources": {"format": "hsis", "files": "*"}, **snippet}
        ).model_fields_set >= set(snippet)


@pytest.mark.slow
def test_the_tutorial_ends_in_a_report(spark, tmp_path, monkeypatch, capsys):
    page = ROOT / "docs" / "tutorial.md"
    monkeypatch.chdir(shutil.copytree(ROOT / "docs" / "example", tmp_path / "example"))
    for line in "".join(blocks(page, "sh")).splitlines():
        main(shlex.split(line)[1:])
    assert (
        load_study("study.yml").sources
        == Study.model_validate(parse_yaml(blocks(page, "yaml")[0], "")).sources
    )
    assert re.search(r"Located ([\d,]+) of \1 crashes", capsys.readouterr().out)
    assert "SR 48" in (tmp_path / "example/warehouse/report.html").read_text()
    assert (tmp_path / "example/sites.xlsx").exists()


@pytest.fixture(scope="module")
def given(demo):
    """What the Python examples suppose that the reader already has."""
    from crashlake.injury import InjurySettings
    from crashlake.lake.rows import select_rows
    from crashlake.roads import Network

    people = demo.read("persons").select(
        *(
            "crash_id",
            "vehicle_number",
            "person_number",
            "severity",
            "narrative",
            "age_years",
            "is_belted",
            "is_ejected",
        )
    )
    people = people.join(
        demo.read("located_crashes").select("crash_id", "speed_limit_mph"), "crash_id", "left"
    )
    injured = people.where("severity != 'O'").toPandas()
    return {
        "results": demo,
        "layers": demo.read("road_layers"),
        "network": Network(demo.read("road_layers")),
        "located": demo.read("located_crashes"),
        "crashes": demo.read("located_crashes").select(
            "crash_id", "route_id", "milepoint", "light", "speed_limit_mph"
        ),
        "crashes_in_pandas": demo.read("located_crashes").select("light", "speed_limit_mph").toPandas(),
        "new_crashes": select_rows(
            demo.read, load_study(ROOT / "conf/demo.yml").cluster_boost[0].rows, "trucks"
        ),
        "people": people,
        "new_people": select_rows(demo.read, InjurySettings().rows_from(demo.has), "people"),
        "X": injured[["age_years", "is_belted", "speed_limit_mph", "narrative"]],
        "y": injured["severity"],
        "crash_ids": injured["crash_id"],
    }


@pytest.mark.slow
@pages_with("python")
def test_python_examples_run(page, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = given | {"pipeline_folder": str(tmp_path / "pipeline")}
    for block in blocks(page, "python"):
        exec(block, names)
    assert set(names) > {*given, "pipeline_folder", "__builtins__"}
