"""The tables of the `locate` and `screen_network` jobs."""

from crashlake.lake.table import Column, Table

_ROUTE = Column("route_id", "string", "The route, as the roadway layers most often spell it.")
_EXTENT = (
    Column("begin_milepoint", "double", "The lower milepoint."),
    Column("end_milepoint", "double", "The higher milepoint."),
)
_LENGTH = Column("length_mi", "double", "Length by milepoints.")
_VALIDITY = (
    Column("valid_from", "date", "First day; null if nothing earlier is known to differ."),
    Column("valid_to", "date", "Last day; null if nothing later is known to differ."),
)
_GEOMETRY = Column("geometry", "binary", "WKB line in EPSG:4326; null without a centreline.")
_LOCATION_TYPE = Column("location_type", "string", "open_road, intersection or ramp.")
_ROAD_CLASS = Column("road_class", "string", "The class, as the study defines it.")

ROAD_SEGMENTS = Table(
    "road_segments",
    "A piece of road, and a period, over which no layer's value changes. The values follow.",
    key=("segment_id",),
    columns=(
        Column("segment_id", "string", "Stays the same while route, ends and first day do."),
        _ROUTE,
        *_EXTENT,
        _LENGTH,
        *_VALIDITY,
        Column("is_ramp_route", "boolean", "Whether the route's id is that of a ramp."),
        Column(
            "cardinal_route_id",
            "string",
            "On a divided road's non-cardinal side, the other side if it has road there.",
        ),
        _GEOMETRY,
    ),
)

LOCATED_CRASHES = Table(
    "located_crashes",
    "A crash, located or not. Its other columns and its segment's values follow.",
    key=("crash_id",),
    columns=(
        Column("crash_id", "string", "The crash."),
        Column("route_id", "string", "The route that it was placed on, or else as reported."),
        Column("milepoint", "double", "Where on that route, or else as reported."),
        Column("segment_id", "string", "Its row in road_segments; null if not located."),
        Column(
            "match_status",
            "string",
            "Located by route_milepoint or coordinates; or not, because of no_route, "
            "unknown_route, no_milepoint, off_route or ramp_not_on_network.",
        ),
        Column("is_nearest_in_time", "boolean", "Whether any of its road is from another date."),
        Column("reported_route_id", "string", "The route in the crash record."),
        Column("reported_milepoint", "double", "The milepoint in the crash record."),
        Column(
            "coordinate_status",
            "string",
            "Usable: as_reported, swapped or sign_mended. Not: missing, placeholder, "
            "outside_network or no_road_near. Null if there is no centreline to check against.",
        ),
        Column("snap_distance_m", "double", "How far it was moved, if located by coordinates."),
        Column("location_gap_m", "double", "From its coordinates to its reported milepoint."),
        Column("has_location_conflict", "boolean", "Whether that gap is over disagreement_m."),
    ),
)

NETWORK_FAULTS = Table(
    "network_faults",
    "A place where a layer needed a rule.",
    columns=(
        Column("fault", "string", "The kind of fault."),
        Column("layer", "string", "The layer that has it."),
        Column("route_id", "string", "The route; for a fault of one row, as that row spells it."),
        *_EXTENT,
        *_VALIDITY,
        Column("rule", "string", "What was done about it."),
    ),
)

SPF_MODELS = Table(
    "spf_models",
    "A safety performance function. A <covariate>_coefficient follows for each covariate.",
    key=("location_type", "road_class"),
    columns=(
        _LOCATION_TYPE,
        _ROAD_CLASS,
        Column("origin", "string", "fitted to the class, pooled over classes, or the agency's."),
        Column("sites", "long", "Segments in the class."),
        Column("length_mi", "double", "Their length."),
        Column("observed", "long", "Their crashes in the study period."),
        Column(
            "intercept", "double", "Constant term, on the log scale, for a year and a mile or intersection."
        ),
        Column("intercept_se", "double", "Its standard error."),
        Column("aadt_exponent", "double", "Power of AADT."),
        Column("aadt_exponent_se", "double", "Its standard error."),
        Column("aadt_coefficient", "double", "c in a factor exp(c x AADT); 0 where the power alone serves."),
        Column("aadt_coefficient_se", "double", "Its standard error."),
        Column("overdispersion", "double", "k in variance = mean + k x mean^2."),
        Column("calibration", "double", "Factor on the predictions; 1 unless the agency's."),
        Column(
            "cure_outside_share",
            "double",
            "Share of the sites at which the worst CURE curve is out of bounds; null without one.",
        ),
    ),
)

SPF_RESIDUALS = Table(
    "spf_residuals",
    "A point of a function's cumulative residual (CURE) curve.",
    key=("location_type", "road_class", "against", "value"),
    columns=(
        _LOCATION_TYPE,
        _ROAD_CLASS,
        Column("against", "string", "What orders the sites: predicted, aadt or a covariate."),
        Column("value", "double", "That quantity."),
        Column("cumulative_residual", "double", "Observed less predicted, up to this value."),
        Column("bound", "double", "Two standard deviations of that sum, if the function is right."),
    ),
)


def _estimates(suffix: str, crashes: str, kind: str = "long") -> tuple[Column, ...]:
    return (
        Column(f"observed{suffix}", kind, f"{crashes} in the study period."),
        Column(f"predicted{suffix}", "double", f"{crashes} of such a road over that period."),
        Column(f"expected{suffix}", "double", "Empirical Bayes estimate of the same, here."),
        Column(f"expected{suffix}_low", "double", "Lower end of its interval."),
        Column(f"expected{suffix}_high", "double", "Upper end of its interval."),
        Column(f"excess{suffix}", "double", "Expected less predicted."),
        Column(f"excess{suffix}_low", "double", "Lower end of its interval."),
        Column(f"excess{suffix}_high", "double", "Upper end of its interval."),
        Column(f"expected{suffix}_per_mi", "double", "Expected, for each mile."),
        Column(f"excess{suffix}_per_mi", "double", "Excess, for each mile."),
    )


SITE_RANKINGS = Table(
    "site_rankings",
    "A segment or window, for one location type. The covariates follow.",
    key=("site_id",),
    columns=(
        Column("site_id", "string", "route@milepoint, with :window, :intersection or :ramp."),
        Column("site_kind", "string", "segment or window."),
        _LOCATION_TYPE,
        Column("rank", "int", "By all crashes, within its kind and location type; 1 is worst."),
        Column("severe_rank", "int", "By fatal and serious crashes; null if its location type has none."),
        Column("cost_rank", "int", "By cost. A window that overlaps a worse one has no rank."),
        _ROUTE,
        *_EXTENT,
        _LENGTH,
        Column("is_run_end", "boolean", "Whether the road stops here, so the end is included."),
        _ROAD_CLASS,
        Column("aadt", "double", "Mean traffic over its length and the study period."),
        Column("years", "double", "Years of the study period in which it was a road."),
        Column("period_from", "date", "First day of the study period."),
        Column("period_to", "date", "Last day of the study period."),
        *_estimates("", "Crashes"),
        Column("prob_excess", "double", "Probability that it is worse than predicted."),
        *_estimates("_severe", "Fatal and serious (K, A) crashes"),
        Column("observed_injury", "long", "Minor and possible injury (B, C) crashes."),
        Column("expected_injury", "double", "Empirical Bayes estimate of the same."),
        *_estimates("_cost_usd", "Cost of the crashes", "double"),
        _GEOMETRY,
    ),
)

SCREENING_COVERAGE = Table(
    "screening_coverage",
    "A group of crashes that was screened, or left out for one reason.",
    key=("outcome",),
    columns=(
        Column("outcome", "string", "The location type, or why these crashes were left out."),
        Column("is_screened", "boolean", "Whether they are in the rankings."),
        Column("crashes", "long", "How many."),
        Column("length_mi", "double", "The road concerned, where there is any."),
    ),
)
