"""Backtests any kind of model: measure it on one term, write its card, and store the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ewmodels.errors import UserError
from ewmodels.modelling.cards.card import Card
from ewmodels.modelling.kinds import ModelKind, recall_for
from ewmodels.modelling.stored_metrics import store_metrics
from ewmodels.results import BacktestResult
from ewmodels.runs.run import Run


@dataclass(frozen=True)
class Evaluation:
    card: Card
    metrics: pd.DataFrame
    summary: Sequence[str]


def backtest(run: Run, kind: ModelKind, test_term: str, terms: Sequence[str] | None, card: Path) -> BacktestResult:
    if test_term in (terms or ()):
        raise UserError(f"--terms names the test term, {test_term}. A model cannot be tested on what it learned from.")
    recall_for(run, kind, run.settings.today())
    evaluation = kind.evaluate(run, test_term, terms)
    evaluation.card.write(card)
    store_metrics(run, evaluation.metrics, kind=kind.name, evaluation="backtest", term_id=test_term)
    for line in (*evaluation.summary, f"Model card: {card}"):
        run.report(line)
    return BacktestResult(**run.result_fields(), card=card, metrics=evaluation.metrics)
