"""Sets the starter's level for one night. Its order of students travels between sites, but its base rate does not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ewmodels.modelling.calibration import logit, shift_to, sigmoid, thresholds
from ewmodels.risk.course_rates import LEAST_RATE

NOMINAL_RATE = 0.2
"""The mean risk where no past grades tell the real one."""
MOST_FLAGGED = 0.1
"""The largest share of the enrolments that is flagged there."""


def offsets(expected_rates: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
    """Return what is added to the starter's logit for rows with this `expected_fail_rate`."""
    return (logit(_rates(expected_rates)) + shift).astype(np.float32)


@dataclass(frozen=True)
class Level:
    shift: float
    """What makes the night's mean risk equal to its mean expected rate."""
    medium: float
    high: float

    @classmethod
    def fit(cls, logits: np.ndarray, expected_rates: np.ndarray) -> Self:
        """Find the level from the starter's logits for one night's rows. It needs no outcome."""
        unshifted = logits.astype(np.float64) + offsets(expected_rates, 0)
        shift = shift_to(_rates(expected_rates).mean(), unshifted)
        risks = sigmoid(unshifted + shift)
        # Each threshold is some student's own risk, which scoring computes again with fewer digits.
        return cls(shift, **{band: risk - 1e-5 for band, risk in thresholds(risks).items()})


def _rates(expected_rates: np.ndarray) -> np.ndarray:
    return np.nan_to_num(expected_rates.astype(np.float64), nan=NOMINAL_RATE).clip(LEAST_RATE, 1 - LEAST_RATE)
