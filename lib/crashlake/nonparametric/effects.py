"""Effect curves and the link curve, with pointwise 95% bootstrap bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crashlake.lake.errors import unknown_name
from crashlake.nonparametric.bands import BAND, density_band, draws
from crashlake.nonparametric.cells import Cells
from crashlake.nonparametric.density import DensityModel
from crashlake.nonparametric.features import UNSEEN, Array, Feature, label, quantiles
from crashlake.nonparametric.logit import LogitModel
from crashlake.nonparametric.single_index import IndexModel
from crashlake.nonparametric.threads import one_blas_thread

CURVE_POINTS = 41
CURVE_RANGE = (0.01, 0.99)

Model = DensityModel | IndexModel | LogitModel


def effect_curves(
    model: Model,
    features: Sequence[Feature],
    names: Sequence[str],
    hold_at: Mapping[str, Any],
    replicates: int,
    random: np.random.Generator,
) -> pd.DataFrame:
    """The second class's probability as each named feature varies and the others are held."""
    held = held_point(features, hold_at)
    varied = [_position(features, name) for name in names]
    steps, by_feature = zip(*(_sweep(features, index, held, model.cells) for index in varied), strict=True)
    points = np.vstack(by_feature)
    with one_blas_thread():
        if isinstance(model, DensityModel):
            band = density_band(model, points, np.repeat(varied, list(map(len, steps))), replicates, random)
        else:
            band = np.quantile(model.replicates(points, draws(model.cells, replicates, random)), BAND, axis=0)
    return pd.concat(steps, ignore_index=True).assign(**_banded(model.probabilities(points)[:, 1], band))


def link_curve(model: IndexModel, replicates: int, random: np.random.Generator) -> pd.DataFrame:
    index = _span(model.index(model.cells.points), model.cells)
    drawn = model.link_replicates(index, draws(model.cells, replicates, random))
    return pd.DataFrame({"value": index, **_banded(model.link(index), np.quantile(drawn, BAND, axis=0))})


def held_point(features: Sequence[Feature], hold_at: Mapping[str, Any]) -> Array:
    """A row with no gaps: typical in every feature but those given."""
    point = np.array([0.0 if feature.marks_gaps else feature.typical for feature in features])
    for name, value in hold_at.items():
        index = _position(features, name)
        feature = features[index]
        point[index] = feature.encode(pd.Series([value], name=name))[0]
        if feature.kind != "continuous" and point[index] == UNSEEN:
            raise unknown_name("level", label(value), feature.levels, f"hold_at.{name}")
    return point


def _position(features: Sequence[Feature], name: str) -> int:
    names = [feature.name for feature in features if not feature.marks_gaps]
    if name not in names:
        raise unknown_name("feature", name, names, "the effect curve")
    return names.index(name)


def _sweep(features: Sequence[Feature], index: int, held: Array, cells: Cells) -> tuple[pd.DataFrame, Array]:
    """The steps of one feature's curve, and the point at each step."""
    feature = features[index]
    if feature.kind == "continuous":
        values = _span(cells.points[:, index], cells)
        steps = pd.DataFrame({"value": values, "level": None})
    else:
        values = np.arange(len(feature.levels), dtype=float)
        steps = pd.DataFrame({"value": np.nan, "level": feature.levels})
    points = np.tile(held, (len(values), 1))
    points[:, index] = values
    held_at = feature.levels[int(held[index])] if feature.levels else label(held[index])
    return steps.assign(feature=feature.name, step=steps.index, held_at=held_at), points


def _span(values: Array, cells: Cells) -> Array:
    low, high = quantiles(values, cells.totals, CURVE_RANGE)
    return np.unique(np.linspace(low, high, CURVE_POINTS))


def _banded(probability: Array, band: Array) -> dict[str, Array]:
    return {"probability": probability, "probability_low": band[0], "probability_high": band[1]}
