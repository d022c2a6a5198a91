"""Declares the tables of term snapshots, whose copied rows nothing but an erasure ever changes."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_ID, STUDENT_ID, TERM_ID
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.risk.tables import AS_OF, COURSE_RISK
from ewmodels.runs.tables import RUN_ID
from ewmodels.serving.outlook_tables import LEAVING, NEXT_TERM
from ewmodels.serving.tables import ADVISER_ID, DEPARTMENT, OUTLOOK
from ewmodels.warehouse.declaration import Column, Table

SNAPSHOT = Column("snapshot", "string", "The snapshot's name.", required=True)

FORECAST_NAMES = {
    "as_of": "forecast_as_of",
    **{name: name for name in ("predicted_grade", "grade_low", "grade_high", "fail_probability", "dfw_probability")},
    **{name: f"forecast_{name}" for name in ("at_risk", "method", "model_version")},
}
"""The columns of `grade_forecast` that a snapshot copies, and their names there."""
FROM_THE_OUTLOOK = (*LEAVING, *NEXT_TERM)


def _forecast_column(name: str) -> Column:
    column = GRADE_FORECAST.column(name)
    about = "The day it was made." if name == "as_of" else column.description
    return replace(column, name=FORECAST_NAMES[name], required=False, description=f"This course's forecast. {about}")


TERM_SNAPSHOTS = Table(
    "term_snapshots",
    "One row a snapshot and enrolment: a copy of what was published that night. Before a term, one a registration.",
    (
        SNAPSHOT,
        AS_OF,
        TERM_ID,
        STUDENT_ID,
        replace(COURSE_ID, required=False, description="The offering. Empty in a snapshot of forecasts alone."),
        Column("course_code", "string", "The student's code for the course at the registrar."),
        DEPARTMENT,
        Column("program", "string", "The student's programme when the snapshot was taken."),
        ADVISER_ID,
        *(replace(column, required=False) for column in COURSE_RISK.columns[COURSE_RISK.names.index("risk") :]),
        *map(_forecast_column, FORECAST_NAMES),
        *OUTLOOK,
        *FROM_THE_OUTLOOK,
    ),
    key=("snapshot", "student_id", "course_id", "course_code"),
    partition_by="snapshot",
)

SNAPSHOT_REGISTER = Table(
    "snapshot_register",
    "One row a term snapshot. It commits after the snapshot's rows, so a listed snapshot is whole.",
    (
        SNAPSHOT,
        TERM_ID,
        AS_OF,
        Column("created_at", "timestamp", "When it was taken.", required=True),
        Column("model_versions", "array<string>", "The models behind its rows; `rule` and `baseline` need none."),
        Column("backfilled", "boolean", "Whether the night was backfilled, so that no adviser saw it."),
        Column("row_count", "bigint", "Its rows now.", required=True),
        Column("roster_count", "bigint", "That night's roster, as the input tables gave it when it was taken."),
        Column("not_on_roster", "bigint", "Rows that the roster had lost by then, as by a backdated withdrawal."),
        Column("not_published", "bigint", "Rows that the roster had gained by then, as by a late export."),
        Column("checksum", "string", "SHA-256 of its rows now.", required=True),
        Column("original_checksum", "string", "The same when it was taken.", required=True),
        Column("erased_rows", "bigint", "Rows that erasures have removed since.", required=True),
        Column("amended_at", "timestamp", "When the latest of them did."),
        RUN_ID,
    ),
    key=("snapshot",),
)
