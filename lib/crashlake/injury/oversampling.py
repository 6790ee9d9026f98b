"""SMOTE on sparse rows."""

from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy.sparse import csr_matrix, vstack
from sklearn.neighbors import NearestNeighbors

from crashlake.injury.training import Labels


class _LeadingNeighbours(NearestNeighbors):
    """Measures distance in the first `columns` alone, which as a dense block is far faster."""

    def __init__(self, columns: int, n_neighbors: int) -> None:
        super().__init__(n_neighbors=n_neighbors, algorithm="brute")
        self.columns = columns

    def fit(self, X: csr_matrix, y: None = None) -> Any:
        return super().fit(X[:, : self.columns].toarray())

    def kneighbors(self, X: csr_matrix, **options: Any) -> Any:
        return super().kneighbors(X[:, : self.columns].toarray(), **options)


def oversample(matrix: csr_matrix, labels: Labels, structured: int, seed: int) -> tuple[csr_matrix, Labels]:
    """SMOTE up to the largest class. Neighbours are found by the first `structured` columns."""
    counts = np.bincount(labels)
    parts = [(matrix, labels)]
    # One class at a time, so that a class of three people does not narrow the others' neighbourhoods.
    for label in np.flatnonzero((counts > 1) & (counts < counts.max())):
        neighbours = _LeadingNeighbours(structured, n_neighbors=min(6, counts[label]))
        smote = SMOTE(sampling_strategy={label: counts.max()}, k_neighbors=neighbours, random_state=seed)
        grown, grown_labels = smote.fit_resample(matrix, labels)
        parts.append((grown[len(labels) :], grown_labels[len(labels) :]))
    return vstack([rows for rows, _ in parts], "csr", np.float32), np.concatenate(
        [found for _, found in parts]
    )
