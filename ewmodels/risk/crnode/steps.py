"""Gathers each row's windows into the eight steps that drive the ordered ODE, oldest first."""

import numpy as np

from ewmodels.risk.crnode.sequence import WINDOW_HOURS, windows
from ewmodels.risk.rows import RiskRows

EDGES = (1, 2, 3, 5, 8, 13, 24)
"""How many windows back from the latest each step ends. The last three windows each have a step, and all those before
the last 24 share one, so the steps suit a course of any length."""
STEPS = len(EDGES) + 1
TIME_OF_DAY = ("sine", "cosine", "double_sine", "double_cosine")
COURSEWORK = ("scored", "score", "late")
CHANNELS = ("views_a_window", "windows", "views", *COURSEWORK, "messages", "age", "gap", "place", *TIME_OF_DAY)
_A_DAY = 24 // WINDOW_HOURS
_ANGLES = (np.arange(_A_DAY) + 0.5) * 2 * np.pi / _A_DAY
_WAVES = np.stack([wave(turns * _ANGLES) for turns in (1, 2) for wave in (np.sin, np.cos)], 1).astype(np.float32)


def steps(rows: RiskRows) -> np.ndarray:
    """Return rows by `STEPS` by `CHANNELS`, each near the scale of a z-score. A step with no window is all zero.

    `age` is the time before the cut, `gap` the time since the window before, and `place` the share of the course so
    far that had passed. The waves give the time of day.
    """
    values, counts = windows(rows)
    views, score, late, messages, hours = values.T
    row, window = np.repeat(np.arange(len(rows)), counts), (hours // WINDOW_HOURS).astype(np.int64)
    back = counts.cumsum()[row] - 1 - np.arange(len(row))
    cell = row * STEPS + STEPS - 1 - np.searchsorted(EDGES, back, "right")

    def total(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cell, weights, len(rows) * STEPS).astype(np.float32)

    count, scored = total(None), total(score > 0)
    size = np.maximum(count, 1)
    day, elapsed = window / _A_DAY, rows.column("day_of_course")
    age = (elapsed - _skipped_days(rows, row, window, views))[row] - day
    gap = np.diff(day, prepend=0) * (back < counts[row] - 1)
    by_block = np.bincount(cell * _A_DAY + window % _A_DAY, views > 0, len(count) * _A_DAY).reshape(-1, _A_DAY)
    channels = (
        total(np.log1p(views)) / size / 1.5,
        np.log1p(count),
        np.log1p(total(views)) / 2,
        np.minimum(scored, 1),
        np.where(scored > 0, (total(score) / np.maximum(scored, 1) - 70) / 20, 0),
        np.log1p(total(late)),
        np.log1p(total(messages)),
        np.log1p(total(age.clip(0)) / size),
        total(np.log1p(gap)) / size,
        total(day / np.maximum(elapsed, 1)[row]) / size,
        by_block.astype(np.float32) @ _WAVES / size[:, None],
    )
    return np.column_stack(channels).reshape(len(rows), STEPS, len(CHANNELS))


def _skipped_days(rows: RiskRows, row: np.ndarray, window: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return the days since each row's last click that `days_silent` does not count, as in a break or an outage."""
    last_day = np.full(len(rows), -1)
    np.maximum.at(last_day, row[views > 0], window[views > 0] // _A_DAY)
    return np.nan_to_num(rows.column("day_of_course") - 1 - last_day - rows.column("days_silent")).clip(0)
