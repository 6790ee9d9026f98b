"""The tables of the two carrier jobs."""

from crashlake.lake.table import Column, Table

CURRENT, EARLIER = "current", "earlier"

_DOT_NUMBER = Column("dot_number", "string", "The carrier's USDOT number.")
_PERIOD = Column("period", "string", "current, or earlier for the window that ends a year before.")
_BASIC = Column("basic", "string", "The BASIC.")
_ITEM = Column("item", "string", "A violation code or group; a whole BASIC from the SMS output.")
_GROUP = Column("violation_group", "string", "The group that the item borrows from.")
_DESCRIPTION = Column("description", "string", "What the item is.")
_DIMENSION = Column("dimension", "string", "overall, or a BASIC.")
_INSPECTIONS = Column("inspections", "int", "Inspections in the window.")
_CITATIONS = Column("citations", "bigint", "Inspections at which the item was cited.")
_CARRIERS = Column("carriers", "bigint", "Number of carriers.")
_CRASHES = Column("crashes", "bigint", "Their reportable crashes, less those not preventable.")
_CRASH_RATE = Column("crashes_per_million_mi", "double", "Crashes in a million miles.")

CARRIER_WINDOWS = Table(
    "carrier_windows",
    "One window of inspections. There is an earlier one only if the files allow a back-test.",
    key=("period",),
    columns=(
        _PERIOD,
        Column("first_date", "date", "Its first inspection's day; null from the SMS output."),
        Column("last_date", "date", "Its last day; null from the SMS output."),
        Column("years", "double", "The time that it covers."),
        Column("states", "array<string>", "The states that `carrier_counts` numbers, from 0."),
        Column("has_crashes", "boolean", "The crash records cover the window."),
        Column("next_year_share", "double", "The share of the year after it that they cover."),
    ),
)

CARRIER_ITEMS = Table(
    "carrier_items",
    "One violation code, and the item that it counts towards.",
    key=("violation_code",),
    columns=(
        Column("violation_code", "string", "The code, without punctuation."),
        Column("item_id", "int", "The item's number in `carrier_counts`; null if not counted."),
        _ITEM,
        _BASIC,
        _GROUP,
        _DESCRIPTION,
        Column("severity_weight", "int", "SMS weight, for rows that do not carry their own."),
        Column("classed_by", "string", "Where the BASIC came from: study, source, list or rule."),
    ),
)

CARRIER_COUNTS = Table(
    "carrier_counts",
    "One inspected carrier in one window: its row of the sparse matrices that the model reads.",
    key=("dot_number", "period"),
    columns=(
        _DOT_NUMBER,
        _PERIOD,
        _INSPECTIONS,
        Column("item_ids", "array<int>", "The items that were cited."),
        Column("item_citations", "array<int>", "For each, the inspections that cited it."),
        Column("item_oos", "array<int>", "For each, those at which it was out of service."),
        Column("stop_kinds", "array<int>", "1,000 x state + 100 x BASIC + items cited at a stop."),
        Column("stop_counts", "array<int>", "For each kind, the relevant inspections."),
    ),
)

CARRIER_VIOLATIONS = Table(
    "carrier_violations",
    "One item that one carrier was cited for in the current window.",
    key=("dot_number", "item"),
    columns=(
        _DOT_NUMBER,
        _ITEM,
        _BASIC,
        _CITATIONS,
        Column("oos_citations", "bigint", "Those at which it was out of service."),
    ),
)

LEVELS = (1, 2, 3, 4, 5, 6)
_RULE = "reported, or the edit that it failed"

_EDITED = (
    Column("reported_power_units", "bigint", "Power units in the census."),
    Column("power_units", "double", "The value used; null if no carrier reports any."),
    Column("power_units_rule", "string", f"{_RULE}: missing, too_many or too_few."),
    Column("reported_mileage_mi", "double", "Miles a year in the census."),
    Column("mileage_mi", "double", "The value used; null if no carrier reports any."),
    Column("mileage_rule", "string", f"{_RULE}: missing, stale, too_low or too_high."),
    Column("typical_mileage_mi", "double", "Like carriers' miles; the IRT takes it if 3x from the above."),
    Column("segment", "string", "combination or straight."),
    Column("is_passenger", "boolean", "Carries passengers."),
    Column("is_hazmat", "boolean", "Carries placardable hazardous materials."),
)

CARRIER_EXPOSURE = Table(
    "carrier_exposure",
    "One carrier, inspected or not: its activity, and its size as reported and as used.",
    key=("dot_number",),
    columns=(
        _DOT_NUMBER,
        Column("has_data", "boolean", "It was inspected in the window, and so gets a score."),
        _INSPECTIONS,
        *(Column(f"level_{n}_inspections", "int", f"Those of level {n}.") for n in LEVELS),
        *_EDITED,
        Column("crashes", "int", "Crashes in the window; all on file if its dates are unknown."),
    ),
)

CARRIER_HISTORY = Table(
    "carrier_history",
    "One carrier inspected in the earlier window, as that window alone shows it, and its crashes a year on.",
    key=("dot_number",),
    columns=(
        _DOT_NUMBER,
        _INSPECTIONS,
        *_EDITED,
        Column("crashes", "int", "Crashes in the window; null unless the records cover it."),
        Column("has_alert", "boolean", "SMS had a BASIC in alert at the window's end."),
        Column("next_year_crashes", "int", "Crashes in the year after the window."),
    ),
)

SMS_MEASURES = Table(
    "sms_measures",
    "One BASIC of one carrier that has a relevant inspection or a crash, by FMCSA's SMS rules.",
    key=("dot_number", "basic"),
    columns=(
        _DOT_NUMBER,
        _BASIC,
        Column("relevant_inspections", "int", "Inspections that could have cited the BASIC."),
        Column("events", "int", "Inspections with a violation of it, or crashes."),
        Column("measure", "double", "The SMS measure, truncated to two decimals."),
        Column("safety_event_group", "int", "Peer group, from 1; null below the lowest."),
        Column("percentile", "double", "Within the group; null if the data is insufficient."),
        Column("is_alert", "boolean", "The percentile is at or above the carrier's threshold."),
    ),
)

CARRIER_SCORES = Table(
    "carrier_scores",
    "One inspected carrier's score on one dimension: a research estimate, not an official rating.",
    key=("dot_number", "dimension"),
    columns=(
        _DOT_NUMBER,
        _DIMENSION,
        Column("theta_mean", "double", "Posterior mean, in standard deviations. Larger is worse."),
        Column("theta_sd", "double", "Posterior standard deviation."),
        Column("theta_low", "double", "Lower end of the interval."),
        Column("theta_high", "double", "Its upper end."),
        Column("prob_worst", "double", "Probability of being in the worst `worst_share`."),
        Column("rank", "int", "1 is the worst: by `prob_worst` down to `worst_share`, then by score."),
        Column("rank_low", "int", "Lower end of the interval of the true score's rank."),
        Column("rank_high", "int", "Its upper end."),
        Column("previous_theta_mean", "double", "`theta_mean` at the refresh before."),
    ),
)

VIOLATION_ITEMS = Table(
    "violation_items",
    "One item of the model: logit P(cited) = intercept + discrimination x theta.",
    key=("item",),
    columns=(
        _ITEM,
        _BASIC,
        _GROUP,
        _DESCRIPTION,
        Column("intercept", "double", "Log odds for an average carrier in the average state."),
        Column("intercept_se", "double", "Its approximate standard error."),
        Column("discrimination", "double", "Rise in log odds for each unit of theta."),
        Column("discrimination_se", "double", "Its approximate standard error."),
        Column("difficulty", "double", "The theta at which the odds are even."),
        Column("oos_intercept", "double", "Log odds of an out-of-service order, once cited."),
        _CITATIONS,
        Column("expected_citations", "double", "The number that the model expects."),
        Column("misfit", "double", "Mean squared Pearson residual over the bands; over 4 is poor."),
        Column("citations_by_band", "array<double>", "In bands of theta cut at -1, 0, 1 and 2."),
        Column("expected_by_band", "array<double>", "The model's, in the same bands."),
    ),
)

CARRIER_CRASH_RISK = Table(
    "carrier_crash_risk",
    "One inspected carrier's absolute ranking. Empty without mileage and a later year's crashes.",
    key=("dot_number",),
    columns=(
        _DOT_NUMBER,
        Column("crashes_per_million_mi", "double", "Expected rate, given the overall score (5-2)."),
        Column("prob_above_cutoff", "double", "Probability that it exceeds the cut-off (5-3)."),
        Column("is_flagged", "boolean", "That probability reaches `flag_probability`."),
        Column("prob_hybrid", "double", "Probability of being both above it and among the worst."),
        Column("is_hybrid_flagged", "boolean", "That probability reaches `flag_probability`."),
    ),
)

CRASH_RATE_CURVE = Table(
    "crash_rate_curve",
    "One point of the curve of next year's crash rate against the overall score.",
    key=("theta",),
    columns=(
        Column("theta", "double", "The overall score."),
        _CRASH_RATE,
        Column("crashes_per_million_mi_low", "double", "Lower end of its interval."),
        Column("crashes_per_million_mi_high", "double", "Its upper end."),
    ),
)

CARRIER_STRATA = Table(
    "carrier_strata",
    "One inspected carrier's overall standing among like carriers. Empty without fleet sizes.",
    key=("dot_number",),
    columns=(
        _DOT_NUMBER,
        Column("stratum", "string", "Its fixed stratum, by service and power units."),
        Column("prob_worst_fixed", "double", "Probability of being among that stratum's worst."),
        Column("prob_worst_dynamic", "double", "The same among carriers of about its own size."),
        Column("prob_worst_adjusted", "double", "The same among all, adjusted for size and service."),
    ),
)

STRATA_COMPARISON = Table(
    "strata_comparison",
    "One way of comparing carriers, measured on the five points of the report's Table 5-2.",
    key=("method",),
    columns=(
        Column("method", "string", "national, fixed, dynamic or adjusted."),
        Column("share_gap", "double", "Similar carriers: mean gap of a stratum's share from q."),
        Column("small_flagged_share", "double", "Small carriers: their share of the q% flagged."),
        Column("largest_jump", "double", "Continuity: most that one more unit moves a cut-off."),
        Column("cutpoint_turnover", "double", "Cut-points: flags changed by moving them 50% up."),
        Column("cutoff_se", "double", "Precision: root mean square error of a carrier's cut-off."),
    ),
)

CARRIER_BACKTEST = Table(
    "carrier_backtest",
    "The carriers that one method flagged in the earlier window, and their crashes a year on.",
    key=("fleet_size", "method"),
    columns=(
        Column("fleet_size", "string", "Power units, or all."),
        Column("method", "string", "irt, sms, or everyone for all inspected carriers."),
        _CARRIERS,
        _CRASHES,
        _CRASH_RATE,
        Column("crashes_per_million_mi_se", "double", "Its standard error."),
        Column("crashes_per_100_units", "double", "Crashes for each 100 power units."),
    ),
)

CRASH_ASSOCIATIONS = Table(
    "crash_associations",
    "How one score relates to crashes on file. Retrospective and without mileage: not a forecast.",
    key=("dimension", "inspections"),
    columns=(
        _DIMENSION,
        Column("inspections", "string", "The band of carriers by inspections, or all."),
        _CARRIERS,
        _CRASHES,
        Column("rate_ratio", "double", "Crashes per inspection: worst fifth over the rest."),
        Column("rate_ratio_low", "double", "Lower end of its 95% interval."),
        Column("rate_ratio_high", "double", "Its upper end."),
    ),
)
