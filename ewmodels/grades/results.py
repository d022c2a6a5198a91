"""Measures the forecasts of the grades backtest."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd

from ewmodels.modelling.harness import FEWEST_ROWS, Backtest

COURSE_METRICS = ("mae", "auc", "f1")
_COURSES_WITH_INTERVALS = 60


@dataclass(frozen=True)
class Trial:
    """The contenders' forecasts made on one date."""

    as_of: date
    learned_from: list[str]
    training_results: int
    backtest: Backtest
    curves: pd.DataFrame
    blend: str
    ablated: dict[str, pd.DataFrame]
    """The forecasts of parts of A2GP, for the same rows."""


@dataclass(frozen=True)
class GradeResults:
    term_id: str
    on_time: Trial
    early: Trial | None
    """The trial made while `hidden_term` was open; None if too few terms came before that to train on."""
    hidden_term: str
    overlapping: list[str]
    """Training terms that had not finished when the test term began."""
    returning: Backtest
    """The students who had an earlier grade: the rows that the model is for."""
    overall: pd.DataFrame
    by_history: pd.DataFrame
    by_course: pd.DataFrame
    """The returning students' metrics by course, largest course first."""
    compared: pd.DataFrame
    hidden: pd.DataFrame | None
    ablation: pd.DataFrame
    """The returning students' metrics for the network with and without its modules, and the differences."""

    @classmethod
    def measure(
        cls, term_id: str, on_time: Trial, early: Trial | None, hidden_term: str, overlapping: list[str]
    ) -> Self:
        everyone = on_time.backtest
        returning = everyone.where(everyone.truth["history"] == "earlier grades")
        course = returning.truth["course"]
        sizes = course.value_counts()
        sizes = sizes[sizes >= FEWEST_ROWS]
        largest = sizes.index[:_COURSES_WITH_INTERVALS]
        parts = [
            returning.where(course.isin(largest)).metrics("course"),
            returning.where(course.isin(sizes.index.difference(largest))).metrics("course", draws=0),
        ]
        by_course = pd.concat([part for part in parts if len(part)] or parts[:1])
        by_course = by_course[by_course["metric"].isin(COURSE_METRICS)]
        parts_alone = Backtest(everyone.truth, on_time.ablated).where(everyone.truth["history"] == "earlier grades")
        return cls(
            term_id,
            on_time,
            early,
            hidden_term,
            overlapping,
            returning,
            everyone.metrics(),
            everyone.metrics("history"),
            by_course.sort_values("row_count", ascending=False, kind="stable"),
            returning.compare(),
            early.backtest.metrics().assign(group_by="hidden_term", group_value=hidden_term) if early else None,
            pd.concat([parts_alone.metrics().assign(group_by="ablation"), parts_alone.compare()]),
        )

    def of_history(self, history: str) -> pd.DataFrame:
        return self.by_history[self.by_history["group_value"] == history]

    def long_rows(self) -> pd.DataFrame:
        parts = (self.overall, self.by_history, self.by_course, self.compared, self.hidden, self.ablation)
        return pd.concat([part for part in parts if part is not None and len(part)], ignore_index=True)
