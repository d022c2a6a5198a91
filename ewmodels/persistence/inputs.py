"""Names each input of persistence once, with its factor and the words of its reason. They claim no cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Input:
    name: str
    factor: str | None
    """Reasons give at most one fact from each factor. It is None for what all students share, such as the season."""
    sentence: str = ""
    """Without one, the input counts towards its factor but is never quoted."""
    unit: Literal["grade", "share", "number"] = "number"
    riskier: Literal["higher", "lower", "either"] = "either"
    step: float = 1
    """The least difference from the typical student that is worth a sentence."""


# Within a factor, the plainest comes first. Grades are on 0-1, with 1 the best.
INPUTS = (
    Input("registered", "registration"),
    Input("share_registered", "registration"),
    Input("term_grade", "grades", "this term's grades average {}", "grade", "lower", 0.05),
    Input("mean_grade", "grades", "all grades so far average {}", "grade", "lower", 0.05),
    Input("previous_grade", "grades", "the previous term's grades average {}", "grade", "lower", 0.05),
    Input("failed_share", "grades", "failed {} of courses so far", "share", "higher", 0.1),
    Input("worst_term", "grades", "the worst term's grades average {}", "grade", "lower", 0.1),
    Input("earlier_grade", "grades"),
    Input("grade_change", "grades"),
    Input("term_failed_share", "grades"),
    Input("term_withdrawn_share", "withdrawals", "withdrew from {} of this term's courses", "share", "higher", 0.1),
    Input("withdrawn_share", "withdrawals", "withdrew from {} of courses so far", "share", "higher", 0.1),
    Input("highest_risk", "running courses", "the highest risk in a current course is {}", "share", "higher", 0.1),
    Input("mean_risk", "running courses"),
    Input("credits", "load", "credits this term: {}", riskier="lower", step=2),
    Input("mean_credits", "load", "credits in a usual term: {}", riskier="lower", step=2),
    Input("courses", "load", "courses this term: {}", riskier="lower"),
    Input("credits_change", "load"),
    Input("terms_away", "breaks", "terms away just before this one: {}", riskier="higher"),
    Input("terms_skipped", "breaks", "terms skipped since starting: {}", riskier="higher"),
    Input("terms", "progress", "terms attended: {}"),
    Input("total_credits", "progress", "credits taken so far: {}", step=10),
    Input("years", "progress"),
    Input("first_season", "progress"),
    Input("optional_terms", "progress"),
    Input("after_optional", "progress"),
    Input("course_rate", "courses", "takes courses that {} of students leave after", "share", "higher", 0.02),
    Input("season", None),
    Input("term_progress", None),
)
NAMES = tuple(item.name for item in INPUTS)
FROM_COURSES = "course_rate"
"""The one input that the model works out itself, from the `course_codes` of a row."""


def with_signals(signals: Sequence[str]) -> list[Input]:
    """Return the inputs, followed by one for each of the site's signals."""
    own = (
        Input(f"signal:{name}", name, name.replace("{", "{{").replace("}", "}}") + " {}", step=0.01) for name in signals
    )
    return [*INPUTS, *own]
