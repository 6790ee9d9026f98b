"""Hold the scores against crashes: those of the following year, or failing that those on file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crashlake.carriers.crash_risk import MILLION
from crashlake.carriers.edits import trusted_mileage
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.ranking import cutoff, worst
from crashlake.carriers.settings import OVERALL
from crashlake.carriers.strata import size_classes

ALL = "all"
_INSPECTION_BANDS = (2, 4, 10, 20)
_WORST_PART = 0.2


def next_year_outcomes(scores: Scores, history: pd.DataFrame, year_share: float) -> pd.DataFrame:
    """The earlier window's scores and alerts, beside the crashes and miles of the year after it."""
    mean, sd = scores.of(OVERALL)
    return history[["power_units", "has_alert"]].assign(
        theta_mean=mean,
        theta_sd=sd,
        crashes=history["next_year_crashes"],
        miles=trusted_mileage(history)[0] * year_share,
    )


def backtest(carriers: pd.DataFrame, edges: Sequence[int]) -> pd.DataFrame:
    """`carrier_backtest` from `next_year_outcomes`: in each fleet size, IRT flags as many carriers as SMS."""
    sizes = size_classes(carriers["power_units"].to_numpy(), edges).set_axis(carriers.index)
    rows = []
    for size, fleet in [(ALL, carriers), *carriers.groupby(sizes, observed=True)]:
        by_irt = _likeliest(
            fleet["theta_mean"].to_numpy(), fleet["theta_sd"].to_numpy(), fleet["has_alert"].sum()
        )
        flagged = {"irt": fleet[by_irt], "sms": fleet[fleet["has_alert"]], "everyone": fleet}
        rows += [{"fleet_size": size, "method": name, **_rates(some)} for name, some in flagged.items()]
    return pd.DataFrame(rows)


def _likeliest(mean: np.ndarray, sd: np.ndarray, count: int) -> np.ndarray:
    """The `count` carriers most likely to be among the worst `count`."""
    share = np.clip(count, 0.5, len(mean) - 0.5) / len(mean)
    return worst((mean - cutoff(mean, sd, share)) / sd, count)


def _rates(carriers: pd.DataFrame) -> dict[str, float]:
    crashes, exposure = carriers["crashes"], carriers["miles"] / MILLION
    totals = {"carriers": len(carriers), "crashes": crashes.sum()}
    if carriers.empty:
        return totals
    total = exposure.sum(skipna=False)
    return totals | {
        "crashes_per_million_mi": crashes.sum() / total,
        "crashes_per_million_mi_se": np.sqrt(_variance(crashes, exposure)) / total,
        "crashes_per_100_units": 100 * crashes.sum() / carriers["power_units"].sum(),
    }


def _variance(crashes: pd.Series, exposure: pd.Series) -> float:
    """Of the total of `crashes`: by the carriers' scatter about their common rate, and at least Poisson."""
    expected = crashes.sum() * exposure / exposure.sum()
    return float(max(((crashes - expected) ** 2).sum(), crashes.sum()))


def crash_associations(scores: Scores, inspections: np.ndarray, crashes: np.ndarray) -> pd.DataFrame:
    """`crash_associations`. Inspections stand in for mileage, within bands and pooled over them."""
    bands = size_classes(inspections, _INSPECTION_BANDS)
    rows = []
    for dimension in scores.dimensions:
        carriers = pd.DataFrame(
            {"mean": scores.of(dimension)[0], "inspections": inspections, "crashes": crashes}
        )
        terms = pd.DataFrame(
            {band: _ratio_terms(some) for band, some in carriers.groupby(bands, observed=True)}
        ).T
        terms.loc[ALL] = terms.sum()
        totals = terms[["carriers", "crashes"]].astype(int)
        rows.append(totals.assign(dimension=dimension, **_ratios(terms)))
    return pd.concat(rows).rename_axis("inspections").reset_index()


def _ratio_terms(carriers: pd.DataFrame) -> dict[str, float]:
    """The two sums of a Mantel-Haenszel rate ratio for one band, with their variances."""
    is_worst = carriers["mean"].rank(ascending=False) <= _WORST_PART * len(carriers)
    terms = {"carriers": len(carriers), "crashes": carriers["crashes"].sum()}
    for name, some in (("worst", carriers[is_worst]), ("rest", carriers[~is_worst])):
        crashes, inspections = some["crashes"], some["inspections"]
        weight = 1 - inspections.sum() / carriers["inspections"].sum()
        terms[name] = weight * crashes.sum()
        terms[f"{name}_variance"] = weight**2 * _variance(crashes, inspections)
    return terms


def _ratios(terms: pd.DataFrame) -> dict[str, pd.Series]:
    ratio = terms["worst"] / terms["rest"].where(terms["rest"] > 0)
    variance = terms["worst_variance"] / terms["worst"] ** 2 + terms["rest_variance"] / terms["rest"] ** 2
    reach = np.exp(ndtri(0.975) * np.sqrt(variance))
    return {"rate_ratio": ratio, "rate_ratio_low": ratio / reach, "rate_ratio_high": ratio * reach}
