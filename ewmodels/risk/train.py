"""Fits a CR-NODE candidate, and tests it on outcomes that it has not seen."""

from collections.abc import Sequence
from datetime import date

from ewmodels.modelling import registry
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.train import GateTest, Trained
from ewmodels.progress import step
from ewmodels.risk import drift, gate
from ewmodels.risk.contenders import (
    fit_crnode,
    forecast_by_model,
    forecast_by_rule,
    forecast_by_starter,
    usable_starter,
    with_rates_of,
)
from ewmodels.risk.crnode import training
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.past_terms import choose_terms, finished_terms, training_examples
from ewmodels.runs.run import Run

GATE_SHARE = 0.25
REFERENCE_ROWS = 40_000


class RiskCandidate:
    """CR-NODE, fitted without the latest term. Where the terms are too few, a share of the students is held out."""

    def __init__(self, run: Run, as_of: date, terms: Sequence[str] | None) -> None:
        self._run, self._data, settings = run, RiskData(run), run.settings.risk
        labels = self._data.labels(as_of)
        self._terms = choose_terms(finished_terms(self._data, labels), terms, as_of, settings)
        self._examples = examples = training_examples(self._data, labels, self._terms, settings)
        if latest := latest_terms(examples, self._terms):
            testing, self._tested_on = examples.about["term_id"].isin(latest).to_numpy(), ", ".join(latest)
        else:
            testing = training.held_out(examples.column("student"), GATE_SHARE, settings.seed + 1)
            self._tested_on = "held-out students"
        self._learned = examples.where(~testing)
        self._test = with_rates_of(self._learned, examples.where(testing))
        self.test_terms = set(self._test.about["term_id"])
        self._starter = self._starter_for(set(self._terms) - self.test_terms)
        self._model = self._fit(self._learned, self._starter, f"a candidate without {self._tested_on}")

    def test(self, live_version: str | None) -> GateTest:
        warehouse = self._run.warehouse
        forecasts = {"candidate": forecast_by_model(self._model, self._test), "rule": forecast_by_rule(self._test)}
        if self._starter:
            forecasts["starter"] = forecast_by_starter(self._starter, self._test)
        if live_version:
            forecasts["live"] = forecast_by_model(RiskModel.load(*registry.load(warehouse, live_version)), self._test)
        tested = Backtest(self._test.about, forecasts)
        must_prove = bool(self._starter) and not registry.live(registry.versions(warehouse, "risk"))
        scores = gate.Scores.of(tested, gate.DRAWS * must_prove)
        return GateTest(*gate.judge(scores, self._tested_on, must_prove), self._terms[-1], tested.metrics(draws=0))

    def finish(self, passed: bool) -> Trained:
        learned, model = self._learned, self._model
        if passed:
            learned = self._examples
            model = self._fit(learned, self._starter_for(set(self._terms)), f"again with {self._tested_on}")
        config, weights = model.dump()
        sample = learned.rows[:: 1 + len(learned.rows) // REFERENCE_ROWS]
        config |= {"reference": drift.reference(sample, model.risk(sample))}
        terms = [term for term in self._terms if term in set(learned.about["term_id"])]
        return Trained(config, weights, learned.about["known_on"].max(), terms)

    def _starter_for(self, terms: set[str]) -> RiskModel | None:
        """Return the starter if it is wanted, and has learned no term of this site but these."""
        return usable_starter(self._data.calendar, terms) if self._run.settings.risk.starter else None

    def _fit(self, examples: LabelledExamples, starter: RiskModel | None, what: str) -> RiskModel:
        with step(f"fitting {what}, on {len(examples.rows):,} rows"):
            return fit_crnode(examples, self._run.settings.risk, starter)


def latest_terms(examples: LabelledExamples, terms: Sequence[str]) -> list[str]:
    """Return the terms to test on, or none if the others would be too little to learn from.

    A small last term, such as a summer session, could show nothing alone, so the term before it is added.
    """
    sizes = examples.about.groupby("term_id")["enrollment"].nunique().reindex(terms, fill_value=0)
    for first in range(len(terms) - 1, 0, -1):
        latest = examples.about["term_id"].isin(terms[first:])
        if sizes.iloc[first:].sum() >= GATE_SHARE * sizes.max() and examples.where(latest).enough_to_learn_from:
            enough = sizes.iloc[:first].sum() >= GATE_SHARE * sizes.max()
            return list(terms[first:]) if enough and examples.where(~latest).enough_to_learn_from else []
    return []
