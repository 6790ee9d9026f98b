"""One-factor IRT on simulated carriers, beside dense NumPyro NUTS with the same priors."""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_median
from scipy.special import expit

from crashlake.carriers import CarrierIRT, Counts
from tests.benchmarks.harness import report, timed


def simulate(carriers, items):
    random = np.random.default_rng(1)
    theta = random.normal(size=carriers)
    inspections = np.ceil(random.lognormal(1.4, 1.2, carriers)).astype(int)
    log_odds = random.normal(-5, 1.2, items) + np.outer(theta, random.lognormal(-0.2, 0.25, items))
    return theta, inspections, random.binomial(inspections[:, None], expit(log_odds))


def dense_nuts(cited, inspections, priors, draws):
    def model():
        intercept, log_slope = (
            numpyro.sample(name, dist.MultivariateNormal(priors[name].mean, priors[name].covariance))
            for name in ("intercept", "log_discrimination")
        )
        theta = numpyro.sample("theta", dist.Normal().expand([len(cited)]))
        log_odds = intercept + jnp.outer(theta, jnp.exp(log_slope))
        # The binomial less its constant, which spares the peer a million log-gammas a step.
        terms = cited * log_odds - inspections[:, None] * jax.nn.softplus(log_odds)
        numpyro.factor("cited", terms.sum(axis=1).sum())

    kernel = NUTS(model, init_strategy=init_to_median)
    chain = MCMC(kernel, num_warmup=draws, num_samples=draws, progress_bar=False)
    chain.run(jax.random.key(0))
    return np.asarray(chain.get_samples()["theta"])


def fit(cited, inspections):
    return CarrierIRT(form="one_factor").fit(Counts.from_totals(cited, inspections))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--carriers", type=int, default=5_000)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--draws", type=int, default=500)
    options = parser.parse_args()
    theta, inspections, cited = simulate(options.carriers, options.items)

    # The kernel is compiled once for each installation; that is timed apart.
    _, load_seconds = timed(lambda: fit(cited[:50], inspections[:50]))
    model, our_seconds = timed(lambda: fit(cited, inspections))
    priors = model.structure_.priors
    draws, peer_seconds = timed(lambda: dense_nuts(cited, inspections, priors, options.draws))

    mean, sd = model.scores_.of("overall")
    correlation = np.corrcoef(mean, draws.mean(axis=0))[0, 1]
    sd_ratio = np.median(sd / draws.std(axis=0))
    report(
        "irt",
        peer_seconds=peer_seconds,
        our_seconds=our_seconds,
        agrees=correlation >= 0.995 and abs(sd_ratio - 1) <= 0.05,
        correlation=correlation,
        median_sd_ratio=sd_ratio,
        coverage_90=np.mean(np.abs(mean - theta) < 1.645 * sd),
        kernel_load_seconds=load_seconds,
    )


if __name__ == "__main__":
    main()
