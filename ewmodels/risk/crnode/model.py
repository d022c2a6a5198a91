"""Defines a trained CR-NODE: its scaling, the networks whose logits are averaged, and its calibration."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from ewmodels.risk.contributions import COALITIONS, membership
from ewmodels.risk.crnode.network import LATENT, CRNode, OrderedCRNode
from ewmodels.risk.crnode.scaling import CHUNK, Scaling
from ewmodels.risk.crnode.sequence import FEWEST_IN_PAPER, windows
from ewmodels.risk.inputs import DIFFICULTY
from ewmodels.risk.rows import RiskRows

MIXED_AT_ONCE = 24
"""How many rows are mixed at a time, so that their 128 mixes stay within a core's cache."""
_FITTED = ("slope", "intercept", "thresholds", "curves", "adds_difficulty")


@dataclass
class RiskModel:
    scaling: Scaling
    networks: list[CRNode]
    slope: float = 1.0
    intercept: float = 0.0
    thresholds: dict[str, float] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    """Losses during training."""
    adds_difficulty: bool = False
    """Whether `course_difficulty` is added to the logit, which lets a course's history count as soon as it has one."""

    def dump(self) -> tuple[dict[str, Any], bytes]:
        config = {name: getattr(self, name) for name in _FITTED}
        config |= {
            "scaling": asdict(self.scaling),
            "networks": len(self.networks),
            "knows_clicks": self.scaling.knows_clicks,
        }
        return config, safetensors.torch.save(nn.ModuleList(self.networks).state_dict())

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes) -> Self:
        scaling = Scaling(**config["scaling"])
        networks = [new_network(scaling).eval() for _ in range(config["networks"])]
        nn.ModuleList(networks).load_state_dict(safetensors.torch.load(weights))
        return cls(scaling, networks, **{name: config[name] for name in _FITTED if name in config})

    def scorable(self, rows: RiskRows) -> np.ndarray:
        return scorable(rows, self.scaling.input_set)

    @torch.inference_mode()
    def logits(self, rows: RiskRows) -> tuple[np.ndarray, np.ndarray]:
        """Return the logit of failing by the classifier, and by the risk head before calibration."""
        total = torch.zeros(len(rows), 2)
        for start in range(0, len(rows), CHUNK):
            part = rows[start : start + CHUNK]
            inputs = (*self.scaling.sequence(part), self.scaling.static(part))
            for network in self.networks:
                classes, risk = network(*inputs)
                total[start : start + CHUNK] += torch.stack([classes[:, 0] - classes[:, 1], risk], 1)
        mean = (total / len(self.networks)).numpy()
        return mean[:, 0], mean[:, 1]

    def risk(self, rows: RiskRows) -> np.ndarray:
        return self._calibrated(torch.from_numpy(self.logits(rows)[1])[:, None], rows)[:, 0]

    def risk_with(self, own: RiskRows, names: list[str], others: RiskRows) -> np.ndarray | None:
        """Return the risk with the named inputs taken from `others`, row by row, or None if none is the model's."""
        if not set(names).intersection(self.scaling.names):
            return None
        return self.risk(replace(own, inputs=np.where(np.isin(own.names, names), others.inputs, own.inputs)))

    @torch.inference_mode()
    def coalition_risks(self, own: RiskRows, typical: RiskRows, classes: np.ndarray) -> np.ndarray:
        """Return the risk of each mix of a student and the typical classmate, as rows by `COALITIONS`.

        Each sequence is encoded once. The static encoder is linear up to its ReLU, so it runs once for each factor.
        """
        index, coalitions = torch.from_numpy(classes), torch.from_numpy(COALITIONS)
        belongs = torch.from_numpy(membership(self.scaling.names, own))
        own_static, own_sequence = self.scaling.static(own), self.scaling.sequence(own)
        typical_sequence = self.scaling.sequence(typical)
        # The course's circumstances belong to no factor, and are the student's in every mix.
        difference = (own_static - self.scaling.static(typical)[index]) * belongs.sum(1)
        # A last row of ones brings in the classmate's encoding, so that one product gives every mix.
        mixes = torch.cat([coalitions, torch.ones(len(coalitions), 1)], 1)
        total = torch.zeros(len(own), len(coalitions))
        for network in self.networks:
            by_factor = (belongs[:, :, None] * network.static_encoder.weight.T[:, None, :]).flatten(1)
            parts = torch.cat([difference @ by_factor, network.static_encoder(own_static - difference)], 1)
            parts = parts.view(len(own), -1, LATENT)
            from_state, from_static = network.risk_input.weight.T.split(LATENT)
            states = torch.stack([_states(network, *typical_sequence)[index], _states(network, *own_sequence)], 1)
            by_state = (states @ from_state + network.risk_input.bias)[:, :, None, :]
            for start in range(0, len(own), MIXED_AT_ONCE):
                rows = slice(start, start + MIXED_AT_ONCE)
                hidden = ((mixes @ parts[rows]).relu_() @ from_static).view(-1, 2, len(coalitions) // 2, 64)
                total[rows] += network.risk_output(hidden.add_(by_state[rows])).view(-1, len(coalitions))
        return self._calibrated(total / len(self.networks), own)

    def _calibrated(self, logits: torch.Tensor, rows: RiskRows) -> np.ndarray:
        offsets = np.nan_to_num(rows.column(DIFFICULTY)) if self.adds_difficulty else rows.offsets
        logits = logits if offsets is None else logits + torch.from_numpy(offsets)[:, None]
        return torch.sigmoid(self.slope * logits + self.intercept).numpy()


def new_network(scaling: Scaling) -> CRNode:
    return (OrderedCRNode if scaling.ordered else CRNode)(len(scaling.names))


def scorable(rows: RiskRows, input_set: str) -> np.ndarray:
    return windows(rows)[1] >= FEWEST_IN_PAPER if input_set == "paper" else np.ones(len(rows), bool)


def _states(network: CRNode, values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    parts = zip(values.split(network.STATES_AT_ONCE), mask.split(network.STATES_AT_ONCE), strict=True)
    return torch.cat([network.final_state(*part) for part in parts])
