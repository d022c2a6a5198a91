"""Forecasts the chance of withdrawing from a course, from the course's record and the student's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp.calibration import sigmoid
from ewmodels.grades.a2gp.transcripts import Transcripts

_COURSE_PRIOR, _STUDENT_PRIOR = 20.0, 4.0
_FEWEST, _MOST_ROWS = 10, 200_000


@dataclass(frozen=True)
class Withdrawals:
    rate: float
    courses: dict[str, float]
    """Each course's rate, drawn towards the site's."""
    slopes: list[float]
    """A logistic regression on the course's rate and the student's shares withdrawn and failed; its intercept last."""

    @classmethod
    def fit(cls, past: Transcripts) -> Self:
        from sklearn.linear_model import LogisticRegression

        ended = _ended(past)
        left = ended.result == Result.WITHDRAWN
        rate, size = float(left.mean()), np.bincount(ended.course, minlength=len(ended.codes)) + _COURSE_PRIOR
        total = np.bincount(ended.course, left, len(size)) + _COURSE_PRIOR * rate
        courses = dict(zip(ended.codes.tolist(), (total / size).round(6).tolist(), strict=True))
        if min(left.sum(), (~left).sum()) < _FEWEST:
            return cls(rate, courses, [1, 0, 0, 0])
        # Each row is forecast from the course's other rows, and from the student's earlier terms.
        semester = ended.student * len(ended.calendar.ids) + ended.term
        first, opening = np.searchsorted(ended.student, ended.student), np.searchsorted(semester, semester)
        others = (total[ended.course] - left) / (size[ended.course] - 1)
        some = slice(None, None, 1 + len(ended) // _MOST_ROWS)
        fitted = LogisticRegression().fit(_inputs(others, ended, first, opening)[some], left[some])
        return cls(rate, courses, [*fitted.coef_[0].tolist(), float(fitted.intercept_[0])])

    def __call__(self, past: Transcripts, coming: Transcripts) -> np.ndarray:
        ended, rates = _ended(past), pd.Series(self.courses).reindex(coming.codes).fillna(self.rate).to_numpy()
        first, last = (np.searchsorted(ended.student, coming.student, side) for side in ("left", "right"))
        chance = sigmoid(_inputs(rates[coming.course], ended, first, last) @ self.slopes[:-1] + self.slopes[-1])
        return chance * (self.rate > 0)


def _ended(past: Transcripts) -> Transcripts:
    return past.where(past.finished | (past.result == Result.WITHDRAWN))


def _inputs(rates: np.ndarray, ended: Transcripts, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return each row's inputs. Its student's record is the cells of `ended` from `first` up to `last`."""
    counts = [np.r_[0, np.cumsum(marked)] for marked in (ended.result == Result.WITHDRAWN, ended.failed)]
    shares = [(count[last] - count[first]) / (last - first + _STUDENT_PRIOR) for count in counts]
    rates = rates.clip(1e-4, 1 - 1e-4)
    return np.column_stack([np.log(rates / (1 - rates)), *shares])
