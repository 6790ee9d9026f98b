"""Klein-Spady coefficients and bandwidth, against R's np with as many starts."""

from crashlake.nonparametric import KleinSpadyClassifier
from tests.benchmarks.harness import timed
from tests.benchmarks.pedestrian_sample import options, report_against_np, run_np, sample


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
    report_against_np(
        "single-index", X, model, seconds, peer, at_peer, data=origin, first_use_seconds=load_seconds
    )


if __name__ == "__main__":
    main()
