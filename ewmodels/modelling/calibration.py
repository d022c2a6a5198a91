"""Turns logits into probabilities, and probabilities into bands, on validation rows."""

import numpy as np

PRIOR_DEVIATION = 0.2
"""How far slope and intercept are expected to lie from 1 and 0. It keeps a small validation set from doing harm."""
MEDIUM_RECALL = 0.85


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-40, 40)))


def logit(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances))


def platt(
    logits: np.ndarray, failed: np.ndarray, students: int, intercept: float = 0, deviation: float = PRIOR_DEVIATION
) -> tuple[float, float]:
    """Fit the slope and intercept of Platt scaling, which are expected within `deviation` of 1 and `intercept`.

    A student's weekly rows share one outcome, so together they weigh as one.
    """
    design = np.stack([logits, np.ones_like(logits)], 1).astype(np.float64)
    weight, precision, prior = students / len(logits), deviation**-2, np.array([1.0, intercept])
    fitted = prior.copy()
    for _ in range(25):
        risk = sigmoid(design @ fitted)
        gradient = weight * design.T @ (risk - failed) + precision * (fitted - prior)
        curvature = weight * (design.T * risk * (1 - risk)) @ design + precision * np.eye(2)
        fitted -= np.linalg.solve(curvature, gradient).clip(-0.5, 0.5)
    return max(float(fitted[0]), 0.05), float(fitted[1])


def shift_to(rate: float, logits: np.ndarray) -> float:
    """Return what must be added to the logits for their mean probability to be `rate`."""
    shift = 0.0
    for _ in range(30):
        risks = sigmoid(logits.astype(np.float64) + shift)
        shift -= float(np.clip((risks.mean() - rate) / (risks * (1 - risks)).mean(), -1, 1))
    return shift


def thresholds(risks: np.ndarray) -> dict[str, float]:
    """Choose the bands' thresholds: `high` has the best macro F1, and `medium` and above hold 85% of failures.

    Both count the failures that the calibrated risks expect, which are far steadier than a small set's real ones.
    """
    risks = np.sort(risks.astype(np.float64))[::-1]
    flagged, caught, failures = np.arange(1, len(risks) + 1), risks.cumsum(), risks.sum()
    cleared, passes = len(risks) - flagged, len(risks) - failures
    macro_f1 = caught / (flagged + failures) + (cleared - (failures - caught)) / (cleared + passes + 1e-9)
    high = float(risks[macro_f1.argmax()])
    return {"medium": min(float(risks[np.argmax(caught >= MEDIUM_RECALL * failures)]), 0.75 * high), "high": high}
