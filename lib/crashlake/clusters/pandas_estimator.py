"""k-prototypes as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from crashlake.clusters.kernels import Indices
from crashlake.clusters.search import fit_prototypes
from crashlake.clusters.settings import PrototypeSettings
from crashlake.lake.errors import CrashlakeError, unknown_name
from crashlake.learning.arrow_tables import compact
from crashlake.learning.shards import LocalShards
from crashlake.learning.weights import WEIGHT


class KPrototypes(ClusterMixin, BaseEstimator):
    """Huang's k-prototypes for a pandas DataFrame of numeric and categorical columns.

    The parameters are those of `PrototypeSettings`. Besides, `init` may be a DataFrame of
    starting prototypes, and `categorical` names numeric columns that hold codes.

    After `fit`: `labels_`, `cluster_centers_` (in the data's own units), `n_clusters_`,
    `inertia_` (the cost), `n_iter_`, `gamma_` and `cost_curve_`.

    >>> crashes = pd.DataFrame({"light": ["day", "day", "dark"], "speed": [30, 35, 65]})
    >>> KPrototypes(n_clusters=2).fit_predict(crashes).tolist()
    [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        categorical: Sequence[str] = (),
        gamma: float | Mapping[str, float] | None = None,
        standardize: bool = True,
        init: str | pd.DataFrame = "refined",
        n_init: int = 10,
        max_clusters: int = 8,
        max_iter: int = 100,
        tol: float = 1e-8,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.gamma = gamma
        self.standardize = standardize
        self.init = init
        self.n_init = n_init
        self.max_clusters = max_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: None = None, sample_weight: Any = None) -> Self:
        rows = pd.DataFrame(X).rename(columns=str)
        names = list(rows.columns)
        table = _table(rows, names)
        codes = _table(rows, list(map(str, self.categorical))).column_names
        categorical = [n for n in names if n in codes or not _is_number(table[n].type)]
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(rows),):
            raise CrashlakeError(f"sample_weight has {weights.size} values for {len(rows)} rows.")
        parameters = {name: getattr(self, name) for name in PrototypeSettings.model_fields}
        start = None if isinstance(self.init, str) else _table(parameters.pop("init"), names)
        if start is not None and self.n_clusters not in (None, len(start)):
            raise CrashlakeError(f"init has {len(start)} rows for {self.n_clusters} clusters.")

        shards = LocalShards(table.append_column(WEIGHT, pa.array(weights)))
        settings = PrototypeSettings(**parameters)
        seed = np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state
        self._search = fit_prototypes(shards, names, categorical, settings, int(seed), start=start)
        self._clustering = self._search.clustering()

        self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        self.labels_ = self._clustering.assign(table)[0]
        self.cluster_centers_ = self._clustering.prototypes().sort_index().reindex(columns=names)
        self.n_clusters_, self.inertia_ = self._search.best.size, self._search.best.cost
        self.n_iter_, self.gamma_ = self._search.best.iterations, self._search.space.gamma
        return self

    def predict(self, X: pd.DataFrame) -> Indices:
        check_is_fitted(self)
        return self._clustering.assign(_table(X, self._clustering.space.features))[0]

    @property
    def cost_curve_(self) -> pd.DataFrame:
        """Cost, silhouette and stability for each number of clusters that was tried."""
        check_is_fitted(self)
        return self._search.cost_curve()


def _table(rows: Any, names: list[str]) -> pa.Table:
    rows = pd.DataFrame(rows).rename(columns=str)
    columns = {}
    for name in names:
        if name not in rows.columns:
            raise unknown_name("column", name, list(rows.columns), "KPrototypes")
        try:
            columns[name] = pa.array(rows[name], from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise CrashlakeError(f"Column '{name}' mixes types. Make it text or numbers.") from error
    return compact(pa.table(columns))


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
