"""The peer graph of one course, on made-up grades: the paper's dense matrix beside the product's frozen peers."""

import torch
from torch import Tensor

from benchmarks.measure import SECONDS, timed
from ewmodels.grades.a2gp.catalogue import PEERS
from ewmodels.grades.a2gp.peers import PeerGraph, similarity
from ewmodels.grades.a2gp.transcripts import MOST_PRIOR_COURSES

LINKS = 12
MOST_DENSE = 32_000
"""Its matrix takes 4 GB, and twice the students would take 16."""


def dense(grades: Tensor, features: Tensor) -> Tensor:
    adjacency = torch.empty(len(grades), len(grades))
    for rows, links in zip(grades.split(16), adjacency.split(16), strict=True):
        links.copy_(similarity(rows, grades[None]))
    scale = adjacency.fill_diagonal_(1).sum(1).rsqrt()
    graph = adjacency.mul_(scale[:, None]).mul_(scale)
    return graph @ (graph @ features)


def sparse(grades: Tensor, features: Tensor) -> Tensor:
    graph = PeerGraph.build(grades[None, :PEERS], features[None, :PEERS], LINKS)
    batches = zip(grades.split(4000), features.split(4000), strict=True)
    linked = (graph.link(own, inputs, torch.zeros(len(own), dtype=torch.long), LINKS) for own, inputs in batches)
    return torch.cat([(edges[..., None] * nodes).sum(1) for edges, nodes in linked])


def main() -> None:
    torch.manual_seed(0)
    print("| Students | Dense | ewmodels | Ratio |\n| ---: | ---: | ---: | ---: |")
    for students in (8_000, MOST_DENSE, 10 * MOST_DENSE):
        grades = torch.rand(students, MOST_PRIOR_COURSES).where(
            torch.rand(students, MOST_PRIOR_COURSES) < 0.6, torch.nan
        )
        features = torch.cat([grades.nan_to_num(), grades.isnan()], 1)
        with timed("own"):
            sparse(grades, features)
        if students > MOST_DENSE:
            print(f"| {students:,} | Does not fit | {SECONDS['own']:.2f} s | |")
            continue
        with timed("dense"):
            dense(grades, features)
        own, theirs = SECONDS["own"], SECONDS["dense"]
        print(f"| {students:,} | {theirs:.1f} s | {own:.2f} s | {theirs / own:.0f}x |")


if __name__ == "__main__":
    main()
