"""Estimates what a place on a list, and being reached, did to the chance of failing.

Advisers choose whom to call and students choose whether to answer, so the contacted are never compared with the rest.
Students who only just got a place are compared with those who only just missed one, in the same draw.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

FEWEST_A_SIDE = 50
"""The fewest different students with a place, and without one, from which anything is estimated."""
_CRITICAL = NormalDist().inv_cdf(0.975) ** 2


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Effects:
    by_lottery: bool
    listed: int
    """The number of different students who got a place. One who waited and got a place later counts on both sides."""
    unlisted: int
    place_on_failing: Estimate | None = None
    """The effect of getting a place that week instead of waiting. It is None if there are too few students."""
    place_on_reaching: Estimate | None = None
    """Its effect on ever being reached, which is small if those who wait are soon listed too."""
    contact_on_failing: Estimate | None = None
    """The effect of being reached. It is None as well if a place changed too little about who was reached."""


def estimate_effects(draws: pd.DataFrame) -> Effects:
    """Estimate from rows of `worklist_draws` that have a `draw`, `failed` and `reached`. Lotteries are preferred."""
    by_lottery = _from_draws(draws[draws["chance"].notna()], True)
    if by_lottery.place_on_failing or (by_lottery.listed and draws["chance"].notna().all()):
        return by_lottery
    return _from_draws(draws[draws["chance"].isna()], False)


def _from_draws(draws: pd.DataFrame, by_lottery: bool) -> Effects:
    draws = draws[draws.groupby("draw")["listed"].transform("nunique") > 1]
    sides = [draws.loc[draws["listed"] == side, "student_id"].nunique() for side in (True, False)]
    if min(sides) < FEWEST_A_SIDE:
        return Effects(by_lottery, sides[0], sides[1])

    # Each draw has its own level. Within it, the outcome may follow the priority and the risk in a straight line.
    values = draws[["listed", "failed", "reached", "priority", "risk"]].astype(float)
    values = (values - values.groupby(draws["draw"]).transform("mean")).fillna(0).to_numpy()
    measured, controls = values[:, :3], values[:, 3:]
    residuals = measured - controls @ np.linalg.lstsq(controls, measured)[0]
    place, outcomes = residuals[:, 0], residuals[:, 1:]
    if place @ place < 1:
        return Effects(by_lottery, sides[0], sides[1])
    slopes = place @ outcomes / (place @ place)

    # A student can be in several draws, so errors are summed by student.
    errors = place[:, None] * (outcomes - np.outer(place, slopes)) / (place @ place)
    sums = pd.DataFrame(errors).groupby(draws["student_id"].to_numpy()).sum().to_numpy()
    covariance = sums.T @ sums * len(draws) / max(len(draws) - draws["draw"].nunique() - 3, 1)
    margins = np.sqrt(_CRITICAL * covariance.diagonal())
    on_failing, on_reaching = (Estimate(*map(float, (x, x - m, x + m))) for x, m in zip(slopes, margins, strict=True))
    return Effects(by_lottery, sides[0], sides[1], on_failing, on_reaching, _ratio(slopes, covariance))


def _ratio(slopes: np.ndarray, covariance: np.ndarray) -> Estimate | None:
    """Return the first slope over the second with Fieller's interval, which stays valid when the second is small.

    The interval holds each x for which the first slope, less x times the second, is within chance of zero.
    """
    (c, b), (_, a) = np.outer(slopes, slopes) - _CRITICAL * covariance
    if a <= 0 or slopes[1] <= 0:
        return None
    root = math.sqrt(max(b * b - a * c, 0))
    found = Estimate(*map(float, (slopes[0] / slopes[1], (b - root) / a, (b + root) / a)))
    # A chance cannot change by more than 1, so an interval that reaches further says nothing.
    return found if found.low > -1 and found.high < 1 else None
