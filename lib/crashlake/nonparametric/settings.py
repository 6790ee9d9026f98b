"""The `kernel_severity` section of a study file."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from crashlake.lake.errors import unknown_name
from crashlake.lake.settings import JobSettings, Rows, Texts

Criterion = Literal["likelihood", "least_squares"]
OrderedKernel = Literal["li_racine", "wang_van_ryzin"]
WeightKind = Literal["survey", "frequency"]
Level = bool | int | float | str


class KernelSettings(JobSettings):
    """Severe injury by kernel conditional density, Klein-Spady single index and logit."""

    rows: Rows
    """The people or crashes to model."""
    outcome: str = "severity IN ('K', 'A')"
    """Spark SQL that is true for a severe injury. Rows where it is null are scored, not fitted."""
    features: Texts = Field(min_length=1)
    """Columns to model. Numbers are continuous; text, booleans and 0/1 flags are unordered. The first
    feature has its single-index coefficient fixed at 1, so it should be one that matters."""
    unordered: Texts = ()
    """Numeric features whose values are codes and not quantities."""
    ordered: dict[str, list[Level]] = {}
    """Ordered features, each with all of its levels from lowest to highest."""
    bins: dict[str, PositiveFloat] = {}
    """Continuous features to round before fitting, each with its step. Fewer distinct rows fit
    faster. The error that it causes is measured and written to `model_metrics`."""
    weight: str | None = None
    """A column of row weights. Rows with a null or zero weight are scored, not fitted."""
    weight_kind: WeightKind = "survey"
    """`survey`: a row is one observation that stands for many. `frequency`: a row is that many
    observations."""
    criterion: Criterion = "likelihood"
    """The leave-one-out criterion that chooses the conditional density's bandwidths."""
    ordered_kernel: OrderedKernel = "li_racine"
    """The kernel for ordered features. Only `li_racine` can smooth a feature out entirely."""
    index_bandwidth_floor: float = Field(0, ge=0)
    """The single index's narrowest bandwidth, as a share of Silverman's rule. With a few thousand
    rows or fewer, 1 keeps the link from following noise."""
    starts: int = Field(5, ge=1)
    """Starting points of each bandwidth search."""
    test_rows: int = Field(100, ge=0, multiple_of=2)
    """Rows held out as the balanced test sample, half of them severe."""
    folds: int = Field(5, ge=2)
    """Folds of the cross-validated log loss and AUC. People in one crash share a fold."""
    threshold: float = Field(0.5, gt=0, lt=1)
    """The probability from which a row counts as severe in the confusion matrices."""
    bootstrap_replicates: int = Field(200, ge=20)
    """Replicates behind the effect curves' bands and the metrics' intervals."""
    hold_at: dict[str, Level] = {}
    """Where effect curves hold other features. Defaults to the median or the commonest level."""
    max_cells: int = Field(2_000_000, ge=1)
    """The most cells (distinct combinations of features, outcome and fold) brought to the driver."""
    max_pairs: float = Field(2e9, gt=0)
    """The job stops if one pass of the kernel sums would cost more than this many pairs of cells."""
    distribute_above_pairs: float = Field(5e8, ge=0)
    """The kernel sums move to executors when one pass costs more than this many pairs of cells."""
    seed: int = 0
    """Seeds the test sample, the folds, the starts and the bootstrap."""

    @model_validator(mode="after")
    def _options_name_features(self) -> Self:
        for option in ("unordered", "ordered", "bins", "hold_at"):
            for name in getattr(self, option):
                if name not in self.features:
                    raise unknown_name("feature", name, self.features, option)
        return self
