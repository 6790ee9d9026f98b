"""Klein-Spady coefficients and bandwidth, against R's np with as many starts."""

import numpy as np

from crashlake.nonparametric import KleinSpadyClassifier
from tests.benchmarks.harness import report, timed
from tests.benchmarks.pedestrian_sample import options, run_np, sample


def main():
    given = options(__doc__).parse_args()
    X, y, origin = sample(given.data, given.rows)

    # Loads the compiled kernel sums. Loading np is not timed either.
    _, load_seconds = timed(lambda: KleinSpadyClassifier(n_init=1).fit(X, y))
    model = KleinSpadyClassifier(n_init=given.starts)
    _, seconds = timed(lambda: model.fit(X, y))
    peer = run_np("single_index.R", X, y, starts=given.starts)

    at_peer = KleinSpadyClassifier(coefficients=peer["coefficients"], bandwidth=peer["bandwidth"])
    at_peer.fit(X, y)
    gap = float(np.abs(at_peer.predict_proba(X)[:, 1] - peer["probabilities"]).max())
    is_same_objective = abs(at_peer.loss_ - peer["loss"]) < 1e-8
    report(
        "single-index",
        peer_seconds=peer["seconds"],
        our_seconds=seconds,
        agrees=bool(gap < 1e-8 and is_same_objective and model.loss_ <= peer["loss"] + 1e-9),
        peer=f"np {peer['version']}",
        peer_cpu_seconds=peer["cpu_seconds"],
        data=origin,
        rows=given.rows,
        starts=given.starts,
        our_loss=model.loss_,
        peer_loss=peer["loss"],
        largest_probability_gap=gap,
        first_use_seconds=load_seconds,
    )


if __name__ == "__main__":
    main()
