"""Holds the examples that models learn from: enrolments as of past dates, with how they ended."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.risk.rows import RiskRows

FEWEST_TO_LEARN_FROM = 8


@dataclass(frozen=True)
class LabelledExamples:
    about: pd.DataFrame
    """The facts about each row.

    The columns are `student`, `enrollment`, `course_id`, `term_id`, `as_of`, `day`, `failed`, `known_on` and
    `classmate`.
    """
    rows: RiskRows
    typical: RiskRows
    """Each class's typical classmate, by `classmate`."""

    def where(self, keep: pd.Series | np.ndarray) -> Self:
        keep = np.asarray(keep)
        return type(self)(self.about[keep].reset_index(drop=True), self.rows[keep], self.typical)

    def column(self, name: str) -> np.ndarray:
        return self.about[name].to_numpy(copy=True)

    @property
    def enough_to_learn_from(self) -> bool:
        """Whether enough enrolments passed, and enough failed, to learn from."""
        outcomes = self.about.drop_duplicates("enrollment")["failed"]
        return min(outcomes.sum(), (~outcomes).sum()) >= FEWEST_TO_LEARN_FROM
