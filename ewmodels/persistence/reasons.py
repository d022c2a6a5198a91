"""Puts into words what moved a student's chance of leaving, from facts that differ from the typical student's."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ewmodels.persistence.inputs import Input, with_signals
from ewmodels.settings.grades import GradeSettings

LEAST_CONTRIBUTION = 0.05
"""In log-odds."""
REASONS = 3


def by_factor(contributions: pd.DataFrame, signals: Sequence[str]) -> pd.DataFrame:
    """Add up the inputs' Shapley values by factor. Those that all students share are left out."""
    return contributions.T.groupby({item.name: item.factor for item in with_signals(signals)}).sum().T


def reasons(
    inputs: pd.DataFrame,
    contributions: pd.DataFrame,
    flagged: np.ndarray,
    norms: Mapping[str, float],
    signals: Sequence[str],
    scale: GradeSettings,
) -> np.ndarray:
    """Return each row's reasons: what raised the chance most or, for an unflagged student under the usual, cut it."""
    factors = by_factor(contributions, signals)
    way = np.where(flagged | (factors.sum(axis="columns") >= 0), 1, -1)
    said = pd.DataFrame(None, inputs.index, factors.columns, dtype=object)
    # The plainest input comes first, so it is written last.
    for item in reversed([item for item in with_signals(signals) if item.sentence and item.name in norms]):
        gap = inputs[item.name].to_numpy() - norms[item.name]
        excess = {"higher": gap * way, "lower": -gap * way, "either": np.abs(gap)}[item.riskier]
        shows = (excess >= item.step) & (contributions[item.name].to_numpy() * way > 0)
        typical = f" (typical student: {_amount(norms[item.name], item, scale)})"
        said.loc[shows, item.factor] = [
            item.sentence.format(_amount(value, item, scale)) + typical for value in inputs[item.name][shows]
        ]
    if "registered" in norms and "share_registered" in norms:
        share = inputs["share_registered"]
        for registered, direction, words in ((0, 1, "not yet registered"), (1, -1, "registered")):
            shows = (inputs["registered"] == registered) & (way == direction) & share.between(0.01, 0.99)
            said.loc[shows, "registration"] = [f"{words} for next term ({x:.0%} of students are)" for x in share[shows]]

    push = np.where(said.notna(), factors.to_numpy() * way[:, None], 0)
    order = np.argsort(-push.round(6), axis=1, kind="stable")[:, :REASONS]
    kept = said.where(push >= LEAST_CONTRIBUTION).to_numpy(object, na_value=None)
    found = np.full((len(inputs), REASONS), None)
    found[:, : order.shape[1]] = np.take_along_axis(kept, order, axis=1)
    return found


def _amount(value: float, item: Input, scale: GradeSettings) -> str:
    if item.unit == "grade":
        return f"{scale.worst + scale.span * value:.{1 if abs(scale.span) <= 30 else 0}f}"
    return f"{value:.0%}" if item.unit == "share" else f"{round(value, 2 if item.step < 1 else 0):g}"
