"""Wraps A2GP and its two baselines as contenders of the backtest."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ewmodels.grades.a2gp import training
from ewmodels.grades.a2gp.baseline import Baseline
from ewmodels.grades.a2gp.blend import Blend, fit_tree, tabulate
from ewmodels.grades.a2gp.calibration import best_f1_threshold, sigmoid
from ewmodels.grades.a2gp.catalogue import PriorCourses
from ewmodels.grades.a2gp.forecaster import GradeModel, forecast
from ewmodels.grades.a2gp.inputs import encode
from ewmodels.grades.a2gp.replays import Replays
from ewmodels.grades.a2gp.transcripts import Transcripts

A2GP, BASELINE, TREE = "A2GP", "Course mean + student offset", "Boosted tree"
ALONE, BARE = "The network alone", "The network without its three modules"


class Past(NamedTuple):
    transcripts: Transcripts
    prior_courses: PriorCourses


class Coming(NamedTuple):
    """Transcripts as they stood on the forecast date, and the cells of `term` to forecast, in the test rows' order."""

    transcripts: Transcripts
    term: int
    cells: np.ndarray


def as_contender(rows: pd.DataFrame, flag_at: float) -> pd.DataFrame:
    """Add the columns `probability` and `flagged`, under which the harness expects a forecast."""
    return rows.assign(probability=rows["fail_probability"], flagged=rows["fail_probability"] >= flag_at)


@dataclass
class GradeContenders:
    """The contenders of the grades backtest. It keeps A2GP's training for the card."""

    flag_at: float | None = None
    trained: training.Training | None = None

    def all(self) -> dict:
        return {A2GP: self.a2gp, BASELINE: self.baseline, TREE: self.boosted_tree}

    def a2gp(self, past: Past, coming: Coming) -> pd.DataFrame:
        self.trained = training.train(*past)
        return self._forecast(self.trained.forecaster, coming, explain=True)

    def baseline(self, past: Past, coming: Coming) -> pd.DataFrame:
        return self._forecast(Baseline.fit(past.transcripts), coming, explain=False)

    def ablated(self, coming: Coming) -> dict[str, pd.DataFrame]:
        """Return the forecasts of the network alone, with and without its modules. `a2gp` must have run."""
        assert self.trained
        models = {ALONE: replace(self.trained.forecaster, blend=Blend()), BARE: training.without_modules(self.trained)}
        return {name: self._forecast(model, coming, explain=False) for name, model in models.items()}

    def boosted_tree(self, past: Past, coming: Coming) -> pd.DataFrame:
        """Forecast with the blend's trees alone, which learn from A2GP's own examples and summary inputs."""
        replays, transcripts = Replays(*past), coming.transcripts
        examples = replays.examples(seed=0)
        registered = transcripts.term == coming.term
        inputs, _ = encode(replays.latest_catalogue(), transcripts.before(coming.term), transcripts.where(registered))
        asked, anchor = tabulate(inputs[torch.from_numpy((np.cumsum(registered) - 1)[coming.cells])])
        grade, failing, failed = fit_tree("grade", examples), fit_tree("failing", examples), examples.failed.numpy() > 0
        assert grade
        rows = pd.DataFrame({"predicted": (anchor + grade(asked)).clip(0, 1), "fail_probability": failed.mean()})
        if not failing:
            return as_contender(rows, self.flag_at or 0.5)
        rows["fail_probability"] = sigmoid(failing(asked))
        learned = sigmoid(failing(tabulate(examples.inputs)[0]))
        return as_contender(rows, self.flag_at or best_f1_threshold(learned, failed))

    def _forecast(self, model: GradeModel, coming: Coming, explain: bool) -> pd.DataFrame:
        rows = forecast(model, coming.transcripts, coming.term, explain).loc[coming.cells]
        return as_contender(rows, self.flag_at or model.calibration.flag_at)
