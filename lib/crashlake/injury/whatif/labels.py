"""The published sensitivity analysis, to the letter."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from crashlake.injury.scoring import SeverityModel
from crashlake.injury.settings import Scenario
from crashlake.injury.whatif.plans import make_plans, with_new_values
from crashlake.lake.frames import require_columns
from crashlake.learning.totals import Sums, total


def count_labels(
    model: SeverityModel, frame: DataFrame, scenarios: Sequence[Scenario | str] = ("published",)
) -> pd.DataFrame:
    """Count a severity model's labels as things were, and under each scenario that `frame` can express.

    The narrative and the downstream columns stay as they were, which hides much of most effects.
    `what_if` is the one to base decisions on.
    """
    require_columns(frame, model.columns, "count_labels")
    plans = [plan for plan in make_plans(frame, scenarios, "count_labels", {}, ()) if not plan.obstacle]
    variants = [
        (plan, number, variant.share) for plan in plans for number, variant in enumerate(plan.variants)
    ]
    classes = len(model.classes)

    def count(table: pa.Table) -> Sums:
        changes = [plan.apply(table, number) for plan, number, _ in variants]
        # Only the rows that change are scored again, and in one table, so each narrative is read once.
        parts = [rows.select(model.columns) for rows in (table, *(rows for _, rows in changes))]
        stacked = pa.concat_tables(parts, promote_options="permissive")
        labels = model.fitted.decide(model.fitted.probabilities(stacked))
        before, *after = np.split(labels, np.cumsum([len(table), *(len(rows) for rows, _ in changes)])[:-1])
        baseline = np.bincount(before, minlength=classes)
        sums = dict.fromkeys(["baseline", *(plan.name for plan in plans)], baseline)
        for (plan, _, share), (rows, _), new in zip(variants, changes, after, strict=True):
            shift = np.bincount(new, minlength=classes) - np.bincount(before[rows], minlength=classes)
            sums[plan.name] = sums[plan.name] + share * shift
        return sums

    changed = with_new_values(frame, plans)
    needed = {*model.columns, *(name for plan in plans for name in plan.levers)}
    sums = total(changed.drop(*(name for name in frame.columns if name not in needed)), count)
    return pd.DataFrame(sums, model.classes).T.iloc[:, ::-1]
