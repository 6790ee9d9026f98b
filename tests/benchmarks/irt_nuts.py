"""The whole model, in both forms, beside NUTS on its NumPyro definition, on simulated carriers."""

import argparse

import numpy as np

from crashlake.carriers import CarrierIRT
from crashlake.simulate.fmcsa_world import Faults
from tests.benchmarks.harness import report, timed
from tests.carriers.simulated import simulate


def compare(counts, form, draws, **settings):
    ours, our_seconds = timed(lambda: CarrierIRT(form=form, **settings).fit(counts))
    nuts, peer_seconds = timed(
        lambda: CarrierIRT(form=form, inference="nuts", nuts_draws=draws, **settings).fit(counts)
    )
    correlations, sd_gaps = [], []
    for dimension in ours.scores_.dimensions:
        (mean, sd), (nuts_mean, nuts_sd) = ours.scores_.of(dimension), nuts.scores_.of(dimension)
        correlations.append(np.corrcoef(mean, nuts_mean)[0, 1])
        sd_gaps.append(np.abs(sd / nuts_sd - 1).mean())
        ratios = np.quantile(sd / nuts_sd, [0.05, 0.5, 0.95]).round(3)
        print(f"{form} {dimension}: correlation {correlations[-1]:.4f}, SD ratio (5%, 50%, 95%) {ratios}")
    print(nuts.estimate_.diagnostics, flush=True)
    return our_seconds, peer_seconds, min(correlations), max(sd_gaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--carriers", type=int, default=300)
    parser.add_argument("--inspections", type=int, default=3_000)
    parser.add_argument("--draws", type=int, default=1_000)
    parser.add_argument("--no-stop-effects", action="store_true", help="NUTS is then many times quicker")
    options = parser.parse_args()
    has_stops = not options.no_stop_effects
    counts = (
        simulate(options.carriers, options.inspections, Faults(stop_effects=has_stops), 0.02).window().counts
    )
    ours, peers, correlations, sd_gaps = np.transpose(
        [compare(counts, form, options.draws, stop_effects=has_stops) for form in ("one_factor", "basics")]
    )
    report(
        "irt-nuts",
        peer_seconds=peers.sum(),
        our_seconds=ours.sum(),
        agrees=correlations.min() >= 0.995 and sd_gaps.max() <= 0.05,
        lowest_correlation=correlations.min(),
        largest_mean_sd_gap=sd_gaps.max(),
    )


if __name__ == "__main__":
    main()
