"""Trains CR-NODE, and puts it live only if it passes a test on outcomes that it has not seen."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from ewmodels.evaluation.backtest import Backtest
from ewmodels.evaluation.labelled import Labelled
from ewmodels.evaluation.risk_contenders import fit_crnode, forecast_by_model, forecast_by_rule
from ewmodels.models.crnode import training
from ewmodels.models.crnode.model import RiskModel
from ewmodels.progress import step
from ewmodels.settings.risk import RiskSettings
from ewmodels.stages import drift
from ewmodels.stages.metrics import store_metrics
from ewmodels.stages.risk_examples import choose_terms, finished_terms, training_examples
from ewmodels.stages.risk_features import RiskData
from ewmodels.stages.run import Run
from ewmodels.warehouse import model_store

GATE_SHARE = 0.25
NOISE = 0.003
"""Two seeds' AUCs differ by about this much, so a candidate this close to the live model is no worse."""
REFERENCE_ROWS = 40_000


def train(run: Run, as_of: date, terms: Sequence[str] | None) -> None:
    settings, data = run.settings.risk, RiskData(run)
    labels = data.labels(as_of)
    terms = choose_terms(finished_terms(data, labels), terms, as_of, settings)
    examples = training_examples(data, labels, terms, settings)

    latest = examples.about["term_id"] == terms[-1]
    if examples.where(~latest).teachable and examples.where(latest).teachable:
        testing, tested_on = latest.to_numpy(), terms[-1]
    else:
        testing, tested_on = (
            training.held_out(examples.column("student"), GATE_SHARE, settings.seed + 1),
            "held-out students",
        )
    learned, test = examples.where(~testing), examples.where(testing)
    model = fit(learned, settings, f"a candidate without {tested_on}")

    forecasts = {"candidate": forecast_by_model(model, test), "rule": forecast_by_rule(test)}
    live = model_store.live(model_store.versions(run.warehouse, "risk"))
    if live and not set(live.terms) & set(test.about["term_id"]):
        forecasts["live"] = forecast_by_model(
            RiskModel.load(*model_store.load(run.warehouse, live.model_version)), test
        )
    gate = Backtest(test.about, forecasts)
    passed, note = verdict(mean_auc_by_day(gate), tested_on)
    if passed:
        learned = examples
        model = fit(learned, settings, f"again with {tested_on}")

    config, weights = model.dump()
    sample = learned.rows[:: 1 + len(learned.rows) // REFERENCE_ROWS]
    version = model_store.save(
        run.warehouse,
        kind="risk",
        config=config | {"reference": drift.reference(sample, model.risk(sample))},
        weights=weights,
        outcomes_through=learned.about["known_on"].max(),
        terms=[term for term in terms if term in set(learned.about["term_id"])],
        promote=passed,
        note=note,
        run_id=run.id,
        as_of=as_of,
    )
    store_metrics(
        run,
        gate.metrics(draws=0),
        kind="risk",
        evaluation="gate",
        term_id=terms[-1],
        model_version=version.model_version,
    )
    run.report(note)
    run.report(version.standing)


def fit(examples: Labelled, settings: RiskSettings, what: str) -> RiskModel:
    with step(f"fitted {what}, on {len(examples.rows):,} rows"):
        return fit_crnode(examples, settings)


def mean_auc_by_day(gate: Backtest) -> pd.Series:
    """Advisers compare students on one night, so AUC is taken a day at a time, unless no day has enough rows."""
    daily = gate.metrics("day", draws=0).query("metric == 'auc'").dropna(subset="value")
    aucs = daily if len(daily) else gate.metrics(draws=0).query("metric == 'auc'")
    weighted = (aucs["value"] * aucs["row_count"]).groupby(aucs["contender"]).sum(min_count=1)
    return weighted / aucs.groupby("contender")["row_count"].sum()


def verdict(auc: pd.Series, tested_on: str) -> tuple[bool, str]:
    if np.isnan(auc.get("candidate", np.nan)):
        return False, f"Too few outcomes in {tested_on} to test the candidate."
    passed = auc["candidate"] > auc["rule"] and auc["candidate"] >= auc.get("live", 0) - NOISE
    others = f"the rule {auc['rule']:.3f}" + (f", the live model {auc['live']:.3f}" if "live" in auc else "")
    return passed, f"{'Passed' if passed else 'Failed'} the gate on {tested_on}: AUC {auc['candidate']:.3f}; {others}."
