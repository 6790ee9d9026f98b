"""The tables of the `cluster_boost` job."""

from crashlake.lake.table import Column, Table

# Names that stand in the `feature` and `level` columns beside those of the data.
OUTCOME_FEATURE, WHOLE_FEATURE, UNKNOWN, OTHER = "(outcome)", "(all)", "(unknown)", "(other)"
POOLED_MODEL, PER_CLUSTER_MODEL = "pooled", "per_cluster"

_CLUSTER = Column("cluster", "int", "The cluster's number, which it keeps from one run to the next.")
_FEATURE = Column("feature", "string", "The feature's column.")
_MODEL = Column("model", "string", "`pooled`, or `cluster_N` for cluster N's model on its own rows.")
_POINT = Column("point", "int", "The point's position, from 0.")

CLUSTER_ASSIGNMENTS = Table(
    "cluster_assignments",
    "One row of the study, under the key that it has there",
    columns=(
        _CLUSTER,
        Column("distance", "double", "From the cluster's prototype; null if no cluster feature is known."),
        Column("probability", "double", "The chance of the outcome, by the cluster's model."),
        Column("pooled_probability", "double", "The chance of the outcome, by the pooled model."),
        Column("split", "string", "`train`, `validation` or `test`; null for rows that came after the fit."),
        Column("has_outcome", "boolean", "Whether the outcome occurred; null if that is unknown."),
    ),
)

CLUSTER_SUMMARIES = Table(
    "cluster_summaries",
    "One cluster",
    key=("cluster",),
    columns=(
        _CLUSTER,
        Column("description", "string", "What sets the cluster apart, in words."),
        Column("row_count", "bigint", "Its rows, in all splits, that have some weight."),
        Column("known_count", "bigint", "Those of them whose outcome is known."),
        Column("share", "double", "Its weighted share of all rows."),
        Column("outcome_rate", "double", "The weighted share that have the outcome, where it is known."),
        Column("model_kind", "string", "`continued`, `independent` or `pooled`."),
        Column("trees", "int", "The trees of its own; 0 where it uses the pooled model."),
        Column("note", "string", "Why it uses the pooled model, if it does."),
    ),
)

CLUSTER_PROFILES = Table(
    "cluster_profiles",
    "One level or statistic of one feature in one cluster",
    key=("cluster", "feature", "level"),
    columns=(
        _CLUSTER,
        Column("feature", "string", "The feature's column, or `(outcome)`."),
        Column("level", "string", "A level, `(unknown)` or `(other)`; or `mean`, `p25`, `median` or `p75`."),
        Column("share", "double", "The level's weighted share of the cluster."),
        Column("overall_share", "double", "The level's weighted share of all rows."),
        Column("value", "double", "The statistic in the cluster."),
        Column("overall_value", "double", "The statistic in all rows."),
        Column("contrast", "double", "The share or mean less the overall one, in standard deviations."),
    ),
)

CLUSTER_COSTS = Table(
    "cluster_costs",
    "One number of clusters that was tried",
    key=("n_clusters",),
    columns=(
        Column("n_clusters", "int", "The number of clusters."),
        Column("cost", "double", "The weighted sum of distances to the prototypes, in the best start."),
        Column("worst_cost", "double", "The same in the worst start."),
        Column("silhouette", "double", "The mean silhouette of a sample of rows, from -1 to 1."),
        Column("stability", "double", "The mean adjusted Rand index of the other starts with the best."),
        Column("iterations", "int", "The updates of the prototypes in the best start's last stage."),
        Column("is_chosen", "boolean", "Whether this number was used."),
    ),
)

CLUSTER_CURVES = Table(
    "cluster_curves",
    "One point of a model's curve on test rows",
    key=("model", "curve", "point"),
    columns=(
        Column("model", "string", "`pooled`, `per_cluster`, `cluster_N` or `pooled_on_cluster_N`."),
        Column("curve", "string", "`precision_recall` or `calibration`."),
        _POINT,
        Column("x", "double", "Recall, or the mean predicted probability in a bin."),
        Column("y", "double", "Precision, or the observed rate in the bin."),
    ),
)

FEATURE_EFFECTS = Table(
    "feature_effects",
    "One feature, or one level of it, in one model; from SHAP values on a sample of test rows",
    key=("model", "feature", "level"),
    columns=(
        _MODEL,
        Column("cluster", "int", "The model's cluster; null for the pooled model."),
        _FEATURE,
        Column("level", "string", "A level or a band of values, or `(all)` for the whole feature."),
        Column("share", "double", "The weighted share of the model's rows that are at this level."),
        Column("mean_shap", "double", "The mean SHAP value of those rows, in log odds."),
        Column("mean_abs_shap", "double", "Their mean absolute SHAP value."),
        Column(
            "importance",
            "double",
            "How far SHAP values lie from the feature's mean, on average. Levels add up to the feature.",
        ),
        Column(
            "direction",
            "string",
            "Whether the level, or a higher value, `raises` or `lowers` the chance of the outcome.",
        ),
        Column("factor_rank", "int", "The place among the model's top 15 levels and numeric features."),
        Column(
            "scope",
            "string",
            "For a top factor: `common` to all clusters, `shared` by some, `particular` to one, "
            "or `pooled_only`.",
        ),
    ),
)

SHAP_SAMPLES = Table(
    "shap_samples",
    "One dot of a summary plot: a test row's SHAP value for one of a model's top factors",
    key=("model", "feature", "level", "point"),
    columns=(
        _MODEL,
        _FEATURE,
        Column("level", "string", "The row's level, or `(all)` for a numeric feature."),
        _POINT,
        Column("value", "double", "The row's value of a numeric feature."),
        Column("shap", "double", "The SHAP value, in log odds."),
    ),
)
