"""Declares what BI tools read besides the scores: students, summaries, outcomes and dimensions."""

from dataclasses import replace

from ewmodels.academic.tables import COURSE_CODE, COURSE_ID, STUDENT_ID, TERM_ID
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.risk.tables import AS_OF, COURSE_RISK, COURSE_RISK_CURRENT, RISK_REASONS
from ewmodels.runs.tables import RUN_ID
from ewmodels.serving import advising_tables as advising
from ewmodels.serving import outlook_tables as outlook
from ewmodels.warehouse.declaration import Column, Table

UNASSIGNED = "Unassigned"
ADVISER_ID = Column("adviser_id", "string", "The student's adviser when the night was published.")
DEPARTMENT = Column("department", "string", f"Who teaches the course; `{UNASSIGNED}` where no source says.", True)
OUTLOOK = (
    Column("forecast_term_id", "string", "The next regular term, if the student has a grade forecast for it."),
    Column("forecast_courses", "int", "The student's registrations in that term.", between=(0, None)),
    Column("forecast_courses_at_risk", "int", "Those that the forecast flags.", between=(0, None)),
    Column("max_fail_probability", "double", "The highest chance of failing one of them.", between=(0, 1)),
    Column("forecast_worst_course", "string", "The code of that course."),
)

STUDENT_RISK = Table(
    "student_risk",
    "One row a night and student with a current enrolment or a forecast for the next term: both models, rolled up.",
    (
        AS_OF,
        STUDENT_ID,
        ADVISER_ID,
        Column("caseload_rank", "int", "1 is that adviser's student with the highest risk.", True, (1, None)),
        Column("at_risk", "boolean", "Whether a current course is flagged.", required=True),
        Column("newly_at_risk", "boolean", "Whether `flagged_since` is this night.", required=True),
        Column("flagged_since", "date", "The first of the unbroken run of published nights with a flag."),
        Column("courses", "int", "Current enrolments.", required=True, between=(0, None)),
        Column("courses_at_risk", "int", "Those that are flagged.", required=True, between=(0, None)),
        Column("max_risk", "double", "The highest `risk` among them.", between=(0, 1)),
        Column("worst_course_id", "string", "The flagged course with the highest risk; with no flag, the riskiest."),
        Column("worst_reason", "string", "That course's first reason."),
        Column("risk_change_7d", "double", "The change in that course's risk over seven nights.", between=(-1, 1)),
        *OUTLOOK,
        COURSE_RISK.column("backfilled"),
        replace(RUN_ID, description="The run that scored the night; between terms, that made the forecast."),
    ),
    key=("as_of", "student_id"),
    partition_by="as_of",
)

STUDENT_RISK_CURRENT = replace(
    STUDENT_RISK,
    name="student_risk_current",
    description="The latest night of `student_risk`: each adviser's whole caseload.",
    key=("student_id",),
    partition_by=None,
)

GRADE_FORECAST_CURRENT = replace(
    GRADE_FORECAST,
    name="grade_forecast_current",
    description="The latest `grade_forecast` of the next regular term.",
    key=("term_id", "student_id", "course_code"),
    partition_by=None,
)

_TOTALS = (
    Column("enrollments", "int", "Current enrolments.", required=True),
    Column("enrollments_at_risk", "int", "Those that are flagged.", required=True),
    Column("enrollments_medium", "int", "Those in the medium band.", required=True),
    Column("enrollments_unscored", "int", "Those with no risk.", required=True),
    Column("at_risk_share", "double", "Flagged enrolments over all enrolments, 0-1.", required=True),
    Column("mean_risk", "double", "The mean risk of the scored ones. Empty while the starter has no level."),
    Column("mean_risk_change_7d", "double", "The mean of their changes over seven nights."),
    advising.SCORED_BY,
)

COURSE_SUMMARY = Table(
    "course_summary",
    "One row a night and running course.",
    (AS_OF, TERM_ID, COURSE_ID, DEPARTMENT, *_TOTALS),
    key=("as_of", "course_id"),
    partition_by="as_of",
)

DEPARTMENT_SUMMARY = Table(
    "department_summary",
    "One row a night, term and department.",
    (
        AS_OF,
        TERM_ID,
        DEPARTMENT,
        Column("students", "int", "Different students in its courses. It does not add up across departments.", True),
        Column("students_at_risk", "int", "Those flagged in one of its courses.", required=True),
        *_TOTALS,
    ),
    key=("as_of", "term_id", "department"),
    partition_by="as_of",
)

ENROLLMENT_OUTCOMES = Table(
    "enrollment_outcomes",
    "One row an enrolment, leavers included: how it ended, as known today, and when it was first flagged.",
    (
        TERM_ID,
        STUDENT_ID,
        COURSE_ID,
        Column("outcome", "string", "How it ended. Empty while open.", one_of=("pass", "fail", "withdrawn")),
        Column("failed", "boolean", "Whether it ended in a fail or a withdrawal, which is what `risk` predicts."),
        Column("outcome_known_on", "date", "The day the student left, or the result became known."),
        Column("no_attempt", "string", "Why it does not count as an attempt, and so has no outcome. Else empty."),
        Column("first_scored_on", "date", "Its first night in `course_risk`. Empty if no night ever covered it."),
        Column("flagged", "boolean", "Whether any night flagged it.", required=True),
        Column("first_flagged_on", "date", "The first night that did."),
        Column("first_flag_risk", "double", "Its risk that night.", between=(0, 1)),
        Column("first_flag_reason", "string", "Its first reason that night."),
        Column("first_flag_backfilled", "boolean", "Whether that night was backfilled, so that no adviser saw it."),
        Column("days_of_warning", "int", "Days from the first flag to the withdrawal, or else to the course's end."),
        RUN_ID,
    ),
    key=("term_id", "student_id", "course_id"),
    partition_by="term_id",
)

_DATES = (Column("start_date", "date", "The first day."), Column("end_date", "date", "The last day."))

DIM_TERM = Table(
    "dim_term",
    "One row a term.",
    (TERM_ID, *_DATES, Column("term_order", "int", "1 for the earliest; sort terms by it.", required=True)),
    key=("term_id",),
)

DIM_COURSE = Table(
    "dim_course",
    "One row an offering of a course, with its own dates or else its term's.",
    (
        COURSE_ID,
        TERM_ID,
        COURSE_CODE,
        Column("title", "string", "The course's name; its code where no source gives one.", required=True),
        DEPARTMENT,
        *_DATES,
    ),
    key=("course_id",),
)

DIM_STUDENT = Table(
    "dim_student",
    "One row a student known from any roster or transcript. Row-level security filters on its `adviser_id`.",
    (
        STUDENT_ID,
        replace(ADVISER_ID, description="The student's adviser today."),
        Column("program", "string", "The programme of study."),
    ),
    key=("student_id",),
)

FOR_BI = (
    DIM_TERM,
    DIM_COURSE,
    DIM_STUDENT,
    advising.WORKLIST_CURRENT,
    STUDENT_RISK_CURRENT,
    COURSE_RISK_CURRENT,
    GRADE_FORECAST_CURRENT,
    STUDENT_RISK,
    replace(COURSE_RISK, description="One row a night and current enrolment.", columns=COURSE_RISK_CURRENT.columns),
    RISK_REASONS,
    GRADE_FORECAST,
    COURSE_SUMMARY,
    DEPARTMENT_SUMMARY,
    ENROLLMENT_OUTCOMES,
    outlook.STUDENT_OUTLOOK_CURRENT,
    outlook.STUDENT_OUTLOOK,
    outlook.COURSE_OUTLOOK,
    advising.WORKLIST,
    advising.WORKLIST_COUNTS,
    advising.WORKLIST_DRAWS,
    advising.TERM_IMPACT,
    advising.CLASS_FACTS,
)
"""What PostgreSQL gets. The inputs behind each score stay in the warehouse."""
