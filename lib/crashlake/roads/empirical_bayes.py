"""Empirical Bayes estimates of a site's crashes, by severity and by cost.

A site's long-run crashes have a gamma prior around its prediction, so its posterior is gamma too.
Severe crashes are too rare to estimate alone. They are the site's expected crashes times its share
of severe ones, and that share is shrunk towards what similar roads have in the same way.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from crashlake.roads.ranges import Floats
from crashlake.roads.regression import fit_negative_binomial
from crashlake.roads.settings import ScreenSettings
from crashlake.roads.sites import SEVERITIES

GROUPS = {"severe": ["K", "A"], "injury": ["B", "C"]}
_CLASS_PRIOR_CRASHES = 10
_LEAST_VARIATION = 1e-10
_SHARE_VARIATION_RANGE = (1e-4, 2)


@dataclass(frozen=True)
class Gamma:
    """Gamma distributions by their means and squared coefficients of variation."""

    mean: Floats
    variation: Floats

    def updated(self, observed: Floats, exposure: Floats | float = 1.0) -> "Gamma":
        """The posterior, after a Poisson count whose mean is this quantity times the exposure."""
        k = self.variation
        return Gamma(self.mean * (1 + k * observed) / (1 + k * self.mean * exposure), k / (1 + k * observed))

    def as_share(self) -> "Gamma":
        """With the variance of the beta that has the same mean and first shape, and so ends at 1."""
        return Gamma(self.mean, self.variation * (1 - self.mean) / (1 + self.variation * self.mean))

    def __mul__(self, other: "Gamma") -> "Gamma":
        """The gamma with the mean and variance of the independent product."""
        return Gamma(self.mean * other.mean, (1 + self.variation) * (1 + other.variation) - 1)

    def quantile(self, probability: float) -> Floats:
        # The inverse is slow, and shapes within 0.01% of one another can share an answer.
        log_shapes, index = np.unique(np.log(self._shape).round(4), return_inverse=True)
        shapes = np.exp(log_shapes)
        return self.mean * (special.gammaincinv(shapes, probability) / shapes)[index]

    def above(self, level: Floats) -> Floats:
        return special.gammaincc(self._shape, self._shape * level / self.mean)

    @property
    def _shape(self) -> Floats:
        return 1 / np.maximum(self.variation, _LEAST_VARIATION)


def with_severity_priors(sites: pd.DataFrame, settings: ScreenSettings) -> pd.DataFrame:
    """Add each group's usual `_share` of the crashes on such a road, and its `_overdispersion`."""
    known = sites[list(SEVERITIES)].sum(axis=1).to_numpy(float)
    has_crashes, classes = known > 0, pd.factorize(sites["road_class"])[0]
    priors = {}
    for group, severities in GROUPS.items():
        counts = sites[severities].sum(axis=1).to_numpy(float)
        share = np.full(len(sites), counts.sum() / max(known.sum(), 1))
        if counts.sum() >= settings.min_class_crashes:
            terms = np.log(sites[["aadt"] if settings.aadt else []].to_numpy(float))
            model = fit_negative_binomial(counts[has_crashes], terms[has_crashes], np.log(known[has_crashes]))
            share = model.mean(terms, np.zeros(len(sites)))
        seen, foreseen = (np.bincount(classes, x) + _CLASS_PRIOR_CRASHES for x in (counts, share * known))
        share = np.minimum(share * (seen / foreseen)[classes], 1)
        priors[f"{group}_share"] = share
        # Sites differ from their class's share, and that is itself known only from the crashes seen.
        priors[f"{group}_overdispersion"] = _share_variation(counts, known, share) + 1 / seen[classes]
    return sites.assign(**priors)


def _share_variation(counts: Floats, known: Floats, share: Floats) -> float:
    """The likeliest k of the sites' true shares around the usual ones, by the beta-binomial.

    A count model would find none, since a count among a site's few crashes varies less than Poisson's.
    """
    tells = (known > 1) & (share > 0) & (share < 1)
    counts, known, odds = counts[tells], known[tells], share[tells] / (1 - share[tells])

    def surprise(k: float) -> float:
        return -stats.betabinom.logpmf(counts, known, 1 / k, 1 / (k * odds)).sum()

    return float(optimize.minimize_scalar(surprise, bounds=_SHARE_VARIATION_RANGE).x) if counts.any() else 0.0


def estimate(sites: pd.DataFrame, settings: ScreenSettings, totals: pd.Series) -> pd.DataFrame:
    """Add the estimates of `site_rankings`. `totals` has the network's crashes by severity."""

    def column(name: str) -> Floats:
        return sites[name].to_numpy(float)

    observed, predicted = column("observed"), column("predicted")
    crashes = Gamma(predicted, column("overdispersion")).updated(observed)
    known = sites[list(SEVERITIES)].sum(axis=1).to_numpy(float)
    counts = {group: sites[severities].sum(axis=1).to_numpy() for group, severities in GROUPS.items()}
    usual = {group: Gamma(column(f"{group}_share"), column(f"{group}_overdispersion")) for group in GROUPS}
    shares = {group: usual[group].updated(counts[group], known).as_share() for group in GROUPS}

    costs = pd.Series(settings.costs_usd.model_dump())
    usual_cost, cost = (_cost_of_a_crash(mix, costs, totals) for mix in (usual, shares))
    measures = {
        "": (sites["observed"].to_numpy(), predicted, crashes),
        "_severe": (counts["severe"], predicted * usual["severe"].mean, crashes * shares["severe"]),
        "_cost_usd": (
            sites[costs.index].to_numpy() @ costs.to_numpy(),
            predicted * usual_cost.mean,
            crashes * cost,
        ),
    }
    columns = {
        "prob_excess": crashes.above(predicted),
        "observed_injury": counts["injury"],
        "expected_injury": crashes.mean * shares["injury"].mean,
    }
    tail = (1 - settings.interval) / 2
    for suffix, (seen, usually, posterior) in measures.items():
        columns |= {f"observed{suffix}": seen, f"predicted{suffix}": usually}
        expected = {
            "": posterior.mean,
            "_low": posterior.quantile(tail),
            "_high": posterior.quantile(1 - tail),
        }
        for name, baseline in (("expected", 0), ("excess", usually)):
            columns |= {f"{name}{suffix}{end}": value - baseline for end, value in expected.items()}
            columns[f"{name}{suffix}_per_mi"] = (posterior.mean - baseline) / column("length_mi")
    # With no such crash anywhere, there is nothing to tell one site from another.
    for suffix, severities in (("_severe", GROUPS["severe"]), ("_cost_usd", list(SEVERITIES))):
        if not totals[severities].any():
            blank = np.full(len(sites), np.nan)
            columns |= {name: blank for name in columns if suffix in name and name != "observed_severe"}
    return sites.assign(**columns)


def _cost_of_a_crash(shares: dict[str, Gamma], costs: pd.Series, totals: pd.Series) -> Gamma:
    """Within a group every site gets the network's mix, so that one death does not set its rank."""
    mean, variance = costs["O"], 0.0
    for group, severities in GROUPS.items():
        extra = (np.average(costs[severities], weights=totals[severities] + 1e-9) - costs["O"]) * shares[
            group
        ].mean
        mean, variance = mean + extra, variance + extra**2 * shares[group].variation
    return Gamma(mean, variance / np.maximum(mean, 1e-9) ** 2)
