"""Product kernels over mixed features, as the exponential of one matrix product.

Relative to its peak, every kernel here is `exp(-rate * distance)`, and each distance is a short
dot product of terms from the two points. Constant factors cancel in a conditional probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crashlake.nonparametric.features import UNSEEN, Array, Feature, Positions
from crashlake.nonparametric.settings import OrderedKernel

# Two kernels this small still multiply to a normal float; subnormal floats are very slow.
MAX_EXPONENT = 340.0


@dataclass(frozen=True)
class Terms:
    """Points expanded so that `left @ right.T`, over one feature's columns, is its distance."""

    left: Array
    right: Array
    penalty: Array
    """Added to the left terms whatever the rates: Wang and van Ryzin halve every mismatch."""
    feature_of: Positions

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.left[rows], self.right[rows], self.penalty[rows], self.feature_of)

    def kernel(self, sources: Self, rates: Array) -> Array:
        """The kernel between each of these points and each source. Each point may have its own rates."""
        exponent = (self.left * -rates[..., self.feature_of] - self.penalty) @ sources.right.T
        np.maximum(exponent, -MAX_EXPONENT, out=exponent)
        return np.exp(exponent, out=exponent)

    def distance_sums(self, sources: Self, pair_weights: Array, n_features: int) -> Array:
        """For each feature, the weighted sum of its distances over all pairs."""
        by_term = np.einsum("it,it->t", pair_weights @ sources.right, self.left)
        return np.bincount(self.feature_of, by_term, n_features).astype(float)


@dataclass(frozen=True)
class ProductKernel:
    """Gaussian, Aitchison-Aitken and ordered kernels, one for each feature."""

    features: tuple[Feature, ...]
    ordered_kernel: OrderedKernel = "li_racine"

    def terms(self, points: Array, chosen: Sequence[int] | None = None) -> Terms:
        """Expands the chosen features of the points, or all of them. Constants add nothing."""
        parts = [(np.empty((len(points), 0)),) * 3]
        feature_of: list[int] = []
        for index in range(len(self.features)) if chosen is None else chosen:
            if self.features[index].scale > 0:
                parts.append(self._expand(self.features[index], points[:, index]))
                feature_of += [index] * parts[-1][0].shape[1]
        left, right, penalty = map(np.hstack, zip(*parts, strict=True))
        return Terms(left, right, penalty, np.array(feature_of, np.intp))

    def rates(self, bandwidths: Array) -> Array:
        rates = np.zeros(len(self.features))
        for index, (feature, bandwidth) in enumerate(zip(self.features, bandwidths, strict=True)):
            if feature.scale == 0:
                continue
            if feature.kind == "continuous":
                rates[index] = (feature.scale / bandwidth) ** 2 / 2
                continue
            if feature.kind == "unordered":
                bandwidth = bandwidth / ((len(feature.levels) - 1) * (1 - bandwidth))
            rates[index] = -np.log(bandwidth) if bandwidth > 0 else MAX_EXPONENT
        return rates

    def bandwidths(self, rates: Array) -> Array:
        bandwidths = self.upper_bounds()
        for index, (feature, rate) in enumerate(zip(self.features, rates, strict=True)):
            if feature.scale == 0 or rate == 0:
                continue
            if feature.kind == "continuous":
                bandwidths[index] = feature.scale / np.sqrt(2 * rate)
            elif feature.kind == "unordered":
                mismatches = (len(feature.levels) - 1) * np.exp(-rate)
                bandwidths[index] = mismatches / (1 + mismatches)
            else:
                bandwidths[index] = np.exp(-rate)
        return bandwidths

    def upper_bounds(self) -> Array:
        """The bandwidths at which the features no longer count."""
        fixed = {"continuous": np.inf, "ordered": 1.0}
        return np.array([fixed.get(f.kind) or 1 - 1 / len(f.levels) for f in self.features])

    def _expand(self, feature: Feature, values: Array) -> tuple[Array, Array, Array]:
        if feature.kind == "continuous":
            z = (values - feature.typical) / feature.scale
            one = np.ones_like(z)
            left = np.column_stack([z**2, -2 * z, one])
            return left, np.column_stack([one, z, z**2]), np.zeros_like(left)
        steps = np.abs(values[:, None] - np.arange(len(feature.levels)))
        # An unseen level is equally near every known one, so its feature drops out for that row.
        is_known = values[:, None] != UNSEEN
        mismatch = (steps > 0) * is_known.astype(float)
        is_ordered = feature.kind == "ordered"
        halving = np.log(2) * (is_ordered and self.ordered_kernel == "wang_van_ryzin")
        distance = steps * is_known if is_ordered else mismatch
        return distance, (steps == 0).astype(float), mismatch * halving
