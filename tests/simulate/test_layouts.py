import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.simulate import kentucky, layouts


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", layouts.DEMO_SIZES)
def test_the_least_size_is_written_without_spark(layout, tmp_path, monkeypatch):
    monkeypatch.delattr(layouts, "start_session")
    layouts.simulate(layout, tmp_path / "files", 100, seed=1)
    assert any((tmp_path / "files/truth").iterdir())
    assert not list(tmp_path.rglob(".*"))


def test_only_the_same_simulation_may_be_asked_for_again(tmp_path):
    layouts.simulate("crss", tmp_path, 100)
    before = contents(tmp_path)
    layouts.simulate("crss", tmp_path, 100)
    with pytest.raises(CrashlakeError, match="not an empty folder"):
        layouts.simulate("crss", tmp_path, 100, seed=1)
    assert contents(tmp_path) == before


def test_the_files_are_the_same_with_and_without_spark(spark, tmp_path):
    size = kentucky.BLOCK_CRASHES + 3  # The second block lacks some years.
    kentucky.write(spark, tmp_path / "with", size, seed=2)
    kentucky.write(None, tmp_path / "without", size, seed=2)
    assert contents(tmp_path / "with") == contents(tmp_path / "without")
