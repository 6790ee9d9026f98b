"""The agencies whose files can be simulated, and the demo that uses all of them."""

import tempfile
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.lake.session import start_session
from crashlake.sources.files import SIMULATION_NOTE

# Up to this size, drawing the rows takes less time than starting Spark and its workers.
_MOST_WITHOUT_SPARK = 100_000
DEMO_SIZES = {"kentucky": 8_000, "crss": 12_000, "fmcsa": 40_000}


def simulate(layout: str, folder: Path, size: int, seed: int = 0) -> None:
    """Write files of `size` crashes or inspections, and the planted truth in `folder/truth`."""
    if layout not in DEMO_SIZES:
        raise unknown_name("layout", layout, DEMO_SIZES, "simulate")
    note = folder / SIMULATION_NOTE
    label = f"Simulated by crashlake: {layout}, size {size}, seed {seed}. Nothing here is real.\n"
    if note.exists() and note.read_text() == label:
        return
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CrashlakeError(
            f"{folder} is not an empty folder. Choose a new one, so that nothing is overwritten."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        unfinished = Path(scratch, layout)
        unfinished.mkdir()
        spark = start_session() if size > _MOST_WITHOUT_SPARK else None
        import_module(f"crashlake.simulate.{layout}").write(spark, unfinished, size, seed)
        (unfinished / SIMULATION_NOTE).write_text(label)
        folder.mkdir(exist_ok=True)
        for entry in unfinished.iterdir():
            entry.rename(folder / entry.name)


def write_demo(folder: Path) -> Path:
    """Write the demo's data and, unless it is there already, its study file, whose path is returned."""
    for layout, size in DEMO_SIZES.items():
        simulate(layout, folder / "data" / layout, size)
    study = folder / "demo.yml"
    if not study.exists():
        study.write_bytes((files("crashlake.simulate") / "demo.yml").read_bytes())
    return study
