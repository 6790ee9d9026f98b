"""From sums to tables: counts with intervals, and the rankings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crashlake.injury.settings import WhatIfSettings
from crashlake.injury.tables import WHATIF_RESULTS, WHATIF_SCENARIOS
from crashlake.injury.whatif.plans import Plan
from crashlake.injury.whatif.stages import StageFit
from crashlake.injury.whatif.tally import WhatIfModel
from crashlake.learning.encoding import Floats
from crashlake.learning.totals import Sums

CAVEAT = "These are model-based associations among people who crashed, and leave out any crashes prevented."
MAX_UNSUPPORTED_SHARE = 0.05
ESTIMATED = ("estimated", "partly_supported")


class Results:
    def __init__(
        self,
        model: WhatIfModel,
        fits: Sequence[StageFit],
        plans: Sequence[Plan],
        sums: Sums,
        settings: WhatIfSettings,
    ) -> None:
        """`fits` are those of the model's effects, and `plans` also has the scenarios that have none."""
        self._model, self._fits, self._plans, self._sums, self._settings = model, fits, plans, sums, settings
        self._positions = {effect.plan.name: place for place, effect in enumerate(model.effects)}
        self._multiplier = model.survey.multiplier(settings.confidence)

    def counts(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The results for everyone, and for each group."""
        groups = self._model.groups.names
        counts = pd.concat(
            self._counts(plan, group).assign(
                scenario=plan.name, by_column=groups[group][0], by_value=groups[group][1]
            )
            for plan in self._plans
            for group in np.flatnonzero(self._sums["baseline"].sum(axis=1)).tolist()
        )
        columns = [column.name for column in WHATIF_RESULTS.columns]
        counts = counts.reindex(columns=[*columns, "by_column", "by_value"])
        is_overall = counts["by_column"] == ""
        overall, breakdown = counts.loc[is_overall, columns], counts[~is_overall]
        return overall.reset_index(drop=True), breakdown.reset_index(drop=True)

    def scenarios(self) -> pd.DataFrame:
        """A row for each scenario, from the most deaths avoided."""
        columns = [column.name for column in WHATIF_SCENARIOS.columns]
        rows = pd.DataFrame(map(self._scenario, self._plans)).reindex(columns=columns)
        rows["deaths_avoided_per_affected"] = rows["deaths_avoided"] / rows["affected_count"]
        rows["cost_saved_per_affected_usd"] = rows["cost_saved_usd"] / rows["affected_count"]
        ranked_by = {
            "deaths_rank": "deaths_avoided",
            "cost_rank": "cost_saved_usd",
            "per_affected_rank": "cost_saved_per_affected_usd",
        }
        for rank, measure in ranked_by.items():
            rows[rank] = rows[measure].rank(ascending=False, method="min").astype("Int64")
        return rows.sort_values(["deaths_rank", "cost_rank"], ignore_index=True)

    def _sum(self, plan: Plan, name: str, group: int) -> Any:
        sums = self._sums.get(f"{self._positions.get(plan.name)}.{name}")
        return 0.0 if sums is None else sums[group]

    def _status(self, plan: Plan, group: int) -> str:
        affected, unsupported = self._sum(plan, "affected", group), self._sum(plan, "unsupported", group)
        if plan.obstacle:
            return "not_expressible"
        if not affected:
            return "unsupported" if unsupported else "nobody_affected"
        return ESTIMATED[bool(unsupported > MAX_UNSUPPORTED_SHARE * (affected + unsupported))]

    def _covariance(self, plan: Plan, group: int) -> Floats:
        """Of the classes' changes: from the coefficients and, in a sample, from who was drawn."""
        gradient, survey = self._sum(plan, "gradient", group), self._model.survey
        covariance = self._fits[self._positions[plan.name]].covariance(gradient)
        if not survey.is_sample:
            return covariance
        deviations = survey.deviations(self._sum(plan, "unit_change", group))
        return covariance + deviations.T @ deviations

    def _counts(self, plan: Plan, group: int) -> pd.DataFrame:
        baseline, labels = self._sums["baseline"][group], self._sums["labels"][group]
        status = self._status(plan, group)
        counts = {
            "severity": self._model.classes,
            "status": status,
            "baseline_count": baseline,
            "baseline_label_count": labels,
        }
        if not plan.obstacle:
            counts["affected_count"] = self._sum(plan, "affected", group)
            counts["unsupported_change"] = self._sum(plan, "unsupported_change", group)
            counts["scenario_label_count"] = labels + self._sum(plan, "label_change", group)
        if status in ESTIMATED:
            change = self._sum(plan, "change", group)
            margin = self._multiplier * np.sqrt(self._covariance(plan, group).diagonal().clip(0))
            # No more people can be spared an injury than had it.
            change, low, high = np.maximum([change, change - margin, change + margin], -baseline)
            counts |= {
                "scenario_count": baseline + change,
                "change": change,
                "change_low": low,
                "change_high": high,
            }
        return pd.DataFrame(counts).iloc[::-1]

    def _scenario(self, plan: Plan) -> dict[str, Any]:
        status, costs, classes = self._status(plan, 0), self._settings.costs, self._model.classes
        row = {
            "scenario": plan.name,
            "description": plan.description,
            "status": status,
            "note": plan.obstacle or self._note(plan, status),
            "downstream": [
                name for name in plan.downstream if name in self._model.design.basis.encoder.features
            ],
            "dollar_year": costs.dollar_year,
        }
        if plan.obstacle:
            return row
        affected, unsupported = self._sum(plan, "affected", 0), self._sum(plan, "unsupported", 0)
        row |= {
            "affected_count": affected,
            "affected_share": affected / self._sums["baseline"][0].sum(),
            "unsupported_share": unsupported / (affected + unsupported or 1),
        }
        if status not in ESTIMATED:
            return row
        counts = self._counts(plan, 0).set_index("severity")
        if "K" in classes:
            change, low, high = counts[["change", "change_low", "change_high"]].to_numpy(float)[0]
            row |= {"deaths_avoided": -change, "deaths_avoided_low": -high, "deaths_avoided_high": -low}
        prices = pd.Series(costs.per_person_usd)[classes].to_numpy(float)
        saved = -prices @ counts.loc[classes, "change"]
        margin = self._multiplier * np.sqrt(prices @ self._covariance(plan, 0) @ prices)
        return row | {
            "cost_saved_usd": saved,
            "cost_saved_low_usd": saved - margin,
            "cost_saved_high_usd": saved + margin,
        }

    def _note(self, plan: Plan, status: str) -> str | None:
        if status == "estimated":
            return None
        if status == "nobody_affected":
            return "It changes nobody's record."
        model = self._model
        who = "Nobody could be" if status == "unsupported" else "Some people could not be"
        note = f"{who} moved: too few like them were seen with the new {' and '.join(plan.levers)}."
        supports = model.effects[self._positions[plan.name]].supports
        dividers = {
            support.chief_divider(model.design.basis.encoder)
            for support in supports
            if support.is_categorical
        }
        if suspects := sorted(filter(None, dividers)):
            note += (
                f" Check the value; and if {' or '.join(suspects)} follows from it, name that as downstream."
            )
        return note
