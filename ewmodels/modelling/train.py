"""Trains any kind of model: fit a candidate, put it through the gate, and store it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

import pandas as pd

from ewmodels.modelling import registry
from ewmodels.modelling.gate import Gate
from ewmodels.modelling.kinds import ModelKind, recall_for
from ewmodels.modelling.stored_metrics import store_metrics
from ewmodels.results import TrainResult
from ewmodels.runs.run import Run


@dataclass(frozen=True)
class GateTest:
    gate: Gate
    note: str
    """The verdict in words, which is stored in `models`."""
    term_id: str
    metrics: pd.DataFrame


@dataclass(frozen=True)
class Trained:
    config: dict[str, Any]
    weights: bytes
    """The bytes of a safetensors file."""
    outcomes_through: date
    terms: Sequence[str]


class Candidate(Protocol):
    @property
    def test_terms(self) -> Collection[str]:
        """The terms from which the held-out rows come."""

    def test(self, live_version: str | None) -> GateTest:
        """Measure the candidate, the fallback and any live model on the held-out rows."""

    def finish(self, passed: bool) -> Trained:
        """Return the model to store, which may by now have learned from the held-out rows too."""


def train(run: Run, kind: ModelKind, as_of: date, terms: Sequence[str] | None) -> TrainResult:
    recall_for(run, kind, as_of)
    candidate = kind.candidate(run, as_of, terms)
    live = registry.live(registry.versions(run.warehouse, kind.name))
    # A live model that has learned from the held-out rows would win unfairly.
    rival = live.model_version if live and set(live.terms).isdisjoint(candidate.test_terms) else None
    test = candidate.test(rival)
    passed = test.gate.passed
    trained = vars(candidate.finish(passed))
    version = registry.save(
        run.warehouse, kind=kind.name, promote=passed, note=test.note, run_id=run.id, as_of=as_of, **trained
    )
    name = version.model_version
    store_metrics(run, test.metrics, kind=kind.name, evaluation="gate", term_id=test.term_id, model_version=name)
    run.report(test.note)
    run.report(version.standing)
    return TrainResult(**run.result_fields(), model_version=name, promoted=passed, note=test.note, metrics=test.metrics)
