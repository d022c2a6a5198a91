"""Declares the tables that record each run and its checks."""

from ewmodels.warehouse.declaration import Column, Table

RUN_ID = Column("run_id", "string", "The run that made the row; see `runs`.", required=True)

RUNS = Table(
    "runs",
    "One row a writing command or job. An `unfinished` one is running or was killed; the next run marks it `killed`.",
    (
        RUN_ID,
        Column("command", "string", "What was run."),
        Column("as_of", "date", "The night it was for; of a backfill, the last."),
        Column("started_at", "timestamp", "When it began."),
        Column("finished_at", "timestamp", "When it ended. Empty if it is unfinished, or was killed outright."),
        Column(
            "status",
            "string",
            "How it ended. `partial` did all but the forecast.",
            one_of=("succeeded", "partial", "check_failed", "failed", "unfinished", "killed"),
        ),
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
