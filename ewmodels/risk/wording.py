"""Gives the words for each input that can stand for its factor in a reason. They describe, and claim no cause."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Wording:
    name: str
    sentence: str
    unit: str
    """A noun to count, `%`, `share` (0-1, shown as a percentage), `early` (days early or late), or nothing."""
    riskier: Literal["higher", "lower"]
    """The side of the norm on which it reads as a concern."""
    step: float = 1
    """The least difference from the norm that is worth a sentence."""
    share: float = 0
    """The same, as a share of the norm. Both must be reached."""
    span: str = "0"
    """SQL for the number of days that it covers, if it is counted on the course's clock."""

    @property
    def proviso(self) -> str:
        """SQL for the words that keep the sentence true where clicks do not tell the whole story."""
        if self.span == "0":
            return "''"
        words = f"if(unbroken_days < {self.span}, ', allowing for breaks and outages', '')"
        if self.name == "days_silent":
            unseen_work = "days_since_handed_in <= days_silent"
        elif self.name.startswith("active"):
            unseen_work = f"{self.name} = 0 and days_since_handed_in <= {self.span}"
        else:
            return words
        return f"if({unseen_work}, ', apart from handing in work', '') || {words}"


# Within a factor, the plainest comes first.
WORDINGS = (
    Wording("num_missing", "{} missing", "assignment", "higher"),
    Wording("num_submissions", "{} handed in", "assignment", "lower"),
    Wording("num_ahead", "{} handed in for coming deadlines", "assignment", "lower"),
    Wording("num_late", "{} late", "assignment", "higher"),
    Wording("latest_lead_days", "latest work handed in {}", "early", "lower", 1.5),
    Wording("current_score", "course score {}", "%", "lower", 3),
    Wording("latest_score", "latest score {}", "%", "lower", 3),
    Wording("lowest_score", "lowest score {}", "%", "lower", 3),
    Wording("days_silent", "{} without activity", "day", "higher", 4, span="days_silent + 1"),
    Wording("views_14d", "{} in the last 14 days", "page view", "lower", 3, 0.2, "14"),
    Wording("views_7d", "{} in the last 7 days", "page view", "lower", 3, 0.2, "7"),
    Wording("views_28d", "{} in the last 28 days", "page view", "lower", 3, 0.2, "28"),
    Wording("views", "{} since the course began", "page view", "lower", 3, 0.2, "day_of_course"),
    Wording("views_before_start", "{} before the course began", "page view", "lower", 3, 0.2),
    Wording("active_days_14d", "active on {} of the last 14 days", "", "lower", 2, span="14"),
    Wording("active_days_7d", "active on {} of the last 7 days", "", "lower", 2, span="7"),
    Wording("active_days_28d", "active on {} of the last 28 days", "", "lower", 2, span="28"),
    Wording("active_share", "active on {} of days so far", "share", "lower", 0.05, span="day_of_course"),
    Wording("student_messages", "{} sent to instructors", "message", "lower"),
    Wording("instructor_messages", "{} from instructors", "message", "higher"),
    Wording("earlier_attempts", "{} at this course", "earlier attempt", "higher"),
    Wording("courses_not_passed", "{} failed or left", "earlier course", "higher"),
    Wording("earlier_grade", "earlier grades average {} of the scale", "%", "lower", 3),
    Wording("credit_load", "carrying {}", "credit", "higher", 2),
    Wording("course_load", "taking {}", "course", "higher"),
    Wording("courses_passed", "{} passed", "earlier course", "lower", share=0.2),
    Wording("enrolled_days_ahead", "enrolled {}", "early", "lower", 7, 0.5),
)

NORMS = (*(wording.name for wording in WORDINGS), "lead_days")
"""The inputs whose class median is published. `lead_days` is a mean of capped values, so no reason quotes it."""
