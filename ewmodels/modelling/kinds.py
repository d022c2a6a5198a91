"""Lists the kinds of model, and says what each must provide. Importing this is instant."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from ewmodels.errors import UserError

if TYPE_CHECKING:
    from ewmodels.modelling.backtest import Evaluation
    from ewmodels.modelling.train import Candidate
    from ewmodels.results import Scored
    from ewmodels.runs.run import Run

KINDS = ("risk", "grades")
"""The kinds, in the order in which a night scores them. Each is a package whose `kind.py` defines `KIND`."""


class ModelKind(ABC):
    """The parts that one kind of model gives to the shared training, backtest and night.

    A method imports what it needs when it is called, so that a night never imports torch on the driver.
    """

    name: str
    learns_from: str
    """The input table whose terms bring new outcomes, which decides when a scheduled training is due."""

    @abstractmethod
    def fallback(self, run: Run) -> str:
        """Name what scores while no model is live, such as "the rule"."""

    @abstractmethod
    def candidate(self, run: Run, as_of: date, terms: Sequence[str] | None) -> Candidate:
        """Fit a model to what had finished by `as_of`, keeping some rows back for the gate."""

    @abstractmethod
    def evaluate(self, run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
        """Train on earlier terms, and measure the model and its baselines on `test_term`."""

    @abstractmethod
    def score(self, run: Run, nights: Sequence[date], replace: bool) -> list[Scored]:
        """Score these nights and store the rows. An older published night stays unless `replace` is set."""


def model_kind(name: str) -> ModelKind:
    if name not in KINDS:
        raise UserError(f"There is no kind of model named {name!r}. Choose from: {', '.join(KINDS)}.")
    return importlib.import_module(f"ewmodels.{name}.kind").KIND
