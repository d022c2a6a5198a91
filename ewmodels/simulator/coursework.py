"""Simulates assignments, and what each student did about them."""

from dataclasses import dataclass

import numpy as np

from ewmodels.simulator.calendar import DAY, HOUR, Term
from ewmodels.simulator.catalogue import Catalogue
from ewmodels.simulator.registration import Enrollments, share_correct
from ewmodels.simulator.sizes import Size
from ewmodels.simulator.untidiness import Untidiness

GROUPS = ("Homework", "Quizzes", "Exams", "Practice")
TITLES = ("Homework", "Quiz", "Exam", "Practice")
HOMEWORK, QUIZ, EXAM, PRACTICE = range(4)
GROUP_WEIGHTS = np.array([40.0, 15.0, 45.0, 0.0])


@dataclass(frozen=True)
class Assignments:
    course: np.ndarray  # sorted
    group: np.ndarray  # a position in GROUPS; exams are sat on paper
    due_day: np.ndarray
    due_at: np.ndarray
    points: np.ndarray
    weight: np.ndarray  # percent of the course
    marking: np.ndarray  # seconds that the instructor takes
    stale: np.ndarray  # the LMS shows last year's deadline, and the class goes by the teacher's word
    for_group: np.ndarray  # set only to the students who are `in_group`


@dataclass(frozen=True)
class Submissions:
    """The work that left a trace: handed in, marked, excused, given another deadline or set to a group."""

    enrollment: np.ndarray
    assignment: np.ndarray
    submitted_at: np.ndarray
    posted_at: np.ndarray
    score: np.ndarray
    extended_to: np.ndarray
    excused: np.ndarray
    lifted: np.ndarray  # the teacher has freed this student from the deadline


@dataclass(frozen=True)
class Lapses:
    """The online work that a student owed by a deadline, and had not handed in by then."""

    enrollment: np.ndarray
    assignment: np.ndarray
    due_at: np.ndarray
    made_up_at: np.ndarray


def set_assignments(
    courses: np.ndarray, catalogue: Catalogue, term: Term, size: Size, rng: np.random.Generator
) -> Assignments:
    online = max(2, round(size.assignments_a_week * (term.days // 7 - 1)))
    groups = np.r_[np.where(np.arange(online) % 3 == 1, QUIZ, HOMEWORK), EXAM, EXAM]
    days = np.r_[np.linspace(5, term.days - 12, online).round(), term.days // 2 - 8, term.days - 8].astype(int)
    course, group = np.repeat(courses, len(days)), np.tile(groups, len(courses))
    due_day = (days + rng.integers(0, 4, (len(courses), 1))).ravel()
    due_day = np.where(np.isin(due_day, term.holiday), term.holiday.stop, due_day)
    kept = (group == EXAM) | ~catalogue.offline[course]
    course, group, due_day = course[kept], group[kept], due_day[kept]

    points = np.choose(group, [rng.choice([20.0, 50.0], len(group)), 10.0, 100.0])
    in_group = np.zeros((len(catalogue.code), len(GROUPS)))
    np.add.at(in_group, (course, group), points)
    used = ((in_group > 0) * GROUP_WEIGHTS).sum(axis=1)
    return Assignments(
        course=course,
        group=group,
        due_day=due_day,
        due_at=term.midnights(due_day + 1) - np.where(group == EXAM, 9 * HOUR, 60),
        points=points,
        weight=100 * GROUP_WEIGHTS[group] / used[course] * points / in_group[course, group],
        marking=np.where(group == QUIZ, 0, rng.uniform(1, np.where(group == EXAM, 4, 8)) * DAY).round(),
        stale=np.zeros(len(group), bool),
        for_group=np.zeros(len(group), bool),
    )


def do_coursework(
    enrollments: Enrollments, assignments: Assignments, rng: np.random.Generator, untidy: Untidiness
) -> tuple[Submissions, Lapses, np.ndarray]:
    """Return the submissions, the lapses, and each enrolment's final score with undone work counted as zero.

    Work that fell due while a student was not in the class, or that was set to others, is no part of their score.
    """
    first = np.searchsorted(assignments.course, enrollments.course)
    each = np.searchsorted(assignments.course, enrollments.course, side="right") - first
    enrollment = np.repeat(np.arange(len(each)), each)
    assignment = np.arange(each.sum()) + np.repeat(first - (each.cumsum() - each), each)
    count = len(enrollment)

    group, points = assignments.group[assignment], assignments.points[assignment]
    effort = enrollments.effort[enrollment, assignments.due_day[assignment] // 7]
    on_paper = group == EXAM
    stale, for_group = assignments.stale[assignment], assignments.for_group[assignment]
    assigned = ~for_group | enrollments.in_group[enrollment]
    dated = assigned & ~on_paper & ~stale & (group != PRACTICE)
    extended = dated & (rng.random(count) < 0.015)
    due_at = assignments.due_at[assignment] + extended * 3 * DAY
    owed = assigned & (due_at >= enrollments.enrolled_at[enrollment]) & ~enrollments.paused(enrollment, due_at)
    excused = dated & ~extended & (rng.random(count) < 0.005)
    lifted = dated & ~extended & ~excused & untidy.strikes("lifted deadline", count)

    skip = np.where(on_paper, 0.005, 1 / (1 + np.exp(3.6 + 0.9 * effort)))
    skip = np.where(lifted | (group == PRACTICE), 0.5, skip)
    done = owed & ~excused & (rng.random(count) > np.where(enrollments.quiet(enrollment, due_at), 0.93, skip))
    late = (group == HOMEWORK) & (rng.random(count) < 1 / (1 + np.exp(2.3 + 0.8 * effort)))
    lead = (rng.lognormal(2.2 + 0.5 * effort, 1.0) * HOUR).clip(120, 6 * DAY)
    delay = (rng.exponential(26, count) * HOUR).clip(120, 4 * DAY)
    finished_at = np.where(on_paper, due_at, due_at + np.where(late, delay, -lead)).round()
    finished_at = np.maximum(finished_at, enrollments.enrolled_at[enrollment] + HOUR)
    finished_at = np.where(enrollments.paused(enrollment, finished_at), enrollments.resumed_at[enrollment], finished_at)

    # An exam also tests what coursework never showed, which keeps outcomes only partly predictable.
    luck = rng.normal(0, 0.6, count) + on_paper * rng.normal(0, 0.55, len(each))[enrollment]
    skill = enrollments.mastery[enrollment] + 0.2 * effort + np.where(on_paper, -0.05, 0.65) + luck
    score = np.where(done, (2 * points * share_correct(skill) * np.where(late, 0.9, 1)).round() / 2, 0)

    zeroed = owed & ~done & ~excused & (on_paper | (dated & ~lifted & (enrollments.course[enrollment] % 2 == 0)))
    marked_from = np.where(done & (group == QUIZ), finished_at, np.maximum(np.where(done, finished_at, 0), due_at))
    posted_at = np.where(done | zeroed, marked_from + assignments.marking[assignment], np.nan)
    left_at = enrollments.dropped_at[enrollment]
    posted_at[posted_at >= left_at] = np.nan
    submitted_at = np.where(done & ~on_paper & ~(finished_at >= left_at), finished_at, np.nan)

    weight = assignments.weight[assignment] * (owed & ~excused)
    final = 100 * np.bincount(enrollment, weight * score / points) / np.bincount(enrollment, weight)
    arranged = excused | extended | lifted | (for_group & assigned)
    kept = ~np.isnan(submitted_at) | ~np.isnan(posted_at) | (arranged & ~(due_at >= left_at))
    submissions = Submissions(
        enrollment=enrollment[kept],
        assignment=assignment[kept],
        submitted_at=submitted_at[kept],
        posted_at=posted_at[kept],
        score=np.where(np.isnan(posted_at), np.nan, score)[kept],
        extended_to=np.where(extended, due_at, np.nan)[kept],
        excused=excused[kept],
        lifted=lifted[kept],
    )
    lapsed = dated & owed & ~excused & ~lifted & ~(submitted_at <= due_at)
    return submissions, Lapses(enrollment[lapsed], assignment[lapsed], due_at[lapsed], submitted_at[lapsed]), final
