"""Measures contenders' forecasts for the same test rows, with intervals, and compares them in pairs."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ewmodels.modelling.metrics import NEED_FAILURES, NEED_PASSES, measure

DRAWS = 300
FEWEST_ROWS = 30
FEWEST_OF_A_CLASS = 5
METRIC_COLUMNS = ["contender", "group_by", "group_value", "metric", "value", "low", "high", "row_count"]
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Backtest:
    """The contenders' forecasts for some test rows, beside what happened.

    `truth` has a row for each test row: `student`, `failed`, for grades `value`, and any columns to group by. Each
    forecast has the same rows in the same order: `flagged`; `probability`, or `score` where it only ranks; and for
    grades `predicted`, perhaps with `low` and `high`. The first contender is the one on trial.
    """

    truth: pd.DataFrame
    forecasts: Mapping[str, pd.DataFrame]
    capacity: float = 0.1
    """The share of rows that advisers can reach."""

    def __post_init__(self) -> None:
        for name, forecast in self.forecasts.items():
            if len(forecast) != len(self.truth):
                raise ValueError(f"{name} forecast {len(forecast)} rows of {len(self.truth)}")
            if forecast.filter(["flagged", "probability", "score", "predicted"]).isna().any(axis=None):
                raise ValueError(f"{name} left a row without a forecast")

    @classmethod
    def run[Train, Test](
        cls,
        contenders: Mapping[str, Callable[[Train, Test], pd.DataFrame]],
        train: Train,
        test: Test,
        truth: pd.DataFrame,
        capacity: float = 0.1,
    ) -> Self:
        """Fit each contender on `train`, and have it forecast `test`. No contender is given `truth`."""
        return cls(truth, {name: contender(train, test) for name, contender in contenders.items()}, capacity)

    @property
    def champion(self) -> str:
        return next(iter(self.forecasts))

    def where(self, keep: pd.Series | np.ndarray) -> Self:
        return self._take(np.flatnonzero(keep))

    def only(self, *names: str) -> Self:
        return replace(self, forecasts={name: self.forecasts[name] for name in names})

    def metrics(self, by: str | None = None, draws: int = DRAWS) -> pd.DataFrame:
        """Measure each contender, and return long rows as `model_metrics` holds them.

        `value` is NaN where there are too few rows to tell. `low` and `high` are a 95% interval from resampling
        students, whose rows go together. `draws=0` omits it.
        """
        groups = (
            self.truth.groupby(by, dropna=False, observed=True).indices if by else {None: np.arange(len(self.truth))}
        )
        rows = []
        for label, positions in groups.items() if len(self.truth) else ():
            group = self._take(positions)
            text = None if by is None else "unknown" if pd.isna(label) else str(label)
            enough = len(positions) >= FEWEST_ROWS
            failures = int(group.truth["failed"].sum())
            untold = (NEED_FAILURES if failures < FEWEST_OF_A_CLASS else set()) | (
                NEED_PASSES if len(positions) - failures < FEWEST_OF_A_CLASS else set()
            )
            for name, drawn in group._resampled(draws if enough else 0).items():
                for metric, figures in zip(drawn.index, _summarise(drawn.to_numpy()), strict=True):
                    told = figures if enough and metric not in untold else (np.nan,) * 3
                    rows.append((name, by, text, metric, *told, len(positions)))
        return pd.DataFrame(rows, columns=METRIC_COLUMNS)

    def compare(self, draws: int = DRAWS) -> pd.DataFrame:
        """Compare the first contender with each other one, in the same long form, with the other as `contender`.

        `auc_difference` and the like are first minus other, over the same resampled students. McNemar's test is on the
        rows where just one of the two flags was right; it takes rows as independent, so it is the less cautious.
        """
        drawn, failed = self._resampled(draws), self.truth["failed"].to_numpy(bool)
        right = {name: forecast["flagged"].to_numpy(bool) == failed for name, forecast in self.forecasts.items()}
        rows = []
        for name in list(self.forecasts)[1:]:
            gaps = (drawn[self.champion] - drawn[name]).reindex(["mae", "auc", "pr_auc", "f1", "macro_f1"])
            gaps = gaps[gaps[0].notna()]
            found = dict(zip(gaps.index + "_difference", _summarise(gaps.to_numpy()), strict=True))
            wins, losses = (
                int((right[self.champion] & ~right[name]).sum()),
                int((right[name] & ~right[self.champion]).sum()),
            )
            counts = {"mcnemar_wins": wins, "mcnemar_losses": losses, "mcnemar_p": mcnemar(wins, losses)}
            found |= {metric: np.array([count, np.nan, np.nan]) for metric, count in counts.items()}
            rows += [
                (name, "against", self.champion, metric, *figures, len(failed)) for metric, figures in found.items()
            ]
        return pd.DataFrame(rows, columns=METRIC_COLUMNS)

    def weightings(self, draws: int) -> Iterator[np.ndarray]:
        """Yield the rows' weights in batches: first the rows as they are, then each draw of students."""
        student, students = pd.factorize(self.truth["student"], sort=True)
        random, at_once = np.random.default_rng(0), max(_WEIGHTS_AT_ONCE // len(student), 1)
        for first in range(0, draws + 1, at_once):
            count = min(at_once, draws + 1 - first)
            drawn = (
                random.integers(len(students), size=(count, len(students))) + len(students) * np.arange(count)[:, None]
            )
            times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
            if first == 0:
                times[0] = 1
            yield times.take(student, axis=1)

    def _take(self, rows: np.ndarray) -> Self:
        forecasts = {name: forecast.iloc[rows] for name, forecast in self.forecasts.items()}
        return replace(self, truth=self.truth.iloc[rows], forecasts=forecasts)

    def _resampled(self, draws: int) -> dict[str, pd.DataFrame]:
        """Return each contender's metrics for each of `weightings`."""
        parts: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in self.forecasts}
        for weights in self.weightings(draws):
            for name, forecast in self.forecasts.items():
                parts[name].append(measure(self.truth, forecast, weights, self.capacity))
        return {
            name: pd.DataFrame(np.hstack([list(part.values()) for part in found]), index=list(found[0]))
            for name, found in parts.items()
        }


def mcnemar(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value that two classifiers are equally often right."""
    from scipy.stats import binom

    return min(1.0, 2 * float(binom.cdf(min(wins, losses), wins + losses, 0.5)))


def _summarise(drawn: np.ndarray) -> np.ndarray:
    """Reduce an array of [metrics, 1 + draws] to each metric's (value, low, high)."""
    bounds = np.full((2, len(drawn)), np.nan)
    if drawn.shape[1] > 1 and len(drawn):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A metric that no draw defines.
            bounds = np.nanquantile(drawn[:, 1:], [0.025, 0.975], axis=1)
    return np.column_stack([drawn[:, 0], *bounds])
