"""Names every static input of course risk once. `risk.features` computes them under these names."""

from dataclasses import dataclass

FACTORS = ("missing_work", "lateness", "scores", "activity", "regularity", "contact", "history")
SEQUENCE_FACTOR = "activity"


@dataclass(frozen=True)
class Input:
    name: str
    factor: str | None
    """The input's factor.

    It is None for the course's own circumstances, which classmates share and which so belong to `base_risk`.
    """
    description: str
    ranked: bool = False
    """Whether the student's rank in the course is an input too."""
    from_clicks: bool = False
    """Whether it is unknown where the logs do not cover the course."""


def _clicks(name: str, factor: str, description: str, ranked: bool = True) -> Input:
    return Input(name, factor, description, ranked, from_clicks=True)


INPUTS = (
    Input("num_submissions", "missing_work", "Assignments handed in.", ranked=True),
    Input("num_missing", "missing_work", "Assignments due and not handed in.", ranked=True),
    Input("completion_rate", "missing_work", "Assignments handed in, over those due plus one."),
    Input("early_warning_score", "missing_work", "Twice the missing assignments, plus the late ones."),
    Input("missing_share", "missing_work", "Share of the assignments due that are missing, 0-1."),
    Input("weight_missed", "missing_work", "Share of the weight due that is missing, 0-1."),
    Input("days_overdue", "missing_work", "Days since the latest deadline, if that work is missing; else 0."),
    Input("num_ahead", "missing_work", "Assignments handed in that are not due yet."),
    Input("num_late", "lateness", "Assignments handed in late."),
    Input("lead_days", "lateness", "Mean days between handing in and the deadline; negative is late.", ranked=True),
    Input("latest_lead_days", "lateness", "The same for the work handed in last."),
    Input("current_score", "scores", "Weighted mean of the visible scores, in percent.", ranked=True),
    Input("avg_submission_score", "scores", "Plain mean of the visible scores, in percent.", ranked=True),
    Input("lowest_score", "scores", "The lowest visible score, in percent.", ranked=True),
    Input("latest_score", "scores", "The score that became visible last, in percent.", ranked=True),
    Input("score_gap", "scores", "Mean points of percent above classmates on the same assignments."),
    _clicks("total_activity_time", "activity", "Seconds in the LMS: five minutes for each slot with an event."),
    _clicks("views", "activity", "Page views since the course began."),
    _clicks("views_before_start", "activity", "Page views in the 30 days before it began."),
    _clicks("views_7d", "activity", "Page views in the last 7 covered days."),
    _clicks("views_14d", "activity", "Page views in the last 14 covered days."),
    _clicks("views_28d", "activity", "Page views in the last 28 covered days."),
    _clicks("days_silent", "activity", "Covered days since the last activity, or since joining the running course."),
    _clicks("engagement_variability", "regularity", "Deviation of views over their mean plus one, on active days."),
    _clicks("active_share", "regularity", "Share of the course's covered days with activity, 0-1."),
    _clicks("active_days_7d", "regularity", "Days with activity among the last 7 covered days."),
    _clicks("active_days_14d", "regularity", "Days with activity among the last 14 covered days."),
    _clicks("active_days_28d", "regularity", "Days with activity among the last 28 covered days."),
    Input("student_messages", "contact", "Messages from the student since the course began."),
    Input("instructor_messages", "contact", "Messages from instructors to the student since the course began."),
    Input("earlier_attempts", "history", "Earlier tries at this course."),
    Input("courses_passed", "history", "Other courses known to be passed."),
    Input("courses_not_passed", "history", "Other courses known to be failed or left."),
    Input("courses_balance", "history", "Other courses passed, minus those failed or left."),
    Input("earlier_grade", "history", "Mean of the earlier grades, in percent of the scale.", ranked=True),
    Input("course_load", "history", "Courses the student is taking, this one included."),
    Input("credit_load", "history", "Credits the student carried on enrolling."),
    Input("enrolled_days_ahead", "history", "Days between enrolling and the course's start."),
    Input("day_of_course", None, "Days since the course began."),
    Input("course_progress", None, "Share of the course's days that have passed, 0-1."),
    Input("season", None, "The day of the year on which the course began."),
    Input("course_identity", None, "A number that stands for the course's code."),
    Input("class_work_due", None, "Assignments due so far for the typical classmate."),
    Input("class_left", None, "Share of the class that has left since the course began, 0-1."),
    Input("course_fail_rate", None, "Share that failed or left this course in finished terms, 0-1."),
)

PERSONAL = tuple(item for item in INPUTS if item.factor)
RANKED = tuple(item.name for item in INPUTS if item.ranked)

VECTOR = (*(item.name for item in INPUTS), *(f"rank_{name}" for name in RANKED))
"""The order of the values that Spark hands to a model."""

BY_NAME = {item.name: item for item in INPUTS} | {f"rank_{item.name}": item for item in INPUTS if item.ranked}

PAPER_INPUTS = (
    "total_activity_time",
    "current_score",
    "num_submissions",
    "avg_submission_score",
    "num_late",
    "num_missing",
    "student_messages",
    "instructor_messages",
    "completion_rate",
    "early_warning_score",
    "engagement_variability",
)
INPUT_SETS = {"paper": PAPER_INPUTS, "extended": VECTOR}

# A sequence is a sorted array of integers, each holding these fields as (lowest bit, bits). Arrow moves such arrays
# many times faster than arrays of structs. Entries of the same window add up.
SEQUENCE_FIELDS = {
    "window": (47, 16),
    "views": (27, 20),
    "messages": (20, 7),
    "late": (17, 3),
    "scored": (16, 1),
    "score": (0, 16),
}
SCORE_STEPS = 100
"""The steps in one percent: a sequence holds scores in hundredths of a percent."""
