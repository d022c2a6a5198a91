"""Puts inputs on the network's scale, with statistics from the rows it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ewmodels.risk.crnode.network import OBSERVED
from ewmodels.risk.crnode.sequence import LONGEST, observations
from ewmodels.risk.crnode.steps import CHANNELS, steps
from ewmodels.risk.inputs import GAPS, INPUT_SETS, signal_inputs
from ewmodels.risk.rows import RiskRows

KNOTS = 65
SAMPLE = 20_000
CHUNK = 1024
SKEWED = (0, 3, 5)
"""The positions of views, messages and gaps in a window. The extended set takes their logarithm."""
IDENTITY = "course_identity"
MOST_IDENTITIES = 32
"""How many of the largest courses get a column of their own. Smaller ones are known by `course_fail_rate` alone."""
SEASON = "season"
SEASON_DAYS = 21
LEAST_IN_SEASON = 0.15
"""A season is the courses that start within `SEASON_DAYS` of one day of the year, if they hold this share of the rows.

With less, it would stand for a few courses rather than for a time of year.
"""
WIDEST_GAP = 6.0
LEAST_VARYING = 0.005
"""The least share of rows in which an input must differ from its usual value.

With less, it would be learned from noise.
"""
LEAST_WITH_CLICKS = 0.2
"""The least share of rows that must have clicks. With less, a model does not learn from clicks at all."""


@dataclass(frozen=True)
class Scaling:
    input_set: str
    curves: dict[str, tuple[list[float], list[float]]]
    """Each input's knots, and their values on the network's scale. One that hardly varied has none: it is masked."""
    marked: list[str]
    """Inputs with a second column that says "unknown". Unknown is otherwise the middle of the scale."""
    identities: list[float]
    mean: list[float]
    inverse_deviation: list[float]
    """With `mean`, the scale of each value in the sequence. Zero masks it."""
    seasons: list[float] = field(default_factory=list)
    ordered: bool = False
    """Whether the sequence is gathered into the steps of `OrderedCRNode`."""

    @classmethod
    def fit(cls, rows: RiskRows, input_set: str, names: Sequence[str] | None = None, ordered: bool = True) -> Self:
        """Fit the scaling. `names` narrows the input set, and the paper's set is never `ordered`."""
        clicks = np.isfinite(rows.column("views")).mean() >= LEAST_WITH_CLICKS
        ordered &= input_set != "paper"
        if clicks and not ordered:
            mean, inverse = _sequence_statistics(rows, input_set)
        else:
            width = len(CHANNELS) if ordered else OBSERVED
            mean, inverse = [0.0] * width, [float(clicks)] * width
        if input_set == "paper":
            curves = {name: _z_score(rows.column(name)) for name in names or INPUT_SETS[input_set]}
            return cls(input_set, curves, [], [], mean, inverse)
        names = names or (*INPUT_SETS[input_set], *signal_inputs(rows.signals))
        known = [name for name in names if clicks or not rows.describe(name).from_clicks]
        curves = {name: curve for name in known if name not in (IDENTITY, SEASON) and (curve := _curve(rows, name))[0]}
        sometimes_unknown = [name for name in curves if name in ("views", *signal_inputs(rows.signals))]
        sometimes_unknown += [name for name in known if name not in GAPS and _varies(np.isnan(rows.column(name)))]
        codes, counts = np.unique(rows.column(IDENTITY), return_counts=True)
        largest = codes[np.argsort(-counts, kind="stable")[:MOST_IDENTITIES]].tolist() if IDENTITY in names else []
        seasons = _seasons(rows.column(SEASON)) if SEASON in names else []
        return cls(input_set, curves, list(dict.fromkeys(sometimes_unknown)), largest, mean, inverse, seasons, ordered)

    def including(self, start: Self) -> Self:
        """Return this scaling with every input of `start` too, on that one's scale."""
        return replace(
            self,
            curves=self.curves | start.curves,
            marked=list(dict.fromkeys(self.marked + start.marked)),
            inverse_deviation=np.maximum(self.inverse_deviation, start.inverse_deviation).tolist(),
        )

    @property
    def columns(self) -> list[tuple[str, str | float]]:
        """Each of the network's static columns: its input, and "value", "unknown" or the value that it stands for."""
        return [
            *((name, "value") for name in self.curves),
            *((name, "unknown") for name in self.marked),
            *((IDENTITY, code) for code in self.identities),
            *((SEASON, day) for day in self.seasons),
        ]

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.columns]

    @property
    def knows_clicks(self) -> bool:
        return any(self.inverse_deviation)

    def static(self, rows: RiskRows) -> Tensor:
        columns = []
        for name, (knots, scaled) in self.curves.items():
            values = rows.column(name)
            columns.append(
                np.where(np.isnan(values), 0, np.interp(values, knots, scaled)) if knots else np.zeros(len(rows))
            )
        columns += [np.isnan(rows.column(name)) for name in self.marked]
        columns += [rows.column(IDENTITY) == code for code in self.identities]
        columns += [_in_season(rows.column(SEASON), day) for day in self.seasons]
        return torch.from_numpy(np.stack(columns, 1, dtype=np.float32))

    def sequence(self, rows: RiskRows) -> tuple[Tensor, Tensor]:
        """Return the sequence's values and its mask, as the network's `final_state` takes them."""
        if self.ordered:
            values = torch.cat([torch.from_numpy(steps(rows[n : n + SAMPLE])) for n in range(0, len(rows), SAMPLE)])
            mask = torch.from_numpy(np.isfinite(rows.column("views"))[:, None].astype(np.float32))
        else:
            values, mask = _unscaled(rows, self.input_set)
        return values.sub_(torch.tensor(self.mean)).mul_(torch.tensor(self.inverse_deviation)), mask * self.knows_clicks


def _in_season(starts: np.ndarray, day: float) -> np.ndarray:
    return np.abs((starts - day + 182) % 365 - 182) <= SEASON_DAYS


def _seasons(starts: np.ndarray) -> list[float]:
    """Return the day of the year at the middle of each season, the largest season first."""
    days, counts = np.unique(starts, return_counts=True)
    found: list[float] = []
    while True:
        sizes = [counts[_in_season(days, day)].sum() for day in days]
        if max(sizes) < LEAST_IN_SEASON * len(starts):
            return found
        found.append(float(days[np.argmax(sizes)]))
        counts[_in_season(days, found[-1])] = 0


def _varies(values: np.ndarray) -> bool:
    return bool(len(values)) and (values != np.sort(values)[len(values) // 2]).mean() >= LEAST_VARYING


def _curve(rows: RiskRows, name: str) -> tuple[list[float], list[float]]:
    """Return an input's knots and their scaled values. A gap is on the network's scale already."""
    known = np.sort((values := rows.column(name))[~np.isnan(values)])
    if not _varies(known):
        return [], []
    return ([-WIDEST_GAP, WIDEST_GAP],) * 2 if name in GAPS else _normal_quantiles(known)


def _unscaled(rows: RiskRows, input_set: str) -> tuple[Tensor, Tensor]:
    values, mask = np.empty((len(rows), LONGEST, OBSERVED), np.float32), np.empty((len(rows), LONGEST), np.float32)
    for start in range(0, len(rows), CHUNK):
        part = slice(start, start + CHUNK)
        values[part], mask[part] = observations(rows[part])
        for channel in SKEWED if input_set != "paper" else ():
            values[part, :, channel] = np.log1p(values[part, :, channel])
    return torch.from_numpy(values), torch.from_numpy(mask)


def _sequence_statistics(rows: RiskRows, input_set: str) -> tuple[list[float], list[float]]:
    values, mask = _unscaled(rows[:: 1 + len(rows) // SAMPLE], input_set)
    steps = values[mask > 0].double() if mask.any() else torch.zeros(1, OBSERVED)
    deviation = steps.std(0, correction=0)
    return steps.mean(0).tolist(), torch.where(deviation > 0, 1 / deviation, 0).tolist()


def _z_score(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Return the z-score of equation 4, as a line between two distant knots."""
    known = values[~np.isnan(values)].astype(np.float64)
    if len(np.unique(known)) < 2:
        return [], []
    return [known.mean() - 1e3 * known.std(), known.mean() + 1e3 * known.std()], [-1e3, 1e3]


def _normal_quantiles(known: np.ndarray) -> tuple[list[float], list[float]]:
    knots = np.unique(known[np.linspace(0, len(known) - 1, KNOTS).astype(int)])
    middle = (np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")) / 2 / len(known)
    return knots.tolist(), [NormalDist().inv_cdf(share) for share in middle.clip(0.002, 0.998).tolist()]
