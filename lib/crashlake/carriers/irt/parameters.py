"""The parameters shared by all carriers, and their priors. Both kinds of inference read these."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.settings import CRASH_INDICATOR, OVERALL, ModelSettings
from crashlake.lake.errors import CrashlakeError

Parameters = dict[str, Any]
"""NumPy or JAX vectors by name. A part that the data cannot support has length zero."""

# A stop's own effect on the log odds is a standard normal on these points, times its scale.
STOP_POINTS = np.arange(-4.0, 6.01, 0.5)
STOP_LOG_WEIGHTS = -0.5 * STOP_POINTS**2 - np.log(np.exp(-0.5 * STOP_POINTS**2).sum())

# Prior mean, and standard deviations of a BASIC, of a group within it, of an item within that.
ITEM_PRIORS = {
    "intercept": (-4.0, 3.0, 1.2, 1.5),
    "log_discrimination": (-0.3, 0.5, 0.25, 0.2),
    "oos_intercept": (-2.0, 2.0, 1.2, 1.5),
}
# Prior mean and standard deviation.
OTHER_PRIORS = {
    "oos_slope": (0.0, 0.5),
    "state_effect": (0.0, 0.5),
    "log_stop_scale": (-0.7, 0.7),
    "correlation": (0.0, 0.5),
    "inspection_slope": (0.0, 0.5),
    "inspection_traits": (0.0, 3.0),
    "log_inspection_spread": (-0.7, 0.7),
    "log_crash_slope": (-0.7, 0.5),
    "crash_traits": (0.0, 3.0),
}


@dataclass(frozen=True)
class Prior:
    """A multivariate normal prior over labelled parameters."""

    labels: Sequence[str]
    mean: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class Structure:
    """Which parts a model has, given its settings and what the data holds."""

    settings: ModelSettings
    items: pd.DataFrame
    basics: tuple[str, ...]
    states: tuple[str, ...]
    has_stop_effects: bool
    oos_basics: tuple[str, ...]
    """The BASICs in which anything was ever put out of service."""
    inspection_traits: int
    crash_traits: int

    @classmethod
    def of(cls, counts: Counts, settings: ModelSettings) -> Self:
        ordered = set(counts.items["basic"][counts.out_of_service.sum(axis=0) > 0])
        crashes = counts.crashes if settings.form == "basics" else None
        return cls(
            settings=settings,
            items=counts.items,
            basics=counts.basics,
            states=counts.states if settings.state_effects and len(counts.states) > 1 else (),
            has_stop_effects=settings.stop_effects and counts.has_stop_detail,
            oos_basics=tuple(basic for basic in counts.basics if basic in ordered),
            inspection_traits=counts.inspections.traits.shape[1] if counts.inspections else 0,
            crash_traits=crashes.traits.shape[1] if crashes else 0,
        )

    @cached_property
    def factors(self) -> tuple[str, ...]:
        if self.settings.form == "one_factor":
            return (OVERALL,)
        return self.basics + ((CRASH_INDICATOR,) if self.crash_traits else ())

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """The scores that are reported: the factors, with the overall score last."""
        return (*(factor for factor in self.factors if factor != OVERALL), OVERALL)

    @cached_property
    def basic_factor(self) -> np.ndarray:
        """The factor that each BASIC measures."""
        return np.arange(len(self.basics)) * (self.settings.form == "basics")

    @cached_property
    def item_basic(self) -> np.ndarray:
        return pd.Index(self.basics).get_indexer(pd.Index(self.items["basic"]))

    @cached_property
    def oos_items(self) -> np.ndarray:
        """Positions of the items whose out-of-service orders are modelled."""
        return np.flatnonzero(self.items["basic"].isin(self.oos_basics))

    @cached_property
    def oos_item_basic(self) -> np.ndarray:
        """For each of `oos_items`, its position in `oos_basics`."""
        basics = self.items["basic"].iloc[self.oos_items]
        return pd.Index(self.oos_basics).get_indexer(pd.Index(basics))

    @cached_property
    def overall_weights(self) -> np.ndarray:
        """Weights of the factors in the overall score, adding up to one."""
        chosen: dict[Any, float] = self.settings.overall_weights
        if len(self.factors) == 1:
            return np.ones(1)
        weights = np.array([chosen.get(factor, 0.0) for factor in self.factors])
        if not weights.any():
            raise CrashlakeError(
                f"`overall_weights` gives no weight to any of {', '.join(self.factors)}, "
                "which are the BASICs in the data."
            )
        return np.asarray(weights / weights.sum())

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The prior of each part. Labels let a later fit pick up where this one ended."""
        labels: dict[str, Sequence[str]] = {
            "oos_slope": self.oos_basics,
            "state_effect": [f"{basic} {state}" for basic in self.basics for state in self.states],
            "log_stop_scale": self.basics if self.has_stop_effects else (),
            "correlation": [" ".join(pair) for pair in combinations(self.factors, 2)],
            "inspection_slope": [OVERALL] if self.inspection_traits else [],
            "inspection_traits": list(map(str, range(self.inspection_traits))),
            "log_inspection_spread": [OVERALL] if self.inspection_traits else [],
            "log_crash_slope": [CRASH_INDICATOR] if self.crash_traits else [],
            "crash_traits": list(map(str, range(self.crash_traits))),
        }
        priors = {
            name: _nested_prior(
                self.items.iloc[self.oos_items] if name == "oos_intercept" else self.items, *spec
            )
            for name, spec in ITEM_PRIORS.items()
        }
        for name, (mean, sd) in OTHER_PRIORS.items():
            size = len(labels[name])
            priors[name] = Prior(labels[name], np.full(size, mean), sd**2 * np.eye(size))
        return priors

    @cached_property
    def positions(self) -> dict[str, np.ndarray]:
        """Where each part lies in the flat vector of parameters."""
        ends = list(accumulate(len(prior.labels) for prior in self.priors.values()))
        return dict(zip(self.priors, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    def pack(self, parts: Parameters) -> np.ndarray:
        """Flatten `parts`; those left out are zero."""
        return np.concatenate(
            [np.ravel(parts.get(name, np.zeros(len(at)))) for name, at in self.positions.items()]
        )

    def unpack(self, vector: np.ndarray) -> Parameters:
        return {name: vector[at] for name, at in self.positions.items()}

    def correlation(self, parameters: Parameters, xp: ModuleType = np) -> Any:
        """The factors' correlation matrix, which is valid for any values of its parameters."""
        size = len(self.factors)
        places = np.zeros((size, size, size * (size - 1) // 2))
        for place, (column, row) in enumerate(combinations(range(size), 2)):
            places[row, column, place] = 1
        root = xp.eye(size) + places @ parameters["correlation"]
        root = root / xp.sqrt((root**2).sum(axis=1, keepdims=True))
        return root @ root.T

    def stop_shifts(self, parameters: Parameters, basic: int, xp: ModuleType = np) -> Any:
        """States x stop points: what the place and the stop add to every item's log odds."""
        shifts = xp.zeros((1, 1))
        if self.states:
            # Centred, so that an item's intercept is that of the average state.
            effects = parameters["state_effect"].reshape(len(self.basics), -1)[basic]
            shifts = (effects - effects.mean())[:, None]
        if self.has_stop_effects:
            scale = xp.exp(parameters["log_stop_scale"][basic])
            shifts = shifts + scale * STOP_POINTS - scale**2 / 2
        return shifts

    @property
    def stop_log_weights(self) -> np.ndarray:
        return STOP_LOG_WEIGHTS if self.has_stop_effects else np.zeros(1)


def _nested_prior(
    items: pd.DataFrame, mean: float, basic_sd: float, group_sd: float, item_sd: float
) -> Prior:
    """Items scatter about their group, and groups about their BASIC; both means integrate out."""
    basic, group = (pd.factorize(items[name])[0] for name in ("basic", "violation_group"))
    same_basic = basic[:, None] == basic
    same_group = same_basic & (group[:, None] == group)
    covariance = basic_sd**2 * same_basic + group_sd**2 * same_group + item_sd**2 * np.eye(len(items))
    return Prior(list(items["item"]), np.full(len(items), mean), covariance)
