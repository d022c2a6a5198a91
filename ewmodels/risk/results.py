"""Measures a risk backtest: week by week, in depth on one day, and for each audited group."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
import shap

from ewmodels.academic.tables import MOST_GROUPS
from ewmodels.modelling.fairness import fairness
from ewmodels.modelling.harness import Backtest
from ewmodels.risk.contributions import explain
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.shap_values import MEASURES, explanation

FOCUS_DAY = 28
DRAWS = 200


@dataclass(frozen=True)
class RiskResults:
    term_id: str
    learned_from: list[str]
    overlapping: list[str]
    """Training terms whose outcomes were not all known when the test term began."""
    model: RiskModel
    weekly: pd.DataFrame
    day: int
    on_day: Backtest
    """The backtest on `day` alone.

    It has one row an enrolment, so its rows are as near independent as McNemar's test assumes.
    """
    compared: pd.DataFrame
    fairness: pd.DataFrame
    contributions: shap.Explanation

    @classmethod
    def measure(
        cls,
        tested: Backtest,
        test: LabelledExamples,
        audit: pd.DataFrame,
        model: RiskModel,
        terms: list[str],
        overlapping: list[str],
    ) -> Self:
        """Measure a finished backtest. `audit` has a row for each student id and a column for each attribute."""
        days = test.about["day"]
        day = int(days[(days - FOCUS_DAY).abs().idxmin()])
        on_day, rows = tested.where(days == day), test.where(days == day)
        explained = explain(model, rows.rows, rows.typical, rows.column("classmate"))
        measures = {name: rows.rows.column(name) for name in MEASURES}
        return cls(
            test.about["term_id"].iloc[0],
            terms,
            overlapping,
            model,
            tested.metrics("day", DRAWS),
            day,
            on_day,
            on_day.compare(DRAWS),
            fairness(on_day.only(on_day.champion), audit, MOST_GROUPS),
            explanation(explained.assign(**measures)),
        )

    @property
    def overall(self) -> pd.DataFrame:
        return self.weekly[self.weekly["group_value"] == str(self.day)]

    def long_rows(self) -> pd.DataFrame:
        return pd.concat([part for part in (self.weekly, self.compared, self.fairness) if len(part)])
