"""Computes every measure for many weightings of the rows at once: that is what makes the bootstrap fast.

`weights` is [weightings, rows] and each result is [weightings], NaN where a weighting leaves it undefined.
"""

import numpy as np
import pandas as pd

CALIBRATION_BINS = 10

LABELS = {
    "mae": "MAE",
    "coverage": "Interval coverage",
    "interval_width": "Interval width",
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "accuracy": "Accuracy",
    "f1": "F1 (fail)",
    "macro_f1": "Macro F1",
    "precision": "Precision (fail)",
    "recall": "Recall (fail)",
    "precision_pass": "Precision (pass)",
    "recall_pass": "Recall (pass)",
    "miss_rate": "Miss rate",
    "flag_rate": "Flag rate",
    "precision_at_capacity": "Precision at capacity",
    "recall_at_capacity": "Recall at capacity",
    "ece": "Calibration error",
    "brier": "Brier score",
    "mean_probability": "Mean probability",
    "fail_rate": "Fail rate",
}
# These need enough failing and passing rows, not just enough rows.
NEED_FAILURES = {"auc", "pr_auc", "f1", "macro_f1", "precision", "recall", "miss_rate", "recall_at_capacity"}
NEED_PASSES = {"auc", "macro_f1", "precision_pass", "recall_pass"}


def measure(truth: pd.DataFrame, forecast: pd.DataFrame, weights: np.ndarray, capacity: float) -> dict[str, np.ndarray]:
    """Compute the measures that the forecast's columns allow. `Backtest` describes those columns."""
    failed = truth["failed"].to_numpy(bool)
    found: dict[str, np.ndarray] = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        if "predicted" in forecast:
            found |= _grade_errors(truth["value"].to_numpy(float), forecast, weights)
        found |= ranking(failed, risk_order(forecast), weights, capacity)
        found |= _flags(failed, forecast["flagged"].to_numpy(bool), weights)
        if "probability" in forecast:
            found |= _calibration(failed, forecast["probability"].to_numpy(float), weights)
        found["fail_rate"] = _mean(weights, failed)
    return found


def risk_order(forecast: pd.DataFrame) -> np.ndarray:
    """Return the values that rank the rows: higher is more likely to fail."""
    return forecast["score" if "score" in forecast else "probability"].to_numpy(float)


def _mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return weights @ values.astype(float) / weights.sum(1)


def _grade_errors(value: np.ndarray, forecast: pd.DataFrame, weights: np.ndarray) -> dict[str, np.ndarray]:
    weights, value = weights * ~np.isnan(value), np.nan_to_num(value)
    found = {"mae": _mean(weights, np.abs(forecast["predicted"].to_numpy() - value))}
    if "low" in forecast:
        low, high = forecast["low"].to_numpy(), forecast["high"].to_numpy()
        found["coverage"] = _mean(weights, (low <= value) & (value <= high))
        found["interval_width"] = _mean(weights, high - low)
    return found


def ranking(failed: np.ndarray, score: np.ndarray, weights: np.ndarray, capacity: float) -> dict[str, np.ndarray]:
    order = np.argsort(-score, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(score[order], append=-np.inf))
    ordered = weights.take(order, axis=1)
    reached = ordered.cumsum(1).take(last_of_ties, axis=1)
    caught = (ordered * failed[order]).cumsum(1).take(last_of_ties, axis=1)
    here, failing_here = np.diff(reached, prepend=0), np.diff(caught, prepend=0)
    everyone, failures = reached[:, -1], caught[:, -1]
    # Rows tied at the edge of capacity are reached in proportion.
    places = capacity * everyone
    within = (failing_here * ((places[:, None] - reached + here) / np.maximum(here, 1)).clip(0, 1)).sum(1)
    return {
        "auc": ((here - failing_here) * (caught - failing_here / 2)).sum(1) / (failures * (everyone - failures)),
        "pr_auc": (failing_here * caught / np.maximum(reached, 1)).sum(1) / failures,
        "precision_at_capacity": within / places,
        "recall_at_capacity": within / failures,
    }


def _flags(failed: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    cleared, false_alarm, missed, caught = (weights @ np.eye(4)[2 * failed + flagged]).T
    wrong, everyone = false_alarm + missed, weights.sum(1)
    f1, f1_pass = 2 * caught / (2 * caught + wrong), 2 * cleared / (2 * cleared + wrong)
    return {
        "accuracy": 1 - wrong / everyone,
        "f1": f1,
        "macro_f1": (f1 + f1_pass) / 2,
        "precision": caught / (caught + false_alarm),
        "recall": caught / (caught + missed),
        "precision_pass": cleared / (cleared + missed),
        "recall_pass": cleared / (cleared + false_alarm),
        "miss_rate": missed / (caught + missed),
        "flag_rate": (caught + false_alarm) / everyone,
    }


def calibration_bin(probability: np.ndarray) -> np.ndarray:
    return (probability * CALIBRATION_BINS).astype(int).clip(0, CALIBRATION_BINS - 1)


def _calibration(failed: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    gaps = np.eye(CALIBRATION_BINS)[calibration_bin(probability)] * (probability - failed)[:, None]
    return {
        "ece": np.abs(weights @ gaps).sum(1) / weights.sum(1),
        "brier": _mean(weights, (probability - failed) ** 2),
        "mean_probability": _mean(weights, probability),
    }
