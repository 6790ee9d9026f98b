"""A continuation-ratio logit: at each class, the odds that an injury is worse still.

A column's coefficients at the several stages share a mean, so deaths, which are few, borrow from
injuries, and depart from them only as far as the data insists.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, cholesky, lapack
from scipy.sparse import bmat, csr_matrix, diags
from scipy.special import expit

from crashlake.injury.training import Labels
from crashlake.injury.whatif.survey import Survey
from crashlake.lake.errors import CrashlakeError
from crashlake.learning.encoding import Floats

_MAX_STEPS = 50
_TOLERANCE = 1e-4
# With fewer columns, a new Hessian costs less than the extra steps that an old one takes.
_MIN_REUSE_WIDTH = 200


def class_probabilities(logits: Floats) -> Floats:
    worse = expit(logits)
    reached = np.column_stack([np.ones(len(worse)), worse.cumprod(axis=1)])
    return reached * np.column_stack([1 - worse, np.ones(len(worse))])


def class_slopes(logits: Floats) -> Floats:
    """The derivative of each class's probability (last axis) in each stage's logit."""
    stages = logits.shape[1]
    worse = expit(logits)[:, :, None]
    passed, stopped = np.triu(np.ones((stages, stages + 1)), 1), np.eye(stages, stages + 1)
    return class_probabilities(logits)[:, None, :] * (passed * (1 - worse) - stopped * worse)


@dataclass(frozen=True)
class Outcomes:
    """Labelled people, worst injuries first, so that those who reach a stage are a leading slice."""

    labels: Labels
    weights: Floats
    units: Labels
    survey: Survey
    stages: int

    def at(self, stage: int) -> tuple[Labels, Floats]:
        """Whether each person who reaches a stage passes it, and weights that sum to the effective size."""
        count = np.count_nonzero(self.labels >= stage)
        weights = self.weights[:count]
        return self.labels[:count] > stage, weights * weights.sum() / (weights @ weights or 1)

    def score_deviations(self, matrix: NDArray[np.float32], residuals: list[NDArray[np.float32]]) -> Floats:
        """How the likelihood's gradient moves when each sampling unit is left out."""
        scores = [
            self.survey.totals(self.units[: len(part)], part, matrix[: len(part)]) for part in residuals
        ]
        return self.survey.deviations(np.hstack(scores))


@dataclass(frozen=True)
class Curvature:
    """The Hessian, inverted by Woodbury's identity, as only the shared means tie the stages together.

    On wide tables that takes a fifth of the time of factoring it whole.
    """

    stage_inverses: Floats
    coupling: tuple[Floats, bool]

    @classmethod
    def of(cls, informations: Iterable[NDArray[np.float32]], priors: Floats) -> "Curvature":
        shared, own = (priors**2).T
        inverses = np.stack([_inverse(information + np.diag(1 / own)) for information in informations])
        coupling = np.diag(own * (len(inverses) + own / shared)) - inverses.sum(axis=0)
        return cls(inverses, cho_factor(coupling, check_finite=False))

    def solve(self, columns: Floats) -> Floats:
        apart = self.stage_inverses @ columns.reshape(*self.stage_inverses.shape[:2], -1)
        together = cho_solve(self.coupling, apart.sum(axis=0), check_finite=False)
        return (apart + self.stage_inverses @ together).reshape(columns.shape)


def _inverse(positive_definite: Floats) -> Floats:
    upper, _ = lapack.dpotri(cholesky(positive_definite, check_finite=False))
    return upper + np.triu(upper, 1).T


@dataclass(frozen=True)
class StageFit:
    coefficients: Floats
    """By stage and column."""
    curvature: Curvature
    score_deviations: Floats
    penalty: csr_matrix

    def covariance(self, gradient: Floats) -> Floats:
        """Of some sums, given a column of derivatives in the flattened coefficients for each."""
        pull = self.curvature.solve(gradient)
        deviations = self.score_deviations @ pull
        # The penalty stands for what shrinkage may hide, and keeps an interval wide where data is thin.
        return deviations.T @ deviations + pull.T @ (self.penalty @ pull)

    def without(self, columns: Labels) -> Floats:
        """Roughly the coefficients of a fit that holds some columns' at zero, so that others stand in."""
        if not len(columns):
            return self.coefficients
        stages, width = self.coefficients.shape
        flat, dropped = self.coefficients.ravel(), (np.arange(stages)[:, None] * width + columns).ravel()
        pull = self.curvature.solve(np.equal.outer(np.arange(len(flat)), dropped).astype(float))
        return (flat - pull @ np.linalg.solve(pull[dropped], flat[dropped])).reshape(stages, width)


def fit_stages(
    matrix: NDArray[np.float32],
    outcomes: Outcomes,
    priors: Floats,
    start: Floats | None = None,
) -> StageFit:
    """Penalised likelihood by Newton's method.

    `priors` has two standard deviations for each column: of its mean coefficient, and of a stage's
    departure from that.
    """
    stages, width = outcomes.stages, matrix.shape[1]
    penalty = _penalty(priors, stages)
    data = [(matrix[: len(passes)], passes, weights) for passes, weights in map(outcomes.at, range(stages))]

    def objective(flat: Floats) -> tuple[float, list[Floats]]:
        logits = [
            (rows @ part.astype(np.float32)).astype(float)
            for (rows, *_), part in zip(data, flat.reshape(stages, -1), strict=True)
        ]
        losses = (
            w @ np.logaddexp(0, np.where(passes, -z, z))
            for (_, passes, w), z in zip(data, logits, strict=True)
        )
        return float(sum(losses) + flat @ (penalty @ flat) / 2), list(map(expit, logits))

    def slope(flat: Floats, chances: list[Floats]) -> tuple[Floats, list[NDArray[np.float32]]]:
        residuals = [
            (w * (passes - p)).astype(np.float32) for (_, passes, w), p in zip(data, chances, strict=True)
        ]
        return np.concatenate([part @ matrix[: len(part)] for part in residuals]) - penalty @ flat, residuals

    flat = np.zeros(stages * width) if start is None else start.ravel()
    loss, chances = objective(flat)
    gradient, residuals = slope(flat, chances)
    for _ in range(_MAX_STEPS):
        informations = (_information(rows, w, p) for (rows, _, w), p in zip(data, chances, strict=True))
        curvature = Curvature.of(informations, priors)
        step, tolerance = curvature.solve(gradient), _TOLERANCE * (1 + loss / 1000)
        if (gain := float(gradient @ step)) < tolerance:
            deviations = outcomes.score_deviations(matrix, residuals)
            return StageFit((flat + step).reshape(stages, width), curvature, deviations, penalty)
        # A wide Hessian is most of a step's cost, so it serves while what is left to gain keeps halving.
        last_gain = np.inf
        while tolerance <= gain < last_gain / 2:
            while (trial := objective(flat + step))[0] > loss and np.abs(step).max() > 1e-8:
                step /= 2
            flat, (loss, chances) = flat + step, trial
            gradient, residuals = slope(flat, chances)
            if width < _MIN_REUSE_WIDTH:
                break
            step = curvature.solve(gradient)
            last_gain, gain = gain, float(gradient @ step)
    raise CrashlakeError(
        "The what-if model did not converge. Look for features or weights with extreme values."
    )


def _information(rows: NDArray[np.float32], weights: Floats, chances: Floats) -> NDArray[np.float32]:
    scaled = rows * np.sqrt(weights * chances * (1 - chances)).astype(np.float32)[:, None]
    return scaled.T @ scaled


def _penalty(priors: Floats, stages: int) -> csr_matrix:
    shared, own = (priors**2).T[:, :, None, None]
    precisions = np.linalg.inv(shared * np.ones((stages, stages)) + own * np.eye(stages))
    return bmat([list(map(diags, by_stage)) for by_stage in precisions.transpose(1, 2, 0)], "csr")
