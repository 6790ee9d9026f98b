"""Score every inspected carrier, and rank carriers with the uncertainty of their scores."""

import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F

from crashlake.carriers import tables
from crashlake.carriers.backtest import ALL, backtest, crash_associations, next_year_outcomes
from crashlake.carriers.codes import items_of
from crashlake.carriers.crash_risk import CrashCurve
from crashlake.carriers.design import Window, cited_items
from crashlake.carriers.irt.estimator import CarrierIRT
from crashlake.carriers.irt.marginal import Scores
from crashlake.carriers.ranking import cutoff, relative_ranking
from crashlake.carriers.settings import OVERALL, IrtSettings
from crashlake.carriers.strata import Peers
from crashlake.carriers.tables import CURRENT, EARLIER
from crashlake.jobs.context import Job
from crashlake.lake.frames import to_arrow, to_spark
from crashlake.lake.table import Table

MODEL, CURVE = "irt", "crash_curve"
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
        tables.CARRIER_HISTORY,
    ):
        job.read(table)


class _Inputs:
    def __init__(self, job: _Job):
        job.progress("reading the counts")
        self._job = job
        self.windows = {row.period: row for row in job.read(tables.CARRIER_WINDOWS).collect()}
        self.items = items_of(to_arrow(job.read(tables.CARRIER_ITEMS)).to_pandas())

    @cached_property
    def current(self) -> Window:
        exposure = to_arrow(self._job.read(tables.CARRIER_EXPOSURE).where("has_data")).to_pandas()
        return Window.of(self._rows(CURRENT), exposure, self.items, self.windows[CURRENT])

    def earlier(self) -> Window | None:
        """With only the items that had been cited by then; None unless it can be back-tested."""
        if EARLIER not in self.windows:
            return None
        history = to_arrow(self._job.read(tables.CARRIER_HISTORY)).to_pandas()
        if history["power_units"].isna().any():
            return None
        items = cited_items(rows := self._rows(EARLIER), self.items)
        return Window.of(rows, history, items, self.windows[EARLIER]) if len(items) else None

    def _rows(self, period: str) -> pa.Table:
        counts = self._job.read(tables.CARRIER_COUNTS)
        return to_arrow(counts.where(F.col("period") == period)).sort_by("dot_number")


def run(job: _Job) -> None:
    _fit_and_rank(job, _Inputs(job))


def rescore(job: _Job) -> None:
    """Score and rank the latest counts with the stored model and crash-rate curve."""
    inputs = _Inputs(job)
    model, current = CarrierIRT.from_json(job.results.model(job.name, MODEL)), inputs.current
    if not model.suits(current.counts):
        job.say("The data has gained or lost a BASIC, a census or crashes, so the model was fitted again.")
        _fit_and_rank(job, inputs)
        return
    job.say("Scored with the stored model, without fitting it again.")
    scores = model.predict(current.counts)
    findings = _rank(job, scores, current.carriers)
    if stored := job.previous_model(CURVE):
        findings |= _absolute(job, CrashCurve(**json.loads(stored)), scores, current.carriers)
    for table, rows in findings.items():
        job.write(table, rows, is_unique=True)


def _fit_and_rank(job: _Job, inputs: _Inputs) -> None:
    # The earlier fit starts from nothing, so it has seen none of the year that tests it.
    earlier = inputs.earlier()
    past = _fit(job, earlier, EARLIER) if earlier else None
    stored = job.previous_model(MODEL) if job.settings.warm_start else None
    model = _fit(job, inputs.current, CURRENT, CarrierIRT.from_json(stored) if stored else past)
    job.write(tables.VIOLATION_ITEMS, model.items_.assign(description=inputs.items["description"]))
    _describe(job, model)
    scores, carriers = model.scores_, inputs.current.carriers
    findings = _rank(job, scores, carriers)
    if earlier and past:
        job.progress("testing the earlier window against the year after it")
        outcomes = next_year_outcomes(past.scores_, earlier.carriers, inputs.windows[EARLIER].next_year_share)
        findings[tables.CARRIER_BACKTEST] = _backtest(job, outcomes)
        if outcomes["miles"].notna().all():
            findings |= _absolute(job, _learn_curve(job, outcomes), scores, carriers)
    else:
        findings |= _hindsight(job, scores, carriers, inputs.windows[CURRENT])
    for table in _OPTIONAL:
        job.write(table, findings.get(table, pd.DataFrame()), is_unique=True)


def _fit(job: _Job, window: Window, period: str, start: CarrierIRT | None = None) -> CarrierIRT:
    counts = window.counts
    job.progress(f"fitting {len(counts.items):,} items to the {period} window's {len(counts):,} carriers")
    return CarrierIRT(**job.settings.model.model_dump()).fit(
        counts, start, item_uncertainty=period == CURRENT
    )


def _rank(job: _Job, scores: Scores, carriers: pd.DataFrame) -> _Findings:
    """Write the scores with their relative ranking, and return the rankings among like carriers."""
    job.progress("ranking")
    _write_scores(job, scores, carriers["dot_number"])
    if carriers["power_units"].isna().any():
        job.say("Without fleet sizes, strata and the models of inspection and crash counts are unavailable.")
        return {}
    traits = carriers["power_units"].to_numpy(), carriers["is_passenger"].to_numpy(bool)
    peers = Peers(*scores.of(OVERALL), *traits, job.settings.worst_share)
    strata, comparison = peers.compare(job.settings.size_strata)
    return {
        tables.CARRIER_STRATA: strata.assign(dot_number=carriers["dot_number"]),
        tables.STRATA_COMPARISON: comparison,
    }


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
    job.say(
        f"Scored {len(dot_numbers):,} carriers; {likely:,} are at least {settings.flag_probability:.0%} "
        f"likely to be among the worst {100 * settings.worst_share:g}%. "
        "Scores are research estimates, not official ratings."
    )


def _describe(job: _Job, model: CarrierIRT) -> None:
    structure = model.structure_
    job.save_model(MODEL, "json", model.to_json().encode())
    job.metric(MODEL, OVERALL, "worst_cutoff", cutoff(*model.scores_.of(OVERALL), job.settings.worst_share))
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


def _backtest(job: _Job, outcomes: pd.DataFrame) -> pd.DataFrame:
    tested = backtest(outcomes, job.settings.size_strata)
    if outcomes["miles"].isna().any():
        job.say("Without mileage, the absolute ranking is unavailable.")
    elif flagged := outcomes["has_alert"].sum():
        rates = tested[tested["fleet_size"] == ALL].set_index("method")["crashes_per_million_mi"]
        job.say(
            f"Back-test: {flagged:,} carriers flagged a year ago went on to {rates['irt']:.2f} crashes a "
            f"million miles if chosen by IRT, and {rates['sms']:.2f} if by SMS; "
            f"all carriers had {rates['everyone']:.2f}."
        )
    return tested


def _learn_curve(job: _Job, outcomes: pd.DataFrame) -> CrashCurve:
    mean, sd, crashes, miles = outcomes[["theta_mean", "theta_sd", "crashes", "miles"]].to_numpy().T
    curve = CrashCurve.fit(mean, sd, crashes, miles, job.settings.model.seed)
    job.save_model(CURVE, "json", json.dumps(asdict(curve)).encode())
    job.metric(CURVE, "unconstrained", "log_rate_rise", curve.rise)
    job.metric(CURVE, "unconstrained", "log_rate_rise_se", curve.rise_se)
    job.metric(CURVE, OVERALL, "cutoff_crashes_per_million_mi", _rate_cutoff(job, curve))
    return curve


def _rate_cutoff(job: _Job, curve: CrashCurve) -> float:
    return job.settings.crashes_per_million_mi or _CUTOFF_OVER_AVERAGE * curve.average_rate


def _absolute(job: _Job, curve: CrashCurve, scores: Scores, carriers: pd.DataFrame) -> _Findings:
    settings, (mean, sd), limit = job.settings, scores.of(OVERALL), _rate_cutoff(job, curve)
    if not curve.draws:
        job.say("Next year's crashes do not clearly rise with the score: the absolute ranking flags nobody.")
        unflagged = carriers[["dot_number"]].assign(is_flagged=False, is_hybrid_flagged=False)
        return {tables.CARRIER_CRASH_RISK: unflagged}
    risks = curve.risks(mean, sd, limit, cutoff(mean, sd, settings.worst_share))
    risks = risks.assign(
        dot_number=carriers["dot_number"],
        is_flagged=risks["prob_above_cutoff"] >= settings.flag_probability,
        is_hybrid_flagged=risks["prob_hybrid"] >= settings.flag_probability,
    )
    flagged = risks["is_flagged"].sum()
    job.say(f"{flagged:,} carriers are flagged as likely to exceed {limit:.2f} crashes a million miles.")
    return {tables.CARRIER_CRASH_RISK: risks, tables.CRASH_RATE_CURVE: curve.table(settings.interval)}


def _hindsight(job: _Job, scores: Scores, carriers: pd.DataFrame, window: Any) -> _Findings:
    job.say(
        "The absolute ranking and the back-test are unavailable: they need mileage, "
        "at least 18 months of dated inspections, and crashes for the last 12 of them."
    )
    # Crashes that are part of the scores cannot test them.
    if window.has_crashes or carriers["crashes"].isna().any():
        return {}
    table = crash_associations(scores, carriers["inspections"].to_numpy(), carriers["crashes"].to_numpy())
    ratios = table[table["inspections"] == ALL].set_index("dimension")["rate_ratio"].dropna()
    listed = ", ".join(f"{ratio:.2f} by {str(name).replace('_', ' ')}" for name, ratio in ratios.items())
    job.say(
        "Retrospective and without mileage, "
        f"the worst fifth's crashes per inspection over the rest's: {listed}."
    )
    return {tables.CRASH_ASSOCIATIONS: table}
