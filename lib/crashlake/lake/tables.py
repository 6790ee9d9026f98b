"""The tables that all jobs share."""

from crashlake.lake.table import Column, Table

_JOB = Column("job", "string", "The job, after its name if it has one.")

RUNS = Table(
    "runs",
    "One attempt at one job. Rows are only appended, and a job's results are published by its row.",
    key=("run_id", "job"),
    columns=(
        Column("run_id", "string", "Shared by the jobs of one command."),
        _JOB,
        Column("status", "string", "succeeded or failed."),
        Column("started_at", "timestamp", "When the job started."),
        Column("duration_s", "double", "How long it took."),
        Column("fitted_at", "timestamp", "When its models were fitted: earlier, if it only rescored."),
        Column("settings", "string", "The job's settings, as JSON."),
        Column("code_digest", "string", "Tells one version of crashlake's code from another."),
        Column("outside_inputs", "array<string>", "The name, size and time of each source file."),
        Column("input_versions", "map<string,bigint>", "The Delta version of each table that it read."),
        Column("output_versions", "map<string,bigint>", "The Delta version of each table that it wrote."),
        Column(
            "appended_files", "map<string,array<string>>", "For a table that only grew: from which files."
        ),
        Column("row_counts", "map<string,bigint>", "The rows in each table that it published."),
        Column("messages", "array<string>", "The job's closing summary, or its error."),
        Column("sequence", "int", "Its place in the log, which does not depend on any clock."),
        Column("format_version", "int", "Version of the warehouse's layout."),
    ),
)

MODEL_METRICS = Table(
    "model_metrics",
    "One measure of one model on one subset of rows. Partitioned by job.",
    key=("job", "model", "subset", "metric"),
    columns=(
        _JOB,
        Column("model", "string", "The model that was measured."),
        Column("subset", "string", "The rows that it was measured on, such as train or test."),
        Column("metric", "string", "What was measured."),
        Column("value", "double", "The result."),
    ),
)

MODELS = Table(
    "models",
    "One fitted model, in an open format. Partitioned by job.",
    key=("job", "model"),
    columns=(
        _JOB,
        Column("model", "string", "The model's name within the job."),
        Column("format", "string", "How `content` is encoded."),
        Column("content", "binary", "The model."),
    ),
)

PARTITIONED_BY_JOB = (MODEL_METRICS.name, MODELS.name)
