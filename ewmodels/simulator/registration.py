"""Simulates students, the courses they choose, and the hidden causes of how each enrolment goes."""

from dataclasses import dataclass, fields

import numpy as np

from ewmodels.simulator.calendar import DAY, HOUR, Term, midnight
from ewmodels.simulator.catalogue import LEVELS, Catalogue
from ewmodels.simulator.sizes import Size

PASS_MARK = 70
TERMS_TO_GRADUATE = 8
CANDIDATES = 24


@dataclass(frozen=True)
class Students:
    student_id: np.ndarray
    major: np.ndarray
    first_term: np.ndarray
    ability: np.ndarray
    aptitude: np.ndarray  # students by departments
    growth: np.ndarray  # change in ability a term
    diligence: np.ndarray
    peak_hour: np.ndarray


@dataclass(frozen=True)
class Enrollments:
    """One session's enrolments. `mastery`, `effort` and `quiet_at` are causes that no export shows."""

    student: np.ndarray
    course: np.ndarray
    enrolled_at: np.ndarray
    dropped_at: np.ndarray
    mastery: np.ndarray
    effort: np.ndarray  # enrolments by weeks
    quiet_at: np.ndarray
    back_at: np.ndarray
    paused_at: np.ndarray  # dropped, to be reinstated at `resumed_at`
    resumed_at: np.ndarray
    no_attempt: np.ndarray  # why its drop leaves no record, as a position in `add_drop.NO_ATTEMPT`; else 0
    in_group: np.ndarray  # belongs to the group for which some work is set

    def only(self, rows: np.ndarray) -> Enrollments:
        return Enrollments(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def paused(self, rows: np.ndarray, at: np.ndarray) -> np.ndarray:
        return (at > self.paused_at[rows]) & (at < self.resumed_at[rows])

    def quiet(self, rows: np.ndarray | slice, at: np.ndarray | float) -> np.ndarray:
        return (at >= self.quiet_at[rows]) & ~(at >= self.back_at[rows])


def admit(size: Size, rng: np.random.Generator) -> Students:
    count = size.students
    ability = rng.normal(size=count)
    return Students(
        student_id=np.array([f"S{number:06d}" for number in range(1, count + 1)]),
        major=rng.integers(size.departments, size=count),
        first_term=rng.integers(-size.terms, size.terms, count).clip(0),
        ability=ability,
        aptitude=rng.normal(0, 0.35, (count, size.departments)),
        growth=rng.normal(0, 0.08, count),
        diligence=0.4 * ability + 0.9 * rng.normal(size=count),
        peak_hour=rng.choice([10.0, 14.0, 19.0, 22.0], count, p=[0.2, 0.3, 0.3, 0.2]),
    )


def choose_courses(
    attending: np.ndarray,
    stage: np.ndarray,
    retake: np.ndarray,
    marks: np.ndarray,
    students: Students,
    catalogue: Catalogue,
    size: Size,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose each student's courses for a term.

    Each student draws candidates, and keeps the first few that are new to them and whose prerequisite is passed.
    """
    shape = (len(attending), CANDIDATES)
    own = rng.random(shape) < 0.5
    department = np.where(own, students.major[attending, None], rng.integers(size.departments, size=shape))
    level = np.rint(stage[attending, None] * np.where(own, 0.6, 0.3) + rng.normal(0, 0.9, shape)).clip(0, LEVELS - 1)
    slot = rng.random(shape) ** 2 * catalogue.width  # a few large courses and many small ones
    course = (department * LEVELS + level.astype(int)) * catalogue.width + slot.astype(int)
    again = (retake[attending] >= 0) & (rng.random(len(attending)) < 0.7)
    course[again, 0] = retake[attending[again]]

    student = np.broadcast_to(attending[:, None], shape)
    prerequisite = catalogue.prerequisite[course]
    allowed = (marks[student, course] < PASS_MARK) & ((prerequisite < 0) | (marks[student, prerequisite] >= PASS_MARK))
    for column in range(1, CANDIDATES):
        allowed[:, column] &= (course[:, :column] != course[:, [column]]).all(axis=1)
    load = rng.integers(size.load[0], size.load[1] + 1, (len(attending), 1))
    taken = allowed & (allowed.cumsum(axis=1) <= load)
    return student[taken], course[taken]


def enroll(
    student: np.ndarray,
    course: np.ndarray,
    stage: np.ndarray,
    marks: np.ndarray,
    students: Students,
    catalogue: Catalogue,
    term: Term,
    rng: np.random.Generator,
) -> Enrollments:
    count, people = len(student), len(students.ability)
    start, length = midnight(term.start), term.days * DAY
    prerequisite = catalogue.prerequisite[course]
    mastery = (
        0.6 * (students.ability + students.growth * stage + rng.normal(0, 0.4, people))[student]
        + students.aptitude[student, catalogue.department[course]]
        + np.where(prerequisite >= 0, (marks[student, prerequisite] - 84.0) / 40, 0)
        - catalogue.difficulty[course]
        + rng.normal(0, 0.35, count)
    )
    habit = 0.8 * students.diligence[student] + rng.normal(0, 0.45, count)
    effort = habit[:, None] + rng.normal(0, 0.16, (count, term.days // 7 + 1)).cumsum(axis=1)

    # Trouble comes to a whole student or to one course. Some come back; of the rest, some never withdraw.
    strain = np.exp(-0.45 * students.diligence - 0.25 * students.ability)
    crisis = np.where(rng.random(people) < 0.05 * strain, rng.uniform(0.08, 0.9, people), np.nan)
    lost = np.where(rng.random(count) < 0.05 * np.exp(-0.7 * mastery), rng.uniform(0.08, 0.9, count), np.nan)
    quiet_at = start + length * np.fmin(crisis[student], lost)
    returns = (rng.random(people) < 0.25)[student]
    back_at = np.where(returns, quiet_at + rng.uniform(6, 14, count) * DAY, np.nan)
    dropped_at = np.where(~returns & (rng.random(count) < 0.55), quiet_at + rng.uniform(4, 24, count) * DAY, np.nan)
    unannounced = np.where(rng.random(count) < 0.025, start + length * rng.uniform(0.1, 0.8, count), np.nan)
    dropped_at = np.fmin(dropped_at, unannounced)
    dropped_at[dropped_at > start + 0.9 * length] = np.nan

    late_add = rng.random(count) < 0.04
    enrolled_at = start + np.where(late_add, rng.uniform(9, 72, count) * HOUR, -rng.uniform(2, 14, count) * DAY)
    return Enrollments(
        student=student,
        course=course,
        enrolled_at=enrolled_at.round(),
        dropped_at=dropped_at.round(),
        mastery=mastery,
        effort=effort,
        quiet_at=quiet_at,
        back_at=back_at,
        paused_at=np.full(count, np.nan),
        resumed_at=np.full(count, np.nan),
        no_attempt=np.zeros(count, int),
        in_group=np.zeros(count, bool),
    )


def marks_without_coursework(enrollments: Enrollments, rng: np.random.Generator) -> np.ndarray:
    """Return final scores for a college that keeps only transcripts."""
    gone = ~np.isnan(enrollments.quiet_at) & np.isnan(enrollments.back_at)
    skill = enrollments.mastery + 0.25 * enrollments.effort.mean(axis=1) + rng.normal(0, 0.4, len(gone))
    return 100 * share_correct(skill) * np.where(gone, rng.uniform(0.2, 0.9, len(gone)), 1)


def share_correct(skill: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-1.46 - 0.7 * skill))
