"""k-prototypes as a `pyspark.ml` estimator."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasInputCols, HasPredictionCol, HasWeightCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.clusters.clustering import Clustering
from crashlake.clusters.search import fit_prototypes
from crashlake.clusters.settings import PrototypeSettings
from crashlake.lake.frames import require_columns
from crashlake.lake.table import quoted
from crashlake.learning.features import categorical_features, check_features
from crashlake.learning.shards import SparkShards
from crashlake.learning.weights import WEIGHT, weight_column


def _param(name: str, doc: str) -> Param[Any]:
    return Param(Params._dummy(), name, doc)


class SparkKPrototypesModel(
    Model, HasPredictionCol, DefaultParamsReadable["SparkKPrototypesModel"], DefaultParamsWritable
):
    """Adds each row's cluster, numbered from the largest, as `predictionCol`."""

    fitted = _param("fitted", "The clustering and its cost curve, as JSON.")

    @property
    def cluster_centers_(self) -> pd.DataFrame:
        """A row for each cluster, in the levels and units of the data."""
        return self._clustering.prototypes().sort_index()

    @property
    def gamma_(self) -> dict[str, float]:
        """The cost of a mismatch in each categorical column."""
        return self._clustering.space.gamma

    @property
    def cost_curve_(self) -> pd.DataFrame:
        """Cost, silhouette and stability for each number of clusters that was tried."""
        return pd.DataFrame(self._stored["cost_curve"])

    @property
    def inertia_(self) -> float:
        """The cost on the training rows."""
        return float(self.cost_curve_.query("is_chosen")["cost"].item())

    def _transform(self, dataset: DataFrame) -> DataFrame:
        clustering = self._clustering
        require_columns(dataset, clustering.space.features, "SparkKPrototypesModel")

        def assign(rows: pd.DataFrame) -> pd.Series:
            return pd.Series(clustering.assign(pa.Table.from_pandas(rows))[0], dtype="int32")

        features = F.struct(*map(quoted, clustering.space.features))
        cluster = F.pandas_udf(assign, "int")(features)  # type: ignore[call-overload]
        return dataset.withColumn(self.getPredictionCol(), cluster)

    @property
    def _stored(self) -> Any:
        return json.loads(self.getOrDefault(self.fitted))

    @property
    def _clustering(self) -> Clustering:
        return Clustering.from_json(self._stored["clustering"])


class SparkKPrototypes(
    Estimator[SparkKPrototypesModel],
    HasInputCols,
    HasWeightCol,
    HasPredictionCol,
    DefaultParamsReadable["SparkKPrototypes"],
    DefaultParamsWritable,
):
    """Huang's k-prototypes on the columns `inputCols` of a Spark DataFrame.

    The other parameters are those of `KPrototypes`, and so is the result, however the rows are
    partitioned.
    """

    n_clusters = _param("n_clusters", "The number of clusters, or None for the elbow.")
    categorical = _param("categorical", "Numeric columns that hold codes.")
    gamma = _param("gamma", "The cost of a mismatch: a number, one by column, or None to estimate.")
    standardize = _param("standardize", "Measure numeric columns in standard deviations.")
    init = _param("init", "'refined' or 'k-means++'.")
    n_init = _param("n_init", "Starts for each number of clusters.")
    max_clusters = _param("max_clusters", "The largest number of clusters on the cost curve.")
    max_iter = _param("max_iter", "The most updates of the prototypes over all rows.")
    tol = _param("tol", "The squared shift of the means at which a start ends.")
    random_state = _param("random_state", "Fixes the starts.")

    def __init__(
        self,
        *,
        inputCols: Sequence[str] = (),
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        categorical: Sequence[str] = (),
        random_state: int = 0,
        **settings: float | str | Mapping[str, float] | None,
    ) -> None:
        super().__init__()
        self._set(
            inputCols=list(inputCols),
            predictionCol=predictionCol,
            categorical=list(categorical),
            random_state=random_state,
            **PrototypeSettings.model_validate(settings).model_dump(),
        )
        if weightCol is not None:
            self._set(weightCol=weightCol)

    def _fit(self, dataset: DataFrame) -> SparkKPrototypesModel:
        settings = PrototypeSettings(**{n: self.getOrDefault(n) for n in PrototypeSettings.model_fields})
        features, codes = self.getInputCols(), self.getOrDefault(self.categorical)
        check_features(dataset, features, "inputCols")
        require_columns(dataset, codes, "categorical")
        categorical = categorical_features(dataset, features, codes)
        weights = weight_column(
            dataset, self.getWeightCol() if self.isSet("weightCol") else None, "weightCol"
        )
        with SparkShards.pack(dataset.select(*map(quoted, features), weights.alias(WEIGHT))) as rows:
            seed = self.getOrDefault(self.random_state)
            search = fit_prototypes(rows, features, categorical, settings, seed)
        stored = {
            "clustering": search.clustering().to_json(),
            "cost_curve": search.cost_curve().to_dict("list"),
        }
        model = SparkKPrototypesModel()
        return model._set(fitted=json.dumps(stored), predictionCol=self.getPredictionCol())
