"""Computes exact Shapley values over the factors, from the risk of every mix of a student and the typical classmate."""

from typing import Protocol

import numpy as np
import pandas as pd

from ewmodels.modelling.shapley import shapley_values
from ewmodels.risk.inputs import FACTORS, SEQUENCE_FACTOR, signal_inputs
from ewmodels.risk.rows import RiskRows

# The sequence's factor is the highest bit, so the first half of the coalitions has the classmate's sequence.
_BITS = [*(factor for factor in FACTORS if factor != SEQUENCE_FACTOR), SEQUENCE_FACTOR]
COALITIONS = np.array(
    [[n >> _BITS.index(factor) & 1 for factor in FACTORS] for n in range(2 ** len(FACTORS))], np.float32
)
"""Which factors are the student's own in each mix: none in the first, all in the last."""
OUTPUTS = ("risk", "base_risk", *(f"contribution_{factor}" for factor in FACTORS))
ROWS_AT_ONCE = 4096


class Scorer(Protocol):
    def coalition_risks(self, own: RiskRows, typical: RiskRows, classes: np.ndarray) -> np.ndarray:
        """Return the risk of each mix, as rows by `COALITIONS`.

        Row n's typical classmate is row `classes[n]` of `typical`.
        """

    def risk_with(self, own: RiskRows, names: list[str], others: RiskRows) -> np.ndarray | None:
        """Return the risk with the named inputs taken from `others`, or None if the scorer uses none of them."""

    def scorable(self, rows: RiskRows) -> np.ndarray: ...


def membership(names: list[str], rows: RiskRows) -> np.ndarray:
    """Return a matrix of inputs by factors, with 1 where the input belongs to the factor."""
    return np.array([[rows.describe(name).factor == factor for factor in FACTORS] for name in names], np.float32)


def explain(scorer: Scorer, own: RiskRows, typical: RiskRows, classes: np.ndarray) -> pd.DataFrame:
    """Score and explain each row, and return its `OUTPUTS` and `scorable`.

    Signal N adds `effect_N`: how much lower the risk would be with the typical classmate's value of that signal.
    """
    values = np.empty((len(own), len(OUTPUTS)))
    for start in range(0, len(own), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        present, index = np.unique(classes[part], return_inverse=True)
        risks = scorer.coalition_risks(own[part], typical[present], index)
        values[part] = np.column_stack([risks[:, -1], risks[:, 0], shapley_values(risks, COALITIONS)])
    scorable = scorer.scorable(own)
    values[~scorable] = np.nan
    found = pd.DataFrame(values, columns=list(OUTPUTS)).assign(scorable=scorable)
    for n, signal in enumerate(own.signals):
        without = scorer.risk_with(own, signal_inputs([signal]), typical[classes])
        found[f"effect_{n}"] = np.nan if without is None else found["risk"] - without
    return found
