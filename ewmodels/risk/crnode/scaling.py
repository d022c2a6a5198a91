"""Puts inputs on the network's scale, with statistics from the rows it was fitted on."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ewmodels.risk.crnode.network import OBSERVED
from ewmodels.risk.crnode.sequence import LONGEST, observations
from ewmodels.risk.inputs import BY_NAME, INPUT_SETS
from ewmodels.risk.rows import RiskRows

KNOTS = 65
SAMPLE = 20_000
CHUNK = 1024
SKEWED = (0, 3, 5)
"""The positions of views, messages and gaps in a window. The extended set takes their logarithm."""
IDENTITY = "course_identity"
MOST_IDENTITIES = 32
"""How many of the largest courses get a column of their own. Smaller ones are known by `course_fail_rate` alone."""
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

    @classmethod
    def fit(cls, rows: RiskRows, input_set: str, names: tuple[str, ...] | None = None) -> Self:
        names = names or INPUT_SETS[input_set]
        clicks = np.isfinite(rows.column("views")).mean() >= LEAST_WITH_CLICKS
        mean, inverse = _sequence_statistics(rows, input_set) if clicks else ([0.0] * OBSERVED, [0.0] * OBSERVED)
        if input_set == "paper":
            return cls(input_set, {name: _z_score(rows.column(name)) for name in names}, [], [], mean, inverse)
        usable = [name for name in names if name != IDENTITY and (clicks or not BY_NAME[name].from_clicks)]
        curves = {name: curve for name in usable if (curve := _normal_quantiles(rows.column(name)))[0]}
        marked = [name for name in curves if BY_NAME[name].from_clicks or np.isnan(rows.column(name)).any()]
        codes, counts = np.unique(rows.column(IDENTITY), return_counts=True)
        largest = codes[np.argsort(-counts, kind="stable")[:MOST_IDENTITIES]].tolist()
        return cls(input_set, curves, marked, largest if IDENTITY in names else [], mean, inverse)

    @property
    def names(self) -> list[str]:
        """The input behind each of the network's static columns."""
        return [*self.curves, *self.marked, *[IDENTITY] * len(self.identities)]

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
        return torch.from_numpy(np.stack(columns, 1, dtype=np.float32))

    def sequence(self, rows: RiskRows) -> tuple[Tensor, Tensor]:
        values, mask = _unscaled(rows, self.input_set)
        return values.sub_(torch.tensor(self.mean)).mul_(torch.tensor(self.inverse_deviation)), mask * self.knows_clicks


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


def _normal_quantiles(values: np.ndarray) -> tuple[list[float], list[float]]:
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or (known != known[len(known) // 2]).mean() < LEAST_VARYING:
        return [], []
    knots = np.unique(known[np.linspace(0, len(known) - 1, KNOTS).astype(int)])
    middle = (np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")) / 2 / len(known)
    return knots.tolist(), [NormalDist().inv_cdf(share) for share in middle.clip(0.002, 0.998).tolist()]
