import subprocess
import sys

import pytest

from crashlake.cli import main
from crashlake.study import load_study

CRASHES = (
    "Report No,Hwy,Log Mile,Crash Date,Severity,Driver Name,Persons Injured,Wet Road,Zone\n"
    "A-1,007,1.25,3/14/2021,2,Ann Lee,1,Y,01\nA-2,007,2.5,4/2/2021,Fatal,Bo Ray,0,N,02\n"
)
ROADS = "Route ID,From MP,To MP,AADT,Posted Speed\n007,0,3,5200,55\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "collisions [final].csv").write_text(CRASHES)
    (tmp_path / "inventory.csv").write_text(ROADS)
    return tmp_path


def test_init_drafts_a_study_that_check_accepts_once_the_codes_are_filled_in(folder, capsys):
    main(["init", "collisions [final].csv", "inventory.csv"])
    with pytest.raises(SystemExit):
        main(["check", "study.yml"])
    assert "K, A, B, C or O, not '?'" in capsys.readouterr().err

    (folder / "study.yml").write_text((folder / "study.yml").read_text().replace("'?', Fatal", "A, Fatal"))
    main(["check", "study.yml"])
    assert "inventory.csv: inventory, 1 rows tried" in capsys.readouterr().out
    study = load_study("study.yml")
    crashes = study.sources[0].mappings()["crashes"].columns
    assert {name: column.type for name, column in crashes.items() if not column.sql} == {
        "crash_id": "id",
        "route_id": "id",
        "milepoint": "number",
        "crash_date": "date",
        "severity": "text",
        "persons_injured": "number",
        "wet_road": "bool",
        "zone": "text",
    }
    assert crashes["persons_injured"].outcome
    assert study.locate
    assert study.screen_network


def test_init_knows_a_built_in_format_and_never_overwrites(folder):
    (folder / "wa06curv.csv").write_text("curv_inv,dir_curv,begmp,deg_curv\n900,L,0.5,4\n")
    main(["init", "wa06curv.csv"])
    assert load_study("study.yml").sources[0].format == "hsis"
    with pytest.raises(SystemExit):
        main(["init", "inventory.csv"])


def test_check_needs_neither_spark_nor_the_model_libraries(folder):
    main(["init", "inventory.csv"])
    program = (
        "import sys; from crashlake.cli import main; main(['check', 'study.yml']); "
        "print(sorted({'pyspark', 'jax', 'xgboost', 'sklearn', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "[]"
