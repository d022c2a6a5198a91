"""Judges a risk candidate against the starter or the rule, and against the live model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.modelling.gate import Gate
from ewmodels.modelling.harness import FEWEST_OF_A_CLASS, FEWEST_ROWS, Backtest
from ewmodels.modelling.metrics import ranking

NOISE = 0.003
"""About how much two seeds' AUCs differ. A candidate this close to another model ranks no worse."""
DRAWS = 200


@dataclass(frozen=True)
class Scores:
    """Each contender's figures. Row 0 is of the test rows as they are, and each other row of a draw of students."""

    auc: pd.DataFrame
    brier: pd.DataFrame

    @classmethod
    def of(cls, tested: Backtest, draws: int) -> Self:
        """Measure the contenders.

        Advisers compare students on one night, so AUC is averaged over the days, unless no day has enough rows.
        """
        failed = tested.truth["failed"].to_numpy(bool)
        days = [rows for rows in tested.truth.groupby("day").indices.values() if _enough(failed[rows])]
        days = days or [np.arange(len(failed))] * _enough(failed)
        risks = {name: forecast["probability"].to_numpy() for name, forecast in tested.forecasts.items()}
        aucs, briers = [], []
        for weights in tested.weightings(draws):
            aucs.append(pd.DataFrame({name: _mean_auc(failed, risk, weights, days) for name, risk in risks.items()}))
            errors = {name: weights @ (risk - failed) ** 2 / weights.sum(1) for name, risk in risks.items()}
            briers.append(pd.DataFrame(errors))
        return cls(pd.concat(aucs, ignore_index=True), pd.concat(briers, ignore_index=True))


def judge(scores: Scores, tested_on: str, must_prove: bool) -> tuple[Gate, str]:
    """Return the gate and its verdict in words. `must_prove` asks for intervals that favour it over the starter.

    It is proven if it ranks students better, or if it ranks them as well and its probabilities are closer.
    """
    auc = scores.auc.iloc[0]
    fallback = "starter" if "starter" in auc else "rule"
    proven, evidence = None, ""
    if must_prove and auc.notna().all():
        lead = _interval(scores.auc["candidate"] - scores.auc["starter"])
        closer = _interval(scores.brier["starter"] - scores.brier["candidate"])
        proven = bool(lead[0] > 0 or (closer[0] > 0 and auc["candidate"] >= auc["starter"] - NOISE))
        evidence = (
            f" Its lead over the starter is {lead[0]:+.3f} to {lead[1]:+.3f} in AUC, and {closer[0]:+.3f} to "
            f"{closer[1]:+.3f} in Brier score (95% intervals)."
        )
    elif fallback == "starter":
        proven = bool(auc["candidate"] >= auc["starter"] - NOISE)
    gate = Gate(auc["candidate"], auc[fallback], auc.get("live"), NOISE, proven=proven)
    if not gate.decidable:
        return gate, f"Too few outcomes in {tested_on} to test the candidate."
    others = f"the {fallback} {gate.fallback:.3f}" + ("" if gate.live is None else f", the live model {gate.live:.3f}")
    verdict = "Passed" if gate.passed else "Failed"
    return gate, f"{verdict} the gate on {tested_on}: AUC {gate.candidate:.3f}; {others}.{evidence}"


def _enough(failed: np.ndarray) -> bool:
    return bool(len(failed) >= FEWEST_ROWS and min(failed.sum(), (~failed).sum()) >= FEWEST_OF_A_CLASS)


def _mean_auc(failed: np.ndarray, risk: np.ndarray, weights: np.ndarray, days: list[np.ndarray]) -> np.ndarray:
    """Return the AUC of each weighting, averaged over the days by their size."""
    if not days:
        return np.full(len(weights), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        aucs = [ranking(failed[rows], risk[rows], weights[:, rows], 1)["auc"] for rows in days]
    return np.average(aucs, 0, [len(rows) for rows in days])


def _interval(drawn: pd.Series) -> list[float]:
    return drawn[1:].quantile([0.025, 0.975]).tolist()
