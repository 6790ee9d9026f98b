"""The binary logit that the kernel estimators are compared with."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.design import Design, wald_columns
from crashlake.nonparametric.features import Array
from crashlake.nonparametric.information import Information
from crashlake.nonparametric.threads import one_blas_thread

# Fitted probabilities this near 0 or 1 mean that some coefficient is running off to infinity.
SEPARATED = 1e-7


@dataclass(frozen=True)
class LogitModel:
    design: Design
    cells: Cells
    coefficients: Array
    """The intercept, then one for each of the design's terms."""

    def probabilities(self, points: Array) -> Array:
        severe = expit(_with_intercept(self.design, points) @ self.coefficients)
        return np.column_stack([1 - severe, severe])

    def replicates(self, points: Array, draws: Iterable[Array]) -> Array:
        """The second class's probability at a few points, under each draw of the cells' weights."""
        moved = [self.coefficients + self._information.step(weights) for weights in draws]
        return expit(np.array(moved) @ _with_intercept(self.design, points).T)

    def separating_terms(self) -> list[str]:
        """Terms that vary only where the outcome is certain, and so have no finite estimate."""
        is_uncertain = np.abs(self._information.probabilities - 0.5) < 0.5 - SEPARATED
        points = self.cells.points[is_uncertain]
        estimable = Design.of(self.design.features, points).names if len(points) else []
        return [name for name in self.design.names if name not in estimable]

    def coefficient_table(self) -> pd.DataFrame:
        errors = self._information.errors()
        errors[1:][np.isin(self.design.names, self.separating_terms())] = np.nan
        intercept = {"term": "(intercept)", **wald_columns(self.coefficients[:1], errors[:1])}
        terms = self.design.coefficient_table(self.coefficients[1:], errors[1:])
        return pd.concat([terms, pd.DataFrame(intercept)], ignore_index=True)

    @cached_property
    def _information(self) -> Information:
        matrix = _with_intercept(self.design, self.cells.points)
        return Information(self.cells, expit(matrix @ self.coefficients), matrix)


def fit_logit(design: Design, cells: Cells) -> LogitModel:
    # Imported here because scoring on executors does not need it, and it takes a second.
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

    matrix = _with_intercept(design, cells.points)
    sizes = np.abs(matrix).max(axis=0)
    shares = cells.weights[:, 1] / cells.totals
    with warnings.catch_warnings(), np.errstate(all="ignore"), one_blas_thread():
        # `separating_terms` names the cause; statsmodels also warns of any saturated model.
        warnings.simplefilter("ignore", PerfectSeparationWarning)
        fit = GLM(shares, matrix / sizes, Binomial(), var_weights=cells.totals).fit()
    return LogitModel(design, cells, fit.params / sizes)


def _with_intercept(design: Design, points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), design.matrix(points)])
