"""An approximate posterior covariance of the shared parameters.

It steers the optimiser, and its draws carry the items' uncertainty into the scores. It is the sum
of two parts: the covariance that the items would have if the scores were known, and that of the
few directions which unknown scores leave loose, such as the origin and unit of each factor.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from crashlake.carriers.irt.curves import Derivatives
from crashlake.carriers.irt.likelihood import Evaluation, Likelihood
from crashlake.carriers.irt.parameters import Structure

_SAMPLED_CARRIERS = 30_000
_RIDGE = 0.01


def prior_precision(structure: Structure) -> sparse.csr_array:
    blocks = [linalg.inv(prior.covariance) for prior in structure.priors.values()]
    precision = sparse.block_diag([sparse.coo_array(block) for block in blocks], format="csr")
    return precision * structure.settings.priors


@dataclass(frozen=True)
class Uncertainty:
    """The covariance `local @ local.T + loose @ loose.T`."""

    local: sparse.csr_array
    loose: np.ndarray

    @classmethod
    def at(cls, likelihood: Likelihood, evaluation: Evaluation, precision: sparse.csr_array) -> "Uncertainty":
        directions, scores, weights = _loose_directions(likelihood, evaluation)
        information = (scores * weights) @ scores.T + directions @ (precision @ directions.T)
        return cls(
            _local_root(likelihood, evaluation, precision),
            directions.T @ _inverse_root(information),
        )

    def times(self, vector: np.ndarray) -> np.ndarray:
        return np.asarray(self.local @ (vector @ self.local) + self.loose @ (vector @ self.loose))

    def standard_errors(self) -> np.ndarray:
        return np.asarray(np.sqrt((self.local**2).sum(axis=1) + (self.loose**2).sum(axis=1)))

    def draws(self, count: int, seed: int) -> np.ndarray:
        """Deviations from the estimate, balanced so that a few cover the loose directions."""
        random = np.random.default_rng(seed)
        loose = self.loose.shape[1]
        side = max(count, loose)
        balanced = linalg.qr(random.normal(size=(side, side)))[0][:loose, :count] * np.sqrt(side)
        local = random.normal(size=(self.local.shape[1], count))
        return np.asarray((self.local @ local + self.loose @ balanced).T)


def _inverse_root(information: np.ndarray) -> np.ndarray:
    # The ridge keeps a fit without priors going where the data says nothing.
    lower = linalg.cholesky(information + _RIDGE * np.eye(len(information)), lower=True)
    return np.asarray(linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T)


def _local_root(
    likelihood: Likelihood, evaluation: Evaluation, precision: sparse.csr_array
) -> sparse.csr_array:
    """A root of the covariance given the scores, which falls into independent blocks."""
    structure = likelihood.structure
    at = structure.positions
    information = precision + _item_information(structure, evaluation.derivatives)
    blocks, roots = [], []

    def add(*positions: np.ndarray, more: np.ndarray | float = 0.0) -> None:
        blocks.append(block := np.hstack(positions))
        roots.append(sparse.csr_array(_inverse_root(information[block][:, block].toarray() + more)))

    for basic, states in enumerate(np.split(at["state_effect"], len(structure.basics))):
        items = structure.item_basic == basic
        add(at["intercept"][items], at["log_discrimination"][items])
        if structure.states:
            add(states, more=_state_information(likelihood, evaluation, basic))
    for basic, slope in enumerate(at["oos_slope"]):
        add(at["oos_intercept"][structure.oos_item_basic == basic], slope)
    add(at["log_stop_scale"], at["log_inspection_spread"])
    placement = sparse.eye_array(information.shape[0], format="csc")[:, np.concatenate(blocks)]
    return sparse.csr_array(placement @ sparse.block_diag(roots))


def _item_information(structure: Structure, derivatives: Derivatives) -> sparse.csr_array:
    # Far from the optimum, halfway between expected and observed makes the surer Newton step.
    observed, expected = derivatives.observed.sum(axis=1), derivatives.expected.sum(axis=1)
    caution = np.maximum((observed + expected) / (2 * np.maximum(expected, 1e-9)), 1)
    own = {name: values for name, values in derivatives.information.items() if name != "state_effect"}
    for name in ("intercept", "log_discrimination"):
        own[name] = own[name] * caution
    diagonal, at = sparse.diags_array(np.abs(structure.pack(own))), structure.positions
    intercepts = np.append(at["intercept"], at["oos_intercept"])
    slopes = np.append(at["log_discrimination"], at["oos_slope"][structure.oos_item_basic])
    values = np.append(derivatives.cross_information * caution, derivatives.oos_cross_information)
    cross = sparse.csr_array((values, (intercepts, slopes)), shape=diagonal.shape)
    return sparse.csr_array(diagonal + cross + cross.T)


def _state_information(likelihood: Likelihood, evaluation: Evaluation, basic: int) -> np.ndarray:
    """States x states. A fleet that keeps to one state tells little about it, however large it is."""
    structure = likelihood.structure
    largest, visits, totals = likelihood.state_visits
    visits, totals = visits[:, basic], np.maximum(totals[basic], 1)
    reliability = np.clip(1 - evaluation.posterior.variance[largest, structure.basic_factor[basic]], 0, 1)
    absorbed = likelihood.weights[largest] * reliability / np.maximum(visits.sum(axis=1), 1)
    known = evaluation.derivatives.information["state_effect"].reshape(-1, len(totals))[basic]
    centred = (np.eye(len(totals)) - 1 / len(totals)) * np.sqrt(np.abs(known) / totals)
    return np.asarray(centred @ (np.diag(totals) - (visits.T * absorbed) @ visits) @ centred.T)


def _loose_directions(
    likelihood: Likelihood, evaluation: Evaluation
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The directions, the derivatives of sampled carriers along each, and those carriers' weights."""
    structure, parameters = likelihood.structure, evaluation.parameters
    rows = slice(None, None, -(-len(likelihood.weights) // _SAMPLED_CARRIERS))
    weights = likelihood.weights[rows] * likelihood.weights.sum() / likelihood.weights[rows].sum()
    posterior = evaluation.posterior
    mean, slope, curvature = posterior.mean[rows], posterior.slope[rows], posterior.curvature[rows]

    directions, scores = [], []
    discrimination, oos_slope = np.exp(parameters["log_discrimination"]), parameters["oos_slope"]
    oos_factor = structure.basic_factor[[structure.basics.index(b) for b in structure.oos_basics]]
    for factor in np.unique(structure.basic_factor):
        items = structure.basic_factor[structure.item_basic] == factor
        own_slopes = oos_slope * (oos_factor == factor)
        origin = {
            "intercept": discrimination * items,
            "oos_intercept": own_slopes[structure.oos_item_basic],
        }
        unit = {"log_discrimination": items, "oos_slope": own_slopes}
        directions += [structure.pack(origin), structure.pack(unit)]
        scores += [slope[:, factor], slope[:, factor] * mean[:, factor] - curvature[:, factor]]

    def add_each(name: str, derivatives: np.ndarray) -> None:
        directions.extend(structure.pack({name: unit}) for unit in np.eye(len(derivatives)))
        scores.extend(derivatives)

    for name, regression in likelihood.regressions.items():
        add_each(name, regression.events.traits[rows].T * slope[:, regression.site])
    for name, changes in likelihood.covariance_changes(parameters).items():
        quadratic = np.array([((slope @ change) * slope).sum(axis=1) for change in changes])
        add_each(name, (quadratic - np.einsum("kaa->ka", changes) @ curvature.T) / 2)
    return np.array(directions), np.array(scores), weights
