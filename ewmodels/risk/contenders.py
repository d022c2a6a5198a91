"""Wraps CR-NODE and its baselines, so that each gives a forecast in the form that the backtest harness measures."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from pyspark.sql import DataFrame

from ewmodels.modelling import calibration
from ewmodels.progress import log
from ewmodels.risk import rule
from ewmodels.risk.course_rates import CourseRates
from ewmodels.risk.crnode import training
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.crnode.scaling import IDENTITY, Scaling
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.inputs import LEVELS
from ewmodels.risk.rows import RiskRows
from ewmodels.risk.starter import shipped
from ewmodels.risk.starter.level import Level, offsets
from ewmodels.settings.risk import RiskSettings

CR_NODE, STARTER = "CR-NODE", "Starter"
type Contender = Callable[[LabelledExamples, LabelledExamples], pd.DataFrame]


def usable_starter(calendar: DataFrame, terms: Collection[str]) -> RiskModel | None:
    """Return the starter, unless it has learned a term of this site that is not among these."""
    stored = shipped.starter()
    return RiskModel.load(stored.config or {}, stored.weights) if shipped.may_join(calendar, terms) else None


def fit_crnode(
    examples: LabelledExamples,
    settings: RiskSettings,
    starter: RiskModel | None = None,
    names: tuple[str, ...] | None = None,
) -> RiskModel:
    """Fit CR-NODE, from the starter's weights if the settings allow. The paper's inputs are fitted as published."""
    start = starter if settings.starter and settings.inputs != "paper" else None
    failed, students = examples.column("failed"), examples.column("student")
    design = training.Design(settings.inputs, start, names)
    return training.train(examples.rows, failed, students, design, settings.seed, _indented)


def with_rates_of(past: LabelledExamples, test: LabelledExamples) -> LabelledExamples:
    """Give the test rows that have no earlier grades the fail rates of `past`, as the nights after it will have."""
    known = CourseRates.of(past.rows.column(IDENTITY), past.column("student"), past.column("failed"))
    rows, wanted = test.rows, (test.rows.column(IDENTITY), test.column("student"))
    for name, values in zip(LEVELS, (known.rates(*wanted), known.difficulties(*wanted)), strict=True):
        rows = rows.with_column(name, np.where(np.isnan(rows.column(name)), values, rows.column(name)))
    return replace(test, rows=rows)


def forecast_by_starter(starter: RiskModel, test: LabelledExamples) -> pd.DataFrame:
    """Forecast with the level that each night would have."""
    logits, risk, high = starter.logits(test.rows)[1], np.empty(len(test.rows)), np.empty(len(test.rows))
    rates = test.rows.column("expected_fail_rate")
    for rows in test.about.groupby("as_of").indices.values():
        level = Level.fit(logits[rows], rates[rows])
        risk[rows], high[rows] = calibration.sigmoid(logits[rows] + offsets(rates[rows], level.shift)), level.high
    return _forecast(risk, high)


def forecast_by_model(model: RiskModel, test: LabelledExamples) -> pd.DataFrame:
    return _forecast(model.risk(test.rows), model.thresholds["high"])


def forecast_by_rule(test: LabelledExamples) -> pd.DataFrame:
    return _forecast(rule.Rule().risk(test.rows, test.typical, test.column("classmate")), rule.THRESHOLDS["high"])


@dataclass
class RiskContenders:
    settings: RiskSettings
    starter: RiskModel | None
    model: RiskModel | None = None
    """CR-NODE, once it has been fitted."""

    def all(self) -> dict[str, Contender]:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.linear_model import LogisticRegression

        tree = HistGradientBoostingClassifier(
            learning_rate=0.04, max_iter=200, max_leaf_nodes=15, min_samples_leaf=50, max_features=0.3,
            early_stopping=False, random_state=self.settings.seed,
        )  # fmt: skip
        starter = self.starter
        return {
            CR_NODE: self._crnode,
            **({STARTER: lambda _, test: forecast_by_starter(starter, test)} if starter else {}),
            "Boosted tree": partial(self._baseline, tree),
            "Logistic regression": partial(self._baseline, LogisticRegression(alpha=10, max_iter=500)),
            "Plain rule": lambda _, test: forecast_by_rule(test),
        }

    def _crnode(self, train: LabelledExamples, test: LabelledExamples) -> pd.DataFrame:
        self.model = fit_crnode(train, self.settings, self.starter)
        return forecast_by_model(self.model, test)

    def _baseline(self, estimator: Any, train: LabelledExamples, test: LabelledExamples) -> pd.DataFrame:
        """Fit a baseline estimator, and forecast the test rows with it.

        It uses CR-NODE's inputs, fit rows and validation rows, and is calibrated and thresholded in the same way.
        """
        validating = training.held_out(train.column("student"), training.VALIDATION_SHARE, self.settings.seed)
        fit, validation = train.where(~validating), train.where(validating)
        scaling = Scaling.fit(fit.rows, self.settings.inputs)
        estimator.fit(_flat(fit.rows, scaling), fit.column("failed"))
        logits = estimator.decision_function(_flat(validation.rows, scaling))
        slope, intercept = calibration.platt(logits, validation.column("failed"), validation.about["student"].nunique())
        threshold = calibration.thresholds(calibration.sigmoid(slope * logits + intercept))["high"]
        logits = estimator.decision_function(_flat(test.rows, scaling))
        return _forecast(calibration.sigmoid(slope * logits + intercept), threshold)


def _flat(rows: RiskRows, scaling: Scaling) -> np.ndarray:
    """Return the static inputs, and the sequence's mean. An ordered sequence adds its last step."""
    values, mask = scaling.sequence(rows)
    if scaling.ordered:
        summary = torch.cat([values.mean(1), values[:, -1]], 1) * mask
    else:
        summary = (mask[:, None, :] @ values)[:, 0] / mask.sum(1, keepdim=True).clamp(min=1)
    return np.hstack([scaling.static(rows).numpy(), summary.numpy()])


def _forecast(risk: np.ndarray, threshold: float | np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"probability": risk.astype(float), "flagged": risk >= threshold})


def _indented(line: str) -> None:
    log.info(f"{'':10}{line}")
