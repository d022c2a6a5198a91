"""Names every static input of course risk once. `risk.features` computes them under these names."""

from collections.abc import Iterable
from dataclasses import dataclass

from ewmodels.settings.factors import FACTORS as FACTORS

SEQUENCE_FACTOR = "activity"
LEAD_DAYS_COUNTED = 14
"""Work that is earlier or later than this many days counts as only this early or late."""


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
    Input("expected_fail_rate", None, "Share of tonight's class that past grades suggest will fail or leave, 0-1."),
    Input(
        "course_difficulty", None, "How far that share is above the whole site's, in log-odds. Empty for a new course."
    ),
)

RANKED = tuple(item.name for item in INPUTS if item.ranked)

# `gap_NAME` is the student's distance from the class's mean. It means the same in any LMS, course and length of term.
RATIO_GAPS = {"total_activity_time": 300} | dict.fromkeys(
    (
        *("num_submissions", "num_missing", "num_late", "lead_days"),
        *("views", "views_before_start", "views_7d", "views_14d", "views_28d", "days_silent"),
        *("active_days_7d", "active_days_14d", "active_days_28d"),
        *("earlier_attempts", "courses_passed", "courses_not_passed"),
    ),
    1,
)
"""The inputs whose gap is taken between logarithms of one plus the value, with the unit in which they are counted."""
PLAIN_GAPS = {"weight_missed": 0.3, "engagement_variability": 0.4, "active_share": 0.3} | dict.fromkeys(
    ("current_score", "avg_submission_score", "lowest_score", "latest_score", "earlier_grade"), 20
)
"""The inputs whose gap is a plain difference, with the difference that counts as 1."""
GAPS = tuple(f"gap_{name}" for name in (*RATIO_GAPS, *PLAIN_GAPS))

VECTOR = (*(item.name for item in INPUTS), *(f"rank_{name}" for name in RANKED), *GAPS)
"""The order of the values that Spark hands to a model. A site's signals follow, as `signal_inputs` names them."""

_PLAIN = {item.name: item for item in INPUTS}
BY_NAME = {name: _PLAIN[name.removeprefix("rank_").removeprefix("gap_")] for name in VECTOR}


def signal_inputs(signals: Iterable[object]) -> list[str]:
    """Return the names of the two inputs that each signal gives: its value, and its rank in the class."""
    return [f"{prefix}signal_{signal}" for signal in signals for prefix in ("", "rank_")]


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
PAPER_DAY = 70
"""The one day of a course for which the paper's inputs are trained."""
DIFFICULTY = "course_difficulty"
LEVELS = ("expected_fail_rate", DIFFICULTY)
"""The inputs whose values no network sees. The first is added to the starter's logit, the second to a site's."""
INPUT_SETS = {"paper": PAPER_INPUTS, "extended": tuple(name for name in VECTOR if name not in LEVELS)}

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
