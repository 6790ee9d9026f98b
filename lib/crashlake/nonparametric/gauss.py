"""Gaussian kernel sums along a line in linear time, accurate to rounding.

`exp(-(x - y)^2 / 2)` is proportional to the integral of `exp(-(x - t)^2) * exp(-(y - t)^2)` over
`t`. The trapezoid rule at a spacing of 0.4 gets that integral to a relative 1e-13, so weights are
spread onto evenly spaced nodes and gathered back. Positions are in bandwidths.
"""

from functools import partial

import numpy as np

from crashlake.learning.compiling import compiled
from crashlake.nonparametric.features import Array

SPACING = 0.4
NORMALISER = SPACING * np.sqrt(2 / np.pi)


def gauss_sums(targets: Array, sources: Array, weights: Array, reach: float) -> tuple[Array, Array]:
    """Each column of weights summed under a unit Gaussian at each target, and the sums' slopes.

    Sources up to `2 * reach - 7` away count to full relative accuracy; those beyond `2 * reach`
    do not count.
    """
    return _sums(targets, np.zeros((len(targets), weights.shape[1])), sources, weights, reach)


def gauss_sums_of_others(points: Array, weights: Array, reach: float) -> tuple[Array, Array]:
    """The same at the sources themselves, each without its own term."""
    return _sums(points, weights, points, weights, reach)


def _sums(targets: Array, own: Array, sources: Array, weights: Array, reach: float) -> tuple[Array, Array]:
    half = int(reach / SPACING)
    origin = sources.min()
    bell = np.exp(-((np.arange(-half, half + 1) * SPACING) ** 2))
    nodes = _spread(sources - origin, np.ascontiguousarray(weights.T), bell)
    sums, slopes = _gather(targets - origin, np.ascontiguousarray(own.T), nodes, bell)
    return sums.T, slopes.T


@compiled
def _fill_window(position: float, bell: Array, window: Array) -> int:
    """Writes `exp(-(node - position)^2)` for the nodes around the nearest, which it returns."""
    nearest = int(np.floor(position / SPACING + 0.5))
    offset = position - nearest * SPACING
    half = len(bell) // 2
    ratio = np.exp(2 * offset * SPACING)
    inverse = 1 / ratio
    above = below = window[half] = np.exp(-offset * offset)
    for step in range(1, half + 1):
        above *= ratio
        below *= inverse
        window[half + step] = above * bell[half + step]
        window[half - step] = below * bell[half - step]
    return nearest


@compiled
def _spread(positions: Array, weights: Array, bell: Array) -> Array:
    """Node totals, with a window's width of margin so that any target in reach has its nodes."""
    width = len(bell)
    nodes = np.zeros((len(weights), int(positions.max() / SPACING) + 3 * width + 2))
    window = np.empty(width)
    for point in range(len(positions)):
        first = _fill_window(positions[point], bell, window) + width
        for column in range(len(weights)):
            weight, near = weights[column, point], nodes[column, first : first + width]
            for node in range(width):
                near[node] += weight * window[node]
    return nodes


@partial(compiled, fastmath={"reassoc"})
def _gather(positions: Array, own: Array, nodes: Array, bell: Array) -> tuple[Array, Array]:
    width = len(bell)
    sums, slopes = np.zeros(own.shape), np.zeros(own.shape)
    window, steps = np.empty(width), (np.arange(width) - width // 2) * SPACING
    for point in range(len(positions)):
        nearest = _fill_window(positions[point], bell, window)
        first = nearest + width
        if first < 0 or first + width > nodes.shape[1]:
            continue
        for column in range(len(own)):
            weight, near = own[column, point], nodes[column, first : first + width]
            total = moment = 0.0
            for node in range(width):
                # Removed node by node: between two far points, their terms are of a size.
                term = (near[node] - weight * window[node]) * window[node]
                total += term
                moment += term * steps[node]
            offset = positions[point] - nearest * SPACING
            sums[column, point] = NORMALISER * total
            slopes[column, point] = NORMALISER * 2 * (moment - offset * total)
    return sums, slopes
