"""The kernel conditional density and the single index as scikit-learn classifiers."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.density import DensityModel, fit_density
from crashlake.nonparametric.design import Design
from crashlake.nonparametric.effects import effect_curves, link_curve
from crashlake.nonparametric.features import Array, describe_features, encode
from crashlake.nonparametric.inputs import (
    Table,
    as_fitted_frame,
    as_frame,
    check_rows,
    in_order,
    require_choice,
)
from crashlake.nonparametric.kernels import ProductKernel
from crashlake.nonparametric.settings import Criterion, OrderedKernel, WeightKind
from crashlake.nonparametric.single_index import (
    IndexModel,
    fit_single_index,
    identification_doubts,
)


class _CellClassifier(ClassifierMixin, BaseEstimator):
    """What both estimators share: reading tables, merging their rows, and predicting."""

    unordered: Sequence[str]
    ordered: Mapping[str, Sequence[Any]] | None
    weight_kind: WeightKind
    n_init: int
    random_state: int | None
    model_: DensityModel | IndexModel
    _is_multi_class: bool

    def predict_proba(self, X: Table) -> Array:
        check_is_fitted(self)
        frame = as_fitted_frame(X, list(self.feature_names_in_))
        return self.model_.probabilities(encode(self.features_, frame))

    def predict(self, X: Table) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def effect_curve(
        self, feature: str, hold_at: Mapping[str, Any] | None = None, replicates: int = 200
    ) -> pd.DataFrame:
        """The probability of `classes_[1]` against one feature, with a 95% bootstrap band.

        Other features are held at `hold_at`, or else at their median or commonest level.
        """
        check_is_fitted(self)
        return effect_curves(
            self.model_, self.features_, [feature], hold_at or {}, replicates, self._random()
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = self._is_multi_class
        return tags

    def _merge(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> Cells:
        require_choice("weight_kind", self.weight_kind, WeightKind)
        if self.n_init < 1:
            raise CrashlakeError(f"n_init must be at least 1, not {self.n_init}.")
        frame, outcome = as_frame(X), column_or_1d(y, warn=True)
        weights = np.ones(len(frame)) if sample_weight is None else np.asarray(sample_weight, float)
        check_rows(frame, outcome, weights)
        check_classification_targets(outcome)
        is_used = weights > 0
        frame, outcome, weights = frame[is_used], outcome[is_used], weights[is_used]
        self.classes_, classes = np.unique(outcome, return_inverse=True)
        if len(self.classes_) < 2:
            raise CrashlakeError("The outcome has one class or none, so there is nothing to model.")
        self.feature_names_in_ = np.array(frame.columns, object)
        self.n_features_in_ = frame.shape[1]
        self.features_ = describe_features(frame, weights, self.unordered, self.ordered)
        squares = weights**2 if self.weight_kind == "survey" else weights
        return Cells.merge(encode(self.features_, frame), classes, weights, squares)

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)


class KernelDensityClassifier(_CellClassifier):
    """Conditional density of a categorical outcome, with cross-validated product kernels.

    Numeric columns are continuous, ordered categoricals are ordered, and the rest are unordered.
    The columns of an array are named `x0`, `x1` and so on.

    Args:
        criterion: `likelihood` or `least_squares` cross-validation.
        unordered: Numeric columns that hold codes.
        ordered: Ordered columns, each with its levels from lowest to highest.
        ordered_kernel: `li_racine` or `wang_van_ryzin`.
        bandwidths: Fixed bandwidths, by feature or in column order, in place of the search.
        outcome_bandwidth: The outcome's Aitchison-Aitken bandwidth, used with `bandwidths`.
        weight_kind: Whether `sample_weight` holds `survey` weights or `frequency` counts.
        n_init: Starting points of the search.
        random_state: Seeds the starts and the bootstrap.

    Attributes:
        bandwidths_: A series of bandwidths by feature. Infinity means smoothed out entirely.
        outcome_bandwidth_: The outcome's bandwidth.
        loss_: The criterion's mean leave-one-out value. Lower is better.
    """

    model_: DensityModel
    _is_multi_class = True

    def __init__(
        self,
        *,
        criterion: Criterion = "likelihood",
        unordered: Sequence[str] = (),
        ordered: Mapping[str, Sequence[Any]] | None = None,
        ordered_kernel: OrderedKernel = "li_racine",
        bandwidths: Mapping[str, float] | Sequence[float] | None = None,
        outcome_bandwidth: float = 0.0,
        weight_kind: WeightKind = "survey",
        n_init: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.criterion = criterion
        self.unordered = unordered
        self.ordered = ordered
        self.ordered_kernel = ordered_kernel
        self.bandwidths = bandwidths
        self.outcome_bandwidth = outcome_bandwidth
        self.weight_kind = weight_kind
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        require_choice("criterion", self.criterion, Criterion)
        require_choice("ordered_kernel", self.ordered_kernel, OrderedKernel)
        cells = self._merge(X, y, sample_weight)
        kernel = ProductKernel(self.features_, self.ordered_kernel)
        names = [feature.name for feature in self.features_]
        if self.bandwidths is None:
            self.model_, self.loss_ = fit_density(kernel, cells, self.criterion, self.n_init, self._random())
        else:
            given = in_order(self.bandwidths, names, "bandwidths")
            self.model_ = DensityModel.at(kernel, cells, given, self.outcome_bandwidth)
            self.loss_ = self.model_.loss(self.criterion)
        self.bandwidths_ = pd.Series(self.model_.bandwidths, names)
        self.outcome_bandwidth_ = self.model_.outcome_bandwidth
        return self

    def bandwidth_table(self) -> pd.DataFrame:
        """Each bandwidth beside its upper bound, with irrelevant features marked."""
        check_is_fitted(self)
        return self.model_.bandwidth_table()


class KleinSpadyClassifier(_CellClassifier):
    """A binary outcome as an unknown function of one linear index, whose first coefficient is 1.

    Args:
        unordered: Numeric columns that hold codes. Each level but the reference gets a term.
        ordered: Ordered columns, each with its levels from lowest to highest. The rank is the term.
        coefficients: Fixed coefficients, by term or in term order, in place of the search.
        bandwidth: The fixed bandwidth that goes with `coefficients`.
        bandwidth_floor: The narrowest bandwidth to search, as a share of Silverman's rule. With a
            few thousand rows or fewer, 1 keeps the link from following noise.
        weight_kind: Whether `sample_weight` holds `survey` weights or `frequency` counts.
        n_init: Starting points of the search.
        random_state: Seeds the starts and the bootstrap.

    Attributes:
        coef_: A series of coefficients by term.
        bandwidth_: The link's bandwidth, in units of the first term.
        loss_: The mean negative leave-one-out quasi-log-likelihood.
    """

    model_: IndexModel
    _is_multi_class = False

    def __init__(
        self,
        *,
        unordered: Sequence[str] = (),
        ordered: Mapping[str, Sequence[Any]] | None = None,
        coefficients: Mapping[str, float] | Sequence[float] | None = None,
        bandwidth: float | None = None,
        bandwidth_floor: float = 0.0,
        weight_kind: WeightKind = "survey",
        n_init: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.unordered = unordered
        self.ordered = ordered
        self.coefficients = coefficients
        self.bandwidth = bandwidth
        self.bandwidth_floor = bandwidth_floor
        self.weight_kind = weight_kind
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        cells = self._merge(X, y, sample_weight)
        if len(self.classes_) > 2:
            raise CrashlakeError(f"Klein-Spady needs two classes, and the outcome has {len(self.classes_)}.")
        design = Design.of(self.features_, cells.points)
        if self.coefficients is None and self.bandwidth is None:
            self.model_ = fit_single_index(design, cells, self.n_init, self.bandwidth_floor, self._random())
            for doubt in (*design.notes(), *identification_doubts(design, cells)):
                warnings.warn(doubt, stacklevel=2)
        elif self.coefficients is None or self.bandwidth is None or not self.bandwidth > 0:
            raise CrashlakeError("Give both coefficients and a positive bandwidth, or neither.")
        else:
            given = in_order(self.coefficients, design.names, "coefficients")
            self.model_ = IndexModel(design, cells, given, self.bandwidth)
        self.coef_ = pd.Series(self.model_.coefficients, design.names)
        self.bandwidth_ = self.model_.bandwidth
        self.loss_ = self.model_.loss()
        return self

    def coefficient_table(self) -> pd.DataFrame:
        """Each term's coefficient, standard error and p-value."""
        check_is_fitted(self)
        return self.model_.coefficient_table()

    def link_curve(self, replicates: int = 200) -> pd.DataFrame:
        """The probability of `classes_[1]` against the index, with a 95% bootstrap band."""
        check_is_fitted(self)
        return link_curve(self.model_, replicates, self._random())
