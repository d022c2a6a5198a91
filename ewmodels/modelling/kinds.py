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

KINDS = ("risk", "grades", "persistence")
"""The kinds, in the order in which a night scores them. Each is a package whose `kind.py` defines `KIND`."""


class ModelKind(ABC):
    """The parts that one kind of model gives to the shared training, backtest and night.

    A method imports what it needs when it is called, so that a night never imports torch on the driver.
    """

    name: str
    learns_from: str
    """The input table whose terms bring new outcomes, which decides when a scheduled training is due."""
    trainable = "true"
    """SQL that says whether a site has the data that this kind cannot learn without. A schedule asks it first."""

    def recall(self, run: Run, as_of: date) -> None:  # noqa: B027
        """Store what this kind would have said during past terms, for the kinds after it to learn from."""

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


def recall_for(run: Run, kind: ModelKind, as_of: date) -> None:
    """Have each kind that a night scores before this one store its view of the terms that had ended by `as_of`."""
    for name in KINDS[: KINDS.index(kind.name)]:
        model_kind(name).recall(run, as_of)
