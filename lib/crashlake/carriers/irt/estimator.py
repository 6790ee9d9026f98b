"""The item response model as an estimator, and its stored form."""

import json
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crashlake.carriers.irt.counts import Counts
from crashlake.carriers.irt.items import item_table
from crashlake.carriers.irt.marginal import Estimate, Marginal, Scores, starting_values
from crashlake.carriers.irt.parameters import Structure
from crashlake.carriers.settings import ModelSettings
from crashlake.lake.errors import CrashlakeError

# BLAS threads spin after each small product, and take the cores from the passes over carriers.
_one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")


class CarrierIRT:
    """Scores carriers from their violation counts. A larger score is worse.

    The keywords are those of `ModelSettings`.

    >>> counts = Counts.from_totals([[0, 1], [3, 2], [0, 0]], inspections=[4, 5, 9])
    >>> mean, sd = CarrierIRT(form="one_factor").fit(counts).scores_.of("overall")
    >>> int(mean.argmax())
    1
    """

    structure_: Structure
    estimate_: Estimate
    scores_: Scores
    """Of the carriers that were fitted."""
    items_: pd.DataFrame
    """Each item's parameters and fit."""

    def __init__(self, **settings: Any):
        self.settings = ModelSettings(**settings)

    @_one_blas_thread
    def fit(
        self, counts: Counts, start: "CarrierIRT | None" = None, *, item_uncertainty: bool = True
    ) -> Self:
        """Fit and score, starting from an earlier fit if one is given.

        `item_uncertainty` is as in `predict`. Raises `CrashlakeError` if the fit does not converge.
        """
        structure = self.structure_ = Structure.of(counts, self.settings)
        vector = starting_values(structure, counts)
        if start:
            vector = _carry(start.structure_, start.estimate_.vector, structure, vector)
        marginal = Marginal(structure, counts)
        if self.settings.inference == "nuts":
            from crashlake.carriers.irt.model import sample  # JAX takes seconds to import.

            self.estimate_, self.scores_ = sample(structure, counts, vector)
            evaluation = marginal.likelihood(self.estimate_.vector)
        else:
            self.estimate_ = marginal.fit(vector, is_warm=start is not None)
            draws = self.estimate_.deviations if item_uncertainty else self.estimate_.deviations[:0]
            self.scores_, evaluation = marginal.score(self.estimate_.vector, draws)
        self.items_ = item_table(structure, self.estimate_, evaluation)
        return self

    @_one_blas_thread
    def predict(self, counts: Counts, *, item_uncertainty: bool = True) -> Scores:
        """Score other carriers, or later counts, without fitting.

        An item that the fit never saw counts as the rarest, and a new state as average. Without
        `item_uncertainty` it takes one pass; the means are the same and the intervals narrower.
        """
        old, fit = self.structure_, self.estimate_
        if old.basics != counts.basics or (old.has_stop_effects and not counts.has_stop_detail):
            raise CrashlakeError(
                "The model was fitted to other BASICs, or to another kind of file, than these "
                "counts come from. Fit it again."
            )
        if old.states:
            # Effects are centred on the states in the list, so none may drop out of it.
            states = pd.Index(old.states).union(pd.Index(counts.states), sort=False)
            places = states.get_indexer(pd.Index(counts.states))[counts.kinds.state]
            counts = replace(counts, states=tuple(states), kinds=replace(counts.kinds, state=places))
        new = replace(old, items=counts.items, states=counts.states if old.states else ())
        fitted, unseen = old.unpack(fit.vector), {name: prior.mean for name, prior in new.priors.items()}
        unseen["intercept"] = np.full(len(new.items), fitted["intercept"].min())
        unseen["log_discrimination"] = np.full(len(new.items), fitted["log_discrimination"].mean())
        vector = _carry(old, fit.vector, new, new.pack(unseen))
        draws = fit.deviations if item_uncertainty else fit.deviations[:0]
        deviations = np.array([_carry(old, deviation, new, new.pack({})) for deviation in draws])
        return Marginal(new, counts).score(vector, deviations)[0]

    def suits(self, counts: Counts) -> bool:
        """Whether a fit to `counts` would have the same factors and equations, if not the same items."""
        parts = attrgetter("factors", "basics", "has_stop_effects", "inspection_traits")
        return parts(self.structure_) == parts(Structure.of(counts, self.settings))

    @property
    def correlation_(self) -> pd.DataFrame:
        """Between the factors."""
        structure = self.structure_
        values = structure.correlation(structure.unpack(self.estimate_.vector))
        return pd.DataFrame(values, index=list(structure.factors), columns=list(structure.factors))

    def to_json(self) -> str:
        structure = {field.name: getattr(self.structure_, field.name) for field in fields(Structure)} | {
            "settings": self.settings.model_dump(),
            "items": self.structure_.items.to_dict("list"),
        }
        stored = {"structure": structure, "estimate": vars(self.estimate_)}
        return json.dumps(stored, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = json.loads(text)
        parts, estimate = stored["structure"], stored["estimate"]
        model = cls(**parts.pop("settings"))
        items = pd.DataFrame(parts.pop("items"))
        parts = {k: tuple(v) if isinstance(v, list) else v for k, v in parts.items()}
        model.structure_ = Structure(model.settings, items, **parts)
        arrays: dict[str, Any] = {k: np.array(v) if isinstance(v, list) else v for k, v in estimate.items()}
        model.estimate_ = Estimate(**arrays)
        return model


def _carry(old: Structure, values: np.ndarray, new: Structure, defaults: np.ndarray) -> np.ndarray:
    """Copy each parameter that both structures have; the others keep their `defaults`."""
    carried = defaults.copy()
    for name, prior in new.priors.items():
        found = pd.Index(old.priors[name].labels).get_indexer(pd.Index(prior.labels))
        carried[new.positions[name][found >= 0]] = values[old.positions[name][found[found >= 0]]]
    return carried
