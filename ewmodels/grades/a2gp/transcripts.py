"""Keeps students' semester grade matrices in sparse form: one cell for each course that a student took in a term."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.academic.results import LATE_NIGHT, PASS_MARGIN, Result

MOST_PRIOR_COURSES = 20  # The paper's L.


@dataclass(frozen=True)
class Calendar:
    """Terms in date order; `start` and `end` are `date` ordinals."""

    ids: list[str]
    start: np.ndarray
    end: np.ndarray

    def first_day(self, term: int) -> date:
        return date.fromordinal(int(self.start[term]))

    def last_day(self, term: int) -> date:
        return date.fromordinal(int(self.end[term]))


@dataclass(frozen=True)
class Transcripts:
    """The cells of all students' matrices, in order of student, then term. A student is a position, never an id."""

    calendar: Calendar
    pass_mark: float  # On 0-1, like `value`.
    codes: np.ndarray  # The course codes that `course` points into.
    students: int
    student: np.ndarray
    term: np.ndarray
    course: np.ndarray
    value: np.ndarray  # NaN unless the result is GRADED.
    result: np.ndarray
    gaps: (
        np.ndarray
    )  # [cells, 2]: the student's risk and score beside the class's while the course ran; NaN if unknown.

    @classmethod
    def from_cells(cls, cells: pd.DataFrame, calendar: Calendar, pass_mark: float) -> Self:
        """Build from rows in any order with `student` (a position), `term`, `course_code`, `value` and `result`.

        `risk_gap` and `score_gap` are optional.
        """
        course, codes = pd.factorize(cells["course_code"], sort=True)
        student, term = cells["student"].to_numpy(np.int64), cells["term"].to_numpy(np.int64)
        order = np.argsort((student * len(calendar.ids) + term) * len(codes) + course, kind="stable")
        return cls(
            calendar,
            pass_mark,
            codes=np.asarray(codes, dtype=object),
            students=int(student.max(initial=-1)) + 1,
            student=student[order],
            term=term[order],
            course=course[order],
            value=cells["value"].to_numpy(np.float64, na_value=np.nan)[order],
            result=cells["result"].to_numpy(np.int8)[order],
            gaps=cells.reindex(columns=["risk_gap", "score_gap"]).to_numpy(np.float32, na_value=np.nan)[order],
        )

    def __len__(self) -> int:
        return len(self.student)

    def where(self, keep: np.ndarray) -> Self:
        return replace(
            self,
            student=self.student[keep],
            term=self.term[keep],
            course=self.course[keep],
            value=self.value[keep],
            result=self.result[keep],
            gaps=self.gaps[keep],
        )

    def hiding(self, terms: np.ndarray) -> Self:
        """Return a copy in which the results of the marked terms are unknown. Their registrations stay."""
        hidden = terms[self.term]
        return replace(
            self,
            value=np.where(hidden, np.nan, self.value),
            result=np.where(hidden, np.int8(Result.PENDING), self.result),
        )

    def replaying(self, term: int, unknown: np.ndarray) -> Self:
        """Return a copy as it might have stood before `term`: without the marked terms' results, or any later score."""
        start, end = self.calendar.start, self.calendar.end
        too_late = start + LATE_NIGHT * (end - start + 1) > start[term]
        return replace(self.hiding(unknown), gaps=np.where(too_late[self.term, None], np.nan, self.gaps))

    def before(self, term: int) -> Self:
        """Return the attempts of earlier terms: all that a forecast for `term` may learn from."""
        earlier = self.calendar.start < self.calendar.start[term]
        return self.where(earlier[self.term] & (self.result < Result.AUDIT))

    @cached_property
    def graded(self) -> np.ndarray:
        return self.result == Result.GRADED

    @cached_property
    def finished(self) -> np.ndarray:
        """Which cells have a grade, a pass or a fail."""
        return self.graded | (self.result == Result.PASS) | (self.result == Result.FAIL)

    @cached_property
    def failed(self) -> np.ndarray:
        return (self.value < self.pass_mark - PASS_MARGIN) | (self.result == Result.FAIL)

    @cached_property
    def running(self) -> np.ndarray:
        """Which cells have no result yet, but tell how the course is going."""
        return (self.result == Result.PENDING) & ~np.isnan(self.gaps[:, 0])

    def finished_terms(self) -> list[int]:
        """Return the terms with at least one grade, in date order."""
        return np.flatnonzero(np.bincount(self.term[self.graded])).tolist()

    def cells_of(self, students: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every cell of each given student, as (position in `students`, cell)."""
        first = np.searchsorted(self.student, students)
        count = np.searchsorted(self.student, students, side="right") - first
        owner = np.repeat(np.arange(len(students)), count)
        return owner, np.arange(len(owner)) + np.repeat(first - (np.cumsum(count) - count), count)


def shrunken_mean(
    group: np.ndarray, values: np.ndarray, groups: int, prior: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each group's mean, as if it also held `prior` zeros."""
    total = np.bincount(group, values if weights is None else values * weights, groups)
    return total / (np.bincount(group, weights, groups) + prior)
