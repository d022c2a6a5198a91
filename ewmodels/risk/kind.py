"""Registers course risk with the shared training, backtest and night."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from ewmodels.modelling.kinds import ModelKind
from ewmodels.results import Scored

if TYPE_CHECKING:
    from ewmodels.modelling.backtest import Evaluation
    from ewmodels.modelling.train import Candidate
    from ewmodels.runs.run import Run


class CourseRisk(ModelKind):
    name, learns_from = "risk", "courses"

    def fallback(self, run: Run) -> str:
        return "the starter" if run.settings.risk.starter else "the rule"

    def candidate(self, run: Run, as_of: date, terms: Sequence[str] | None) -> Candidate:
        from ewmodels.risk.train import RiskCandidate

        return RiskCandidate(run, as_of, terms)

    def evaluate(self, run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
        from ewmodels.risk.backtest import evaluate

        return evaluate(run, test_term, terms)

    def recall(self, run: Run, as_of: date) -> None:
        from ewmodels.risk.recall import recall

        recall(run, as_of)

    def score(self, run: Run, nights: Sequence[date], replace: bool) -> list[Scored]:
        from ewmodels.risk.score import score

        return score(run, nights, replace)


KIND = CourseRisk()
