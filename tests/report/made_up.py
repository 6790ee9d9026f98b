"""Small results, as the report gathers them, with figures that can be checked by hand."""

import numpy as np
import pandas as pd

from crashlake.carriers import tables as carriers
from crashlake.carriers.ranking import relative_ranking
from crashlake.carriers.settings import IrtSettings
from crashlake.nonparametric import tables as kernel
from crashlake.report.parts import Gathered
from crashlake.report.settings import ReportSettings

HOSTILE = '</text></svg></td></script><img src=x onerror="alert(1)"> $\\frac$ {{ 7 * 7 }}'


def frame(columns, *rows):
    return pd.DataFrame(list(rows), columns=columns.split())


def empty(table):
    kinds = {column.name: "str" if column.type == "string" else float for column in table.columns}
    return pd.DataFrame(columns=list(kinds)).astype(kinds)


def gathered(settings=None, metrics=(), **frames):
    frames["model_metrics"] = frame("model subset metric value", *metrics)
    return Gathered(settings or {}, frames, ReportSettings())


def ingest(*years, nulls=(0, 0)):
    """Each year is (year, crashes, last month, is sampled)."""
    counts = frame("year crashes last_month is_sampled", *years)
    return gathered(
        source_files=frame(
            "source_file source_table rows_read rows_loaded rows_rejected rows_superseded",
            ("a.csv", "crashes", 1010, 1000, 7, 3),
            ("notes.txt", None, None, None, None, None),
        ),
        rejects=frame("source_table reason rows source_file", ("crashes", "has no crash_id", 7, "a.csv")),
        data_quality=frame(
            "source_table column_name year rows nulls unlisted_code_rows orphans",
            *(("crashes", "light", 2020 + step, 500, count, 0, np.nan) for step, count in enumerate(nulls)),
        ),
        years=counts.assign(table="crashes", severity="O", first_month=1),
    )


def what_if(*scenarios):
    """Each scenario is (description, deaths avoided, low, high)."""
    rows = frame("description deaths_avoided deaths_avoided_low deaths_avoided_high", *scenarios)
    rows = rows.astype(dict.fromkeys(rows.columns[1:], float))
    ranks = rows["deaths_avoided"].rank(ascending=False)
    rows = rows.assign(
        scenario=[f"s{number}" for number in rows.index],
        status=np.where(ranks.isna(), "not_expressible", "estimated"),
        note=None,
        affected_count=100.0,
        deaths_rank=ranks,
        cost_rank=ranks,
        dollar_year=2020,
        **{f"cost_saved{end}_usd": 1e7 * rows[f"deaths_avoided{end}"] for end in ("", "_low", "_high")},
    )
    results = rows[["scenario"]].assign(
        severity="K",
        baseline_count=200.0,
        change=-rows["deaths_avoided"],
        change_low=-rows["deaths_avoided_high"],
        change_high=-rows["deaths_avoided_low"],
    )
    return gathered({"confidence": 0.9}, whatif_scenarios=rows, whatif_results=results)


def confusion(matrix, model="tuned"):
    cells = pd.MultiIndex.from_product([list("KABC")] * 2, names=["severity", "predicted_severity"])
    rows = pd.DataFrame({"people": np.ravel(matrix), "model": model}, cells).reset_index()
    return pd.concat([rows.assign(subset="test"), rows.assign(subset="validation")], ignore_index=True)


def injury(matrix, unmasked=None):
    twin = [confusion(unmasked, "tuned_unmasked")] if unmasked else []
    return gathered(
        metrics=[("tuned", "validation", "is_winner", 1), ("tuned", "test", "macro_f1", 0.5)],
        injury_confusion=pd.concat([confusion(matrix), *twin]),
        injury_calibration=frame(
            "model subset severity bin predicted observed people", ("tuned", "test", "K", 0, 0.1, 0.12, 50)
        ),
        injury_features=frame("feature level importance", ("light", "dark", 0.6), ("age_years", None, 0.4)),
        injury_words=frame("word log_odds_ratio z_score", ("ejected", 2.0, 8.0), (HOSTILE, -1.0, -2.0)),
    )


def kernel_severity(*points):
    """Each point of the logit's curves is (feature, value, level, probability), with a band of 2 points."""
    effects = frame("feature value level probability", *points).astype({"value": float, "level": "str"})
    effects = effects.assign(
        model="logit",
        held_at="0",
        step=effects.groupby("feature").cumcount(),
        probability_low=effects["probability"] - 0.02,
        probability_high=effects["probability"] + 0.02,
    )
    features = list(effects["feature"].unique())
    return gathered(
        {"outcome": "severity = 'K'", "rows": {"filters": {}}, "features": features},
        kernel_effects=effects,
        kernel_comparison=frame("model subset rows log_loss", ("logit", "cross_validation", 900, 0.4)),
        kernel_bandwidths=pd.DataFrame(
            {"feature": features, "log_likelihood_gain": 5, "is_irrelevant": False}
        ),
        kernel_coefficients=empty(kernel.KERNEL_COEFFICIENTS),
        kernel_link=empty(kernel.KERNEL_LINK),
    )


def carrier_scores(count, sd):
    random = np.random.default_rng(0)
    scores = relative_ranking(random.normal(size=count), sd * random.uniform(0.3, 1, count), 0.1, 0.9)
    return scores.assign(dot_number=[str(9 + 7 * number) for number in range(count)])


def carrier_irt(count=400, sd=0.5):
    """As from the SMS output: no mileage, and no later crashes."""
    scores = carrier_scores(count, sd)
    scores = scores.assign(
        is_likely_worst=scores["prob_worst"] >= 0.8,
        is_flagged=False,
        has_alert=scores["theta_mean"] > 2,
        percentile=100 * scores["theta_mean"].rank(pct=True).where(scores.index % 2 == 0),
        inspections=3 * scores.index,
        power_units=scores.index.where(scores.index % 5 > 0),
        weakest_basic="drugs_alcohol",
        alerts=None,
        carriers=1,
    )
    return gathered(
        IrtSettings().model_dump(),
        listed=scores[scores["rank"] <= count // 2],
        sample=scores,
        flags=scores,
        violation_items=frame(
            "item basic description intercept discrimination citations",
            (HOSTILE, "unsafe_driving", HOSTILE, -2.0, 1.0, 50),
        ),
        **{
            table.name: empty(table)
            for table in (carriers.CRASH_RATE_CURVE, carriers.CARRIER_BACKTEST, carriers.CRASH_ASSOCIATIONS)
        },
    )
