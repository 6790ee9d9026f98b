import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.study import load_study
from tests.conftest import ROOT

SOURCE = "sources:\n  - format: hsis\n    files: a\n"


def load(folder, text, *changes):
    (folder / "study.yml").write_text(text)
    return load_study(folder / "study.yml", changes=changes)


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.yml")), ids=lambda path: path.name)
def test_shipped_studies_are_valid(path):
    assert len(list(load_study(path).sections())) > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE + "lcate:\n", r"line 4 \(lcate\): unknown key 'lcate'. Did you mean 'locate'"),
        (SOURCE + "locate:\n  nme: a\n", r"line 5 \(locate.nme\): unknown key 'nme'. Did you mean 'name'"),
        (
            SOURCE.replace("hsis", "hsiss"),
            r"line 2 \(sources.0\).*unknown format 'hsiss'. Did you mean 'hsis'",
        ),
        (SOURCE + "    date_order: dayfirst\n", "line 4.*Did you mean 'day_first'"),
        (SOURCE + "    files: b\n", "line 4.*duplicate key"),
        (SOURCE + "locate: [{}, {}]\n", "its own `name`"),
        ("sources:\n  - {files: a, tables: {crashs: {columns: {crash_id: a}}}}", "Did you mean 'crashes'"),
        (
            "sources:\n  - {files: a, tables: {crashes: {columns: {crashid: a}}}}",
            "needs a column named 'crash_id'.*'crashid'",
        ),
        ("title: [", "not valid YAML"),
        ("title: x", "'sources' is required"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(CrashlakeError, match=message):
        load(tmp_path, text)


def test_set_reaches_into_lists_and_adds_sections(tmp_path):
    study = load(tmp_path, SOURCE, "sources.0.files=[b, c]", "locate.name=second")
    assert (study.sources[0].files, study.locate[0].name) == (("b", "c"), "second")


def test_a_misspelt_job_gets_the_nearest_name(tmp_path):
    with pytest.raises(CrashlakeError, match="unknown job 'clusterboost'. Did you mean 'cluster_boost'"):
        load(tmp_path, SOURCE).sections(["clusterboost"])


def test_a_port_and_a_users_folder_are_not_taken_for_a_password(tmp_path):
    address = "hdfs://store:8020/user/analyst@agency/data"
    assert load(tmp_path, SOURCE, f"data={address}").data == address
