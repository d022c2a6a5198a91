"""Declares what lies ahead for each student and for each course."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_CODE, COURSE_ID, STUDENT_ID, TERM_ID
from ewmodels.persistence.tables import LEAVING_RISK
from ewmodels.risk.tables import AS_OF
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

LEAVING = tuple(replace(column, required=False) for column in LEAVING_RISK.columns if column.name.startswith("leave_"))
NEXT_TERM = (
    Column(
        "registered_next_term",
        "boolean",
        "Whether they have registered for the next regular term. Empty while nobody has.",
    ),
    Column("registered_credits", "double", "The credits of their registrations. Empty if any has none."),
    Column("expected_credits", "double", "The credits that they are expected to pass, if they finish each course."),
    Column("credits_low", "double", "The lower end of its 80% interval."),
    Column("credits_high", "double", "The upper end."),
    Column("expected_gpa", "double", "The expected mean grade of those courses, weighted by credits, on your scale."),
    Column("gpa_low", "double", "The lower end of its 80% interval."),
    Column("gpa_high", "double", "The upper end."),
)

STUDENT_OUTLOOK = Table(
    "student_outlook",
    "One row a night and student who is in the latest regular term and has not graduated, or is forecast for the next.",
    (
        AS_OF,
        STUDENT_ID,
        *LEAVING,
        Column("model_version", "string", "The persistence model. While none is live, the columns above are empty."),
        Column("next_term_id", "string", "The next regular term."),
        *NEXT_TERM,
        replace(RUN_ID, description="The run that scored the chances of leaving, or else that published the night."),
    ),
    key=("as_of", "student_id"),
    partition_by="as_of",
)

STUDENT_OUTLOOK_CURRENT = replace(
    STUDENT_OUTLOOK,
    name="student_outlook_current",
    description="The latest night of `student_outlook`.",
    key=("student_id",),
    partition_by=None,
)

COURSE_OUTLOOK = Table(
    "course_outlook",
    "One row a night and course that is running or is in the next regular term: how many of its students may fail.",
    (
        AS_OF,
        TERM_ID,
        COURSE_CODE,
        replace(COURSE_ID, required=False, description="The offering. Empty for a coming course."),
        Column(
            "stage", "string", "A running course counts withdrawals as failures.", True, one_of=("running", "coming")
        ),
        Column("students", "int", "Its students whose risk is a probability, or its registrations.", required=True),
        Column("expected_failures", "double", "The sum of their chances of failing.", required=True),
        Column("failures_low", "int", "The lower end of the count's 80% interval.", required=True),
        Column("failures_high", "int", "The upper end.", required=True),
        Column("expected_share", "double", "`expected_failures` over `students`.", required=True),
        Column("share_low", "double", "`failures_low` over `students`.", required=True),
        Column("share_high", "double", "`failures_high` over `students`.", required=True),
        replace(RUN_ID, description="The run that scored the night; between terms, that published it."),
    ),
    key=("as_of", "term_id", "course_code", "course_id"),
    partition_by="as_of",
)
