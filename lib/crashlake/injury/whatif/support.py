"""Whether people like these were ever seen with the value that a scenario gives them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crashlake.injury.forests import Trees
from crashlake.injury.storage import Array
from crashlake.learning.encoding import Encoder, Floats

PEER_GROUP_ROWS = 100
MAX_PEER_GROUPS = 32
# A number may go this many standard deviations beyond its peers' range, if others were seen there.
NUMERIC_REACH = 0.5
_VALUE_BINS = 12
_MAX_TREE_ROWS = 20_000


@dataclass(frozen=True)
class Support:
    """Peer groups are the leaves of a tree that predicts the lever, so they isolate where a value is rare."""

    lever: int
    others: list[int]
    """Positions among the encoder's features."""
    tree: Trees
    is_categorical: bool
    allowed: Array
    """For each leaf: whether each level may be set, or the lowest and highest number that may."""

    @classmethod
    def fit(
        cls, encoded: NDArray[np.float32], encoder: Encoder, lever: str, others: list[str], least: int
    ) -> "Support":
        from sklearn.tree import DecisionTreeClassifier

        column, columns = encoder.features.index(lever), [encoder.features.index(name) for name in others]
        known = encoded[~np.isnan(encoded[:, column])]
        values, inputs = known[:, column], _inputs(known, columns)
        is_categorical = lever in encoder.levels
        classes = (
            values
            if is_categorical
            else np.digitize(values, np.quantile(values, np.linspace(0, 1, _VALUE_BINS)))
        )
        some = slice(None, None, 1 + len(values) // _MAX_TREE_ROWS)
        grown = DecisionTreeClassifier(
            min_samples_leaf=PEER_GROUP_ROWS, max_leaf_nodes=MAX_PEER_GROUPS, random_state=0
        )
        tree = Trees.of([grown.fit(inputs[some], classes[some])])
        leaves = tree.leaves(inputs)[:, 0]
        if is_categorical:
            counts = np.zeros((len(tree.left), len(encoder.levels[lever])), int)
            np.add.at(counts, (leaves, values.astype(int)), 1)
            return cls(column, columns, tree, True, counts >= least)
        return cls(column, columns, tree, False, _ranges(values, leaves, len(tree.left), least))

    def covers(self, before: NDArray[np.float32], after: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Whether each row may make its move. A null, or a label that was never seen, is out of reach."""
        allowed = self.allowed[self.tree.leaves(_inputs(after, self.others))[:, 0]]
        old, new = before[:, self.lever], after[:, self.lever]
        stays = (old == new) | (np.isnan(old) & np.isnan(new))
        if self.is_categorical:
            return stays | (~np.isnan(new) & allowed[np.arange(len(new)), np.nan_to_num(new).astype(int)])
        return stays | ((allowed[:, 0] <= new) & (new <= allowed[:, 1]))

    def chief_divider(self, encoder: Encoder) -> str | None:
        """The feature that best tells the lever's values apart."""
        first = self.tree.feature[0]
        return encoder.features[self.others[first]] if first >= 0 else None


def _inputs(encoded: NDArray[np.float32], columns: list[int]) -> NDArray[np.float32]:
    # The constant column gives a tree something to look at when there is no other feature.
    return np.column_stack(
        [np.nan_to_num(encoded[:, columns], nan=-1e30), np.zeros(len(encoded), np.float32)]
    )


def _ranges(values: NDArray[np.float32], leaves: NDArray[np.int64], nodes: int, least: int) -> Floats:
    def inner(group: NDArray[np.float32]) -> NDArray[np.floating]:
        if not least:
            return np.array([-np.inf, np.inf])
        return np.sort(group)[[least - 1, -least]] if len(group) >= least else np.array([np.inf, -np.inf])

    reach, (lowest, highest) = NUMERIC_REACH * values.std(), inner(values)
    ranges = np.array([inner(values[leaves == node]) for node in range(nodes)]) + np.array([-reach, reach])
    return np.column_stack([ranges[:, 0].clip(min=lowest), ranges[:, 1].clip(max=highest)])
