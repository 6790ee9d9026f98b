"""The model, in NumPyro, and NUTS on it. `marginal` fits this same model at scale."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.nn import log_sigmoid, logsumexp, softplus
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer import MCMC, NUTS, init_to_value

from crashlake.carriers.irt.counts import Counts, Events
from crashlake.carriers.irt.marginal import Estimate, Scores
from crashlake.carriers.irt.parameters import Parameters, Structure
from crashlake.lake.errors import CrashlakeError

_CHAINS = 2
_KEPT_DEVIATIONS = 32
_MAX_R_HAT = 1.1
_MAX_DIVERGENT_SHARE = 0.02
_MAX_CELLS = 5_000_000


def carrier_model(structure: Structure, counts: Counts) -> None:
    """Violations, out-of-service orders, inspections and crashes, given each carrier's scores."""
    parameters = {name: _shared(structure, name) for name in structure.priors}
    root = jnp.linalg.cholesky(structure.correlation(parameters, jnp))
    with numpyro.plate("carriers", len(counts)):
        theta = numpyro.sample("theta", dist.MultivariateNormal(0.0, scale_tril=root))
        numpyro.factor("counts", log_likelihood(structure, counts, parameters, theta))


def _shared(structure: Structure, name: str) -> Any:
    prior = structure.priors[name]
    if not prior.labels:
        return jnp.zeros(0)
    normal = dist.MultivariateNormal(prior.mean, scale_tril=np.linalg.cholesky(prior.covariance))
    return numpyro.sample(name, normal.mask(structure.settings.priors))


def log_likelihood(structure: Structure, counts: Counts, parameters: Parameters, theta: Any) -> Any:
    """Each carrier's log-likelihood at its factors `theta`, less constants."""
    item_theta = theta[:, structure.basic_factor[structure.item_basic]]
    log_odds = parameters["intercept"] + jnp.exp(parameters["log_discrimination"]) * item_theta
    cited = counts.cited.toarray()
    total = (cited * log_odds).sum(axis=1)
    for basic in range(len(structure.basics)):
        total += _stops(structure, counts, parameters, basic, log_odds)

    items = structure.oos_items
    slopes = parameters["oos_slope"][structure.oos_item_basic]
    oos_log_odds = parameters["oos_intercept"] + slopes * item_theta[:, items]
    ordered = counts.out_of_service.toarray()[:, items]
    total += (ordered * oos_log_odds - cited[:, items] * softplus(oos_log_odds)).sum(axis=1)

    if structure.inspection_traits and (events := counts.inspections):
        pull = parameters["inspection_slope"] * (theta @ structure.overall_weights)
        location = _log_rate(events, parameters["inspection_traits"]) + pull
        spread = jnp.exp(parameters["log_inspection_spread"])
        total += _log_logistic_count(events.observed, location, spread)
    if structure.crash_traits and (events := counts.crashes):
        pull = jnp.exp(parameters["log_crash_slope"]) * theta[:, -1]
        log_rate = _log_rate(events, parameters["crash_traits"]) + pull
        error = events.exposure_variance
        total += events.observed * log_rate - (events.observed + 1 / error) * softplus(
            log_rate + np.log(error)
        )
    return total


def _stops(structure: Structure, counts: Counts, parameters: Parameters, basic: int, log_odds: Any) -> Any:
    """The rest of the items' Bernoulli terms at each stop, averaged over the stop's own effect."""
    columns = np.flatnonzero(counts.kinds.basic == basic)
    stops = counts.stops[:, columns].tocoo()
    state = counts.kinds.state[columns[stops.col]] * bool(structure.states)
    shifts = structure.stop_shifts(parameters, basic, jnp)
    visits, visit = np.unique(np.column_stack([stops.row, state]), axis=0, return_inverse=True)
    odds = jnp.exp(log_odds[:, structure.item_basic == basic])[visits[:, 0], None]
    sums = jnp.log1p(odds * jnp.exp(shifts)[visits[:, 1], :, None]).sum(axis=2)
    terms = counts.kinds.cited[columns[stops.col], None] * shifts[state] - sums[visit]
    each = logsumexp(terms + structure.stop_log_weights, axis=1)
    return jax.ops.segment_sum(stops.data * each, stops.row, len(counts))


def _log_rate(events: Events, coefficients: Any) -> Any:
    return np.log(events.years) + events.traits @ coefficients


def _log_logistic_count(count: np.ndarray, location: Any, spread: Any) -> Any:
    """Log probability that a log-logistic variable of at least 1 rounds down to `count`."""
    lower, upper = ((np.log(edge) - location) / spread for edge in (count, count + 1))
    between = log_sigmoid(upper) + log_sigmoid(-lower) + jnp.log(-jnp.expm1(lower - upper))
    return between - log_sigmoid(location / spread)


def sample(structure: Structure, counts: Counts, start: np.ndarray) -> tuple[Estimate, Scores]:
    """Run NUTS on the model, which holds every carrier's scores and so suits small data only."""
    if len(counts) * len(structure.items) > _MAX_CELLS:
        raise CrashlakeError(
            f"NUTS on {len(counts):,} carriers x {len(structure.items):,} items would take days. "
            "Set `model.inference: marginal`, which fits the same model."
        )
    settings = structure.settings
    with jax.enable_x64(True):
        first = structure.unpack(start) | {"theta": np.zeros((len(counts), len(structure.factors)))}
        chains = MCMC(
            NUTS(lambda: carrier_model(structure, counts), init_strategy=init_to_value(values=first)),
            num_warmup=settings.nuts_draws // 2,
            num_samples=settings.nuts_draws,
            num_chains=_CHAINS,
            chain_method="sequential",
            progress_bar=False,
        )
        chains.run(jax.random.key(settings.seed))
        draws = {k: np.asarray(v) for k, v in chains.get_samples(group_by_chain=True).items()}
        divergent_share = float(np.mean(chains.get_extra_fields()["diverging"]))
    diagnostics = _checked_diagnostics(draws, divergent_share)
    vectors = np.concatenate([draws[name] for name in structure.priors if name in draws], axis=2)
    vectors, theta = np.concatenate(vectors), np.concatenate(draws["theta"])
    mean = vectors.mean(axis=0)
    deviations = vectors[:: max(1, len(vectors) // _KEPT_DEVIATIONS)] - mean
    estimate = Estimate(mean, vectors.std(axis=0), deviations, diagnostics)
    return estimate, _scores(structure, vectors, theta)


def _checked_diagnostics(draws: dict[str, np.ndarray], divergent_share: float) -> dict[str, float]:
    r_hat = float(np.max([split_gelman_rubin(chains).max() for chains in draws.values()]))
    if not (r_hat <= _MAX_R_HAT and divergent_share <= _MAX_DIVERGENT_SHARE):
        raise CrashlakeError(
            f"NUTS did not converge: the largest R-hat is {r_hat:.2f} and {divergent_share:.1%} of "
            "draws diverged. Raise `model.nuts_draws`, or set `model.inference: marginal`."
        )
    return {
        "max_r_hat": r_hat,
        "min_effective_draws": min(float(effective_sample_size(c).min()) for c in draws.values()),
        "divergent_share": divergent_share,
    }


def _scores(structure: Structure, vectors: np.ndarray, theta: np.ndarray) -> Scores:
    weights = structure.overall_weights
    sds = np.sqrt([weights @ structure.correlation(structure.unpack(v)) @ weights for v in vectors])
    overall = theta @ weights / sds[:, None]
    reported = np.dstack([theta[:, :, : len(structure.dimensions) - 1], overall])
    return Scores(structure.dimensions, reported.mean(axis=0), reported.std(axis=0))
