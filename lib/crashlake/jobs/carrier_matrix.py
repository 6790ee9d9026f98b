"""Count inspections and violations by carrier, edit the census, and compute SMS as the baseline."""

from datetime import date

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from crashlake.carriers import matrix
from crashlake.carriers.codes import FACTS, class_codes, items_of
from crashlake.carriers.edits import CENSUS, REPORTED
from crashlake.carriers.exposure import Profiles, describe_windows, profile_carriers
from crashlake.carriers.settings import MatrixSettings
from crashlake.carriers.tables import (
    CARRIER_COUNTS,
    CARRIER_EXPOSURE,
    CARRIER_HISTORY,
    CARRIER_ITEMS,
    CARRIER_VIOLATIONS,
    CARRIER_WINDOWS,
    CURRENT,
    SMS_MEASURES,
)
from crashlake.jobs.context import Job
from crashlake.lake.errors import CrashlakeError
from crashlake.lake.frames import keep, to_arrow, to_spark
from crashlake.lake.table import Table
from crashlake.sources.tables import CARRIER_CRASHES, CARRIERS, INSPECTIONS, VIOLATION_CODES, VIOLATIONS

WRITES = (
    CARRIER_WINDOWS,
    CARRIER_ITEMS,
    CARRIER_COUNTS,
    CARRIER_VIOLATIONS,
    CARRIER_EXPOSURE,
    CARRIER_HISTORY,
    SMS_MEASURES,
)

_Job = Job[MatrixSettings]


def check(job: _Job) -> None:
    carriers = _optional(job, CARRIERS)
    for table in (CARRIER_CRASHES, VIOLATION_CODES):
        _optional(job, table)
    if job.has(INSPECTIONS):
        job.read(VIOLATIONS)
    elif not matrix.output_basics(carriers):
        raise CrashlakeError(
            f"{job.name} needs inspections with their violations, or FMCSA's SMS output. "
            "Add a source with the format fmcsa_sms or mcmis that has those files."
        )
    elif job.settings.as_of:
        raise CrashlakeError(
            f"{job.name}.as_of: the SMS output has no dates, so its window cannot be chosen."
        )


def run(job: _Job) -> None:
    job.progress("counting by carrier")
    coverage = matrix.survey(job.read(INSPECTIONS), job.settings.as_of) if job.has(INSPECTIONS) else None
    spans, states = (coverage.spans, coverage.states) if coverage else ({}, [])
    # Collected first: later, they would wait behind the large writes.
    census, crashes = _census(job), _crashes(job, spans)
    windows = describe_windows(spans, crashes["crash_date"])
    counts, codes = _count_inspections(job, coverage, windows) if coverage else _count_output(job)
    windows["states"] = pd.Series([states] * len(windows), windows.index)
    job.write(CARRIER_WINDOWS, windows.reset_index(names="period"))
    job.write(CARRIER_ITEMS, codes)
    sums = _write_counts(job, keep(counts), codes)

    job.progress("editing the census and computing SMS")
    profiles = profile_carriers(census, sums, crashes, windows, job.settings)
    job.write(CARRIER_EXPOSURE, to_spark(job.spark, profiles.exposure), is_unique=True)
    job.write(SMS_MEASURES, to_spark(job.spark, profiles.measures), is_unique=True)
    job.write(CARRIER_HISTORY, profiles.history, is_unique=True)
    _summarise(job, profiles, spans)


def _write_counts(job: _Job, counts: DataFrame, codes: pd.DataFrame) -> pd.DataFrame:
    """Write the sparse counts, which stay on Spark, and return each carrier's sums."""
    lists = [name for name, kind in counts.dtypes if kind.startswith("array")]
    sums = to_arrow(counts.drop(*lists)).to_pandas()
    if sums.empty:
        raise CrashlakeError(f"{job.name}: no carrier has an inspection.")
    declared = [column.name for column in CARRIER_COUNTS.columns]
    job.write(CARRIER_COUNTS, counts.select(declared), is_unique=True)
    job.write(CARRIER_VIOLATIONS, matrix.long_form(counts, items_of(codes)), is_unique=True)
    return sums


def _optional(job: _Job, table: Table) -> DataFrame:
    return job.read(table) if job.has(table) else table.empty(job.spark)


def _count_inspections(
    job: _Job, coverage: matrix.Coverage, windows: pd.DataFrame
) -> tuple[DataFrame, pd.DataFrame]:
    inspections, violations = job.read(INSPECTIONS), job.read(VIOLATIONS)
    cited = matrix.cited_codes(violations)
    listed = to_arrow(_optional(job, VIOLATION_CODES).select("violation_code", *FACTS)).to_pandas()
    codes = class_codes(cited, listed, job.settings)
    if cited["unowned"].any():
        violations = matrix.with_owners(violations, inspections)

    if coverage.unusable:
        job.say(f"{coverage.unusable:,} inspections have no DOT number or no date, and are left out.")
    if coverage.later:
        job.say(f"{coverage.later:,} inspections are dated after the window, and are left out.")
    if len(outside := codes[codes["item_id"].isna()]):
        rows = cited["rows"][cited["violation_code"].isin(outside["violation_code"])].sum()
        job.say(f"{len(outside):,} codes ({rows:,} violations) belong to no BASIC, and are left out.")
    if guessed := (codes["classed_by"][codes["item_id"].notna()] == "rule").sum():
        job.say(f"{guessed:,} codes were classed by their CFR section, so SMS measures are approximate.")
    stacked = matrix.events(inspections, violations, codes, coverage.states)
    return matrix.count_by_carrier(stacked, codes, dict(windows["last_date"]), coverage.inspections), codes


def _count_output(job: _Job) -> tuple[DataFrame, pd.DataFrame]:
    job.say(
        "The SMS output has one count for each BASIC, and no codes, dates or states: code-level items, "
        "stop and state effects, and the Hazardous Materials and Crash BASICs are unavailable."
    )
    carriers = job.read(CARRIERS)
    basics = pd.Series(matrix.output_basics(carriers))
    codes = pd.DataFrame(
        dict.fromkeys(["violation_code", "item", "basic", "violation_group"], basics)
    ).assign(
        item_id=basics.index,
        description="Any violation of " + basics.str.replace("_", " "),
        classed_by="source",
    )
    return matrix.counts_from_output(carriers), codes


def _census(job: _Job) -> pd.DataFrame:
    typed = [F.col(name).cast(kind) for name, kind in CENSUS.items()]
    return to_arrow(_optional(job, CARRIERS).select("dot_number", *typed)).to_pandas()


def _crashes(job: _Job, spans: dict[str, tuple[date, date]]) -> pd.DataFrame:
    """Reportable crashes that were not judged unpreventable, from the first window on."""
    crashes = _optional(job, CARRIER_CRASHES).where(
        "dot_number IS NOT NULL AND NOT coalesce(is_not_preventable, false) "
        "AND coalesce(fatalities > 0 OR injuries > 0 OR is_tow_away, true)"
    )
    if spans:
        crashes = crashes.where(F.col("crash_date") >= min(first for first, _ in spans.values()))
    columns = ["dot_number", "crash_date", "fatalities", "injuries", "is_hazmat_release"]
    return to_arrow(crashes.select(columns)).to_pandas(date_as_object=False)


def _summarise(job: _Job, profiles: Profiles, spans: dict[str, tuple[date, date]]) -> None:
    inspected = profiles.exposure[profiles.exposure["has_data"]]
    when = " from {} to {}".format(*spans[CURRENT]) if spans else ""
    job.say(
        f"{len(inspected):,} carriers had {inspected['inspections'].sum():,} inspections{when}; "
        f"{len(profiles.exposure) - len(inspected):,} others have no data."
    )
    for rule in ("power_units_rule", "mileage_rule"):
        for name, carriers in inspected[rule].value_counts().items():
            job.metric("edits", str(name), rule, carriers)
    if inspected["mileage_mi"].notna().any():
        job.say(f"Mileage was imputed for {(inspected['mileage_rule'] != REPORTED).mean():.0%} of them.")
    if spans and inspected["power_units"].isna().all():
        job.say("Without a census, SMS's Unsafe Driving and Crash Indicator measures are unavailable.")
    if spans and job.has(CARRIER_CRASHES) and inspected.get("crashes") is None:
        job.say("The crash records do not cover the window, so the Crash Indicator is unavailable.")
    alerts = profiles.measures[profiles.measures["is_alert"]]
    for basic, carriers in alerts["basic"].value_counts().items():
        job.metric("sms", str(basic), "alerts", carriers)
    job.say(f"By SMS's rules, {alerts.index.nunique():,} carriers have a BASIC in alert.")
