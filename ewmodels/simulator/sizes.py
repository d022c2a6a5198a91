"""Defines how big a college to simulate."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Size:
    students: int
    catalogue: int  # course codes; one runs in a term only if somebody takes it
    departments: int
    terms: int  # taught terms; one more is open for registration
    weeks: int = 15
    turnover: float = 0  # about this share leaves after each term for no failure, and as many graduate
    today: int = 42  # the day of the last taught term that `College.today` names
    load: tuple[int, int] = (3, 5)  # fewest and most courses a student asks for
    assignments_a_week: float = 1.0
    sessions_a_day: float = 0.6
    views_a_session: float = 5.0
    lms: bool = True  # without it there are only transcripts
    untidy: float = 1.0  # multiplies the odds of each kind of untidiness; 0 turns it all off


TINY = Size(
    students=60, catalogue=16, departments=2, terms=3, weeks=8, today=30, load=(2, 3), views_a_session=3, untidy=0
)
# Small, and so untidy that every kind occurs.
UNTIDY = replace(TINY, students=100, terms=2, today=24, assignments_a_week=1.5, views_a_session=2, untidy=6)
MEDIUM = Size(students=600, catalogue=60, departments=5, terms=4, load=(3, 4))
# The CR-NODE paper's scale by week 10: 100,000 enrolments, 90 million views, 2 million submissions.
PAPER = Size(
    students=25_000,
    catalogue=3_000,
    departments=20,
    terms=1,
    today=70,
    load=(4, 4),
    assignments_a_week=2.31,
    sessions_a_day=1.5,
    views_a_session=8.135,
    untidy=0,
)
TRANSCRIPTS = Size(students=100_000, catalogue=2_000, departments=20, terms=10, today=120, lms=False, untidy=0)
