"""Inference at scale: find the shared parameters with the scores integrated out, then score."""

from dataclasses import dataclass

import numpy as np

from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.irt.likelihood import Evaluation, Likelihood
from crashlake.carriers.irt.optimiser import Optimiser
from crashlake.carriers.irt.parameters import Structure
from crashlake.lake.errors import CrashlakeError

_PILOT_CARRIERS = 25_000
# The fit ends within so many standard errors of the mode. Those of a large study are so small
# that a larger share of one changes no score.
_LEAST_TOLERANCE, _MOST_TOLERANCE, _TOLERANCE_PER_CARRIER = 0.004, 0.4, 4e-6
# The more carriers, the less the items' uncertainty adds to a score's, and the fewer draws it needs.
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWN_CARRIERS = 4, 32, 200_000
_DRAW_SCALE = 0.5


@dataclass(frozen=True)
class Estimate:
    """The shared parameters, as flat vectors."""

    vector: np.ndarray
    standard_errors: np.ndarray
    deviations: np.ndarray
    """Draws from the posterior, less `vector`."""
    diagnostics: dict[str, float]


@dataclass(frozen=True)
class Scores:
    """Posterior mean and standard deviation, as carriers x `dimensions`."""

    dimensions: tuple[str, ...]
    mean: np.ndarray
    sd: np.ndarray

    def of(self, dimension: str) -> tuple[np.ndarray, np.ndarray]:
        column = self.dimensions.index(dimension)
        return self.mean[:, column], self.sd[:, column]


class Marginal:
    """Fits and scores one set of carriers. Those with identical counts share a row."""

    def __init__(self, structure: Structure, counts: Counts):
        self._structure, self._counts = structure, counts
        first, self._place = counts.patterns()
        self.likelihood = Likelihood(structure, counts[first], np.bincount(self._place))

    def fit(self, start: np.ndarray, is_warm: bool) -> Estimate:
        settings, carriers = self._structure.settings, len(self._counts)
        if not is_warm and len(self.likelihood.weights) > 2 * _PILOT_CARRIERS:
            sample = self._counts[np.arange(0, carriers, carriers // _PILOT_CARRIERS)]
            pilot = Optimiser(Likelihood(self._structure, sample, np.ones(len(sample))))
            start = pilot.maximise(start, 2.0, settings.max_iterations).point.vector

        tolerance = np.clip(_TOLERANCE_PER_CARRIER * carriers, _LEAST_TOLERANCE, _MOST_TOLERANCE)
        mode = Optimiser(self.likelihood).maximise(start, tolerance, settings.max_iterations)
        if not mode.distance <= tolerance:
            raise CrashlakeError(
                f"The IRT fit did not converge: after {mode.iterations} steps it is still "
                f"{mode.distance:.2g} standard errors from the optimum. Raise "
                "`model.max_iterations`, or simplify the model with `model.form: one_factor`."
            )
        draws = int(np.clip(_DRAWN_CARRIERS // carriers, _FEWEST_DRAWS, _MOST_DRAWS))
        return Estimate(
            mode.point.vector,
            mode.uncertainty.standard_errors(),
            mode.uncertainty.draws(draws, settings.seed),
            {
                "iterations": mode.iterations,
                "distance_to_optimum_se": mode.distance,
                "log_likelihood": mode.point.evaluation.log_likelihood,
                "distinct_patterns": len(self.likelihood.weights),
            },
        )

    def score(self, vector: np.ndarray, deviations: np.ndarray) -> tuple[Scores, Evaluation]:
        """Score at `vector`, widening each posterior by how far `deviations` move its mean."""
        at_mode = self.likelihood(vector)
        variance = at_mode.theta_variance.copy()
        for deviation in deviations:
            moved = self.likelihood.theta_mean(vector + _DRAW_SCALE * deviation)
            variance += ((moved - at_mode.theta_mean) / _DRAW_SCALE) ** 2 / len(deviations)
        mean, sd = at_mode.theta_mean[self._place], np.sqrt(variance)[self._place]
        return Scores(self._structure.dimensions, mean, sd), at_mode


def starting_values(structure: Structure, counts: Counts) -> np.ndarray:
    """The prior means, with intercepts and regressions set from plain rates."""
    start = {name: prior.mean for name, prior in structure.priors.items()}
    cited, ordered = counts.cited.sum(axis=0), counts.out_of_service.sum(axis=0)
    eligible = counts.eligible.sum(axis=0, dtype=float)[structure.item_basic]
    start["intercept"] = np.log((cited + 0.5) / (np.maximum(eligible - cited, 0) + 0.5))
    start["oos_intercept"] = np.log((ordered + 0.5) / (cited - ordered + 1.5))[structure.oos_items]
    start["inspection_slope"] = start["inspection_slope"] + 0.1
    if structure.inspection_traits and (events := counts.inspections):
        log_rates = np.log(events.observed / events.years)
        start["inspection_traits"] = np.linalg.lstsq(events.traits, log_rates, rcond=1e-6)[0]
    if structure.crash_traits and (events := counts.crashes):
        exposure = events.years * np.exp(events.traits[:, -1]).sum()
        start["crash_traits"] = np.zeros(structure.crash_traits)
        start["crash_traits"][[0, -1]] = np.log((events.observed.sum() + 0.5) / exposure), 1
    return structure.pack(start)
