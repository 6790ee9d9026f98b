"""Find the posterior mode of the shared parameters.

This is limited-memory BFGS. SciPy's cannot start from a given covariance, and its line search
needs values more exact than a quadrature summed over a million carriers gives.
"""

from dataclasses import dataclass

import numpy as np

from crashlake.carriers.irt.likelihood import Evaluation, Likelihood
from crashlake.carriers.irt.uncertainty import Uncertainty, prior_precision

_LONGEST_STEP = 1.5
_HALVINGS = 8
_MEMORY = 40
# After a step this long in any parameter, the curvature is measured again; after one this long,
# what earlier steps showed of it is forgotten too.
_RESTEER_STEP, _FORGET_STEP = 0.2, 0.5
_RESTEER_EVERY = 12

_Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Point:
    vector: np.ndarray
    evaluation: Evaluation
    log_posterior: float
    gradient: np.ndarray


@dataclass(frozen=True)
class Mode:
    point: Point
    uncertainty: Uncertainty
    iterations: int
    distance: float
    """The step still to go, in standard errors."""


class Optimiser:
    def __init__(self, likelihood: Likelihood):
        self._likelihood = likelihood
        structure = likelihood.structure
        self._precision = prior_precision(structure)
        self._prior_mean = structure.pack({name: p.mean for name, p in structure.priors.items()})

    def maximise(self, start: np.ndarray, tolerance: float, max_iterations: int) -> Mode:
        """Climb until the step still to go is within `tolerance` standard errors."""
        point = self._point(start)
        uncertainty = self._uncertainty(point)
        pairs: list[_Pair] = []
        iteration = 0
        while True:
            step = _newton_step(point.gradient, pairs, uncertainty)
            distance = float(np.sqrt(abs(step @ point.gradient)))
            if not distance > tolerance or iteration == max_iterations:
                return Mode(point, self._uncertainty(point), iteration, distance)
            iteration += 1
            reached = self._advance(point, step)
            moved, bent = reached.vector - point.vector, point.gradient - reached.gradient
            longest = np.abs(moved).max()
            pairs = [*pairs, (moved, bent)][-_MEMORY:] if moved @ bent > 0 and longest < _FORGET_STEP else []
            point = reached
            if longest > _RESTEER_STEP or iteration % _RESTEER_EVERY == 0:
                uncertainty = self._uncertainty(point)

    def _point(self, vector: np.ndarray) -> Point:
        evaluation = self._likelihood(vector)
        pull = self._precision @ (self._prior_mean - vector)
        value = evaluation.log_likelihood - pull @ (self._prior_mean - vector) / 2
        gradient = self._likelihood.structure.pack(evaluation.derivatives.gradient) + pull
        return Point(vector, evaluation, float(value), gradient)

    def _uncertainty(self, point: Point) -> Uncertainty:
        return Uncertainty.at(self._likelihood, point.evaluation, self._precision)

    def _advance(self, point: Point, step: np.ndarray) -> Point:
        # Clipping the few rare items that want to go far lets the others take their whole step.
        clipped = np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        scaled = step * min(1, _LONGEST_STEP / np.abs(step).max())
        step = max(clipped, scaled, key=lambda candidate: candidate @ point.gradient)
        noise = 1e-5 * abs(point.log_posterior)
        for _ in range(_HALVINGS):
            reached = self._point(point.vector + step)
            gain = reached.log_posterior - point.log_posterior
            # Where the gain is lost in the quadrature's error, the slopes at both ends decide.
            if abs(gain) < noise:
                gain = (point.gradient + reached.gradient) @ step
            if gain > 0:
                break
            step = step / 2.5
        return reached


def _newton_step(gradient: np.ndarray, pairs: list[_Pair], start: Uncertainty) -> np.ndarray:
    """The gradient times the covariance that BFGS builds on `start` from past steps."""
    shares = []
    for moved, bent in reversed(pairs):
        shares.append(moved @ gradient / (moved @ bent))
        gradient = gradient - shares[-1] * bent
    step = start.times(gradient)
    for (moved, bent), share in zip(pairs, reversed(shares), strict=True):
        step = step + (share - bent @ step / (moved @ bent)) * moved
    return step
