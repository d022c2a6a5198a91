"""Declares the table of each student's chance of leaving."""

from ewmodels.academic.tables import STUDENT_ID
from ewmodels.modelling.tables import MODEL_VERSION
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

LEAVING_RISK = Table(
    "leaving_risk",
    "One row a night and student of the latest regular term, while a persistence model is live.",
    (
        Column("as_of", "date", "The night: what was known at 00:00 on this day, local time.", required=True),
        STUDENT_ID,
        Column(
            "leave_probability",
            "double",
            "The chance of neither registering for the next regular term nor graduating before it.",
            required=True,
            between=(0, 1),
        ),
        Column("leave_at_risk", "boolean", "Whether that chance reaches the model's threshold.", required=True),
        Column("leave_reason_1", "string", "The fact that moved it furthest from the typical student's, if any did."),
        Column("leave_reason_2", "string", "The second such fact."),
        Column("leave_reason_3", "string", "The third."),
        MODEL_VERSION,
        RUN_ID,
    ),
    key=("as_of", "student_id"),
    partition_by="as_of",
)
