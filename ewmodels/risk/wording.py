"""Gives the words for each input that can stand for its factor in a reason. They describe, and claim no cause."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Wording:
    name: str
    label: str
    """The input's name in the phrase "LABEL unknown"."""
    sentence: str
    unit: str
    """A noun to count, `%`, `share` (0-1, shown as a percentage), `early` (days early or late), or nothing."""
    riskier: Literal["higher", "lower"]
    """The side of the norm on which it reads as a concern."""
    step: float = 1
    """The least difference from the norm that is worth a sentence."""


# Within a factor, the plainest comes first.
WORDINGS = (
    Wording("num_missing", "missing work", "{} missing", "assignment", "higher"),
    Wording("num_submissions", "work handed in", "{} handed in", "assignment", "lower"),
    Wording("num_ahead", "work handed in early", "{} handed in ahead of time", "assignment", "lower"),
    Wording("num_late", "late work", "{} late", "assignment", "higher"),
    Wording("lead_days", "timing of work", "work handed in {} on average", "early", "lower", 0.1),
    Wording("latest_lead_days", "timing of latest work", "latest work handed in {}", "early", "lower", 0.1),
    Wording("current_score", "course score", "course score {}", "%", "lower"),
    Wording("latest_score", "latest score", "latest score {}", "%", "lower"),
    Wording("lowest_score", "lowest score", "lowest score {}", "%", "lower"),
    Wording("days_silent", "activity", "{} without activity", "day", "higher", 4),
    Wording("views_14d", "activity", "{} in the last 14 days", "page view", "lower"),
    Wording("views_7d", "activity", "{} in the last 7 days", "page view", "lower"),
    Wording("views", "activity", "{} since the course began", "page view", "lower"),
    Wording("views_before_start", "early activity", "{} before the course began", "page view", "lower"),
    Wording("active_days_14d", "regularity", "active on {} of the last 14 days", "", "lower"),
    Wording("active_days_7d", "regularity", "active on {} of the last 7 days", "", "lower"),
    Wording("active_days_28d", "regularity", "active on {} of the last 28 days", "", "lower"),
    Wording("active_share", "regularity", "active on {} of days so far", "share", "lower", 0.01),
    Wording("student_messages", "contact", "{} sent to instructors", "message", "lower"),
    Wording("instructor_messages", "contact", "{} from instructors", "message", "higher"),
    Wording("earlier_attempts", "earlier attempts", "{} at this course", "earlier attempt", "higher"),
    Wording("courses_not_passed", "earlier courses", "{} failed or left", "earlier course", "higher"),
    Wording("earlier_grade", "earlier grades", "earlier grades average {} of the scale", "%", "lower"),
    Wording("credit_load", "credit load", "carrying {}", "credit", "higher"),
    Wording("course_load", "course load", "taking {}", "course", "higher"),
    Wording("courses_passed", "earlier courses", "{} passed", "earlier course", "lower"),
    Wording("enrolled_days_ahead", "date of enrolling", "enrolled {}", "early", "lower"),
)

PATTERNS = {
    "missing_work": "pattern of work handed in",
    "lateness": "timing of work",
    "scores": "pattern of scores",
    "activity": "pattern of activity",
    "regularity": "pattern of active days",
    "contact": "pattern of messages",
    "history": "earlier record as a whole",
}
"""The words that open a reason when no single wording points the way that its factor does."""
