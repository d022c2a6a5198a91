"""Holds what happened in the offerings that share a term, their dates and a section."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ewmodels.simulator.add_drop import ATTEMPT
from ewmodels.simulator.calendar import Term, known
from ewmodels.simulator.catalogue import Catalogue
from ewmodels.simulator.course_setup import Setup
from ewmodels.simulator.coursework import Assignments, Lapses, Submissions
from ewmodels.simulator.registration import PASS_MARK, Enrollments

SECOND_SECTION, FIRST_HALF, SECOND_HALF = "-S2", "-H1", "-H2"


@dataclass(frozen=True)
class Session:
    term: Term  # with the session's own dates
    label: str  # ends its course ids
    enrollments: Enrollments
    first_score: np.ndarray
    final_score: np.ndarray  # after any correction
    corrected_at: np.ndarray
    has_lab: np.ndarray
    setup: Setup
    assignments: Assignments | None
    submissions: Submissions | None
    lapses: Lapses | None
    first_assignment_id: int

    def course_ids(self, catalogue: Catalogue) -> pa.Array:
        return pa.array(np.char.add(catalogue.code, f"-{self.term.term_id}{self.label}"))

    def results(self, cut: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return when each enrolment was dropped, its final score, and when its outcome was posted.

        A drop that is no attempt has no outcome.
        """
        rows, corrected = self.enrollments, self.corrected_at < cut
        dropped_at = known(rows.dropped_at, cut)
        posted_at = np.where(corrected, self.corrected_at, known(np.fmin(rows.dropped_at, self.term.grades_due), cut))
        posted_at[rows.no_attempt != ATTEMPT] = np.nan
        score = np.where(corrected, self.final_score, self.first_score)
        return dropped_at, np.where(np.isnan(dropped_at) & ~np.isnan(posted_at), score, np.nan), posted_at

    def failures(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the student and the course of each attempt that ends in failure or withdrawal."""
        rows = self.enrollments
        failed = (rows.no_attempt == ATTEMPT) & (~np.isnan(rows.dropped_at) | (self.final_score < PASS_MARK))
        return rows.student[failed], rows.course[failed]
