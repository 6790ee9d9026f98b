"""The severity models as a `pyspark.ml` estimator."""

import base64
from collections.abc import Sequence
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasInputCols
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from crashlake.injury.comparison import Comparison, Experiment
from crashlake.injury.scoring import SeverityModel
from crashlake.injury.settings import InjurySettings


class SparkSeverityModel(Model, DefaultParamsReadable["SparkSeverityModel"], DefaultParamsWritable):
    """Adds `predicted_severity`, and `prob_k`, `prob_a` and so on for each class."""

    fitted: Param[str] = Param(Params._dummy(), "fitted", "The stored model, in base 64.")
    metrics: Param[Any] = Param(Params._dummy(), "metrics", "Each candidate's metrics on test rows.")

    @property
    def model_(self) -> SeverityModel:
        return SeverityModel.from_bytes(base64.b64decode(self.getOrDefault(self.fitted)))

    @property
    def test_metrics_(self) -> dict[str, dict[str, float]]:
        return self.getOrDefault(self.metrics)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self.model_.transform(dataset)


class SparkSeverityClassifier(
    Estimator[SparkSeverityModel],
    HasInputCols,
    DefaultParamsReadable["SparkSeverityClassifier"],
    DefaultParamsWritable,
):
    """Compares `models` on a frame of people with `crash_id` and `severity`, and keeps the winner.

    Other keywords are the settings of a study's `injury_severity` section.
    """

    settings: Param[Any] = Param(Params._dummy(), "settings", "Settings of the injury_severity job.")

    def __init__(
        self,
        *,
        inputCols: Sequence[str] | None = None,
        models: Sequence[str] = ("tuned",),
        random_state: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__()
        checked = InjurySettings.model_validate({"models": models, "seed": random_state, **settings})
        self._setDefault(inputCols=None)
        self._set(inputCols=inputCols, settings=checked.model_dump(mode="json", exclude_unset=True))

    def _fit(self, dataset: DataFrame) -> SparkSeverityModel:
        settings = InjurySettings.model_validate(
            {"features": self.getInputCols(), **self.getOrDefault(self.settings)}
        )
        comparison = Comparison.run(Experiment.prepare(dataset, settings, "SparkSeverityClassifier"))
        metrics = {
            name: found.metrics()
            for (name, subset), found in comparison.evaluations.items()
            if subset == "test"
        }
        return SparkSeverityModel()._set(
            fitted=base64.b64encode(comparison.winner.to_bytes()).decode(), metrics=metrics
        )
