"""Safety performance functions by road class."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from crashlake.lake.errors import CrashlakeError
from crashlake.roads.ranges import Floats
from crashlake.roads.regression import ConvergenceError, CountModel, fit_negative_binomial
from crashlake.roads.residuals import cure_curves
from crashlake.roads.settings import AgencyFunction, ScreenSettings

OPEN_ROAD, INTERSECTION, RAMP = "open_road", "intersection", "ramp"
_BEND = "aadt_coefficient"
_BY_CHANCE = 0.05
"""The share of a right function's sites that lie beyond two sigma."""


@dataclass(frozen=True)
class Fit:
    """The functions of one location type."""

    sites: pd.DataFrame
    """The sites with `predicted`, `overdispersion` and the `origin` of their function."""
    models: pd.DataFrame
    residuals: pd.DataFrame


def fit_functions(sites: pd.DataFrame, location_type: str, settings: ScreenSettings) -> Fit:
    """Give each class the agency's function, or one of its own, or the one pooled over classes."""
    terms, offset = _terms(sites, location_type, settings)
    observed = sites["observed"].to_numpy(float)

    @cache
    def fitted(road_class: str | None) -> CountModel:
        rows = slice(None) if road_class is None else (sites["road_class"] == road_class).to_numpy()
        try:
            return _fit(sites[rows], terms[rows], offset[rows])
        except ConvergenceError as error:
            raise ConvergenceError(
                f"screen_network: the {location_type} function for {road_class or 'all classes'} did "
                f"not converge: {error}. Merge classes in road_class, raise min_class_crashes or "
                "drop a covariate."
            ) from None

    classes, models, residuals = [], [], []
    for road_class, members in sites.reset_index(drop=True).groupby("road_class"):
        rows = members.index.to_numpy()
        agency = settings.functions.get(str(road_class)) if location_type == OPEN_ROAD else None
        if agency:
            origin, model = "agency", _as_model(agency, list(terms.columns))
        elif observed[rows].sum() >= settings.min_class_crashes:
            origin, model = "fitted", fitted(road_class)
        else:
            origin, model = "pooled", fitted(None)
        mean = model.mean(terms.to_numpy()[rows], offset[rows])
        calibration = _calibration(agency, members, mean) if agency else 1.0
        k = agency_overdispersion(agency, members) if agency else model.overdispersion
        members = members.assign(predicted=mean * calibration, overdispersion=k, origin=origin)
        is_scaled = agency.calibration is None if agency else origin == "fitted"
        curves, outside_share = cure_curves(members, ["predicted", *settings.terms], is_scaled)
        label = {"location_type": location_type, "road_class": road_class}
        classes.append(members)
        residuals.append(curves.assign(**label))
        summary = {"origin": origin, "calibration": calibration, "cure_outside_share": outside_share}
        models.append(label | summary | _describe(model, list(terms.columns), members))
    return Fit(pd.concat(classes).sort_index(), pd.DataFrame(models), pd.concat(residuals))


def agency_overdispersion(function: AgencyFunction, sites: pd.DataFrame) -> Floats:
    length = sites["length_mi"].to_numpy() if function.is_overdispersion_per_mile else np.ones(len(sites))
    return function.overdispersion / length


def _fit(sites: pd.DataFrame, terms: pd.DataFrame, offset: Floats) -> CountModel:
    """A power of AADT, unless its residuals stray and Hoerl's function is better by the BIC."""
    observed, design = sites["observed"].to_numpy(float), terms.to_numpy()
    power = fit_negative_binomial(observed, design * (terms.columns != _BEND), offset)
    if _BEND not in terms:
        return power
    if cure_curves(sites.assign(predicted=power.mean(design, offset)), ["aadt"], True)[1] > _BY_CHANCE:
        with suppress(ConvergenceError):
            hoerl = fit_negative_binomial(observed, design, offset)
            bent, straight = (model.log_likelihood(observed, design, offset) for model in (hoerl, power))
            if 2 * (bent - straight) > np.log(len(sites)):
                return hoerl
    return power


def _terms(sites: pd.DataFrame, location_type: str, settings: ScreenSettings) -> tuple[pd.DataFrame, Floats]:
    """The terms, named as their coefficients will be, and the offset."""
    terms = pd.DataFrame(index=sites.index)
    offset, log_length = np.log(sites[["years", "length_mi"]].to_numpy()).T
    if settings.aadt:
        terms["aadt_exponent"] = np.log(sites["aadt"])
        terms[_BEND] = sites["aadt"]
    if location_type != INTERSECTION:  # a point, whatever the length of its segment
        offset = offset + log_length
    covariates = {f"{name}_coefficient": sites[name] for name in settings.covariates}
    return terms.assign(**covariates).astype(float), offset


def _as_model(function: AgencyFunction, terms: list[str]) -> CountModel:
    slopes = {f"{name}_coefficient": value for name, value in function.covariates.items()}
    slopes["aadt_exponent"] = function.aadt_exponent
    coefficients = np.array([function.intercept, *(slopes.get(term, 0) for term in terms)])
    return CountModel(coefficients, np.full(len(coefficients), np.nan), function.overdispersion)


def _calibration(function: AgencyFunction, sites: pd.DataFrame, mean: Floats) -> float:
    if factor := function.calibration or sites["observed"].sum() / mean.sum():
        return float(factor)
    raise CrashlakeError(
        f"screen_network.functions: class '{sites['road_class'].iloc[0]}' has no crashes to calibrate "
        "its function on. Give its calibration."
    )


def _describe(model: CountModel, terms: list[str], sites: pd.DataFrame) -> dict[str, object]:
    names = ["intercept", *terms]
    return {
        "sites": len(sites),
        "length_mi": sites["length_mi"].sum(),
        "observed": sites["observed"].sum(),
        "overdispersion": model.overdispersion,
        **dict(zip(names, model.coefficients, strict=True)),
        **{f"{name}_se": error for name, error in zip(names, model.standard_errors, strict=True)},
    }
