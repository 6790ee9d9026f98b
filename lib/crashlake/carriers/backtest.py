"""Hold the scores against crashes: those of the following year, or failing that those on file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from crashlake.carriers.crash_risk import MILLION
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.ranking import cutoff, worst
from crashlake.carriers.strata import size_classes

ALL = "all"
_INSPECTION_BANDS = (2, 4, 10, 20)
_WORST_PART = 0.2


def backtest(carriers: pd.DataFrame, edges: Sequence[int]) -> pd.DataFrame:
    """`carrier_backtest`: in each fleet size, IRT flags as many carriers as SMS has in alert.

    `carriers` has `theta_mean`, `theta_sd`, `is_alert`, `power_units`, and the next year's
    `crashes` and `miles`.
    """
    sizes = size_classes(carriers["power_units"].to_numpy(), edges).set_axis(carriers.index)
    rows = []
    for size, fleet in [(ALL, carriers), *carriers.groupby(sizes, observed=True)]:
        by_irt = _likeliest(
            fleet["theta_mean"].to_numpy(), fleet["theta_sd"].to_numpy(), fleet["is_alert"].sum()
        )
        flagged = {"irt": fleet[by_irt], "sms": fleet[fleet["is_alert"]], "everyone": fleet}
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
    rate = crashes.sum() / total
    scatter = max(((crashes - rate * exposure) ** 2).sum(), crashes.sum())
    return totals | {
        "crashes_per_million_mi": rate,
        "crashes_per_million_mi_se": np.sqrt(scatter) / total,
        "crashes_per_100_units": 100 * crashes.sum() / carriers["power_units"].sum(),
    }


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
        ratio = terms.pop("worst") / terms.pop("rest").where(lambda rest: rest > 0)
        rows.append(terms.astype(int).assign(dimension=dimension, rate_ratio=ratio))
    return pd.concat(rows).rename_axis("inspections").reset_index()


def _ratio_terms(carriers: pd.DataFrame) -> dict[str, float]:
    """The two sums of a Mantel-Haenszel rate ratio, for one band."""
    is_worst = rankdata(-carriers["mean"]) <= _WORST_PART * len(carriers)
    crashes, inspections = carriers["crashes"], carriers["inspections"]
    worst_share = inspections[is_worst].sum() / inspections.sum()
    return {
        "carriers": len(carriers),
        "crashes": crashes.sum(),
        "worst": crashes[is_worst].sum() * (1 - worst_share),
        "rest": crashes[~is_worst].sum() * worst_share,
    }
