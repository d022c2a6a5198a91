"""Wraps A2GP and its two baselines as contenders of the backtest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from ewmodels.grades.a2gp import training
from ewmodels.grades.a2gp.baseline import Baseline
from ewmodels.grades.a2gp.calibration import best_f1_threshold
from ewmodels.grades.a2gp.catalogue import PriorCourses
from ewmodels.grades.a2gp.forecaster import GradeModel, forecast
from ewmodels.grades.a2gp.inputs import Inputs, encode
from ewmodels.grades.a2gp.network import describe, effects
from ewmodels.grades.a2gp.replays import Replays
from ewmodels.grades.a2gp.transcripts import Transcripts

A2GP, BASELINE, TREE = "A2GP", "Course mean + student offset", "Boosted tree"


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
    """The contenders of the grades backtest. It keeps A2GP's training curves for the card."""

    flag_at: float | None = None
    curves: pd.DataFrame | None = None

    def all(self) -> dict:
        return {A2GP: self.a2gp, BASELINE: self.baseline, TREE: self.boosted_tree}

    def a2gp(self, past: Past, coming: Coming) -> pd.DataFrame:
        trained = training.train(*past)
        self.curves = trained.curves
        return self._forecast(trained.forecaster, coming, explain=True)

    def baseline(self, past: Past, coming: Coming) -> pd.DataFrame:
        return self._forecast(Baseline.fit(past.transcripts), coming, explain=False)

    @threadpool_limits.wrap(1, "openmp")  # Its threads spin, and crawl when Spark holds the other cores.
    def boosted_tree(self, past: Past, coming: Coming) -> pd.DataFrame:
        """Forecast with a boosted tree.

        It learns from A2GP's own examples and summary inputs, and corrects the same course and student effects.
        """
        replays, transcripts = Replays(*past), coming.transcripts
        examples = replays.examples(seed=0)
        registered = transcripts.term == coming.term
        inputs, _ = encode(replays.latest_catalogue(), transcripts.before(coming.term), transcripts.where(registered))
        inputs = inputs[torch.from_numpy((np.cumsum(registered) - 1)[coming.cells])]
        (known, known_anchor), (asked, anchor) = _tabulate(examples.inputs), _tabulate(inputs)
        value, failed = examples.value.numpy(), examples.failed.numpy() > 0
        graded = ~np.isnan(value)
        depth = 3 if len(value) < 30_000 else 6
        options = {"max_depth": depth, "max_iter": 120, "learning_rate": 0.05, "max_features": 0.3, "random_state": 0}
        grade = HistGradientBoostingRegressor(loss="absolute_error", **options)
        grade.fit(known[graded], (value - known_anchor)[graded])
        rows = pd.DataFrame(
            {"predicted": (anchor + grade.predict(asked)).clip(0, 1), "fail_probability": failed.mean()}
        )
        if min(failed.sum(), (~failed).sum()) < 2:
            return as_contender(rows, self.flag_at or 0.5)
        failing = HistGradientBoostingClassifier(**options).fit(known, failed)
        rows["fail_probability"] = failing.predict_proba(asked)[:, 1]
        return as_contender(rows, self.flag_at or best_f1_threshold(failing.predict_proba(known)[:, 1], failed))

    def _forecast(self, model: GradeModel, coming: Coming, explain: bool) -> pd.DataFrame:
        rows = forecast(model, coming.transcripts, coming.term, explain).loc[coming.cells]
        return as_contender(rows, self.flag_at or model.calibration.flag_at)


def _tabulate(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs as one flat row each, and the forecast of the course and student effects alone."""
    anchor = inputs.scale[:, 0] + inputs.scale[:, 1] * effects(inputs)
    counts = torch.stack([anchor, inputs.total("graded")], dim=1)
    columns = [describe(inputs.sums.sum(1)), describe(inputs.sums[:, -1]), inputs.context, inputs.nodes[:, 0], counts]
    return torch.cat(columns, dim=1).numpy(), anchor.numpy()
