"""Defines the plain rule of `risk.starter = false`: missed work, silence and low scores, each beside the class.

Its weights are set by judgement, so its risk orders students but is not a calibrated probability.
"""

import numpy as np

from ewmodels.modelling.calibration import sigmoid
from ewmodels.risk.contributions import COALITIONS, membership
from ewmodels.risk.rows import RiskRows

BASE_LOGIT = -1.4
# Each input's weight on the logit, and how far below and above the typical classmate it is counted.
TERMS = {"missing_share": (2.5, -1, 1), "days_silent": (0.14, -3, 21), "current_score": (-0.04, -50, 25)}
THRESHOLDS = {"medium": 0.27, "high": 0.39}
SILENT_DAYS = 7
"""How many more days without activity than the typical classmate reach `high` by themselves."""


class Rule:
    def risk(self, own: RiskRows, typical: RiskRows, classes: np.ndarray) -> np.ndarray:
        return _risks(own, typical, classes, COALITIONS[-1:])[:, 0]

    def coalition_risks(self, own: RiskRows, typical: RiskRows, classes: np.ndarray) -> np.ndarray:
        return _risks(own, typical, classes, COALITIONS)

    def risk_with(self, own: RiskRows, names: list[str], others: RiskRows) -> None:
        """Return nothing, since the rule uses no signal."""

    def scorable(self, rows: RiskRows) -> np.ndarray:
        return np.ones(len(rows), bool)


def _risks(own: RiskRows, typical: RiskRows, classes: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    terms = [
        weight * np.nan_to_num(own.column(name) - typical.column(name)[classes]).clip(least, most)
        for name, (weight, least, most) in TERMS.items()
    ]
    return sigmoid(BASE_LOGIT + np.stack(terms, 1) @ membership(list(TERMS), own) @ coalitions.T)
