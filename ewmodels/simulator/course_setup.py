"""Simulates how teachers and administrators set a course up in the LMS."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ewmodels.simulator.calendar import DAY
from ewmodels.simulator.coursework import HOMEWORK, PRACTICE, QUIZ, Assignments
from ewmodels.simulator.untidiness import Untidiness

LEFT_UNCHANGED = 0.3
"""The share of a copied course's homework whose deadline the teacher forgets to move."""


@dataclass(frozen=True)
class Setup:
    """Which of the catalogue's courses are set up in each way, in one session."""

    closes_at_end: np.ndarray
    closes_after_grading: np.ndarray
    year_long_term: np.ndarray
    open_ended_term: np.ndarray
    default_end: np.ndarray


def set_up(courses: int, whole_term: bool, untidy: Untidiness) -> Setup:
    """Set up a session's courses. One that runs for part of a term is always given its own dates."""
    at_end, year_long = (untidy.strikes(kind, courses) for kind in ("access ends with the course", "year-long term"))
    return Setup(
        closes_at_end=at_end,
        closes_after_grading=untidy.strikes("access ends after grading", courses) & ~at_end,
        year_long_term=year_long & whole_term,
        open_ended_term=untidy.strikes("open-ended term", courses) & ~year_long & whole_term,
        default_end=untidy.strikes("default end date", courses) & whole_term,
    )


def with_untidy_work(work: Assignments, untidy: Untidiness) -> Assignments:
    """Add last year's deadlines, work for one group, quizzes that need a teacher's marking, and practice."""
    count, rng = len(work.course), untidy.rng

    def in_courses(kind: str) -> np.ndarray:
        return untidy.strikes(kind, work.course.max() + 1)[work.course]

    homework, quiz = work.group == HOMEWORK, work.group == QUIZ
    stale = in_courses("copied course") & homework & (rng.random(count) < LEFT_UNCHANGED)
    essay = quiz & untidy.strikes("essay question", count)
    work = replace(
        work,
        stale=stale,
        for_group=in_courses("group work") & homework & ~stale & (rng.random(count) < 0.25),
        marking=np.where(essay, (rng.uniform(2, 6, count) * DAY).round(), work.marking),
    )
    # Practice comes before a quiz, and is due with it.
    rehearsed = np.flatnonzero(in_courses("practice work") & quiz)
    rows = np.r_[np.arange(count), rehearsed]
    order = np.argsort(work.course[rows], kind="stable")
    work = Assignments(**{field.name: getattr(work, field.name)[rows[order]] for field in fields(work)})
    practice = order >= count
    return replace(work, group=np.where(practice, PRACTICE, work.group), weight=np.where(practice, 0, work.weight))
