"""Turns how a running course is going into a provisional grade, measured from the class's."""

import numpy as np

from ewmodels.grades.a2gp.transcripts import Transcripts, shrunken_mean

WEIGHT = 0.7
"""What a provisional grade counts for, beside a final one."""
_EXPECTED = np.array([-0.25, 0.3])
"""The slopes that a site starts from: for the risk's log-odds, and for the course score in deviations of the grades."""
_PRIOR_ROWS = 50


def fit_slopes(graded: Transcripts, deviation: float) -> list[float]:
    """Learn how far each gap carried over to the final grade. A worse standing never gives a better grade."""
    seen = graded.where(~np.isnan(graded.gaps[:, 0]))
    _, offering = np.unique(seen.course * len(seen.calendar.ids) + seen.term, return_inverse=True)
    final = (seen.value - shrunken_mean(offering, seen.value, 0, 0)[offering]) / deviation
    gaps = _scaled(seen, deviation)
    slopes = np.linalg.solve(gaps.T @ gaps + _PRIOR_ROWS * np.eye(2), gaps.T @ final + _PRIOR_ROWS * _EXPECTED)
    return [min(float(slopes[0]), -0.02), max(float(slopes[1]), 0.0)]


def above_class(cells: Transcripts, slopes: list[float], deviation: float) -> np.ndarray:
    """Return how far above its class each cell is expected to end, in deviations of the grades."""
    return (_scaled(cells, deviation) @ slopes).clip(-3, 3)


def _scaled(cells: Transcripts, deviation: float) -> np.ndarray:
    return np.nan_to_num(cells.gaps) / [1, deviation]
