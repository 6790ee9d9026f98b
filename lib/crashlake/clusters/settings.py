"""The `cluster_boost` section of a study."""

import math
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from crashlake.lake.settings import JobSettings, Rows, Settings, Texts
from crashlake.learning.settings import BoosterSettings

_ORDINARY_FEATURES = 50


class PrototypeSettings(Settings):
    """How k-prototypes searches for clusters."""

    n_clusters: int | None = Field(None, ge=1)
    """The number of clusters. By default it is chosen at the elbow of the cost curve."""
    max_clusters: int = Field(8, ge=3)
    """The largest number of clusters on the cost curve."""
    n_init: int = Field(10, ge=1)
    """Starts for each number of clusters. The one with the lowest cost is kept."""
    init: Literal["refined", "k-means++"] = "refined"
    """`k-means++` starts from spread-out rows. `refined` first improves those starts on a sample,
    which finds lower costs and saves passes over a large table."""
    max_iter: int = Field(100, ge=1)
    """The most updates of the prototypes over all rows."""
    tol: float = Field(1e-8, ge=0)
    """A start ends when no mode changes and the squared shifts of the means add up to at most
    this, in variances."""
    gamma: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
    """The cost of one categorical mismatch: a number, or a number for each of some columns.
    Where it is not given, it is estimated so that both kinds of column count alike."""
    standardize: bool = True
    """Measure numeric columns in standard deviations."""


class ClusterSettings(JobSettings):
    """Find scenarios by clustering, and model an outcome in each of them."""

    rows: Rows
    """The rows to study."""
    outcome: str = "severity IN ('K', 'A')"
    """Spark SQL that is true for the outcome. Rows where it is null are scored, not learned."""
    features: Texts = Field(min_length=1)
    """The columns that the models use. Text and booleans are categorical, numbers numeric."""
    categorical: Texts = ()
    """Features that hold numbers but are codes, such as an inspection's level."""
    cluster_features: Texts = ()
    """The features that define the clusters. By default, all of them."""
    drop_unknown: bool = False
    """Drop rows with an unknown feature, as the paper does. A feature that a whole year lacks
    drops nothing."""
    weight: str | None = None
    """A column of survey weights, used in clusters, models, profiles and metrics."""
    split_by: Texts = ()
    """Rows that agree on these columns fall on one side of the split. By default `crash_id` if there
    is one, and else the key."""
    test_share: float = Field(0.3, gt=0, lt=1)
    """The share of the rows that is held out from the clusters and the models."""
    validation_share: float = Field(0.2, gt=0, lt=1)
    """The share of the other rows that stops the boosting and tunes the threshold."""
    clustering: PrototypeSettings = PrototypeSettings()
    """The search for clusters."""
    booster: BoosterSettings = BoosterSettings()
    """The boosted trees. With over 50 features, `max_local_rows` shrinks in proportion."""
    cluster_models: Literal["continued", "independent"] = "continued"
    """Whether a cluster's trees add to the pooled model or, as in the paper, start afresh."""
    continued_depth: int = Field(1, ge=1, le=16)
    """The depth of the trees that continue the pooled model. The cluster is itself a condition, so
    one split already makes an interaction."""
    continued_share: float = Field(0.5, gt=0, le=1)
    """The share of those trees' fit that is added. Damping them guards small clusters from noise."""
    min_cluster_rows: int = Field(100, ge=1)
    """A cluster with fewer training rows uses the pooled model."""
    rebalance: bool = False
    """Weight the two classes equally in training. Probabilities are corrected afterwards."""
    explain_rows: int = Field(5_000, ge=1)
    """About how many test rows of each cluster SHAP explains."""
    seed: int = Field(0, ge=0)
    """Fixes the split, the starts and the bootstrap."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for setting in ("categorical", "cluster_features"):
            for name in getattr(self, setting):
                if name not in self.features:
                    raise ValueError(f"{setting} names '{name}', which is not among the features")
        return self

    @property
    def sized_booster(self) -> BoosterSettings:
        """`booster`, with fewer rows allowed on one machine where they are wide."""
        rows = self.booster.max_local_rows * min(1, _ORDINARY_FEATURES / len(self.features))
        return self.booster.model_copy(update={"max_local_rows": math.ceil(rows)})

    def spark_packages(self) -> tuple[str, ...]:
        return self.booster.spark_packages()
