"""For each job, the Spark queries that cut its tables down to a size that does not grow with the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from crashlake.carriers import tables as carriers
from crashlake.carriers.settings import OVERALL
from crashlake.clusters import tables as clusters
from crashlake.injury import tables as injury
from crashlake.lake.frames import keep, key_fraction
from crashlake.lake.table import Table
from crashlake.lake.tables import MODEL_METRICS
from crashlake.nonparametric import tables as kernel
from crashlake.report.settings import ReportSettings
from crashlake.roads import tables as roads
from crashlake.sources import tables as sources

MOST_MAP_BYTES = 20_000_000
MOST_REASONS = 100
SAMPLED_CARRIERS = 20_000
FEWEST_LISTED_CARRIERS = 50


@dataclass(frozen=True)
class Use:
    """One published use of a job."""

    read: Callable[[Table | str], DataFrame]
    written: Sequence[str]
    """The names of its tables."""
    settings: dict[str, Any]
    report: ReportSettings

    def whole(self, *tables: Table) -> "Queries":
        """Tables that are small at any scale."""
        return {table.name: self.read(table) for table in tables}


Queries = dict[str, DataFrame]


def ingest(use: Use) -> Queries:
    reasons = use.read(sources.REJECTED_ROWS).groupBy("source_table", "reason")
    rejects = reasons.agg(F.count("*").alias("rows"), F.min("source_file").alias("source_file"))
    queries = use.whole(sources.SOURCE_FILES) | {
        "data_quality": use.read(sources.DATA_QUALITY).drop("unlisted_codes"),
        "rejects": rejects.orderBy(F.desc("rows"), "source_table", "reason").limit(MOST_REASONS),
    }
    years = [
        _crashes_by_year(crashes).withColumn("table", F.lit(name))
        for name in use.written
        if name.endswith(sources.CRASHES.name)
        and {"crash_date", "year", "severity"} <= set((crashes := use.read(name)).columns)
    ]
    for frame in years:
        queries["years"] = queries["years"].unionByName(frame) if "years" in queries else frame
    return queries


def _crashes_by_year(crashes: DataFrame) -> DataFrame:
    is_sampled = F.col("sample_weight") != 1 if "sample_weight" in crashes.columns else F.lit(False)
    return crashes.groupBy("year", "severity").agg(
        F.count("*").alias("crashes"),
        F.min(F.month("crash_date")).alias("first_month"),
        F.max(F.month("crash_date")).alias("last_month"),
        F.max(is_sampled.eqNullSafe(True)).alias("is_sampled"),
    )


def locate(use: Use) -> Queries:
    groups = use.read(roads.LOCATED_CRASHES).groupBy("year", "match_status")
    return {
        "matches": groups.agg(
            F.count("*").alias("crashes"),
            F.count_if("has_location_conflict").alias("conflicts"),
            F.count_if("is_nearest_in_time").alias("from_other_dates"),
        ),
        "faults": use.read(roads.NETWORK_FAULTS).groupBy("fault", "layer", "rule").count(),
    }


def screen_network(use: Use) -> Queries:
    sites = use.read(roads.SITE_RANKINGS)
    top = sites.where(F.least("rank", "severe_rank") <= use.report.top_sites)
    segments = sites.where("site_kind = 'segment' AND location_type != 'intersection'")
    if use.report.routes:
        along = segments.where(F.col("route_id").isin(*use.report.routes))
    else:
        order = F.col("location_type") != "open_road", F.col("site_kind") != "window", "site_id"
        worst = (
            sites.where("rank = 1").orderBy(*order).limit(1).select(F.col("route_id").alias("worst_route"))
        )
        along = segments.join(F.broadcast(worst), F.col("route_id") == F.col("worst_route"), "left_semi")
    strip = ["route_id", "begin_milepoint", "end_milepoint", "observed", "predicted", "expected", "aadt"]
    return use.whole(roads.SPF_MODELS, roads.SPF_RESIDUALS, roads.SCREENING_COVERAGE) | {
        "top": top,
        "strips": along.select(strip),
        "network": map_lines(segments),
    }


def map_lines(segments: DataFrame) -> DataFrame:
    """The geometry of the `segments`, or of as large a random share as fits in about `MOST_MAP_BYTES`."""
    lines = segments.where("geometry IS NOT NULL")
    share = lines.agg((MOST_MAP_BYTES / F.sum(F.length("geometry"))).alias("share"))
    chosen = lines.crossJoin(F.broadcast(share)).where(key_fraction(["site_id"], 0) < F.col("share"))
    return chosen.select("geometry")


def cluster_boost(use: Use) -> Queries:
    return use.whole(
        clusters.CLUSTER_SUMMARIES,
        clusters.CLUSTER_PROFILES,
        clusters.CLUSTER_COSTS,
        clusters.CLUSTER_CURVES,
        clusters.FEATURE_EFFECTS,
        clusters.SHAP_SAMPLES,
        MODEL_METRICS,
    )


def injury_severity(use: Use) -> Queries:
    return use.whole(
        injury.INJURY_CONFUSION,
        injury.INJURY_CALIBRATION,
        injury.INJURY_FEATURES,
        injury.INJURY_WORDS,
        MODEL_METRICS,
    )


def what_if(use: Use) -> Queries:
    return use.whole(injury.WHATIF_SCENARIOS, injury.WHATIF_RESULTS, MODEL_METRICS)


def kernel_severity(use: Use) -> Queries:
    return use.whole(
        kernel.KERNEL_BANDWIDTHS,
        kernel.KERNEL_COEFFICIENTS,
        kernel.KERNEL_COMPARISON,
        kernel.KERNEL_EFFECTS,
        kernel.KERNEL_LINK,
    )


def carrier_matrix(use: Use) -> Queries:
    activity = use.read(carriers.CARRIER_EXPOSURE).agg(
        F.count("*").alias("carriers"),
        F.count_if("has_data").alias("inspected"),
        F.count_if(F.col("has_data") & F.col("mileage_mi").isNotNull()).alias("with_mileage"),
        _total("inspections"),
    )
    basics = use.read(carriers.SMS_MEASURES).groupBy("basic")
    return use.whole(MODEL_METRICS) | {
        "windows": use.read(carriers.CARRIER_WINDOWS).where(F.col("period") == carriers.CURRENT),
        "activity": activity,
        "basics": basics.agg(
            F.count("*").alias("measured"),
            F.count("percentile").alias("ranked"),
            F.count_if("is_alert").alias("alerts"),
        ),
    }


def carrier_irt(use: Use) -> Queries:
    scores = use.read(carriers.CARRIER_SCORES)
    sms = use.read(carriers.SMS_MEASURES).where("percentile IS NOT NULL OR is_alert").groupBy("dot_number")
    alerts = F.array_sort(F.collect_list(F.when(F.col("is_alert"), F.col("basic"))))
    scored = keep(
        scores.where(F.col("dimension") == OVERALL)
        .withColumn("is_likely_worst", F.col("prob_worst") >= use.settings["flag_probability"])
        .join(sms.agg(F.max("percentile").alias("percentile"), alerts.alias("alerts")), "dot_number", "left")
        .join(use.read(carriers.CARRIER_CRASH_RISK), "dot_number", "left")
        .withColumn("has_alert", F.coalesce(F.size("alerts") > 0, F.lit(False)))
        .fillna({"is_flagged": False})
    )
    is_flagged = F.col("is_likely_worst") | F.col("is_flagged")
    listed = scored.where(is_flagged | (F.col("rank") <= FEWEST_LISTED_CARRIERS))
    listed = listed.orderBy(~is_flagged, "rank", "dot_number").limit(use.report.top_carriers)
    weakest = scores.where(F.col("dimension") != OVERALL).groupBy("dot_number")
    weakest_basic = F.max_by("dimension", F.struct("prob_worst", "theta_mean")).alias("weakest_basic")
    exposure = use.read(carriers.CARRIER_EXPOSURE).select(
        "dot_number", "inspections", "power_units", "crashes"
    )
    plotted = ["dot_number", "theta_mean", "theta_sd", "prob_worst", "percentile", "has_alert"]
    small = carriers.CRASH_RATE_CURVE, carriers.CARRIER_BACKTEST, carriers.CRASH_ASSOCIATIONS, MODEL_METRICS
    return use.whole(*small) | {
        "violation_items": use.read(carriers.VIOLATION_ITEMS).drop("citations_by_band", "expected_by_band"),
        "listed": listed.join(exposure, "dot_number", "left").join(
            weakest.agg(weakest_basic), "dot_number", "left"
        ),
        "sample": scored.select(plotted).orderBy(F.xxhash64("dot_number")).limit(SAMPLED_CARRIERS),
        "flags": scored.groupBy("is_likely_worst", "is_flagged", "has_alert").agg(
            F.count("*").alias("carriers"), _total("prob_worst")
        ),
    }


def _total(name: str) -> Column:
    return F.sum(name).alias(name)
