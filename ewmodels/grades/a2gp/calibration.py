"""Corrects a forecast's median, interval and chance of failing."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

COVERAGE = 0.8
_ENOUGH_ROWS = 100
_ROWS_A_KNOT = 500
_STRETCHES = np.geomspace(0.4, 2.5, 75)
# A whole term runs easy or hard, so one term is only part of the evidence; the rest is the model's own fit.
_TRUST = 0.5


@dataclass(frozen=True)
class Calibration:
    """Corrections to the interval and the chance of failing, learned from rows that the model never saw."""

    slope: float = 1.0
    intercept: float = 0.0
    flag_at: float = 0.5
    stretch: dict[str, float] = field(default_factory=dict)  # Of the interval, by the state of the student's history.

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
        return cls(slope, intercept, best_f1_threshold(sigmoid(slope * logit + intercept), failed), stretch)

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


def _interval(raw: pd.DataFrame, stretch: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    middle, low, high = (raw[name].to_numpy() for name in ("predicted", "low", "high"))
    return (middle + stretch * (low - middle)).clip(0, 1), (middle + stretch * (high - middle)).clip(0, 1)


def _stretch_to_cover(rows: pd.DataFrame) -> float:
    value = rows["value"].to_numpy()
    intervals = (_interval(rows, stretch) for stretch in _STRETCHES)
    covered = np.array([np.mean((low <= value) & (value <= high)) for low, high in intervals])
    return float(_STRETCHES[np.argmin(np.abs(covered - COVERAGE))])
