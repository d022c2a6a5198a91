"""Registers grade forecasts with the shared training, backtest and night."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from ewmodels.modelling.kinds import ModelKind
from ewmodels.results import Scored

if TYPE_CHECKING:
    from ewmodels.modelling.backtest import Evaluation
    from ewmodels.modelling.train import Candidate
    from ewmodels.runs.run import Run


class GradeForecasts(ModelKind):
    name, learns_from = "grades", "grades"

    def fallback(self, run: Run) -> str:
        return "the baseline"

    def candidate(self, run: Run, as_of: date, terms: Sequence[str] | None) -> Candidate:
        from ewmodels.grades.train import GradeCandidate

        return GradeCandidate(run, as_of, terms)

    def evaluate(self, run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
        from ewmodels.grades.backtest import evaluate

        return evaluate(run, test_term, terms)

    def score(self, run: Run, nights: Sequence[date], replace: bool) -> list[Scored]:
        from ewmodels.grades.forecast import refresh

        return refresh(run, nights[-1], replace)


KIND = GradeForecasts()
