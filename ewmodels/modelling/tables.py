"""Declares the tables of trained models and their measurements."""

from ewmodels.modelling.kinds import KINDS
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

MODEL_KIND = Column("kind", "string", "What the model predicts.", required=True, one_of=KINDS)
MODEL_VERSION = Column("model_version", "string", "The model; see `models`. One that begins with `starter` is shipped.")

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
