"""Estimates each course's fail rate from labelled rows, where no earlier term can tell it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.modelling.calibration import logit

SITE_WEIGHT = 30
"""How many results the whole site's rate counts as, beside a course's own."""
LEAST_RATE = 0.005


@dataclass(frozen=True)
class CourseRates:
    results: pd.Series
    """The share of their rows in which each student failed, by course and student."""

    @classmethod
    def of(cls, courses: np.ndarray, students: np.ndarray, failed: np.ndarray) -> Self:
        return cls(pd.Series(failed).groupby([courses, students]).mean())

    def rates(self, courses: np.ndarray, students: np.ndarray) -> np.ndarray:
        """Return for each row the fail rate of the course's other students, drawn towards the site's."""
        own = self.results.reindex(pd.MultiIndex.from_arrays([courses, students])).to_numpy()
        total, count = self.results.groupby(level=0).agg(["sum", "size"]).reindex(courses, fill_value=0).to_numpy().T
        return (total - np.nan_to_num(own) + SITE_WEIGHT * self.results.mean()) / (count - ~np.isnan(own) + SITE_WEIGHT)

    def difficulties(self, courses: np.ndarray, students: np.ndarray) -> np.ndarray:
        """Return those rates as `course_difficulty`, which is unknown for a course with no results."""
        rates = np.append(self.rates(courses, students), self.results.mean())
        logits = logit(rates.clip(LEAST_RATE, 1 - LEAST_RATE))
        known = np.isin(courses, self.results.index.get_level_values(0))
        return np.where(known, logits[:-1] - logits[-1], np.nan).astype(np.float32)
