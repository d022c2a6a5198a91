"""Corrects a forecast's median, interval and chance of failing."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.grades import USUAL_CLASS_SPREAD

COVERAGE = 0.8
_ENOUGH_ROWS = 100
_ROWS_A_KNOT = 500
_STRETCHES = np.geomspace(0.4, 2.5, 75)
# A whole term runs easy or hard, so one term is only part of the evidence; the rest is the model's own fit.
_TRUST = 0.5
_BEND = 0.15
_SPREADS = np.geomspace(0.05, 2, 60)


@dataclass(frozen=True)
class Calibration:
    """Corrections to the interval and the chance of failing, learned from rows that the model never saw."""

    slope: float = 1.0
    intercept: float = 0.0
    flag_at: float = 0.5
    stretch: dict[str, float] = field(default_factory=dict)  # Of the interval, by the state of the student's history.
    class_spread: float | None = None  # How far a whole class's log-odds of failing strays from its forecast.

    @classmethod
    def fit(cls, rows: pd.DataFrame) -> Self:
        """Fit the corrections to uncalibrated forecasts and what happened: `value` (NaN for pass/fail) and `failed`."""
        graded = rows[rows["value"].notna()]
        stretch = {
            str(history): _stretch_to_cover(group) ** _TRUST
            for history, group in graded.groupby("history")
            if len(group) >= _ENOUGH_ROWS
        }
        logit, failed = rows["fail_logit"].to_numpy(), rows["failed"].to_numpy(bool)
        if min(failed.sum(), (~failed).sum()) < 10:
            return cls(stretch=stretch)
        slope, intercept = fit_logistic(logit, failed)
        slope, intercept = 1 + _TRUST * (max(slope, 0) - 1), _TRUST * intercept
        chance = sigmoid(slope * logit + intercept)
        spread = _class_spread(chance, failed, rows["course_code"].to_numpy()) if "course_code" in rows else None
        return cls(slope, intercept, best_f1_threshold(chance, failed), stretch, spread)

    def apply(self, raw: pd.DataFrame) -> pd.DataFrame:
        low, high = _interval(raw, raw["history"].map(self.stretch).fillna(1).to_numpy(float))
        return raw.drop(columns="fail_logit").assign(
            predicted=raw["predicted"].clip(0, 1),
            low=low,
            high=high,
            fail_probability=sigmoid(self.slope * raw["fail_logit"].to_numpy() + self.intercept),
        )


@dataclass(frozen=True)
class MedianCurve:
    """A rising curve from the network's median to the real median of the rows that it gave that value.

    Grades bunch above the pass mark and near zero, so the real median moves in steps that dropout smooths away.
    """

    stated: list[float]
    real: list[float]

    @classmethod
    def fit(cls, stated: np.ndarray, value: np.ndarray) -> Self:
        order = np.argsort(stated, kind="stable")
        groups = np.array_split(order, np.clip(len(order) // _ROWS_A_KNOT, 1, 12))
        across, up = (np.array([np.median(column[group]) for group in groups]) for column in (stated, value))
        # Keeping a share of the stated value leaves no flat stretch, so the students' order survives.
        trust = 0.85 * len(order) / (len(order) + _ROWS_A_KNOT)
        return cls(across.tolist(), (trust * np.sort(up) + (1 - trust) * across).tolist())

    def __call__(self, median: np.ndarray) -> np.ndarray:
        return median + np.interp(median, self.stated, np.subtract(self.real, self.stated))


def fit_logistic(score: np.ndarray, failed: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept that turn a score into log-odds (Platt scaling)."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression().fit(score[:, None], failed)
    return float(fitted.coef_[0, 0]), float(fitted.intercept_[0])


def best_f1_threshold(probability: np.ndarray, failed: np.ndarray) -> float:
    """Return the chance of failing from which flagging gives the best F1.

    One more flag raises F1 when its chance is above half the F1, so this is half the best F1. That is steadier than the
    peak of a flat curve.
    """
    caught = np.cumsum(failed[np.argsort(-probability, kind="stable")])
    return float(np.max(caught / (np.arange(1, len(failed) + 1) + failed.sum())))


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def chance_below(rows: pd.DataFrame, marks: np.ndarray | float, pass_mark: float) -> np.ndarray:
    """Return the chance of a grade under `marks`, from calibrated forecasts. At `pass_mark` it is `fail_probability`.

    The log-odds run straight from the median through each end of the interval. Near the pass mark, they bend to meet
    the forecast's own chance of failing.
    """
    middle, low, high, failing = (rows[name].to_numpy() for name in ("predicted", "low", "high", "fail_probability"))

    def by_interval(mark: np.ndarray | float) -> np.ndarray:
        reach = np.where(mark < middle, middle - low, high - middle).clip(min=0.02)
        return (np.log((1 + COVERAGE) / (1 - COVERAGE)) * (mark - middle) / reach).clip(-8, 8)

    stated = np.log((failing + 1e-9) / (1 - failing + 1e-9))
    chance = sigmoid(
        by_interval(marks) + (stated - by_interval(pass_mark)) * np.exp(-np.abs(marks - pass_mark) / _BEND)
    )
    return np.select(
        [marks > pass_mark, marks < pass_mark], [np.maximum(chance, failing), np.minimum(chance, failing)], failing
    )


def _class_spread(chance: np.ndarray, failed: np.ndarray, course: np.ndarray) -> float:
    """Return the spread that makes the classes' counts of failures likeliest, drawn towards the usual one."""
    classes = pd.DataFrame({"excess": failed - chance, "variance": chance * (1 - chance)}).groupby(course).sum()
    excess, variance = classes["excess"].to_numpy(), classes["variance"].to_numpy() + 1e-6
    total = variance + (_SPREADS[:, None] * variance) ** 2
    misfit = (excess**2 / total + np.log(total)).sum(1) + (np.log(_SPREADS / USUAL_CLASS_SPREAD) / 0.5) ** 2
    return float(_SPREADS[misfit.argmin()])


def _interval(raw: pd.DataFrame, stretch: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    middle, low, high = (raw[name].to_numpy() for name in ("predicted", "low", "high"))
    return (middle + stretch * (low - middle)).clip(0, 1), (middle + stretch * (high - middle)).clip(0, 1)


def _stretch_to_cover(rows: pd.DataFrame) -> float:
    value = rows["value"].to_numpy()
    intervals = (_interval(rows, stretch) for stretch in _STRETCHES)
    covered = np.array([np.mean((low <= value) & (value <= high)) for low, high in intervals])
    return float(_STRETCHES[np.argmin(np.abs(covered - COVERAGE))])
