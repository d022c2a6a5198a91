"""Defines the shipped network.

A2GP's three modules, shared by all courses, correct a first forecast of course effect plus student effect.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, softplus

from ewmodels.grades.a2gp.catalogue import PEER_FEATURES, STUDENT_PRIOR
from ewmodels.grades.a2gp.inputs import CONTEXT, SUMS, Inputs
from ewmodels.grades.a2gp.layers import AttentionLSTM, Dense, PeerGCN, ShortTermGatedLSTM, WeightedFusion, consistency

_WIDTH = 64
_RESIDUAL, _GRADE = 0, 1  # Places in what `describe` returns.


class Outputs(NamedTuple):
    """The network's forecasts. Each is [members, rows], and grades are on 0-1."""

    mean: Tensor
    median: Tensor
    low: Tensor
    high: Tensor
    fail_logit: Tensor


class Network(nn.Module):
    def __init__(
        self, members: int, hidden: int, dropout: float, noise: float, described: int = 13, modules: bool = True
    ) -> None:
        """Build an ensemble of `members` networks.

        `noise` is the usual error of `effects`. Outputs are in that unit, so they start right at any institution.
        `described` is how many values of `describe` it reads; a model of format 1 reads 13. Without `modules`, only
        the summary layer is left, which shows what they add.
        """
        super().__init__()
        self.members, self.hidden, self.dropout, self.noise = members, hidden, dropout, noise
        self.described, self.with_modules = described, modules
        summary = described + len(CONTEXT) + 4 + 3  # The outputs of `consistency`, and the `derived` values.
        self.importance = AttentionLSTM(members, described, hidden)
        self.short_term = ShortTermGatedLSTM(members, described, hidden)
        self.peers = PeerGCN(members, PEER_FEATURES, hidden)
        self.fusion = WeightedFusion(members, parts=3)
        self.summary = Dense(members, summary, _WIDTH)
        # A small last layer makes the untrained network equal to the two effects.
        self.output = Dense(members, 3 * hidden + summary + _WIDTH, len(Outputs._fields), gain=0.05)

    def forward(self, inputs: Inputs, shift: Tensor | float = 0.0) -> Outputs:
        """Forecast each row.

        `shift` is for training: how easy each row's term turned out to be, which no forecast can know.
        """
        present = inputs.sums[..., SUMS.index("courses")] > 0
        used = max(int(present.any(0).cumsum(0).count_nonzero()), 1)
        sums, present = inputs.sums[:, -used:], present[:, -used:]
        semesters, overall = (describe(part)[..., : self.described] for part in (sums, sums.sum(1)))
        steadiness = consistency(*(sums[..., SUMS.index(name)] for name in ("graded", "grade", "grade_squared")))
        modules = [
            self.importance(semesters[None], present),
            self.short_term(semesters[None], present, semesters[None, ..., _GRADE]),
            self.peers(inputs.edges[None], inputs.nodes[None]),
        ]
        fused = dropout(self.fusion(modules, steadiness[None]), 2.5 * self.dropout, self.training) * self.with_modules

        ability, anchor = overall[:, _RESIDUAL], effects(inputs)
        derived = [anchor, ability * inputs.context[:, CONTEXT.index("slope")], 1 / (inputs.total("graded") + 1)]
        summary = torch.cat([overall, inputs.context, steadiness, torch.stack(derived, dim=1)], dim=1)
        summary = dropout(summary.expand(self.members, -1, -1), self.dropout, self.training)
        output = self.output(torch.cat([fused, summary, self.summary(summary).relu()], dim=-1))
        correction, skew, below, above, failing = output.unbind(-1)

        mean, deviation, pass_mark = inputs.scale.unbind(1)
        unit = self.noise * deviation
        expected = mean + deviation * anchor + unit * (correction + shift)
        median = expected + unit * skew
        return Outputs(
            expected,
            median,
            low=median - unit * softplus(below + 0.8),
            high=median + unit * softplus(above + 0.6),
            fail_logit=1.8 * (pass_mark - expected) / unit + 2 * failing,
        )


def effects(inputs: Inputs) -> Tensor:
    """Return the first forecast, which is course effect plus student effect.

    With no grade to go on, a student is taken to be like the usual taker.
    """
    effect, course_mean = (inputs.context[:, CONTEXT.index(name)] for name in ("effect", "mean"))
    graded = inputs.total("graded")
    return torch.where(graded > 1e-4, effect + inputs.total("residual") / (graded + STUDENT_PRIOR), course_mean)


def describe(sums: Tensor) -> Tensor:
    """Turn the sums of a semester, or of a whole transcript, into shrunken means and rates."""
    of = dict(zip(SUMS, sums.unbind(-1), strict=True))
    graded, courses = of["graded"] + STUDENT_PRIOR, of["courses"] + 1
    residual = of["residual"] / graded
    return torch.stack(
        [
            residual,
            of["grade"] / graded,
            2 * of["failed"] / courses,
            2 * (of["failed"] - of["expected_failures"]) / graded,
            3 * of["far_below"] / courses,
            3 * of["withdrawn"] / courses,
            of["pending"] / courses,
            (of["related_residual"] - of["related"] * residual) / (of["related"] + 1),
            of["important_residual"] - of["importance"] * residual,
            (of["attempts"] - of["attempts_pending"]).tanh(),
            of["attempt_residual"] / (of["attempts"] + 1),
            of["attempts_withdrawn"].tanh(),
            of["attempts_pending"].tanh(),
            of["provisional"] / courses,
        ],
        dim=-1,
    )


DESCRIBED = describe(torch.zeros(len(SUMS))).shape[-1]
