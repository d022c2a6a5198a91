"""What ran, what was checked, what scored and how well."""

from ewmodels.warehouse.declaration import Column, Table

RUN_ID = Column("run_id", "string", "The run that made the row; see `runs`.", required=True)
MODEL_KIND = Column("kind", "string", "What the model predicts.", required=True, one_of=("risk", "grades"))
MODEL_VERSION = Column("model_version", "string", "The model; see `models`.")

RUNS = Table(
    "runs",
    "One row a writing command or job that reached its end, well or badly.",
    (
        RUN_ID,
        Column("command", "string", "What was run."),
        Column("as_of", "date", "The night it was for; of a backfill, the last."),
        Column("started_at", "timestamp", "When it began."),
        Column("finished_at", "timestamp", "When it ended."),
        Column("status", "string", "How it ended.", one_of=("succeeded", "check_failed", "failed")),
        Column("message", "string", "Its summary, or the cause of its failure."),
    ),
    key=("run_id",),
)

DATA_QUALITY = Table(
    "data_quality",
    "One row a run and Great Expectations check. It holds counts, never values.",
    (
        RUN_ID,
        Column("checked_at", "timestamp", "When."),
        Column("suite", "string", "The data that was checked."),
        Column("expectation", "string", "The kind of check."),
        Column("column_name", "string", "The column checked."),
        Column("description", "string", "What must hold."),
        Column("severity", "string", "Whether a failure stops the run or warns.", one_of=("stop", "warn")),
        Column("success", "boolean", "Whether it held."),
        Column("row_count", "bigint", "Rows checked."),
        Column("unexpected_count", "bigint", "Rows that broke it."),
    ),
)

MODELS = Table(
    "models",
    "One row a trained model. A night uses the most recently promoted one that is dated before it.",
    (
        MODEL_VERSION,
        MODEL_KIND,
        Column("outcomes_through", "date", "The day of the last outcome it learned from."),
        Column("terms", "array<string>", "The terms it learned from."),
        Column("trained_at", "timestamp", "When it was trained."),
        Column("promoted_at", "timestamp", "When it went live. Empty for a candidate, or after a rollback."),
        Column("note", "string", "Why it did or did not go live."),
        RUN_ID,
    ),
    key=("model_version",),
)

MODEL_FILES = Table(
    "model_files",
    "The content of each model.",
    (
        MODEL_VERSION,
        Column("format", "int", "The layout of the two columns below."),
        Column("config", "string", "Architecture, scaling and calibration, as JSON."),
        Column("weights", "binary", "The tensors, as safetensors."),
        Column("checksum", "string", "SHA-256 of the config and the weights."),
    ),
    key=("model_version",),
)

MODEL_METRICS = Table(
    "model_metrics",
    "One row a measurement of a model or baseline.",
    (
        RUN_ID,
        Column("measured_at", "timestamp", "When."),
        MODEL_KIND,
        MODEL_VERSION,
        Column("evaluation", "string", "Where it comes from: gate, backtest, drift or outcomes."),
        Column("term_id", "string", "The term measured on."),
        Column("contender", "string", "The model or baseline."),
        Column("group_by", "string", "What the rows were split by; empty for all rows."),
        Column("group_value", "string", "The group."),
        Column("metric", "string", "The measure."),
        Column("value", "double", "Its value; empty where there are too few rows to tell."),
        Column("low", "double", "The lower end of its 95% interval."),
        Column("high", "double", "The upper end of its 95% interval."),
        Column("row_count", "bigint", "Rows measured."),
    ),
)
