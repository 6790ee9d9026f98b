"""The three severity models fitted side by side, and stored so that they can score new rows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from crashlake.lake.errors import CrashlakeError
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.criteria import BlockSum
from crashlake.nonparametric.density import DensityModel, fit_density
from crashlake.nonparametric.design import Design
from crashlake.nonparametric.effects import Model
from crashlake.nonparametric.features import Array, Feature, encode
from crashlake.nonparametric.grid import Grid
from crashlake.nonparametric.kernels import ProductKernel
from crashlake.nonparametric.logit import LogitModel, fit_logit
from crashlake.nonparametric.settings import KernelSettings
from crashlake.nonparametric.single_index import IndexModel, fit_single_index, identification_doubts
from crashlake.nonparametric.tables import DENSITY, LOGIT, MODEL_NAMES, SINGLE_INDEX


@dataclass(frozen=True)
class SeverityModels:
    """The kernel conditional density, the logit and, where it is identified, the single index."""

    density: DensityModel
    logit: LogitModel
    single_index: IndexModel | None
    bins: Mapping[str, float]

    @classmethod
    def fit(
        cls, features: tuple[Feature, ...], cells: Cells, settings: KernelSettings, add_up: BlockSum
    ) -> Self:
        random, starts = np.random.default_rng(settings.seed), settings.starts
        kernel = ProductKernel(features, settings.ordered_kernel)
        if (pairs := Grid(kernel, cells).cost_in_pairs) > settings.max_pairs:
            raise CrashlakeError(
                f"Each of the search's hundreds of passes would sum {pairs:.1e} pairs of cells. "
                "Round continuous features with `bins`, or raise `max_pairs` on a cluster."
            )
        density, _ = fit_density(kernel, cells, settings.criterion, starts, random, add_up)
        design = Design.of(features, cells.points)
        index = None
        if any(design.is_continuous):
            index = fit_single_index(design, cells, starts, settings.index_bandwidth_floor, random)
        return cls(density, fit_logit(design, cells), index, settings.bins)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.density.kernel.features

    @property
    def by_name(self) -> dict[str, Model]:
        models = {DENSITY: self.density, SINGLE_INDEX: self.single_index, LOGIT: self.logit}
        return {name: model for name, model in models.items() if model is not None}

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The probability of severe injury, in a column for each model."""
        return self.predict_points(encode(self.features, rows)).set_index(rows.index)

    def predict_points(self, points: Array) -> pd.DataFrame:
        severe = {name: model.probabilities(points)[:, 1] for name, model in self.by_name.items()}
        return pd.DataFrame(severe).reindex(columns=MODEL_NAMES)

    def coefficient_table(self) -> pd.DataFrame:
        models = {LOGIT: self.logit, SINGLE_INDEX: self.single_index}
        tables = [m.coefficient_table().assign(model=name) for name, m in models.items() if m]
        return pd.concat(tables, ignore_index=True)

    def notes(self) -> list[str]:
        """What a reader of the coefficients should know."""
        design = self.logit.design
        notes = design.notes() + identification_doubts(design, self.logit.cells)
        if separating := self.logit.separating_terms():
            notes.append(
                f"The logit has no finite coefficient for {', '.join(separating)}: "
                "the outcome never varies there. Group rare levels."
            )
        return notes

    def to_json(self) -> str:
        index = self.single_index
        stored = {
            "features": [asdict(feature) for feature in self.features],
            "bins": dict(self.bins),
            "cells": asdict(self.density.cells),
            "ordered_kernel": self.density.kernel.ordered_kernel,
            "rates": self.density.rates,
            "blend": self.density.blend,
            "terms": self.logit.design.terms,
            "logit": self.logit.coefficients,
            "index": index and {"coefficients": index.coefficients, "bandwidth": index.bandwidth},
        }
        return json.dumps(stored, default=np.ndarray.tolist, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = json.loads(text)
        features = tuple(Feature(**f | {"levels": tuple(f["levels"])}) for f in stored["features"])
        cells = Cells(**{name: np.array(values) for name, values in stored["cells"].items()})
        kernel = ProductKernel(features, stored["ordered_kernel"])
        design = Design(features, tuple(map(tuple, stored["terms"])))
        index = stored["index"]
        return cls(
            DensityModel(kernel, cells, np.array(stored["rates"]), stored["blend"]),
            LogitModel(design, cells, np.array(stored["logit"])),
            index and IndexModel(design, cells, np.array(index["coefficients"]), index["bandwidth"]),
            stored["bins"],
        )
