"""Cross-validated bandwidths of the conditional density, against R's np with as many starts."""

import numpy as np

from crashlake.nonparametric import KernelDensityClassifier
from tests.benchmarks.harness import report, timed
from tests.benchmarks.pedestrian_sample import options, run_np, sample

NP_METHODS = {"likelihood": "cv.ml", "least_squares": "cv.ls"}


def main():
    parser = options(__doc__)
    parser.add_argument("--criterion", choices=NP_METHODS, default="likelihood")
    given = parser.parse_args()
    X, y, origin = sample(given.data, given.rows)

    model = KernelDensityClassifier(criterion=given.criterion, n_init=given.starts)
    _, seconds = timed(lambda: model.fit(X, y))
    peer = run_np("kernel.R", X, y, method=NP_METHODS[given.criterion], starts=given.starts)

    at_peer = KernelDensityClassifier(
        criterion=given.criterion,
        bandwidths=peer["bandwidths"],
        outcome_bandwidth=peer["outcome_bandwidth"],
    ).fit(X, y)
    gap = float(np.abs(at_peer.predict_proba(X)[:, 1] - peer["probabilities"]).max())
    is_same_objective = abs(at_peer.loss_ - peer["loss"]) < 1e-8
    report(
        "kernel",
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
    )


if __name__ == "__main__":
    main()
