"""Each item's parameters, and how well its curve fits."""

import numpy as np
import pandas as pd

from crashlake.carriers.irt.likelihood import Evaluation
from crashlake.carriers.irt.marginal import Estimate
from crashlake.carriers.irt.parameters import Structure
from crashlake.carriers.irt.propagation import GRID

BAND_EDGES = (-1.0, 0.0, 1.0, 2.0)
_MIN_EXPECTED = 5


def item_table(structure: Structure, estimate: Estimate, evaluation: Evaluation) -> pd.DataFrame:
    values, errors = structure.unpack(estimate.vector), structure.unpack(estimate.standard_errors)
    discrimination = np.exp(values["log_discrimination"])
    oos_intercept = np.full(len(discrimination), np.nan)
    oos_intercept[structure.oos_items] = values["oos_intercept"]

    bands = np.eye(len(BAND_EDGES) + 1)[np.searchsorted(BAND_EDGES, GRID)]
    observed = evaluation.derivatives.observed @ bands
    expected = evaluation.derivatives.expected @ bands
    is_tested = expected >= _MIN_EXPECTED
    squares = is_tested * (observed - expected) ** 2 / np.maximum(expected, _MIN_EXPECTED)
    tested = np.where(is_tested.any(axis=1), is_tested.sum(axis=1), np.nan)
    return structure.items.assign(
        intercept=values["intercept"],
        intercept_se=errors["intercept"],
        discrimination=discrimination,
        discrimination_se=discrimination * errors["log_discrimination"],
        difficulty=-values["intercept"] / discrimination,
        oos_intercept=oos_intercept,
        citations=np.rint(observed.sum(axis=1)).astype(int),
        expected_citations=expected.sum(axis=1),
        misfit=squares.sum(axis=1) / tested,
        citations_by_band=list(np.maximum(observed, 0)),
        expected_by_band=list(np.maximum(expected, 0)),
    )
