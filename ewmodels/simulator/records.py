"""Turns a simulated session into rows of the input tables, with only what was known before the instant `cut`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ewmodels.simulator.add_drop import ATTEMPT
from ewmodels.simulator.calendar import DAY, HOUR, Term, instants, known
from ewmodels.simulator.catalogue import DEPARTMENTS, Catalogue
from ewmodels.simulator.coursework import EXAM, GROUPS, TITLES
from ewmodels.simulator.registration import PASS_MARK, Students
from ewmodels.simulator.session import Session

CASELOAD = 150
A_YEAR = 364 * DAY
LAB_BONUS = 20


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


def courses(taught: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    running, term = np.unique(taught.enrollments.course), taught.term
    return pa.table(
        {
            "course_id": taught.course_ids(catalogue).take(running),
            "term_id": pa.repeat(term.term_id, len(running)),
            "course_code": catalogue.code[running],
            "start_date": pa.repeat(term.start, len(running)),
            "end_date": pa.repeat(term.end, len(running)),
            "title": catalogue.title[running],
            "department": _pick(list(DEPARTMENTS.values()), catalogue.department[running]),
        }
    )


def enrollments(taught: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    """Return a row for each spell in a course, so that a student who has been reinstated has two, in order."""
    rows = taught.enrollments
    dropped_at, score, posted_at = taught.results(cut)
    outcome = np.select([~np.isnan(dropped_at), score < PASS_MARK], ["withdrawn", "fail"], "pass")
    ids = {
        "student_id": _pick(people.student_id, rows.student),
        "course_id": taught.course_ids(catalogue).take(rows.course),
    }
    paused = rows.paused_at < cut
    interrupted = pa.table(ids | {"enrolled_at": instants(rows.enrolled_at), "dropped_at": instants(rows.paused_at)})
    enrolled_at = np.where(paused, rows.resumed_at, rows.enrolled_at)
    latest = pa.table(
        {
            **ids,
            "enrolled_at": instants(enrolled_at),
            "dropped_at": instants(dropped_at),
            "final_score": pa.array(score, from_pandas=True),
            "outcome": pa.array(outcome, mask=np.isnan(posted_at)),
            "posted_at": instants(posted_at),
        }
    )
    return pa.concat_tables([interrupted.filter(paused), latest.filter(enrolled_at < cut)], promote_options="default")


def assignments(taught: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    """Return the assignments, each with its `group`, which an LMS export needs and the input table has no place for."""
    rows = taught.assignments
    assert rows is not None
    numbers = pd.Series(rows.due_day).groupby([rows.course, rows.group]).rank(method="first").astype(int)
    return pa.table(
        {
            "assignment_id": pa.array(taught.first_assignment_id + np.arange(len(rows.course))).cast(pa.string()),
            "course_id": taught.course_ids(catalogue).take(rows.course),
            "due_at": instants(rows.due_at - rows.stale * A_YEAR),
            "points_possible": rows.points,
            "weight": rows.weight,
            "expects_submission": rows.group != EXAM,
            "for_everyone": ~rows.for_group,
            "title": pa.array([f"{TITLES[g]} {n}" for g, n in zip(rows.group, numbers, strict=True)], pa.string()),
            "group": _pick(GROUPS, rows.group),
        }
    )


def submissions(taught: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    rows = taught.submissions
    assert rows is not None and taught.assignments is not None
    submitted_at, posted_at = known(rows.submitted_at, cut), known(rows.posted_at, cut)
    # Extensions, excuses and groups carry no date, so they are there from the day the student joins.
    arranged = rows.excused | rows.lifted | ~np.isnan(rows.extended_to) | taught.assignments.for_group[rows.assignment]
    arranged &= taught.enrollments.enrolled_at[rows.enrollment] < cut
    return pa.table(
        {
            "student_id": _pick(people.student_id, taught.enrollments.student[rows.enrollment]),
            "assignment_id": pa.array(taught.first_assignment_id + rows.assignment).cast(pa.string()),
            "submitted_at": instants(submitted_at),
            "posted_at": instants(posted_at),
            "score": pa.array(rows.score, mask=np.isnan(posted_at)),
            "due_at": instants(rows.extended_to),
            "status": pc.if_else(rows.excused, "excused", pc.if_else(rows.lifted, "none", None)),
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


def grades(taught: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    """Return the transcript. It keeps a grade that was corrected, and loses a registration that was no attempt."""
    rows, due = taught.enrollments, taught.term.grades_due
    dropped_at, score, posted_at = taught.results(cut)
    registered = registrations(taught.term, rows.student, rows.course, people, catalogue)

    def graded(grade: pa.Array, at: np.ndarray) -> pa.Table:
        return registered.add_column(3, "grade", grade).append_column("posted_at", instants(at))

    def text(scores: np.ndarray) -> pa.Array:
        return pa.array(scores, from_pandas=True).cast(pa.string())

    standing = graded(pc.if_else(np.isnan(dropped_at), text(score), "W"), posted_at)
    replaced = graded(text(taught.first_score), np.full(len(score), due))
    # A lab is listed under its lecture's code. Its grade is kinder, comes later, and decides nothing.
    labs = graded(text(np.minimum(taught.first_score + LAB_BONUS, 100)), np.full(len(score), due + HOUR))
    labs = labs.set_column(4, "credits", pa.repeat(0.0, len(score)))
    return pa.concat_tables(
        [
            standing.filter((rows.enrolled_at < cut) & (np.isnan(dropped_at) | (rows.no_attempt == ATTEMPT))),
            replaced.filter(taught.corrected_at < cut),
            labs.filter(taught.has_lab & np.isnan(dropped_at) & (due + HOUR < cut)),
        ]
    )


def _pick(values: np.ndarray | list[str] | tuple[str, ...], positions: np.ndarray) -> pa.Array:
    return pa.array(values).take(positions)
