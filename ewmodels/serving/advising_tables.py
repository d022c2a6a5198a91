"""Declares the advisers' weekly lists, the record of how they were filled, and what they achieved."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_ID, INSTRUCTORS, STUDENT_ID, TERM_ID
from ewmodels.persistence.tables import LEAVING_RISK
from ewmodels.risk.tables import AS_OF, COURSE_RISK
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

ADVISER_ID = Column("adviser_id", "string", "Whose list it is. Empty for the students who have no adviser.")
BACKFILLED = Column("backfilled", "boolean", "Made after a later night, so no adviser saw it then.", required=True)
SCORED_BY = replace(RUN_ID, description="The run that scored the night; see `runs`.")
MAIN_COURSE = replace(COURSE_ID, description="The flagged course that counts most towards the student's place.")
FROM_THE_COURSE = (
    *("risk", "calibrated", "risk_change_7d", "reason_1", "reason_2", "reason_3"),
    *("missing_work", "what_changed", "still_to_come"),
)

WORKLIST = Table(
    "worklist",
    "One row a night and student whom an adviser should contact this week.",
    (
        AS_OF,
        ADVISER_ID,
        Column("position", "int", "1 is the first student to contact.", True, (1, None)),
        STUDENT_ID,
        Column("why_now", "string", "Why the student is on this week's list.", required=True),
        MAIN_COURSE,
        Column("course_title", "string", "That course's name. The next columns are about it.", required=True),
        *map(COURSE_RISK.column, FROM_THE_COURSE),
        Column("other_courses", "string", "The names of the student's other flagged courses."),
        replace(LEAVING_RISK.column("leave_probability"), required=False),
        Column("last_contact_at", "timestamp", "The latest row of `outreach` before the night."),
        Column("last_contact_kind", "string", "Its `kind`."),
        Column("last_contact_result", "string", "Its `result`."),
        Column("listed_on", "date", "The night on which the student got this week's place.", required=True),
        BACKFILLED,
        SCORED_BY,
    ),
    key=("as_of", "student_id"),
    partition_by="as_of",
)

WORKLIST_CURRENT = replace(
    WORKLIST,
    name="worklist_current",
    description="The latest night of `worklist`: whom each adviser should contact. Empty between terms.",
    key=("student_id",),
    partition_by=None,
)

WORKLIST_COUNTS = Table(
    "worklist_counts",
    "One row a night and adviser. Each flagged student is listed, contacted or waiting.",
    (
        AS_OF,
        ADVISER_ID,
        Column("students", "int", "The adviser's students who have a current course.", required=True),
        Column("flagged", "int", "Those who are flagged in one.", required=True),
        Column("listed", "int", "Those who are on the list.", required=True),
        Column("contacted", "int", "Those who were reached, and are no worse since.", required=True),
        Column("waiting", "int", "Those who did not fit on the list.", required=True),
        SCORED_BY,
    ),
    key=("as_of", "adviser_id"),
    partition_by="as_of",
)

WORKLIST_DRAWS = Table(
    "worklist_draws",
    "One row a student near the edge of a list, on the night when it was filled. `ew impact` compares them.",
    (
        AS_OF,
        ADVISER_ID,
        STUDENT_ID,
        MAIN_COURSE,
        Column("rank", "int", "1 is the first of those who were waiting for a place.", required=True),
        Column("priority", "double", "The number by which they were ranked.", required=True),
        COURSE_RISK.column("risk"),
        Column("listed", "boolean", "Whether the student got a place.", required=True),
        Column("chance", "double", "Their chance of a place in the lottery. Empty if there was none.", between=(0, 1)),
        BACKFILLED,
        SCORED_BY,
    ),
    key=("as_of", "student_id"),
    partition_by="as_of",
)

TERM_IMPACT = Table(
    "term_impact",
    "One row a term, group of students and measure, as `ew impact` last worked it out.",
    (
        TERM_ID,
        Column("group_by", "string", "`all`, `contact`, `effect`, or `students.` and a column.", required=True),
        Column("group_value", "string", "The group. Small ones are pooled.", required=True),
        Column("measure", "string", "What is measured, such as `failed_flagged`.", required=True),
        Column("value", "double", "The count, share or number of days. Empty if there are too few to tell."),
        Column("low", "double", "The lower end of an effect's 95% interval."),
        Column("high", "double", "Its upper end."),
        RUN_ID,
    ),
    key=("term_id", "group_by", "group_value", "measure"),
    partition_by="term_id",
)

# The risk, its flag and its reasons all draw on the student's history, signals and other courses, so none is here.
_OWN_COURSE = (
    *("num_missing", "missing_work", "num_late", "current_score", "latest_score"),
    *("days_silent", "views_7d", "active_days_14d", "what_changed", "still_to_come"),
)

CLASS_FACTS = Table(
    "class_facts",
    "One row an instructor and current student, with facts from that course alone. Empty unless the site opts in.",
    (
        AS_OF,
        INSTRUCTORS.column("instructor_id"),
        COURSE_ID,
        STUDENT_ID,
        *map(COURSE_RISK.column, _OWN_COURSE),
        SCORED_BY,
    ),
    key=("instructor_id", "course_id", "student_id"),
)
