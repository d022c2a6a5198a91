"""Defines A2GP's modules, as in the paper's section 3.

Every tensor leads with a dimension of independent members, so an ensemble trains in one pass of batched products. An
input that they share has 1 there. Sequences are [members, rows, semesters, features]. `present` is [rows, semesters],
and a semester that is not present leaves the state as it was.
"""

import torch
from torch import Tensor, nn

VARIANCE_FLOOR = 0.01  # Keeps the slope of a deviation finite for a student with one grade.


class Dense(nn.Module):
    """A linear layer for each member, Xavier-initialised."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * (6 / (inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(1, -2).expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias, flat, self.weight).unflatten(1, x.shape[1:-1])


class LSTM(nn.Module):
    """An LSTM for each member (equations 3 and 4)."""

    def __init__(self, members: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.from_input = Dense(members, inputs, 4 * hidden)
        self.from_state = Dense(members, hidden, 4 * hidden)

    def start(self, x: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        """Return each semester's share of the gates, and a zero state."""
        driven = self.from_input(x)
        return driven.unbind(2), driven.new_zeros(*driven.shape[:2], self.hidden)

    def step(self, driven: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        gates, candidate = (driven + self.from_state(h)).split([3 * self.hidden, self.hidden], dim=-1)
        update, forget, output = gates.sigmoid().chunk(3, dim=-1)
        c = forget * c + update * candidate.tanh()
        return output * c.tanh(), c

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        driven, h = self.start(x)
        c, states = h, []
        for semester, here in zip(driven, present[..., None].unbind(1), strict=True):
            h, c = _keep_absent(here, self.step(semester, h, c), (h, c))
            states.append(h)
        return torch.stack(states, dim=2)


class AttentionLSTM(nn.Module):
    """The course importance module (equations 8-10): a second LSTM that attends over the first one's states."""

    def __init__(self, members: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.first = LSTM(members, inputs, hidden)
        self.second = LSTM(members, inputs, hidden)
        self.query = Dense(members, hidden, hidden)
        self.merge = Dense(members, 2 * hidden, hidden)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        states = self.first(x, present)
        driven, c = self.second.start(x)
        h, absent = states[:, :, -1], torch.where(present, 0, -1e4)
        for semester, here in zip(driven, present[..., None].unbind(1), strict=True):
            attention = ((states * self.query(h)[:, :, None]).sum(-1) + absent).softmax(-1)
            attended = self.merge(torch.cat([(attention[..., None] * states).sum(2), h], dim=-1)).tanh()
            h, c = _keep_absent(here, self.second.step(semester, attended, c), (h, c))
        return h


class ShortTermGatedLSTM(nn.Module):
    """The short-term consistency module (equations 11 and 12): a gate on the cell, fed by three semesters' means."""

    def __init__(self, members: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = LSTM(members, inputs, hidden)
        self.from_means = Dense(members, 3, hidden)
        self.from_cell = Dense(members, hidden, hidden)
        nn.init.ones_(self.from_means.bias)  # A gate that starts at zero would erase the cell.

    def forward(self, x: Tensor, present: Tensor, means: Tensor) -> Tensor:
        # After the last semester comes the target itself, so that place stays empty.
        short_term = self.from_means(nn.functional.pad(means, (1, 1)).unfold(2, 3, 1)).unbind(2)
        driven, h = self.lstm.start(x)
        c = h
        for semester, recent, here in zip(driven, short_term, present[..., None].unbind(1), strict=True):
            gate = (recent + self.from_cell(c)).tanh()
            h, c = _keep_absent(here, self.lstm.step(semester, h, gate * c), (h, c))
        return h


class PeerGCN(nn.Module):
    """The relative performance module: two graph convolutions (equation 6) on what `PeerGraph.link` gives."""

    def __init__(self, members: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.first = Dense(members, inputs, hidden)
        self.second = Dense(members, hidden, hidden)

    def forward(self, edges: Tensor, nodes: Tensor) -> Tensor:
        return self.second((edges[..., None] * self.first(nodes).relu()).sum(2)).relu()


class WeightedFusion(nn.Module):
    """A fusion of the modules, weighted by how high and how steady the student's grades are (equations 15-17)."""

    def __init__(self, members: int, parts: int) -> None:
        super().__init__()
        self.weights = Dense(members, 4, parts, gain=0.3)
        nn.init.ones_(self.weights.bias)

    def forward(self, parts: list[Tensor], consistency: Tensor) -> Tensor:
        return (torch.stack(parts, dim=2) * self.weights(consistency)[..., None]).flatten(2)


def consistency(count: Tensor, total: Tensor, squares: Tensor) -> Tensor:
    """Return the mean and deviation of grades, and of two-semester means (equations 15 and 16).

    The arguments are each semester's sums, as [N, S].
    """
    earlier_count, earlier_total = (nn.functional.pad(sums, (1, -1)) for sums in (count, total))
    pairs = (total + earlier_total) / (count + earlier_count).clamp(min=0.5)
    graded = (count > 0).float()
    return torch.cat([_moments(count, total, squares), _moments(graded, graded * pairs, graded * pairs**2)], dim=1)


def _moments(count: Tensor, total: Tensor, squares: Tensor) -> Tensor:
    n = count.sum(1).clamp(min=0.5)
    mean = total.sum(1) / n
    return torch.stack([mean, (squares.sum(1) / n - mean**2 + VARIANCE_FLOOR).sqrt()], dim=1)


def _keep_absent(here: Tensor, new: tuple[Tensor, Tensor], old: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return torch.where(here, new[0], old[0]), torch.where(here, new[1], old[1])
