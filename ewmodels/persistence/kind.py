"""Registers persistence with the shared training, backtest and night."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from ewmodels.modelling.kinds import ModelKind
from ewmodels.results import Scored

if TYPE_CHECKING:
    from ewmodels.modelling.backtest import Evaluation
    from ewmodels.modelling.train import Candidate
    from ewmodels.runs.run import Run


class Persistence(ModelKind):
    name, learns_from = "persistence", "grades"
    trainable = "exists (from students where graduated_on is not null)"

    def fallback(self, run: Run) -> str:
        return "no model, so `leave_probability` is empty"

    def candidate(self, run: Run, as_of: date, terms: Sequence[str] | None) -> Candidate:
        from ewmodels.persistence.train import PersistenceCandidate

        return PersistenceCandidate(run, as_of, terms)

    def evaluate(self, run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
        from ewmodels.persistence.backtest import evaluate

        return evaluate(run, test_term, terms)

    def score(self, run: Run, nights: Sequence[date], replace: bool) -> list[Scored]:
        from ewmodels.persistence.score import score

        return score(run, nights, replace)


KIND = Persistence()
