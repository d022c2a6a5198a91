"""Blends the network with a boosted tree and with the plain effects, by their errors on a held-out term."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np
import torch

from ewmodels.grades.a2gp.inputs import Inputs
from ewmodels.grades.a2gp.network import describe, effects
from ewmodels.grades.a2gp.replays import Examples
from ewmodels.modelling.trees import Trees

MEMBERS = ("the network", "the tree", "the effects")
_ALONE = [1.0, 0.0, 0.0]
_MIXES = [np.array(mix) / 10 for mix in product(range(10, -1, -1), repeat=3) if sum(mix) == 10]
_FEWEST_ROWS, _MOST_ROWS = 300, 60_000
_LEAST_GAIN = 0.002
"""The share of the network's error that a mix must remove. Less is chance, and not worth the tree's time."""


@dataclass(frozen=True)
class Blend:
    """The weights of `MEMBERS` in the grade and in the log-odds of failing, and the trees that have any."""

    weights: dict[str, list[float]] = field(default_factory=lambda: {"grade": _ALONE, "failing": _ALONE})
    trees: dict[str, Trees] = field(default_factory=dict)

    @classmethod
    def choose(cls, learned: Examples, held_out: Examples, grade: np.ndarray, failing: np.ndarray) -> Self:
        """Choose the weights. `grade` and `failing` are the network's forecasts for the held-out rows."""
        value, failed = held_out.value.numpy(), held_out.failed.numpy()
        if (~np.isnan(value)).sum() < _FEWEST_ROWS:
            return cls()
        trees = {name: tree for name in ("grade", "failing") if (tree := fit_tree(name, learned))}
        errors: dict[str, tuple[np.ndarray, Callable[[np.ndarray], Any]]] = {
            "grade": (grade, lambda forecast: np.nanmean(np.abs(forecast.clip(0, 1) - value))),
            "failing": (failing, lambda logit: np.mean(np.logaddexp(0, logit) - failed * logit)),
        }
        weights = {}
        for name, (network, error) in errors.items():
            members = _members(name, network, held_out.inputs, trees.get(name))
            best = min((mix for mix in _MIXES if name in trees or not mix[1]), key=lambda mix: error(members @ mix))
            weights[name] = best.tolist() if error(members @ best) < (1 - _LEAST_GAIN) * error(network) else _ALONE
        return cls(weights, {name: tree for name, tree in trees.items() if weights[name][1]})

    def refitted(self, examples: Examples) -> Self:
        return type(self)(self.weights, {name: fit_tree(name, examples) or tree for name, tree in self.trees.items()})

    def __call__(self, name: str, network: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Blend the network's `grade` or `failing`."""
        if self.weights[name] == _ALONE or not len(network):
            return network
        return _members(name, network, inputs, self.trees.get(name)) @ self.weights[name]

    def __str__(self) -> str:
        def mix(name: str) -> str:
            return ", ".join(
                f"{share:.0%} {who}" for who, share in zip(MEMBERS, self.weights[name], strict=True) if share
            )

        return f"The grade is {mix('grade')}. The chance of failing is {mix('failing')}."

    def state(self) -> tuple[dict[str, list[float]], dict[str, torch.Tensor]]:
        arrays = {key: array for name, tree in self.trees.items() for key, array in tree.state(f"tree.{name}").items()}
        return self.weights, {key: torch.tensor(array) for key, array in arrays.items()}

    @classmethod
    def from_state(cls, weights: dict[str, list[float]] | None, tensors: Mapping[str, torch.Tensor]) -> Self:
        if not weights:
            return cls()
        return cls(
            weights, {name: Trees.from_state(tensors, f"tree.{name}") for name, mix in weights.items() if mix[1]}
        )


def fit_tree(name: str, examples: Examples) -> Trees | None:
    """Fit a tree to the error of the effects' `grade`, or to `failing`. Return None if too few pass or fail."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    examples = examples.sample(_MOST_ROWS)
    columns, anchor = tabulate(examples.inputs)
    value, failed = examples.value.numpy(), examples.failed.numpy() > 0
    options = {"max_depth": 5, "min_samples_leaf": 40, "max_iter": 150, "learning_rate": 0.03, "max_features": 0.2}
    options |= {"early_stopping": False, "random_state": 0}
    if name == "grade":
        graded, estimator = ~np.isnan(value), HistGradientBoostingRegressor(loss="absolute_error", **options)
        return Trees.fit(estimator, columns[graded], (value - anchor)[graded])
    enough = min(failed.sum(), (~failed).sum()) >= 2
    return Trees.fit(HistGradientBoostingClassifier(**options), columns, failed) if enough else None


@torch.no_grad()
def tabulate(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs as one flat row each, and the forecast of the course and student effects alone."""
    anchor = inputs.scale[:, 0] + inputs.scale[:, 1] * effects(inputs)
    counts = torch.stack([anchor, inputs.total("graded")], dim=1)
    columns = [describe(inputs.sums.sum(1)), describe(inputs.sums[:, -1]), inputs.context, inputs.nodes[:, 0], counts]
    # Rounding keeps the last bits, which vary with the batch, from sending a row down another branch.
    return torch.cat(columns, dim=1).double().numpy().round(4), anchor.double().numpy()


def _members(name: str, network: np.ndarray, inputs: Inputs, tree: Trees | None) -> np.ndarray:
    columns, anchor = tabulate(inputs)
    by_tree = tree(columns) if tree else np.zeros(len(network))
    if name == "grade":
        return np.column_stack([network, anchor + by_tree, anchor])
    _, deviation, pass_mark = inputs.scale.numpy().T
    return np.column_stack([network, by_tree, 2.2 * (pass_mark - anchor) / deviation])
