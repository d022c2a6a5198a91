"""Simulates one local day of clicks and messages."""

import numpy as np

from ewmodels.simulator.calendar import Term, midnight
from ewmodels.simulator.catalogue import Catalogue
from ewmodels.simulator.coursework import Assignments
from ewmodels.simulator.registration import Enrollments, Students
from ewmodels.simulator.sizes import Size

KINDS = ("view", "student_message", "instructor_message")
WEEKDAYS = (1.15, 1.15, 1.1, 1.05, 0.8, 0.5, 0.9)


def day_of_activity(
    day: int,
    term: Term,
    enrollments: Enrollments,
    assignments: Assignments,
    students: Students,
    catalogue: Catalogue,
    size: Size,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each event's enrolment, instant and position in KINDS, in time order."""
    begins, ends = midnight(term.day(day)), midnight(term.day(day + 1))
    everyone = np.arange(len(enrollments.student))
    quiet = enrollments.quiet(everyone, begins)
    effort = enrollments.effort[:, day // 7]
    due_soon = np.isin(enrollments.course, assignments.course[np.isin(assignments.due_day, (day, day + 1))])
    rhythm = WEEKDAYS[day % 7] * (0.25 if day in term.holiday else 1) * catalogue.lms_use[enrollments.course]
    pace = rhythm * np.exp(0.4 * effort) * np.where(due_soon, 1.35, 0.75) * np.where(quiet, 0.01, 1)

    session = np.repeat(everyone, rng.poisson(size.sessions_a_day * pace))
    peak = students.peak_hour[enrollments.student[session]]
    hour = rng.normal(np.where(rng.random(len(session)) < 0.6, peak, 14), 3) % 24
    views = rng.geometric(1 / size.views_a_session, len(session))
    elapsed = rng.exponential(45, views.sum()).cumsum()
    first = views.cumsum() - views
    viewed_at = elapsed + np.repeat(begins + hour / 24 * (ends - begins) - elapsed[first], views)

    asks = everyone[rng.random(len(everyone)) < 0.012 * pace]
    nudged = everyone[rng.random(len(everyone)) < rhythm * np.where(quiet | (effort < -1), 0.02, 0.005)]
    sent_at = begins + rng.uniform(0.35, 0.9, len(asks) + len(nudged)) * (ends - begins)

    enrollment = np.r_[np.repeat(session, views), asks, nudged]
    at = np.r_[viewed_at, sent_at].astype(np.int64)
    kind = np.repeat(np.arange(len(KINDS), dtype=np.int8), [len(viewed_at), len(asks), len(nudged)])
    enrolled = (at >= enrollments.enrolled_at[enrollment]) & (at < np.fmin(enrollments.dropped_at, ends)[enrollment])
    real = np.flatnonzero(enrolled & ~enrollments.paused(enrollment, at))
    order = real[np.argsort(at[real], kind="stable")]
    return enrollment[order], at[order], kind[order]
