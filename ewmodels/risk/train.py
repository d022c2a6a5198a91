"""Fits a CR-NODE candidate, and tests it on outcomes that it has not seen."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from ewmodels.modelling import registry
from ewmodels.modelling.gate import Gate
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.train import GateTest, Trained
from ewmodels.progress import step
from ewmodels.risk import drift
from ewmodels.risk.contenders import fit_crnode, forecast_by_model, forecast_by_rule
from ewmodels.risk.crnode import training
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.past_terms import choose_terms, finished_terms, training_examples
from ewmodels.runs.run import Run
from ewmodels.settings.risk import RiskSettings

GATE_SHARE = 0.25
NOISE = 0.003
"""About how much two seeds' AUCs differ. A candidate this close to the live model is no worse."""
REFERENCE_ROWS = 40_000


class RiskCandidate:
    """CR-NODE, fitted without the latest term. Where the terms are too few, a share of the students is held out."""

    def __init__(self, run: Run, as_of: date, terms: Sequence[str] | None) -> None:
        self._run, settings, data = run, run.settings.risk, RiskData(run)
        labels = data.labels(as_of)
        self._terms = choose_terms(finished_terms(data, labels), terms, as_of, settings)
        self._examples = examples = training_examples(data, labels, self._terms, settings)
        latest = examples.about["term_id"] == self._terms[-1]
        if examples.where(~latest).enough_to_learn_from and examples.where(latest).enough_to_learn_from:
            testing, self._tested_on = latest.to_numpy(), self._terms[-1]
        else:
            testing = training.held_out(examples.column("student"), GATE_SHARE, settings.seed + 1)
            self._tested_on = "held-out students"
        self._learned, self._test = examples.where(~testing), examples.where(testing)
        self._model = fit(self._learned, settings, f"a candidate without {self._tested_on}")
        self.test_terms = set(self._test.about["term_id"])

    def test(self, live_version: str | None) -> GateTest:
        forecasts = {"candidate": forecast_by_model(self._model, self._test), "rule": forecast_by_rule(self._test)}
        if live_version:
            live = RiskModel.load(*registry.load(self._run.warehouse, live_version))
            forecasts["live"] = forecast_by_model(live, self._test)
        tested = Backtest(self._test.about, forecasts)
        return GateTest(*judge(mean_auc_by_day(tested), self._tested_on), self._terms[-1], tested.metrics(draws=0))

    def finish(self, passed: bool) -> Trained:
        learned = self._examples if passed else self._learned
        model = fit(learned, self._run.settings.risk, f"again with {self._tested_on}") if passed else self._model
        config, weights = model.dump()
        sample = learned.rows[:: 1 + len(learned.rows) // REFERENCE_ROWS]
        config |= {"reference": drift.reference(sample, model.risk(sample))}
        terms = [term for term in self._terms if term in set(learned.about["term_id"])]
        return Trained(config, weights, learned.about["known_on"].max(), terms)


def fit(examples: LabelledExamples, settings: RiskSettings, what: str) -> RiskModel:
    with step(f"fitting {what}, on {len(examples.rows):,} rows"):
        return fit_crnode(examples, settings)


def mean_auc_by_day(gate: Backtest) -> pd.Series:
    """Return each contender's AUC, averaged over the days of the course.

    Advisers compare students on one night, so AUC is taken a day at a time, unless no day has enough rows.
    """
    daily = gate.metrics("day", draws=0).query("metric == 'auc'").dropna(subset="value")
    aucs = daily if len(daily) else gate.metrics(draws=0).query("metric == 'auc'")
    weighted = (aucs["value"] * aucs["row_count"]).groupby(aucs["contender"]).sum(min_count=1)
    return weighted / aucs.groupby("contender")["row_count"].sum()


def judge(auc: pd.Series, tested_on: str) -> tuple[Gate, str]:
    """Return the gate for these AUCs, and its verdict in words."""
    gate = Gate(auc.get("candidate", np.nan), auc.get("rule", np.nan), auc.get("live"), NOISE)
    if not gate.decidable:
        return gate, f"Too few outcomes in {tested_on} to test the candidate."
    others = f"the rule {gate.fallback:.3f}" + ("" if gate.live is None else f", the live model {gate.live:.3f}")
    verdict = "Passed" if gate.passed else "Failed"
    return gate, f"{verdict} the gate on {tested_on}: AUC {gate.candidate:.3f}; {others}."
