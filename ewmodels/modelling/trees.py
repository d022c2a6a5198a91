"""Keeps scikit-learn's boosted trees as plain arrays, which need no pickle, and runs them through shap."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

_NODES = ("children_left", "children_right", "children_default", "features", "thresholds", "values")
_ARRAYS = (*_NODES, "node_sample_weight", "num_nodes", "base_offset")


@dataclass(frozen=True)
class Trees:
    arrays: Mapping[str, np.ndarray]
    """A row for each tree and a column for each node, under shap's names."""

    @classmethod
    def fit(cls, estimator: Any, inputs: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Self:
        import shap
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "openmp"):  # Its threads spin, and crawl when Spark holds the other cores.
            estimator.fit(inputs, target, sample_weight=weights)
        ensemble = shap.TreeExplainer(estimator).model
        return cls({name: np.ascontiguousarray(getattr(ensemble, name)) for name in _ARRAYS})

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the trees' sum for each row, which for a classifier is the log-odds."""
        return self._explainer.model.predict(inputs.astype(float), output="raw").reshape(len(inputs))

    def shapley_values(self, inputs: np.ndarray) -> np.ndarray:
        """Return how far each input moves each row's sum from that of the average training row."""
        return self._explainer.shap_values(inputs.astype(float), check_additivity=False).reshape(inputs.shape)

    def state(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{name}": array for name, array in self.arrays.items()}

    @classmethod
    def from_state(cls, tensors: Mapping[str, Any], prefix: str) -> Self:
        return cls({name: np.asarray(tensors[f"{prefix}.{name}"]) for name in _ARRAYS})

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays}

    @cached_property
    def _explainer(self) -> Any:
        import shap

        trees = [
            {name: self.arrays[name][tree, :size].copy() for name in (*_NODES, "node_sample_weight")}
            for tree, size in enumerate(self.arrays["num_nodes"])
        ]
        base = float(self.arrays["base_offset"].ravel()[0])
        return shap.TreeExplainer({"trees": trees, "base_offset": base, "input_dtype": np.float64})
