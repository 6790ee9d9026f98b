"""The intervals that the report works out itself, from counts. All are at 95%."""

from scipy.stats import binomtest


def share_bounds(hits: float, total: float) -> tuple[float, float]:
    """Wilson's interval of a share."""
    low, high = binomtest(round(hits), round(total)).proportion_ci(method="wilson")
    return low, high


def change_bounds(before: int, after: int) -> tuple[float, float]:
    """Of `after / before - 1`. Given their sum, one of two Poisson counts is binomial."""
    low, high = (share / (1 - share) - 1 for share in share_bounds(after, before + after))
    return low, high
