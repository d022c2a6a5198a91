"""Builds the peer graph: each course's bounded, frozen set of earlier takers, and a student's links into it.

A student links to the reference peers and never the other way, so a forecast cannot depend on its batch.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_ROWS_AT_ONCE = 512  # Keeps the rows x peers x courses gaps in the processor's cache.


def similarity(grades: Tensor, others: Tensor) -> Tensor:
    """Return one minus the mean gap in grade over shared courses, or 0 with none (equation 14).

    Shapes [N, L] and [N, M, L] give [N, M].
    """
    gaps = (grades[:, None] - others).abs_()
    shared = gaps.shape[-1] - gaps.isnan().sum(-1)
    return torch.where(shared > 0, 1 - gaps.nansum(-1) / shared, 0)


def _nearest(grades: Tensor, course: Tensor, reference: Tensor, k: int, own: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return each row's k strongest links in its course's reference set, as (weights, peers).

    `own` is the row's own place in that set.
    """
    weights = torch.cat(
        [
            similarity(rows, reference[courses])
            for rows, courses in zip(grades.split(_ROWS_AT_ONCE), course.split(_ROWS_AT_ONCE), strict=True)
        ]
    )
    if own is not None:
        weights[torch.arange(len(own)), own] = 0
    # Letter grades tie often. Rounding and a stable sort settle a tie the same way in every batch.
    peers = weights.round(decimals=4).argsort(dim=1, descending=True, stable=True)[:, :k]
    return weights.gather(1, peers), peers


def _normalise(weights: Tensor, peer_degree: Tensor) -> Tensor:
    """Return rows of D^-1/2 (A + I) D^-1/2, with the self-loop first (equation 6)."""
    degree = 1 + weights.sum(1, keepdim=True)
    return torch.cat([1 / degree, weights / (degree * peer_degree).sqrt()], dim=1)


def _propagate(edges: Tensor, own: Tensor, peers: Tensor) -> Tensor:
    return edges[:, :1] * own + (edges[:, 1:, None] * peers).sum(1)


@dataclass(frozen=True)
class PeerGraph:
    """The reference peers of C courses, with M places each. An empty place has no grades, and so no links."""

    grades: Tensor  # [C, M, L]: first attempts at the course's prior courses, NaN where not taken.
    features: Tensor  # [C, M, F]
    degree: Tensor  # [C, M]
    propagated: Tensor  # [C, M, F]: the first layer's neighbourhood sums, which hold no learned weight.

    @classmethod
    def build(cls, grades: Tensor, features: Tensor, k: int) -> Self:
        courses, size = grades.shape[:2]
        course, place = (~grades.isnan()).any(-1).nonzero(as_tuple=True)
        weights, peers = _nearest(grades[course, place], course, grades, k, own=place)
        degree = torch.ones(courses, size)
        degree[course, place] += weights.sum(1)
        edges = _normalise(weights, degree[course[:, None], peers])
        propagated = features.clone()
        propagated[course, place] = _propagate(edges, features[course, place], features[course[:, None], peers])
        return cls(grades, features, degree, propagated)

    def link(self, grades: Tensor, features: Tensor, course: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Link each student to their nearest peers, and return edges [N, 1 + k] and their nodes [N, 1 + k, F]."""
        weights, peers = _nearest(grades, course, self.grades, k, own=None)
        linked = (course[:, None], peers)
        edges = _normalise(weights, self.degree[linked])
        own = _propagate(edges, features, self.features[linked])
        return edges, torch.cat([own[:, None], self.propagated[linked]], dim=1)
