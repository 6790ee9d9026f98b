"""The log-likelihood of each kind of observation as a curve over the score, with derivatives.

`derivatives` takes the observations spread over the grid by their carriers' posteriors. It adds
to the gradient, and to the information that the parameters would have if scores were known.
"""

from dataclasses import dataclass

import numpy as np

from crashlake.carriers.irt.counts import StopKinds
from crashlake.carriers.irt.parameters import STOP_POINTS, Parameters, Structure
from crashlake.carriers.irt.propagation import GRID, KNOTS

_SHIFT_NODES = 20
_POWERS = GRID[:, None] ** np.arange(3)


@dataclass
class Derivatives:
    """Sums over all observations, by name of parameter."""

    gradient: Parameters
    information: Parameters
    cross_information: np.ndarray
    """Between each item's intercept and its log discrimination."""
    oos_cross_information: np.ndarray
    """Between each item's out-of-service intercept and its BASIC's slope."""
    observed: np.ndarray
    """Items x grid: citations, spread by the posteriors."""
    expected: np.ndarray

    @classmethod
    def zeros(cls, structure: Structure) -> "Derivatives":
        gradient, information = (structure.unpack(structure.pack({})) for _ in range(2))
        items = len(structure.items)
        crosses = np.zeros(items), np.zeros(len(structure.oos_items))
        return cls(gradient, information, *crosses, *np.zeros((2, items, KNOTS)))


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _logistic(x: np.ndarray) -> np.ndarray:
    return np.exp(-_softplus(-x))


def _interpolation(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few nodes, and the matrix that carries a smooth function from them to all `shifts`."""
    if shifts.size <= _SHIFT_NODES:
        return shifts.ravel(), np.eye(shifts.size)
    middle, reach = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2 + 0.1
    points = np.polynomial.chebyshev.chebpts1(_SHIFT_NODES)
    at_nodes, at_shifts = (
        np.polynomial.chebyshev.chebvander(x, _SHIFT_NODES - 1)
        for x in (points, (shifts.ravel() - middle) / reach)
    )
    return middle + reach * points, at_shifts @ np.linalg.inv(at_nodes)


class StopCurves:
    """One BASIC's inspections, with the effect of the single stop integrated out.

    Given the score and a shift z, a stop that cites m items has the log-likelihood
    (their log odds) + m z - S(score, z), where S sums a softplus over all of the BASIC's items.
    `CitationCurves` has the first term, and these curves have the rest.
    """

    def __init__(self, structure: Structure, parameters: Parameters, kinds: StopKinds, basic: int):
        self._structure, self._parameters, self._basic = structure, parameters, basic
        self.columns = np.flatnonzero(kinds.basic == basic)
        self._items = np.flatnonzero(structure.item_basic == basic)
        self._slopes = np.exp(parameters["log_discrimination"][self._items])
        self._state = kinds.state[self.columns] * bool(structure.states)
        self._cited = kinds.cited[self.columns, None, None]

        shifts = structure.stop_shifts(parameters, basic)
        nodes, self._spread = _interpolation(shifts)
        log_odds = parameters["intercept"][self._items, None] + self._slopes[:, None] * GRID
        odds = np.exp(nodes)[:, None, None] * np.exp(np.clip(log_odds, -300, 300))
        self._chances = odds / (1 + odds)  # nodes x items x grid
        self._node_sums = np.log1p(odds).sum(axis=1)
        # S spans many orders of magnitude, so it is its logarithm that is interpolated.
        self._sums = np.exp(self._spread @ np.log(self._node_sums)).reshape(*shifts.shape, KNOTS)

        terms = self._cited * shifts[self._state, :, None] - self._sums[self._state]
        terms += structure.stop_log_weights[:, None]
        peak = terms.max(axis=1, keepdims=True)
        self._shares = np.exp(np.maximum(terms - peak, -60))  # kinds x stop points x grid
        mass = self._shares.sum(axis=1, keepdims=True)
        self._shares /= mass
        self.values = (peak + np.log(mass))[:, 0]

    def derivatives(self, stops: np.ndarray, into: Derivatives) -> None:
        spread = (self._shares * stops[:, None]).reshape(len(stops), -1)
        by_state = (np.eye(len(self._sums))[self._state].T @ spread).reshape(self._sums.shape)
        at_nodes = self._spread.T @ (by_state * self._sums).reshape(-1, KNOTS) / self._node_sums
        expected = np.einsum("ng,nkg->kg", at_nodes, self._chances)
        variance = expected - np.einsum("ng,nkg,nkg->kg", at_nodes, self._chances, self._chances)

        items, slopes = self._items, self._slopes
        into.expected[items] = expected
        into.gradient["intercept"][items] -= expected.sum(axis=1)
        into.gradient["log_discrimination"][items] -= slopes * (expected @ GRID)
        moments = np.maximum(variance, 0) @ _POWERS
        into.information["intercept"][items] = moments[:, 0]
        into.cross_information[items] = slopes * moments[:, 1]
        into.information["log_discrimination"][items] = slopes**2 * moments[:, 2]
        self._shift_derivatives(stops, into)

    def _shift_derivatives(self, stops: np.ndarray, into: Derivatives) -> None:
        log_slopes = self._spread @ (self._chances.sum(axis=1) / self._node_sums)
        mean_cited = self._sums * log_slopes.reshape(self._sums.shape)
        surplus = self._shares * (self._cited - mean_cited[self._state])
        if states := len(self._structure.states):
            score = surplus.sum(axis=1)
            gradient = np.bincount(self._state, (stops * score).sum(axis=1), states)
            information = np.bincount(self._state, (stops * score**2).sum(axis=1), states)
            here = slice(self._basic * states, (self._basic + 1) * states)
            into.gradient["state_effect"][here] = gradient - gradient.mean()
            into.information["state_effect"][here] = information
        if self._structure.has_stop_effects:
            scale = np.exp(self._parameters["log_stop_scale"][self._basic])
            score = scale * (STOP_POINTS - scale) @ surplus
            into.gradient["log_stop_scale"][self._basic] = (stops * score).sum()
            into.information["log_stop_scale"][self._basic] = (stops * score**2).sum()


class CitationCurves:
    """A citation of each item, and then what an out-of-service order adds to it."""

    def __init__(self, structure: Structure, parameters: Parameters):
        self._structure = structure
        self._slopes = np.exp(parameters["log_discrimination"])
        oos_slopes = parameters["oos_slope"][structure.oos_item_basic]
        self._oos_log_odds = parameters["oos_intercept"][:, None] + oos_slopes[:, None] * GRID
        cited = parameters["intercept"][:, None] + self._slopes[:, None] * GRID
        cited[structure.oos_items] -= _softplus(self._oos_log_odds)
        self.values = np.vstack([cited, self._oos_log_odds])

    def derivatives(self, citations: np.ndarray, into: Derivatives) -> None:
        cited, ordered = np.split(citations, [len(self._slopes)])
        into.observed[:] = cited
        into.gradient["intercept"] += cited.sum(axis=1)
        into.gradient["log_discrimination"] += self._slopes * (cited @ GRID)

        chances, at_risk = _logistic(self._oos_log_odds), cited[self._structure.oos_items]
        surplus = (ordered - at_risk * chances) @ _POWERS
        variance = (np.maximum(at_risk, 0) * chances * (1 - chances)) @ _POWERS
        basic = self._structure.oos_item_basic
        into.gradient["oos_intercept"][:] = surplus[:, 0]
        into.information["oos_intercept"][:] = variance[:, 0]
        into.oos_cross_information[:] = variance[:, 1]
        into.gradient["oos_slope"][:] = np.bincount(basic, surplus[:, 1])
        into.information["oos_slope"][:] = np.bincount(basic, variance[:, 2])


class InspectionCurves:
    """Each number of inspections, as a log-logistic variable rounded down and known to be >= 1.

    Its tails are power laws, so however wrong a carrier's exposure is, the count's pull on the
    score is bounded. The grid is the log of the expected count over the observed one.
    """

    def __init__(self, parameters: Parameters, numbers: np.ndarray):
        spread = np.exp(parameters["log_inspection_spread"])
        self._width = np.log1p(1 / numbers)[:, None] / spread
        self._lower = np.tile(-GRID / spread, (len(numbers), 1))
        self._upper = self._lower + self._width
        self._least = self._lower - np.log(numbers)[:, None] / spread
        between = np.log(-np.expm1(-self._width)) - _softplus(-self._upper) - _softplus(self._lower)
        self.values = between + _softplus(self._least)

    def derivatives(self, carriers: np.ndarray, into: Derivatives) -> None:
        score = (
            self._lower * _logistic(self._lower)
            - self._upper * _logistic(-self._upper)
            - self._least * _logistic(self._least)
            - self._width / np.expm1(self._width)
        )
        into.gradient["log_inspection_spread"][:] = (carriers * score).sum()
        into.information["log_inspection_spread"][:] = (carriers * score**2).sum()


def crash_centres(numbers: np.ndarray) -> np.ndarray:
    """The log rate that lies at the middle of the grid, for each number of crashes."""
    return np.asarray(np.log(numbers + 0.2))


def crash_curves(numbers: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each number of crashes, as Poisson with a gamma error in the exposure, less constants."""
    log_rates = crash_centres(numbers)[:, None] + GRID
    beyond_poisson = np.log1p(variances[:, None] * np.exp(log_rates))
    return np.asarray(numbers[:, None] * log_rates - (numbers + 1 / variances)[:, None] * beyond_poisson)
