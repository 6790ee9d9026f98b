"""The tables of the `kernel_severity` job."""

from crashlake.lake.table import Column, Table

DENSITY, SINGLE_INDEX, LOGIT = MODEL_NAMES = ("kernel_density", "single_index", "logit")

_MODEL = Column("model", "string", "`kernel_density`, `single_index` or `logit`.")
_FEATURE = Column("feature", "string", "The feature. `<column>_is_missing` marks the gaps in a column.")
_CURVE = (
    Column("probability", "double", "The fitted probability of severe injury."),
    Column("probability_low", "double", "Lower end of the pointwise 95% bootstrap band."),
    Column("probability_high", "double", "Upper end of the pointwise 95% bootstrap band."),
)


def _with_interval(name: str, description: str) -> tuple[Column, ...]:
    note = f"end of the 95% bootstrap interval of `{name}`; cross-validation only."
    return (
        Column(name, "double", description),
        Column(f"{name}_low", "double", f"Lower {note}"),
        Column(f"{name}_high", "double", f"Upper {note}"),
    )


KERNEL_BANDWIDTHS = Table(
    "kernel_bandwidths",
    "One feature of the kernel conditional density.",
    key=("feature",),
    columns=(
        _FEATURE,
        Column("kind", "string", "`continuous`, `unordered` or `ordered`."),
        Column("bandwidth", "double", "In the feature's units if it is continuous; may be infinite."),
        Column(
            "upper_bound",
            "double",
            "The bandwidth at which the feature has no effect: infinity if continuous, "
            "1 if ordered, and (levels - 1) / levels if unordered.",
        ),
        Column(
            "log_likelihood_gain",
            "double",
            "How far the leave-one-out log-likelihood falls when the feature is set to its bound.",
        ),
        Column(
            "is_smoothed_out",
            "boolean",
            "Whether the bandwidth is at least 90% of its bound or 3 standard deviations.",
        ),
        Column(
            "is_irrelevant",
            "boolean",
            "Whether the gain is below 1.92: the kernel predicts as well without it.",
        ),
    ),
)

KERNEL_COEFFICIENTS = Table(
    "kernel_coefficients",
    "One term of the logit or of the single index.",
    key=("model", "term"),
    columns=(
        Column("model", "string", "`single_index` or `logit`."),
        Column("term", "string", "A feature, `feature=level`, or `(intercept)`."),
        _FEATURE,
        Column("reference", "string", "The level that an unordered feature's term is compared with."),
        Column("coefficient", "double", "Log odds in the logit; in the index, relative to its first term."),
        Column(
            "standard_error",
            "double",
            "Null for the index's first term, and for a term that separates the outcome.",
        ),
        Column("p_value", "double", "Two-sided, against a coefficient of zero."),
    ),
)

KERNEL_COMPARISON = Table(
    "kernel_comparison",
    "One model on one set of rows.",
    key=("model", "subset"),
    columns=(
        _MODEL,
        Column("subset", "string", "`train`, `test` (balanced, unweighted) or `cross_validation`."),
        Column("rows", "bigint", "Rows in the subset."),
        Column("true_negatives", "double", "Weight of non-severe rows predicted non-severe."),
        Column("false_positives", "double", "Weight of non-severe rows predicted severe."),
        Column("false_negatives", "double", "Weight of severe rows predicted non-severe."),
        Column("true_positives", "double", "Weight of severe rows predicted severe."),
        Column("accuracy", "double", "The overall correct classification rate."),
        Column("specificity", "double", "The correct rate among non-severe rows."),
        Column("recall", "double", "The correct rate among severe rows."),
        *_with_interval("log_loss", "Mean negative log-likelihood; lower is better."),
        *_with_interval("roc_auc", "Area under the ROC curve."),
        *_with_interval("log_loss_minus_logit", "Log loss less the logit's on the same rows."),
        *_with_interval("roc_auc_minus_logit", "AUC less the logit's on the same rows."),
    ),
)

KERNEL_EFFECTS = Table(
    "kernel_effects",
    "One step along one feature in one model, with the other features held fixed.",
    key=("model", "feature", "step"),
    columns=(
        _MODEL,
        _FEATURE,
        Column("step", "int", "Position along the curve, from 0."),
        Column("value", "double", "The value of a continuous feature."),
        Column("level", "string", "The level of a discrete feature."),
        Column("held_at", "string", "Where this feature is held in the other features' curves."),
        *_CURVE,
    ),
)

KERNEL_LINK = Table(
    "kernel_link",
    "One point of the single index's link curve. Empty when the index is not identified.",
    key=("value",),
    columns=(Column("value", "double", "The index, in units of its first term."), *_CURVE),
)

KERNEL_PREDICTIONS = Table(
    "kernel_predictions",
    "One of the study's rows, under its own key.",
    columns=(
        Column("is_severe", "boolean", "The observed outcome."),
        Column(
            "split",
            "string",
            "`train` or `test`; null for a row that the last fit did not use.",
        ),
        *(
            Column(f"prob_{name}", "double", f"The probability of severe injury by `{name}`.")
            for name in MODEL_NAMES
        ),
    ),
)
