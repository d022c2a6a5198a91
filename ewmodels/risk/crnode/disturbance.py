"""Disturbs training batches, against overfitting and so that a model copes where some of its inputs are missing."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ewmodels.risk.crnode.batches import Examples
from ewmodels.risk.crnode.scaling import IDENTITY, SEASON, Scaling
from ewmodels.risk.crnode.steps import CHANNELS, COURSEWORK
from ewmodels.risk.inputs import DIFFICULTY, Input, signal_inputs
from ewmodels.risk.rows import RiskRows

DROPOUT = 0.15
OF_CLASS = ("class_work_due", "class_left", "course_fail_rate")
CLASS_NOISE = 1.0
"""A site has few courses and many students, so what describes a whole course is the easiest to overfit."""


@dataclass(frozen=True)
class Disturbance:
    noise: float = 0.4
    sequence_noise: float = 0.0
    # The share of the rows that are made to look as if they lacked each of these.
    no_clicks: float = 0.05
    no_sequence: float = 0.0
    no_coursework: float = 0.0
    no_history: float = 0.0
    no_signal: float = 0.1
    new_course: float = 0.5
    """A course that has never run before."""
    unlearned_course: float = 0.1
    """A course that has past results, but that the model has not learned."""
    new_season: float = 0.3

    def of(self, scaling: Scaling, rows: RiskRows, varies: Tensor) -> Callable[[Examples], Examples]:
        """Return a function that disturbs a batch of `rows`. Only the static columns that `varies` marks get noise."""
        inputs = [rows.describe(name) for name in scaling.names]

        def columns(chosen: Callable[[Input], bool]) -> Tensor:
            return torch.tensor([chosen(item) for item in inputs])

        is_value, unknown = (
            torch.tensor([part == kind for _, part in scaling.columns]) for kind in ("value", "unknown")
        )
        noise = is_value * varies * torch.where(columns(lambda item: item.name in OF_CLASS), CLASS_NOISE, self.noise)
        groups = [
            (self.no_clicks, columns(lambda item: item.from_clicks)),
            (self.no_coursework, columns(_is_coursework)),
            (self.new_course, columns(lambda item: item.name in (IDENTITY, DIFFICULTY, "course_fail_rate"))),
            (self.unlearned_course, columns(lambda item: item.name == IDENTITY)),
            (self.no_history, columns(lambda item: item.factor == "history")),
            (self.new_season, columns(lambda item: item.name == SEASON)),
            *((self.no_signal, torch.tensor([n in signal_inputs([s]) for n in scaling.names])) for s in rows.signals),
        ]
        shares, members = torch.tensor([share for share, _ in groups]), torch.stack([g for _, g in groups]).float()
        of_work = torch.tensor([name in COURSEWORK for name in CHANNELS])

        def disturb(batch: Examples) -> Examples:
            lacking = torch.rand(len(batch), len(groups)) < shares
            static = torch.where(is_value, nn.functional.dropout(batch.static, DROPOUT), batch.static)
            static = torch.where(lacking.float() @ members > 0, unknown, static + noise * torch.randn_like(static))
            unlogged, without_work, new = lacking[:, :3].unbind(1)
            sequence, mask = batch.sequence, batch.mask * ~unlogged[:, None]
            if self.sequence_noise:
                sequence = sequence * ~(without_work[:, None, None] & of_work)
                sequence = sequence + self.sequence_noise * torch.randn_like(sequence)
                mask = mask * (torch.rand(len(batch), 1) >= self.no_sequence)
            return Examples(sequence, mask, static, batch.failed, batch.offsets * ~new)

        return disturb


def _is_coursework(item: Input) -> bool:
    return item.factor in ("missing_work", "lateness", "scores") or item.name == "class_work_due"
