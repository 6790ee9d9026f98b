"""Score every inspected carrier, and rank carriers with the uncertainty of their scores."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F

from crashlake.carriers import tables
from crashlake.carriers.backtest import ALL, backtest, crash_associations
from crashlake.carriers.codes import items_of
from crashlake.carriers.crash_risk import MILLION, CrashCurve
from crashlake.carriers.design import trusted_mileage
from crashlake.carriers.irt.estimator import CarrierIRT
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.ranking import cutoff, relative_ranking
from crashlake.carriers.settings import OVERALL, IrtSettings
from crashlake.carriers.strata import Peers
from crashlake.carriers.tables import CURRENT, EARLIER
from crashlake.carriers.window import Window
from crashlake.jobs.context import Job
from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.table import Table

MODEL = "irt"
_OPTIONAL = (
    tables.CARRIER_CRASH_RISK,
    tables.CRASH_RATE_CURVE,
    tables.CARRIER_BACKTEST,
    tables.CRASH_ASSOCIATIONS,
    tables.CARRIER_STRATA,
    tables.STRATA_COMPARISON,
)
WRITES = (tables.CARRIER_SCORES, tables.VIOLATION_ITEMS, *_OPTIONAL)
_CUTOFF_OVER_AVERAGE = 1.5
_POOR_FIT = 4

_Job = Job[IrtSettings]
_Findings = dict[Table, pd.DataFrame]


def check(job: _Job) -> None:
    for table in (
        tables.CARRIER_WINDOWS,
        tables.CARRIER_ITEMS,
        tables.CARRIER_COUNTS,
        tables.CARRIER_EXPOSURE,
    ):
        job.read(table)


def run(job: _Job) -> None:
    job.progress("reading the counts")
    windows = {row.period: row for row in job.read(tables.CARRIER_WINDOWS).collect()}
    items = items_of(to_arrow(job.read(tables.CARRIER_ITEMS)).to_pandas())
    inspected = job.read(tables.CARRIER_EXPOSURE).where("has_data OR has_earlier_alert IS NOT NULL")
    exposure = to_arrow(inspected).to_pandas()

    def window(period: str) -> Window:
        rows = to_arrow(job.read(tables.CARRIER_COUNTS).where(F.col("period") == period))
        return Window.of(rows.sort_by("dot_number"), exposure, items, windows[period])

    current = window(CURRENT)
    job.progress(f"fitting {len(items):,} items to {len(current.counts):,} carriers")
    model = _fit(job, current)
    scores, carriers = model.scores_, current.carriers
    del current  # The counts are most of the job's memory.
    job.progress("ranking")
    _write_scores(job, scores, carriers["dot_number"])
    job.write(tables.VIOLATION_ITEMS, model.items_.assign(description=items["description"]))
    _describe(job, model)

    findings = _strata(job, scores, carriers)
    if (
        EARLIER in windows
        and windows[EARLIER].has_next_year_crashes
        and carriers["power_units"].notna().all()
    ):
        job.progress("testing the earlier window against the year after it")
        earlier = window(EARLIER)
        findings |= _forecasts(job, earlier.carriers, model.predict(earlier.counts), carriers, scores)
    else:
        findings |= _hindsight(job, scores, carriers, windows[CURRENT])
    for table in _OPTIONAL:
        job.write(table, findings.get(table, pd.DataFrame()), is_unique=True)


def _fit(job: _Job, window: Window) -> CarrierIRT:
    stored = None if job.settings.start == "fresh" else job.previous_model(MODEL)
    last = CarrierIRT.from_json(stored) if stored else None
    model = CarrierIRT(**job.settings.model.model_dump())
    if last and job.settings.start == "rescore" and last.settings == model.settings:
        job.say("Scored with the stored model, without fitting it again.")
        return last.rescore(window.counts)
    return model.fit(window.counts, start=last)


def _write_scores(job: _Job, scores: Scores, dot_numbers: pd.Series) -> None:
    settings, parts = job.settings, []
    for dimension in scores.dimensions:
        ranked = relative_ranking(*scores.of(dimension), settings.worst_share, settings.interval)
        rows = ranked.assign(dot_number=dot_numbers, dimension=dimension)
        parts.append(pa.Table.from_pandas(rows, preserve_index=False))
    frame = to_spark(job.spark, pa.concat_tables(parts))
    if (previous := job.previous(tables.CARRIER_SCORES)) is not None:
        key = list(tables.CARRIER_SCORES.key)
        frame = frame.join(
            previous.select(*key, F.col("theta_mean").alias("previous_theta_mean")), key, "left"
        )
    job.write(tables.CARRIER_SCORES, frame, is_unique=True)

    likely = int((ranked["prob_worst"] >= settings.flag_probability).sum())
    job.metric(MODEL, OVERALL, "worst_cutoff", cutoff(*scores.of(OVERALL), settings.worst_share))
    job.say(
        f"Scored {len(dot_numbers):,} carriers; {likely:,} are at least {settings.flag_probability:.0%} likely "
        f"to be among the worst {100 * settings.worst_share:g}%. Scores are research estimates, not official ratings."
    )


def _describe(job: _Job, model: CarrierIRT) -> None:
    structure = model.structure_
    job.save_model(MODEL, "json", model.to_json().encode())
    for name, value in model.estimate_.diagnostics.items():
        job.metric(MODEL, "fit", name, value)
    job.metric(MODEL, "fit", "poorly_fitting_items", (model.items_["misfit"] > _POOR_FIT).sum())
    for factor, correlations in model.correlation_.items():
        for other, value in correlations.drop(factor).items():
            job.metric(MODEL, str(factor), f"correlation_with_{other}", value)
    values = structure.unpack(model.estimate_.vector)
    for name in ("state_effect", "log_stop_scale", "oos_slope", "inspection_slope", "log_crash_slope"):
        for label, value in zip(structure.priors[name].labels, values[name], strict=True):
            job.metric(MODEL, label, name, value)


def _strata(job: _Job, scores: Scores, carriers: pd.DataFrame) -> _Findings:
    if carriers["power_units"].isna().any():
        job.say("Without fleet sizes, strata and the model of inspection counts are unavailable.")
        return {}
    traits = carriers["power_units"].to_numpy(), carriers["is_passenger"].to_numpy(bool)
    peers = Peers(*scores.of(OVERALL), *traits, job.settings.worst_share)
    strata, comparison = peers.compare(job.settings.size_strata)
    return {
        tables.CARRIER_STRATA: strata.assign(dot_number=carriers["dot_number"]),
        tables.STRATA_COMPARISON: comparison,
    }


def _forecasts(
    job: _Job, earlier: pd.DataFrame, then: Scores, carriers: pd.DataFrame, now: Scores
) -> _Findings:
    """Back-test the earlier window's scores, and learn from them the curve for the current ones."""
    settings, (mean, sd) = job.settings, then.of(OVERALL)
    crashes, miles = earlier["last_year_crashes"].to_numpy(), trusted_mileage(earlier)[0]
    outcomes = earlier[["power_units"]].assign(
        standing=(mean - cutoff(mean, sd, settings.worst_share)) / sd,
        is_alert=earlier["has_earlier_alert"].astype(bool),
        crashes=crashes,
        miles=miles,
    )
    findings = {tables.CARRIER_BACKTEST: backtest(outcomes, settings.size_strata)}
    if np.isnan(miles).any():
        job.say("Without mileage, the absolute ranking is unavailable.")
        return findings
    overall = findings[tables.CARRIER_BACKTEST].query(f"fleet_size == '{ALL}'").set_index("method")
    if flagged := overall["carriers"]["sms"]:
        rates = overall["crashes_per_million_mi"]
        job.say(
            f"Back-test: {flagged:,} carriers flagged a year ago went on to {rates['irt']:.2f} crashes a million "
            f"miles if chosen by IRT, and {rates['sms']:.2f} if by SMS; all carriers had {rates['everyone']:.2f}."
        )

    curve = CrashCurve.fit(mean, sd, crashes, miles, settings.model.seed)
    job.metric("crash_curve", "unconstrained", "log_rate_rise", curve.rise)
    job.metric("crash_curve", "unconstrained", "log_rate_rise_se", curve.rise_se)
    limit = settings.crashes_per_million_mi or _CUTOFF_OVER_AVERAGE * MILLION * crashes.sum() / miles.sum()
    return findings | _absolute(job, curve, limit, carriers["dot_number"], now)


def _absolute(
    job: _Job, curve: CrashCurve, limit: float, dot_numbers: pd.Series, scores: Scores
) -> _Findings:
    settings, (mean, sd) = job.settings, scores.of(OVERALL)
    if curve.log_rates is None:
        job.say(
            "Next year's crashes do not clearly rise with the score, so the absolute ranking flags nobody."
        )
        return {
            tables.CARRIER_CRASH_RISK: dot_numbers.to_frame().assign(
                is_flagged=False, is_hybrid_flagged=False
            )
        }
    risks = curve.risks(mean, sd, limit, cutoff(mean, sd, settings.worst_share))
    risks = risks.assign(
        dot_number=dot_numbers,
        is_flagged=risks["prob_above_cutoff"] >= settings.flag_probability,
        is_hybrid_flagged=risks["prob_hybrid"] >= settings.flag_probability,
    )
    job.metric("crash_curve", OVERALL, "cutoff_crashes_per_million_mi", limit)
    job.say(
        f"{risks['is_flagged'].sum():,} carriers are flagged as likely to exceed {limit:.2f} crashes a million miles."
    )
    return {tables.CARRIER_CRASH_RISK: risks, tables.CRASH_RATE_CURVE: curve.table(settings.interval)}


def _hindsight(job: _Job, scores: Scores, carriers: pd.DataFrame, window: Any) -> _Findings:
    job.say(
        "The absolute ranking and the back-test are unavailable: they need mileage, at least 18 months of dated "
        "inspections, and crashes for the last 12 of them."
    )
    # Crashes that are part of the scores cannot test them.
    if window.has_crashes or carriers["crashes"].isna().any():
        return {}
    table = crash_associations(scores, carriers["inspections"].to_numpy(), carriers["crashes"].to_numpy())
    ratios = table[table["inspections"] == ALL].set_index("dimension")["rate_ratio"].dropna()
    listed = ", ".join(f"{ratio:.2f} by {str(name).replace('_', ' ')}" for name, ratio in ratios.items())
    job.say(
        f"Retrospective and without mileage, the worst fifth's crashes per inspection over the rest's: {listed}."
    )
    return {tables.CRASH_ASSOCIATIONS: table}
