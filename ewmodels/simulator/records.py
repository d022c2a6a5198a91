"""Turns a simulated term into rows of the input tables, with only what was known before the instant `cut`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ewmodels.simulator.calendar import HOUR, Term, instants, midnight
from ewmodels.simulator.catalogue import DEPARTMENTS, Catalogue
from ewmodels.simulator.coursework import EXAM, GROUPS, Assignments, Submissions
from ewmodels.simulator.registration import PASS_MARK, Enrollments, Students

CASELOAD = 150


@dataclass(frozen=True)
class TaughtTerm:
    term: Term
    enrollments: Enrollments
    final_score: np.ndarray
    assignments: Assignments | None = None
    submissions: Submissions | None = None
    first_assignment_id: int = 0

    def results(self, cut: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return when each enrolment was dropped, its final score, and when its outcome was posted."""
        dropped_at = _known(self.enrollments.dropped_at, cut)
        grades_due = midnight(self.term.day(self.term.days + 3)) + 12 * HOUR
        posted_at = _known(np.fmin(self.enrollments.dropped_at, grades_due), cut)
        return dropped_at, np.where(np.isnan(dropped_at) & ~np.isnan(posted_at), self.final_score, np.nan), posted_at


def course_ids(term: Term, catalogue: Catalogue) -> pa.Array:
    return pa.array(np.char.add(catalogue.code, f"-{term.term_id}"))


def terms(calendar: list[Term]) -> pa.Table:
    return pa.Table.from_pylist([{"term_id": t.term_id, "start_date": t.start, "end_date": t.end} for t in calendar])


def students(people: Students, rng: np.random.Generator) -> pa.Table:
    count = len(people.student_id)
    advisers = rng.integers(1, max(2, count // CASELOAD) + 1, count)
    return pa.table(
        {
            "student_id": people.student_id,
            "adviser_id": [f"ADV{number:03d}" for number in advisers],
            "program": _pick(list(DEPARTMENTS.values()), people.major),
            "gender": rng.choice(["F", "M", "X"], count, p=[0.54, 0.44, 0.02]),
            "age_band": rng.choice(["under 21", "21-24", "25 and over"], count, p=[0.55, 0.27, 0.18]),
            "first_generation": np.where(rng.random(count) < 0.33 - 0.04 * people.ability, "yes", "no"),
        }
    )


def courses(taught: TaughtTerm, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    running, term = np.unique(taught.enrollments.course), taught.term
    return pa.table(
        {
            "course_id": course_ids(term, catalogue).take(running),
            "term_id": pa.repeat(term.term_id, len(running)),
            "course_code": catalogue.code[running],
            "start_date": pa.repeat(term.start, len(running)),
            "end_date": pa.repeat(term.end, len(running)),
            "title": catalogue.title[running],
            "department": _pick(list(DEPARTMENTS.values()), catalogue.department[running]),
        }
    )


def enrollments(taught: TaughtTerm, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    rows = taught.enrollments
    dropped_at, score, posted_at = taught.results(cut)
    outcome = np.select([~np.isnan(dropped_at), score < PASS_MARK], ["withdrawn", "fail"], "pass")
    return pa.table(
        {
            "student_id": _pick(people.student_id, rows.student),
            "course_id": course_ids(taught.term, catalogue).take(rows.course),
            "enrolled_at": instants(rows.enrolled_at),
            "dropped_at": instants(dropped_at),
            "final_score": pa.array(score, from_pandas=True),
            "outcome": pa.array(outcome, mask=np.isnan(posted_at)),
            "posted_at": instants(posted_at),
        }
    ).filter(rows.enrolled_at < cut)


def assignments(taught: TaughtTerm, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    """Return the assignments, each with its `group`, which an LMS export needs and the input table has no place for."""
    rows = taught.assignments
    assert rows is not None
    return pa.table(
        {
            "assignment_id": pa.array(taught.first_assignment_id + np.arange(len(rows.course))).cast(pa.string()),
            "course_id": course_ids(taught.term, catalogue).take(rows.course),
            "due_at": instants(rows.due_at),
            "points_possible": rows.points,
            "weight": rows.weight,
            "expects_submission": rows.group != EXAM,
            "group": _pick(GROUPS, rows.group),
        }
    )


def submissions(taught: TaughtTerm, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    rows = taught.submissions
    assert rows is not None and taught.assignments is not None
    submitted_at, posted_at = _known(rows.submitted_at, cut), _known(rows.posted_at, cut)
    # Extensions and excuses carry no date, so they are there from the day the student joins.
    arranged = (rows.excused | ~np.isnan(rows.extended_to)) & (taught.enrollments.enrolled_at[rows.enrollment] < cut)
    return pa.table(
        {
            "student_id": _pick(people.student_id, taught.enrollments.student[rows.enrollment]),
            "assignment_id": pa.array(taught.first_assignment_id + rows.assignment).cast(pa.string()),
            "submitted_at": instants(submitted_at),
            "posted_at": instants(posted_at),
            "score": pa.array(rows.score, mask=np.isnan(posted_at)),
            "due_at": instants(rows.extended_to),
            "status": pc.if_else(rows.excused, "excused", None),
        }
    ).filter(arranged | ~np.isnan(submitted_at) | ~np.isnan(posted_at))


def registrations(
    term: Term, student: np.ndarray, course: np.ndarray, people: Students, catalogue: Catalogue
) -> pa.Table:
    return pa.table(
        {
            "student_id": _pick(people.student_id, student),
            "term_id": pa.repeat(term.term_id, len(student)),
            "course_code": _pick(catalogue.code, course),
            "credits": catalogue.credits[course].astype(float),
        }
    )


def grades(taught: TaughtTerm, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    rows = taught.enrollments
    dropped_at, score, posted_at = taught.results(cut)
    grade = pc.if_else(np.isnan(dropped_at), pa.array(score, from_pandas=True).cast(pa.string()), "W")
    return (
        registrations(taught.term, rows.student, rows.course, people, catalogue)
        .add_column(3, "grade", grade)
        .append_column("posted_at", instants(posted_at))
        .filter(rows.enrolled_at < cut)
    )


def _known(at: np.ndarray, cut: float) -> np.ndarray:
    return np.where(at < cut, at, np.nan)


def _pick(values: np.ndarray | list[str] | tuple[str, ...], positions: np.ndarray) -> pa.Array:
    return pa.array(values).take(positions)
