"""Cross-validated bandwidths of the conditional density, against R's np with as many starts."""

from crashlake.nonparametric import KernelDensityClassifier
from tests.benchmarks.harness import timed
from tests.benchmarks.pedestrian_sample import options, report_against_np, run_np, sample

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
    report_against_np("kernel", X, model, seconds, peer, at_peer, data=origin)


if __name__ == "__main__":
    main()
