"""The likelihood of the shared parameters, with every carrier's scores integrated out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crashlake.carriers.irt.counts import Counts, Events
from crashlake.carriers.irt.curves import (
    CitationCurves,
    Derivatives,
    InspectionCurves,
    StopCurves,
    crash_centres,
    crash_curves,
)
from crashlake.carriers.irt.parameters import Parameters, Structure
from crashlake.carriers.irt.propagation import KNOTS, Posterior, Propagation

COVARIANCE_PARTS = ("correlation", "inspection_slope", "log_crash_slope")
_LARGEST_FLEETS = 5_000


@dataclass(frozen=True)
class Evaluation:
    """The likelihood at one vector of parameters."""

    parameters: Parameters
    log_likelihood: float
    derivatives: Derivatives
    posterior: Posterior
    theta_mean: np.ndarray
    """Carriers x `Structure.dimensions`."""
    theta_variance: np.ndarray


@dataclass(frozen=True)
class Regression:
    """A count's place in the likelihood: its site, and a column for each number observed."""

    events: Events
    site: int
    numbers: np.ndarray
    variances: np.ndarray
    columns: sparse.csr_array
    base: np.ndarray
    """The part of each carrier's offset that has no parameter."""

    @classmethod
    def of(cls, events: Events, site: int, centres: np.ndarray) -> "Regression":
        pairs, place = np.unique(events.observed + 1j * events.exposure_variance, return_inverse=True)
        columns = sparse.eye_array(len(pairs), dtype=np.float32, format="csr")[place]
        return cls(events, site, pairs.real, pairs.imag, columns, np.log(events.years) - centres)


class Likelihood:
    """The marginal likelihood of `counts`, each row standing for `weights` carriers.

    The sites are the factors, in order, and then the predictor of the inspection count.
    """

    def __init__(self, structure: Structure, counts: Counts, weights: np.ndarray):
        self.structure, self.weights = structure, weights
        self._kinds, self._stops = counts.kinds, counts.stops
        factors = len(structure.factors)
        self.regressions: dict[str, Regression] = {}
        if structure.inspection_traits and (events := counts.inspections):
            centres = np.log(events.observed)
            self.regressions["inspection_traits"] = Regression.of(events, factors, centres)
        if structure.crash_traits and (events := counts.crashes):
            centres = crash_centres(events.observed)
            self.regressions["crash_traits"] = Regression.of(events, factors - 1, centres)

        item_site = structure.basic_factor[structure.item_basic]
        blocks = [
            (counts.stops, structure.basic_factor[counts.kinds.basic]),
            (counts.cited, item_site),
            (counts.out_of_service[:, structure.oos_items], item_site[structure.oos_items]),
            *((r.columns, np.full(len(r.numbers), r.site)) for r in self.regressions.values()),
        ]
        self._propagation = Propagation(
            sparse.hstack([block for block, _ in blocks], format="csr"),
            np.concatenate([sites for _, sites in blocks]),
            weights,
            factors + bool(structure.inspection_traits),
        )

    def __call__(self, vector: np.ndarray) -> Evaluation:
        structure = self.structure
        parameters = structure.unpack(vector)
        stops, others, values = self._curves(parameters)
        posterior, mean, variance = self._integrate(parameters, np.vstack(values))

        spread = np.split(posterior.curve_gradient, np.cumsum([len(block) for block in values]))
        derivatives = Derivatives.zeros(structure)
        for curves in stops:
            curves.derivatives(spread[0][curves.columns], derivatives)
        for other, observations in zip(others, spread[1:], strict=False):
            other.derivatives(observations, derivatives)
        for name, regression in self.regressions.items():
            slopes = self.weights * posterior.slope[:, regression.site]
            derivatives.gradient[name] = slopes @ regression.events.traits
        for name, changes in self.covariance_changes(parameters).items():
            derivatives.gradient[name] = (changes * posterior.covariance_gradient).sum(axis=(1, 2))
        total = float(self.weights @ posterior.log_likelihood)
        return Evaluation(parameters, total, derivatives, posterior, mean, variance)

    def theta_mean(self, vector: np.ndarray) -> np.ndarray:
        """`Evaluation.theta_mean`, without the work of the derivatives."""
        parameters = self.structure.unpack(vector)
        return self._integrate(parameters, np.vstack(self._curves(parameters)[2]))[1]

    def _curves(
        self, parameters: Parameters
    ) -> tuple[list[StopCurves], list[CitationCurves | InspectionCurves], list[np.ndarray]]:
        """The curves that have parameters, and the values of every block of columns."""
        structure = self.structure
        stops = [
            StopCurves(structure, parameters, self._kinds, basic) for basic in np.unique(self._kinds.basic)
        ]
        stop_values = np.empty((len(self._kinds.basic), KNOTS))
        for curves in stops:
            stop_values[curves.columns] = curves.values
        others: list[CitationCurves | InspectionCurves] = [CitationCurves(structure, parameters)]
        if inspections := self.regressions.get("inspection_traits"):
            others.append(InspectionCurves(parameters, inspections.numbers))
        values = [stop_values, *(curves.values for curves in others)]
        if crashes := self.regressions.get("crash_traits"):
            values.append(crash_curves(crashes.numbers, crashes.variances))
        return stops, others, values

    def _integrate(
        self, parameters: Parameters, curves: np.ndarray
    ) -> tuple[Posterior, np.ndarray, np.ndarray]:
        """One pass over the carriers, and the mean and variance of each reported score."""
        structure, covariance = self.structure, self.site_covariance(parameters)
        offsets = np.zeros((len(self.weights), len(covariance)))
        for name, regression in self.regressions.items():
            linear = regression.events.traits @ parameters[name]
            offsets[:, regression.site] = regression.base + linear
        sds = np.sqrt(np.diag(covariance))
        overall = np.zeros(len(covariance))
        overall[: len(structure.factors)] = structure.overall_weights
        overall /= sds
        overall /= np.sqrt(overall @ covariance @ overall)

        posterior = self._propagation.run(curves, offsets, covariance, overall)
        basics = slice(len(structure.dimensions) - 1)
        mean = np.column_stack([posterior.mean[:, basics] / sds[basics], posterior.mean @ overall])
        variance = np.column_stack(
            [posterior.variance[:, basics] / sds[basics] ** 2, posterior.combined_variance]
        )
        return posterior, mean, variance

    @cached_property
    def state_visits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of the largest fleets, their stops by BASIC and state, and everyone's."""
        shape = len(self.structure.basics), len(self.structure.states)
        place = np.eye(shape[0] * shape[1])[self._kinds.basic * shape[1] + self._kinds.state]
        largest = np.argsort(-self._stops.sum(axis=1), kind="stable")[:_LARGEST_FLEETS]
        visits = (self._stops[largest] @ place).reshape(-1, *shape)
        return largest, visits, (self.weights @ self._stops @ place).reshape(shape)

    def site_covariance(self, parameters: Parameters) -> np.ndarray:
        """The sites' prior covariance. Each is a linear function of the factors."""
        structure = self.structure
        scales = np.exp(parameters["log_crash_slope"])
        scales = np.concatenate([np.ones(len(structure.factors) - len(scales)), scales])
        loadings = np.vstack(
            [np.diag(scales), np.outer(parameters["inspection_slope"], structure.overall_weights)]
        )
        covariance = loadings @ structure.correlation(parameters) @ loadings.T
        if structure.inspection_traits:
            covariance[-1, -1] += 1e-5  # Keeps the site a distribution when its slope is zero.
        return np.asarray(covariance)

    def covariance_changes(self, parameters: Parameters) -> dict[str, np.ndarray]:
        """Derivatives of `site_covariance` in each of its parameters, by complex steps."""
        step = 1e-20
        return {
            name: np.array(
                [
                    self.site_covariance(parameters | {name: parameters[name] + 1j * unit}).imag
                    for unit in step * np.eye(len(parameters[name]))
                ]
            )
            / step
            for name in COVARIANCE_PARTS
            if len(parameters[name])
        }
