"""Computes exact Shapley values from a model's output for every coalition of a few players."""

from math import factorial

import numpy as np


def shapley_values(outputs: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """Divide each row's output for all players, less its output for none, among the players.

    `outputs` is rows by coalitions. `coalitions` is coalitions by players, with 1 where the player takes part.
    """
    players = coalitions.shape[1]
    weight = np.array([factorial(k) * factorial(players - 1 - k) / factorial(players) for k in range(players)] + [0])
    size = coalitions.sum(1, keepdims=True).astype(int)
    return outputs.astype(np.float64) @ np.where(coalitions > 0, weight[size - 1], -weight[size])
