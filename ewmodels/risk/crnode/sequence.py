"""Unpacks sequence entries into the paper's observations: at most 60 windows of six values."""

import numpy as np

from ewmodels.risk.inputs import SCORE_STEPS, SEQUENCE_FIELDS
from ewmodels.risk.rows import RiskRows

LONGEST = 60
FEWEST_IN_PAPER = 3
WINDOW_HOURS = 4


def windows(rows: RiskRows) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of every window, end to end, and each row's count of windows.

    The values are views, mean score, late submissions, messages and hours.
    """

    def field(name: str) -> np.ndarray:
        shift, bits = SEQUENCE_FIELDS[name]
        return ((rows.entries >> shift) & (2**bits - 1)).astype(np.float32)

    window = field("window")
    ends = rows.lengths.cumsum()
    opens = np.ones(len(window), bool)
    opens[1:] = window[1:] != window[:-1]
    opens[(ends - rows.lengths)[rows.lengths > 0]] = True
    opened = np.concatenate([[0], opens.cumsum()])

    def total(name: str) -> np.ndarray:
        return np.bincount(opened[1:] - 1, field(name), opened[-1]).astype(np.float32)

    score = total("score") / SCORE_STEPS / np.maximum(total("scored"), 1)
    values = np.stack([total("views"), score, total("late"), total("messages"), window[opens] * WINDOW_HOURS], 1)
    return values, opened[ends] - opened[ends - rows.lengths]


def observations(rows: RiskRows) -> tuple[np.ndarray, np.ndarray]:
    """Return the observations as rows by 60 by 6, and the mask of real steps.

    Values past a row's end are zero. Longer rows are interpolated linearly.
    """
    values, counts = windows(rows)
    values = np.concatenate([values, np.zeros((2, 5), np.float32)])
    steps = np.arange(LONGEST)
    mask = steps < counts[:, None]
    position = steps * np.maximum((counts[:, None] - 1) / (LONGEST - 1), 1)
    below = np.where(mask, position.astype(np.int64) + (counts.cumsum() - counts)[:, None], len(values) - 2)
    low = values.take(below, axis=0)
    sampled = low + (values.take(below + 1, axis=0) - low) * (position % 1).astype(np.float32)[..., None]
    gaps = np.diff(sampled[..., 4], axis=1, prepend=sampled[:, :1, 4]) * mask
    return np.concatenate([sampled, gaps[..., None]], 2), mask.astype(np.float32)
