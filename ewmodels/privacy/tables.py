"""Declares the table that records erasures."""

from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

ID_COLUMNS = ("student_id", "lms_user")
"""The names of the columns that name a student, in any table."""
FORMER = "former_id"
"""The kind of an erased id that the student no longer had. It is kept out only until someone else is given it."""

ERASURES = Table(
    "erasures",
    "One row an erased id: the student's own, their former ones, and each that an LMS had for them. It holds no id.",
    (
        Column("id_hash", "string", "HMAC-SHA-256 of the id, with a key kept outside the warehouse.", required=True),
        Column("id_kind", "string", "The column that held the id.", required=True, one_of=(*ID_COLUMNS, FORMER)),
        Column("id_bucket", "int", "16 keyed bits of the id, which spare ingest most of the hashing.", required=True),
        Column("key_id", "string", "Tells whether the site still has the key that was used.", required=True),
        Column("requested_at", "timestamp", "When the erasure began.", required=True),
        Column("finished_at", "timestamp", "When the last copy was gone. Empty while it is unfinished."),
        Column("rows_found", "bigint", "The student's rows in the warehouse when it began."),
        RUN_ID,
    ),
    key=("id_hash",),
)
