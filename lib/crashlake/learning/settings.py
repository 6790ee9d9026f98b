"""Settings that the modelling jobs have in common."""

from typing import Literal

from pydantic import Field

from crashlake.lake.settings import Settings

Engine = Literal["auto", "xgboost", "xgboost_spark", "synapseml"]

SYNAPSEML_PACKAGE = "com.microsoft.azure:synapseml-lightgbm_2.12:1.1.3"


class BoosterSettings(Settings):
    """How gradient-boosted trees are trained."""

    engine: Engine = "auto"
    """`xgboost` trains on one machine, `xgboost_spark` and `synapseml` (LightGBM, Spark 3.5 only)
    on the executors. `auto` picks between the first two by `max_local_rows`."""
    max_local_rows: int = Field(1_000_000, ge=1)
    """The most rows that `auto` brings to one machine."""
    workers: int | None = Field(None, ge=1)
    """Tasks that train together on Spark. By default, and at most, one for each task slot."""
    max_trees: int = Field(500, ge=1)
    """The most boosting rounds."""
    patience: int = Field(25, ge=1)
    """Training stops after this many rounds with no better log loss on validation rows."""
    learning_rate: float = Field(0.08, gt=0, le=1)
    """The share of each tree's fit that is added to the model."""
    max_depth: int = Field(3, ge=1, le=16)
    """The most splits from a tree's root to a leaf."""
    min_child_weight: float = Field(2.0, ge=0)
    """The least sum of p(1 - p) over the rows of a leaf."""
    l2_penalty: float = Field(10.0, ge=0)
    """Shrinks the values of leaves that have few rows."""
    column_sample: float = Field(0.7, gt=0, le=1)
    """The share of the features that each split may choose from."""
    levels_per_split: int | None = Field(None, ge=1)
    """The most levels of a categorical feature that one split sets apart. `cluster_boost` allows
    four by default, and one more for every 20,000 rows."""

    def spark_packages(self) -> tuple[str, ...]:
        """The Maven coordinates that the engine needs."""
        return (SYNAPSEML_PACKAGE,) if self.engine == "synapseml" else ()
