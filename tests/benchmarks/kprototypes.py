"""k-prototypes on 9,534 crashes by 22 features, beside kmodes and R's clustMixType.

All three get the same standardised table, gamma, k and number of starts. Each one's labels are
costed by the same function here. Ours is timed after one small fit has loaded its compiled loops;
the peers' start-up is not timed either.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from kmodes.kprototypes import KPrototypes as PeerKPrototypes

from crashlake.clusters import KPrototypes
from crashlake.simulate.crss_trucks import draw_trucks
from tests.benchmarks.harness import report, timed

NUMERIC = ["VE_FORMS", "NUMOCCS", "VSPD_LIM"]
CATEGORICAL = [
    *("CARGO_BT", "GVWR", "TOW_VEH", "HAZ_INV", "SPEEDREL", "VTRAFWAY", "VALIGN", "VPROFILE", "VTRAFCON"),
    *("INT_HWY", "URBANICITY", "P_CRASH1", "MAN_COLL", "M_HARM", "DAY_WEEK", "HOUR", "VSURCOND"),
    *("LGT_COND", "WEATHER"),
]
R_SCRIPT = """
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
suppressMessages(library(clustMixType))
set.seed(0)
seconds <- system.time(fit <- kproto(rows, as.integer(arguments[2]), lambda = as.numeric(arguments[3]),
    nstart = as.integer(arguments[4]), keep.data = FALSE, verbose = FALSE))[["elapsed"]]
cat(seconds, fit$cluster)
"""


def features(crashes):
    """Codes as text, with the hour and the day grouped, and numbers in standard deviations."""
    grouped = crashes.assign(
        HOUR=np.digitize(crashes["HOUR"], [6, 11, 17, 20, 24]), DAY_WEEK=crashes["DAY_WEEK"].isin([1, 7])
    )
    numbers = crashes[NUMERIC]
    return ((numbers - numbers.mean()) / numbers.std(ddof=0)).join("code " + grouped[CATEGORICAL].astype(str))


def real_crashes(folder, size):
    """GES 2013 has too few trucks, so any first vehicle counts. LAND_USE stands in for URBANICITY."""
    accidents, vehicles = (
        pd.read_csv(folder / f"{n}.csv.gz", low_memory=False) for n in ("accident", "vehicle")
    )
    crashes = accidents.merge(vehicles.query("VEH_NO == 1"), on="CASENUM", suffixes=("", "_vehicle"))
    known = crashes.query("NUMOCCS < 98 and VSPD_LIM < 98").rename(columns={"LAND_USE": "URBANICITY"})
    known = known[NUMERIC + CATEGORICAL].dropna()
    return known.sample(size, random_state=0)


def cost(rows, labels, gamma):
    total = 0.0
    for _, part in rows.groupby(np.asarray(labels)):
        total += ((part[NUMERIC] - part[NUMERIC].mean()) ** 2).to_numpy().sum()
        total += gamma * sum(len(part) - part[name].value_counts().max() for name in CATEGORICAL)
    return float(total)


def run_kmodes(rows, clusters, gamma, starts):
    peer = PeerKPrototypes(clusters, gamma=gamma, n_init=starts, random_state=0, n_jobs=-1)
    return timed(lambda: peer.fit(rows, categorical=list(range(len(NUMERIC), rows.shape[1]))).labels_)


def run_clustmixtype(rows, clusters, gamma, starts):
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "rows.csv"), Path(folder, "peer.R")
        rows.to_csv(table, index=False)
        script.write_text(R_SCRIPT)
        command = ["Rscript", *map(str, (script, table, clusters, gamma, starts))]
        seconds, *labels = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return labels, float(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=9_534)
    parser.add_argument("--clusters", type=int, default=3)
    parser.add_argument("--starts", type=int, default=10)
    parser.add_argument("--ges", type=Path, help="a folder of GES files; without it, simulated trucks")
    options = parser.parse_args()
    if options.ges:
        rows = features(real_crashes(options.ges, options.rows))
    else:
        rows = features(draw_trucks(np.random.default_rng(0), options.rows))

    _, warm_up_seconds = timed(lambda: KPrototypes(2, n_init=1).fit(rows.head(50)))
    model, our_seconds = timed(lambda: KPrototypes(options.clusters, n_init=options.starts).fit(rows))
    gamma = model.gamma_[CATEGORICAL[0]]
    costs, seconds = {"our_cost": cost(rows, model.labels_, gamma)}, {}
    for name, run in (("kmodes", run_kmodes), ("clustmixtype", run_clustmixtype)):
        labels, seconds[f"{name}_seconds"] = run(rows, options.clusters, gamma, options.starts)
        costs[f"{name}_cost"] = cost(rows, labels, gamma)
    report(
        "kprototypes",
        peer_seconds=min(seconds.values()),
        our_seconds=our_seconds,
        agrees=costs["our_cost"] <= min(costs.values()) * (1 + 1e-9),
        data="real" if options.ges else "simulated",
        warm_up_seconds=warm_up_seconds,
        **seconds,
        **costs,
    )


if __name__ == "__main__":
    main()
