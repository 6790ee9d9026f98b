"""scikit-learn's trees as plain arrays, which can be stored and scored without pickles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import softmax

from crashlake.injury.storage import Array
from crashlake.learning.encoding import Floats

_CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Trees:
    """The nodes of several trees, end to end. A leaf's `left` is negative."""

    roots: Array
    left: Array
    right: Array
    feature: Array
    threshold: Array

    @classmethod
    def of(cls, estimators: Sequence[Any]) -> "Trees":
        trees = [estimator.tree_ for estimator in estimators]
        sizes = np.array([tree.node_count for tree in trees])
        roots = sizes.cumsum() - sizes
        left, right, feature, threshold = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold")
        )
        shift = np.where(left < 0, 0, roots.repeat(sizes))
        left, right, feature = (part.astype(np.int32) for part in (left + shift, right + shift, feature))
        return cls(roots, left, right, feature, threshold)

    def leaves(self, matrix: NDArray[np.float32]) -> NDArray[Any]:
        """The node at which each row ends in each tree."""
        nodes = np.tile(self.roots, len(matrix))
        moving = np.flatnonzero(self.left[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            goes_left = matrix[moving // len(self.roots), self.feature[at]] <= self.threshold[at]
            nodes[moving] = at = np.where(goes_left, self.left[at], self.right[at])
            moving = moving[self.left[at] >= 0]
        return nodes.reshape(len(matrix), len(self.roots))


@dataclass(frozen=True)
class Forest:
    """Trees whose leaves' votes are added up."""

    trees: Trees
    votes: Array
    votes_are_logits: bool

    @classmethod
    def from_random_forest(cls, forest: Any) -> "Forest":
        shares = np.concatenate([tree.tree_.value[:, 0] for tree in forest.estimators_])
        return cls(Trees.of(forest.estimators_), (shares / len(forest.estimators_)).astype(np.float32), False)

    @classmethod
    def from_adaboost(cls, boost: Any) -> "Forest":
        """SAMME: a tree gives its weight to one class, and takes it evenly from the others."""
        others = boost.n_classes_ - 1
        weights = boost.estimator_weights_ / boost.estimator_weights_.sum() / others
        votes = [
            weight * np.where(np.eye(others + 1)[tree.tree_.value[:, 0].argmax(axis=1)], 1, -1 / others)
            for tree, weight in zip(boost.estimators_, weights, strict=False)  # it may have stopped early
        ]
        return cls(Trees.of(boost.estimators_), np.concatenate(votes), True)

    def probabilities(self, matrix: csr_matrix) -> Floats:
        sums = np.empty((matrix.shape[0], self.votes.shape[1]))
        for start in range(0, len(sums), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            sums[rows] = self.votes[self.trees.leaves(matrix[rows].toarray())].sum(axis=1, dtype=float)
        return softmax(sums, axis=1) if self.votes_are_logits else sums / sums.sum(axis=1, keepdims=True)
