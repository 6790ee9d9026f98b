"""What the kernel benchmarks share: a sample of the paper's size, a way to run R's np, and the verdict."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.harness import report
from tests.nonparametric.samples import pedestrians

REAL_PEDESTRIANS = Path(__file__).parents[3] / "shared/data/crss_pedestrians"


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=711)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--data", type=Path, default=REAL_PEDESTRIANS)
    return parser


def sample(folder, rows):
    """Features, outcome and their origin: real CRSS pedestrians, or without them simulated ones."""
    if not folder.exists():
        X, y = pedestrians(rows)
        return X.assign(light=X.light == "dark", sex=X.sex == "male"), y, "simulated"
    crashes = pd.read_parquet(folder / "accident.parquet")
    people = pd.read_parquet(folder / "person.parquet").query(
        "PER_TYP == 5 and INJ_SEV <= 4 and AGE < 998 and SEX <= 2"
    )
    drawn = people.sample(rows, random_state=0).merge(crashes, on="CASENUM", suffixes=("_", ""))
    X = pd.DataFrame(
        {
            "age": drawn.AGE.astype(float),
            "is_male": drawn.SEX == 1,
            "is_drinking": drawn.DRINKING == 1,
            "is_drugged": drawn.DRUGS == 1,
            "is_dark": drawn.LGT_COND.isin([2, 3, 6]),
            "is_clear": drawn.WEATHER == 1,
            "is_rural": drawn.URBANICITY == 2,
            "is_intersection": drawn.LOCATION.isin([1, 2, 3, 9]),
        }
    )
    return X, drawn.INJ_SEV.isin([3, 4]).to_numpy(int), "real"


def run_np(script, X, y, **arguments):
    """Runs an R script beside this file on a JSON request, and returns its JSON answer."""
    request = {"x": X.to_dict("list"), "y": y.tolist(), **arguments}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "request.json"
        path.write_text(json.dumps(request))
        command = ["Rscript", Path(__file__).with_name(script), path]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def report_against_np(case, X, ours, seconds, peer, at_peer, **more):
    """We agree if `at_peer`, our model at np's optimum, is np's model, and `ours` is no worse than it."""
    gap = float(np.abs(at_peer.predict_proba(X)[:, 1] - peer["probabilities"]).max())
    is_same_objective = abs(at_peer.loss_ - peer["loss"]) < 1e-8
    report(
        case,
        peer_seconds=peer["seconds"],
        our_seconds=seconds,
        agrees=gap < 1e-8 and is_same_objective and ours.loss_ <= peer["loss"] + 1e-9,
        peer=f"np {peer['version']}",
        peer_cpu_seconds=peer["cpu_seconds"],
        rows=len(X),
        starts=ours.n_init,
        our_loss=ours.loss_,
        peer_loss=peer["loss"],
        largest_probability_gap=gap,
        **more,
    )
