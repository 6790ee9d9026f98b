"""The tables of `injury_severity` and `what_if`."""

from crashlake.lake.table import Column, Table

_MODEL = Column("model", "string", "The candidate. `_unmasked` marks a refit with outcome words left in.")
_SUBSET = Column("subset", "string", "validation or test.")
_SEVERITY = Column("severity", "string", "K, A, B, C or O.")
_PREDICTED = Column(
    "predicted_severity", "string", "The model's label. Sum the probabilities to count people."
)
_SCENARIO = Column("scenario", "string", "The scenario's name.")
_STATUS = Column(
    "status",
    "string",
    "estimated; partly_supported (over 5% of the people could not be moved); or, with null effects, "
    "unsupported, nobody_affected or not_expressible.",
)
_AFFECTED = Column(
    "affected_count", "double", "People whom the scenario moves, after compliance and weights."
)
_CLASS_NAMES = {
    "k": "death",
    "a": "serious injury",
    "b": "minor injury",
    "c": "possible injury",
    "o": "no injury",
}

INJURY_PREDICTIONS = Table(
    "injury_predictions",
    "One person, scored by the winning model. The key is that of the study's rows.",
    key=("crash_id", "vehicle_number", "person_number"),
    columns=(
        Column("crash_id", "string", "The person's crash."),
        Column("severity", "string", "The recorded injury, if there is one."),
        Column(
            "split", "string", "train, validation, test, unlabelled, or new if the crash came after the fit."
        ),
        _PREDICTED,
        *(
            Column(f"prob_{code}", "double", f"Probability of {name}; null if the model has no such class.")
            for code, name in _CLASS_NAMES.items()
        ),
    ),
)

INJURY_CONFUSION = Table(
    "injury_confusion",
    "One cell of one model's confusion matrix.",
    key=("model", "subset", "severity", "predicted_severity"),
    columns=(_MODEL, _SUBSET, _SEVERITY, _PREDICTED, Column("people", "bigint", "People in the cell.")),
)

INJURY_CALIBRATION = Table(
    "injury_calibration",
    "A tenth of the people, ordered by one model's probability of one class.",
    key=("model", "subset", "severity", "bin"),
    columns=(
        _MODEL,
        _SUBSET,
        _SEVERITY,
        Column("bin", "int", "From 0, for the lowest probabilities."),
        Column("predicted", "double", "Their mean probability."),
        Column("observed", "double", "The share of them in the class."),
        Column("people", "bigint", "People in the bin."),
    ),
)

INJURY_FEATURES = Table(
    "injury_features",
    "One encoded feature, ranked by a random forest on the training rows.",
    key=("rank",),
    columns=(
        Column("rank", "int", "1 for the most important."),
        Column("feature", "string", "The column."),
        Column("level", "string", "The level that it indicates; null for a number."),
        Column("importance", "double", "Its share of the forest's decrease in impurity."),
        Column("is_selected", "boolean", "Whether the published models use it."),
    ),
)

INJURY_WORDS = Table(
    "injury_words",
    "One word about crashes that at least 20 training narratives have, after masking.",
    key=("word",),
    columns=(
        Column("word", "string", "The word, in lower case."),
        Column("narratives", "bigint", "Training narratives that have it."),
        Column("log_odds_ratio", "double", "Of fatal or serious injury, with the word against without it."),
        Column("z_score", "double", "That ratio in standard errors, for ranking the words."),
    ),
)

_COUNTS = (
    _SEVERITY,
    _STATUS,
    Column("baseline_count", "double", "People expected at this severity as things were."),
    Column("scenario_count", "double", "People expected under the scenario."),
    Column("change", "double", "The scenario's count less the baseline."),
    Column("change_low", "double", "Lower end of the interval for the change."),
    Column("change_high", "double", "Upper end of the interval for the change."),
    Column("unsupported_change", "double", "What extrapolating to the people who were not moved would add."),
    Column("baseline_label_count", "double", "People whose most likely class this was."),
    Column("scenario_label_count", "double", "People whose most likely class this is under the scenario."),
    _AFFECTED,
)

WHATIF_RESULTS = Table(
    "whatif_results",
    "One severity under one scenario. These are model-based associations among people who crashed.",
    key=("scenario", "severity"),
    columns=(_SCENARIO, *_COUNTS),
)

WHATIF_BREAKDOWN = Table(
    "whatif_breakdown",
    "One severity under one scenario, among the people who share one value of one column.",
    key=("scenario", "by_column", "by_value", "severity"),
    columns=(
        _SCENARIO,
        Column("by_column", "string", "The column that divides the people."),
        Column("by_value", "string", "Their value of it, or `(missing)`."),
        *_COUNTS,
    ),
)

WHATIF_SCENARIOS = Table(
    "whatif_scenarios",
    "One scenario, ranked. These are model-based associations among people who crashed.",
    key=("scenario",),
    columns=(
        _SCENARIO,
        Column("description", "string", "The scenario in words."),
        _STATUS,
        Column("note", "string", "Why the estimate is absent or partial."),
        Column("downstream", "array<string>", "Features that were not held fixed."),
        _AFFECTED,
        Column("affected_share", "double", "That count as a share of all people."),
        Column(
            "unsupported_share", "double", "Of those it applies to, the share left unmoved for lack of data."
        ),
        Column("deaths_avoided", "double", "Expected deaths avoided; negative if it costs lives."),
        Column("deaths_avoided_low", "double", "Lower end of its interval."),
        Column("deaths_avoided_high", "double", "Upper end of its interval."),
        Column("cost_saved_usd", "double", "Expected fall in the cost of injuries."),
        Column("cost_saved_low_usd", "double", "Lower end of its interval."),
        Column("cost_saved_high_usd", "double", "Upper end of its interval."),
        Column("dollar_year", "int", "The year of the cost table's dollars."),
        Column("deaths_avoided_per_affected", "double", "Deaths avoided for each person moved."),
        Column("cost_saved_per_affected_usd", "double", "Cost saved for each person moved."),
        Column("deaths_rank", "int", "1 for the most deaths avoided."),
        Column("cost_rank", "int", "1 for the most cost saved."),
        Column("per_affected_rank", "int", "1 for the most cost saved for each person moved."),
    ),
)
