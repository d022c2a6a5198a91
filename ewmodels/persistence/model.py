"""Fits and runs the persistence model: boosted trees over a student's inputs. It knows nothing of Spark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.numpy

from ewmodels.modelling.calibration import sigmoid, thresholds
from ewmodels.modelling.trees import Trees
from ewmodels.persistence.inputs import FROM_COURSES, INPUTS, NAMES

YEARLY_DECAY = 0.85
_COURSE_PRIOR, _FOLDS = 50, 5
_TREES = {"max_depth": 6, "max_iter": 250, "learning_rate": 0.02, "min_samples_leaf": 40, "max_features": 0.25}
_FEW_ROWS, _SMALL_TREES = 10_000, {"max_depth": 3, "max_iter": 120, "max_features": 0.12}
_WAYS = {item.name: {"higher": 1, "lower": -1}.get(item.riskier, 0) for item in INPUTS if item.factor != "load"}
"""With few rows, the trees are told which way each input points, so that they do not learn the opposite by chance."""


@dataclass(frozen=True)
class PersistenceModel:
    trees: Trees
    names: list[str]
    """The inputs that it uses. One that never varied in training is left out."""
    norms: dict[str, float]
    """The median of each."""
    rate: float
    course_rates: dict[str, float]
    """The share of each course's students who then left, drawn towards `rate`."""
    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    @classmethod
    def fit(cls, rows: pd.DataFrame, signals: Sequence[str], seed: int, only: Sequence[str] | None = None) -> Self:
        """Fit to labelled rows, of which recent ones count for more. `only` limits the inputs."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        rate, fold = float(rows["failed"].mean()), pd.factorize(rows["student"], sort=True)[0] % _FOLDS
        inputs = _inputs(rows, signals, rate, {})
        # A row's course rate must not hold its own outcome, so it comes from the other students.
        for n in np.unique(fold):
            inputs.loc[fold == n, FROM_COURSES] = _mean_rate(
                rows[fold == n], rate, _course_rates(rows[fold != n], rate)
            )
        names = [name for name in only or inputs if inputs[name].nunique() > 1] or [FROM_COURSES]
        days = np.array([night.toordinal() for night in rows["as_of"]])
        options: dict[str, Any] = _TREES
        if len(rows) < _FEW_ROWS:
            options = _TREES | _SMALL_TREES | {"monotonic_cst": [_WAYS.get(name, 0) for name in names]}
        estimator = HistGradientBoostingClassifier(
            **options, l2_regularization=10, early_stopping=False, random_state=seed
        )
        weights = YEARLY_DECAY ** ((days.max() - days) / 365)
        trees = Trees.fit(estimator, inputs[names].to_numpy(), rows["failed"].to_numpy(), weights)
        return cls(trees, names, inputs[names].median().to_dict(), rate, _course_rates(rows, rate))

    def calibrated(self, slope: float, intercept: float, logits: np.ndarray) -> Self:
        """Take on a correction of the log-odds, and set the threshold from these uncorrected ones."""
        threshold = thresholds(sigmoid(slope * logits + intercept))["high"]
        return replace(self, slope=slope, intercept=intercept, threshold=threshold)

    def inputs(self, rows: pd.DataFrame, signals: Sequence[str]) -> pd.DataFrame:
        """Return the inputs that it uses. A signal that the site no longer lists is unknown."""
        return _inputs(rows, signals, self.rate, self.course_rates).reindex(columns=self.names)

    def logits(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.trees(inputs.to_numpy(float))

    def forecast(self, inputs: pd.DataFrame) -> pd.DataFrame:
        chance = sigmoid(self.slope * self.logits(inputs) + self.intercept)
        return pd.DataFrame({"probability": chance, "flagged": chance >= self.threshold})

    def contributions(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Return each input's Shapley value, in log-odds."""
        return pd.DataFrame(self.slope * self.trees.shapley_values(inputs.to_numpy(float)), inputs.index, self.names)

    def dump(self) -> tuple[dict[str, Any], bytes]:
        config = {name: value for name, value in vars(self).items() if name != "trees"}
        return config, safetensors.numpy.save(self.trees.state("trees"))

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes) -> Self:
        facts = {name: value for name, value in config.items() if name != "scale"}
        return cls(Trees.from_state(safetensors.numpy.load(weights), "trees"), **facts)


def _inputs(rows: pd.DataFrame, signals: Sequence[str], rate: float, course_rates: dict[str, float]) -> pd.DataFrame:
    named = {f"signal_{n}": f"signal:{name}" for n, name in enumerate(signals)}
    inputs = rows.assign(**{FROM_COURSES: _mean_rate(rows, rate, course_rates)}).rename(columns=named)
    return inputs[[*NAMES, *named.values()]].astype(float)


def _course_rates(rows: pd.DataFrame, rate: float) -> dict[str, float]:
    taken = rows.drop_duplicates(["student", "own_term"])[["course_codes", "failed"]].explode("course_codes")
    counts = taken.groupby("course_codes")["failed"].agg(["sum", "size"])
    return ((counts["sum"] + _COURSE_PRIOR * rate) / (counts["size"] + _COURSE_PRIOR)).round(5).to_dict()


def _mean_rate(rows: pd.DataFrame, rate: float, course_rates: dict[str, float]) -> pd.Series:
    rates = rows["course_codes"].explode().map(course_rates).astype(float).fillna(rate)
    return rates.groupby(level=0).mean().round(5).reindex(rows.index)
