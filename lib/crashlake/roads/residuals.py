"""Cumulative residual (CURE) curves, which show where a function predicts too many or too few."""

import numpy as np
import pandas as pd

from crashlake.roads import ranges
from crashlake.roads.ranges import TICKS_PER_MILE, Floats

_STRETCH_MI = 5
_FEWEST = 10
"""With fewer stretches than this there are no bounds to speak of, and with fewer values no curve."""
_POINTS = 200


def cure_curves(sites: pd.DataFrame, against: list[str], is_scaled: bool) -> tuple[pd.DataFrame, float]:
    """Thinned curves against each of these columns, and the worst one's share of sites out of bounds.

    `is_scaled` says that the function's level came from these same sites.
    """
    sites = sites.assign(_stretch=sites["begin"] // (_STRETCH_MI * TICKS_PER_MILE))
    points, shares = [pd.DataFrame({"value": []})], []
    for name in against if sites["_stretch"].nunique() >= _FEWEST else ():
        curve = cumulative_residuals(sites, name, is_scaled)
        if len(curve) >= _FEWEST:
            is_outside = curve["cumulative_residual"].abs() > curve["bound"] + 1e-6
            shares.append(np.average(is_outside, weights=curve.pop("sites")))
            kept = np.unique(np.linspace(0, len(curve) - 1, _POINTS).astype(int))
            points.append(curve.iloc[kept].assign(against=name))
    return pd.concat(points), max(shares, default=np.nan)


def cumulative_residuals(sites: pd.DataFrame, against: str, is_scaled: bool) -> pd.DataFrame:
    """The curve and its two-sigma bound at each distinct value, with the count of `sites` that have it.

    Neighbouring sites share whatever the function leaves out, so the variance is summed over each
    `_stretch` of road and not over sites. A scaled curve must end at zero, which narrows its bounds.
    """
    values = sites[against].to_numpy(np.float32)  # rounding noise is a tie
    order = np.argsort(values)
    observed, predicted = sites[["observed", "predicted"]].to_numpy(float)[order].T
    progress: Floats = np.zeros(len(sites))
    if is_scaled:
        predicted = predicted * observed.sum() / predicted.sum()
        progress = np.cumsum(predicted) / predicted.sum()
    residuals = observed - predicted
    by_stretch = pd.Series(residuals).groupby(sites["_stretch"].to_numpy()[order])
    # The sum over stretches of (their residual so far - progress x their whole residual) squared.
    squares = np.cumsum(residuals * (2 * by_stretch.cumsum().to_numpy() - residuals))
    products = np.cumsum(residuals * by_stretch.transform("sum").to_numpy())
    variance = squares - 2 * progress * products + progress**2 * squares[-1]
    first, last = ranges.bounds(ranges.changes(values[order]))
    return pd.DataFrame(
        {
            "value": sites[against].to_numpy(float)[order[last]],
            "cumulative_residual": np.cumsum(residuals)[last],
            "bound": 2 * np.sqrt(variance[last].clip(0)),
            "sites": last - first + 1,
        }
    )
