"""Makes the baseline forecast: the course's mean plus the student's shrunken offset.

A2GP must beat it to go live, and it stands in while no model is live.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.grades.a2gp import provisional
from ewmodels.grades.a2gp.calibration import COVERAGE, Calibration, best_f1_threshold, fit_logistic, sigmoid
from ewmodels.grades.a2gp.forecaster import method_names, name_courses
from ewmodels.grades.a2gp.transcripts import Transcripts, shrunken_mean
from ewmodels.grades.a2gp.withdrawals import Withdrawals

_COURSE_PRIOR = 5.0
_STUDENT_PRIOR = 2.0
_FLATTEST = 0.25  # A fitted slope under this share of the one that the errors imply has learned nothing.
_FLAG_MARGIN = 0.25  # In log-odds: how far above the mean grade's chance flags begin, where F1 is no guide.


@dataclass(frozen=True)
class Baseline:
    mean: float
    effects: pd.Series  # By course code.
    below: float
    above: float
    calibration: Calibration
    withdrawals: Withdrawals
    deviation: float
    slopes: list[float]  # Of a provisional grade.

    @classmethod
    def fit(cls, past: Transcripts) -> Self:
        """Fit the baseline to the results in `past`, which must include a grade."""
        graded = past.where(past.graded)
        mean = float(graded.value.mean())
        effect = shrunken_mean(graded.course, graded.value - mean, len(graded.codes), _COURSE_PRIOR)

        # The interval and the chance of failing come from each grade's forecast by the student's earlier terms.
        residual = graded.value - mean - effect[graded.course]
        semester = graded.student * len(graded.calendar.ids) + graded.term
        first, opening = np.searchsorted(graded.student, graded.student), np.searchsorted(semester, semester)
        running = np.concatenate([[0], np.cumsum(residual)])
        error = residual - (running[opening] - running[first]) / (opening - first + _STUDENT_PRIOR)
        below, above = np.quantile(error, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        score, typical = _shortfall(graded.value - error, past.pass_mark), 10 * (past.pass_mark - mean)
        calibration = _calibrate(score, graded.failed, 10 * float(error.std()), typical)
        effects = pd.Series(effect, index=graded.codes).iloc[np.unique(graded.course)]
        deviation, interval = max(float(graded.value.std()), 0.01), (min(float(below), 0), max(float(above), 0))
        slopes = provisional.fit_slopes(graded, deviation)
        return cls(mean, effects, *interval, calibration, Withdrawals.fit(past), deviation, slopes)

    def uncalibrated(self, past: Transcripts, coming: Transcripts, explain: bool) -> pd.DataFrame:
        known = self.effects.reindex(coming.codes).to_numpy()
        effect, graded = np.nan_to_num(known), past.where(past.graded | past.running)
        above = self.deviation * provisional.above_class(graded, self.slopes, self.deviation)
        residual = np.where(graded.graded, graded.value - self.mean - effect[graded.course], provisional.WEIGHT * above)
        count, running = (
            np.bincount(graded.student[m], minlength=graded.students) for m in (graded.graded, graded.running)
        )
        share = residual / ((count + provisional.WEIGHT * running)[graded.student] + _STUDENT_PRIOR)
        offset = np.bincount(graded.student, share, graded.students)
        predicted = self.mean + effect[coming.course] + offset[coming.student]
        columns = {
            "predicted": predicted,
            "low": predicted + self.below,
            "high": predicted + self.above,
            "fail_logit": _shortfall(predicted, past.pass_mark),
            "provisional_courses": running[coming.student].astype(np.int32),
            "method": method_names("baseline", count[coming.student] == 0, np.isnan(known)[coming.course]),
        }
        if explain:
            row, cell = graded.cells_of(coming.student)
            columns |= name_courses(coming, row, graded.course[cell], share[cell])
        return pd.DataFrame(columns)


def _calibrate(score: np.ndarray, failed: np.ndarray, spread: float, typical: float) -> Calibration:
    """Fit the chance of failing to the shortfall, so that it never rises with the forecast grade.

    `spread` is the deviation of the forecast's errors, and `typical` the mean grade's shortfall, in the same units.
    """
    # With nobody failing, a slight slope still tells the weaker forecasts from the stronger.
    slope, intercept, best_f1 = 0.01, float(np.log((failed.sum() + 1) / ((~failed).sum() + 1))), 0.5
    if 0 < failed.sum() < len(failed):
        implied = float(np.pi / np.sqrt(3)) / max(spread, 0.1)  # The slope if the errors follow a logistic curve.
        if (fitted := fit_logistic(score, failed))[0] >= _FLATTEST * implied:
            slope, intercept = fitted
            best_f1 = best_f1_threshold(sigmoid(slope * score + intercept), failed)
        else:
            # With one term of grades no student has a past, so the scores hardly vary and any fit to them is noise.
            slope, intercept, best_f1 = implied, intercept - implied * float(score.mean()), 0
    # Where the scores tell little, the best F1 comes from flagging everyone.
    usual, raised = sigmoid(slope * typical + intercept + np.array([0, _FLAG_MARGIN])).tolist()
    return Calibration(slope, intercept, best_f1 if best_f1 > usual else raised)


def _shortfall(predicted: np.ndarray, pass_mark: float) -> np.ndarray:
    """Return how far a forecast is below the pass mark, in tenths of the scale, which is near to log-odds."""
    return 10 * (pass_mark - predicted)
