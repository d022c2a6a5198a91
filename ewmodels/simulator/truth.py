"""Says what really happened to each enrolment, from the simulator's own causes and never from an export."""

import numpy as np
import pyarrow as pa

from ewmodels.simulator.add_drop import ATTEMPT, NO_ATTEMPT
from ewmodels.simulator.calendar import midnight
from ewmodels.simulator.catalogue import Catalogue
from ewmodels.simulator.registration import PASS_MARK, Students
from ewmodels.simulator.session import SECOND_HALF, Session

LEAST_HANDED_IN, SMALLEST_CLASS_JUDGED = 0.1, 8
"""Work that under this share of a class of this size handed in is not held against the rest."""


def truth(session: Session, people: Students, catalogue: Catalogue, cut: float) -> pa.Table:
    """Return the facts of each enrolment that had begun by the instant `cut`, as they stood then."""
    rows, term = session.enrollments, session.term
    left = rows.dropped_at < cut
    no_attempt = np.where(left, rows.no_attempt, ATTEMPT)
    away = left | ((rows.paused_at < cut) & (cut <= rows.resumed_at))
    score = np.where(session.corrected_at < cut, session.final_score, session.first_score)
    outcome = np.select([away, score < PASS_MARK], ["withdrawn", "fail"], "pass")
    settled = (no_attempt == ATTEMPT) & (away | (term.grades_due < cut))
    in_class = (rows.enrolled_at < cut) & ~away & (midnight(term.start) <= cut <= midnight(term.end))
    return pa.table(
        {
            "student_id": people.student_id[rows.student],
            "course_id": session.course_ids(catalogue).take(rows.course),
            "term_id": pa.repeat(term.term_id, len(left)),
            "attempt": no_attempt == ATTEMPT,
            "no_attempt": pa.array(np.array(NO_ATTEMPT)[no_attempt], mask=no_attempt == ATTEMPT),
            "retake_in_term": pa.repeat(session.label == SECOND_HALF, len(left)),
            "outcome": pa.array(outcome, mask=~settled),
            "missing": pa.array(_missing(session, in_class, cut), mask=~in_class),
        }
    ).filter(rows.enrolled_at < cut)


def _missing(session: Session, in_class: np.ndarray, cut: float) -> np.ndarray:
    """Count each enrolment's work that was owed and had not been handed in."""
    work, done, lapses = session.assignments, session.submissions, session.lapses
    if work is None or done is None or lapses is None:
        return np.zeros(len(in_class), np.int64)
    class_size = np.bincount(session.enrollments.course[in_class], minlength=work.course.max() + 1)[work.course]
    handed_in = np.bincount(done.assignment[done.submitted_at < cut], minlength=len(work.course))
    collected = work.for_group | (class_size < SMALLEST_CLASS_JUDGED) | (handed_in >= LEAST_HANDED_IN * class_size)
    outstanding = (lapses.due_at < cut) & ~(lapses.made_up_at < cut) & collected[lapses.assignment]
    return np.bincount(lapses.enrollment[outstanding], minlength=len(in_class))
