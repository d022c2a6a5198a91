"""Lets a site's training begin from the starter's weights, and holds it near them as far as its data is thin."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ewmodels.modelling.calibration import logit, platt
from ewmodels.risk.crnode.model import RiskModel, new_network
from ewmodels.risk.crnode.network import CRNode
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.rows import RiskRows

WEIGHT_DEVIATION = 0.2
FADING = 1500
"""How far each weight of a small site is expected to lie from the starter's. Past `FADING` students, that widens."""
LEVEL_DEVIATION = 0.7
"""How far the slope and intercept that fit the starter to a site are expected to lie from 1 and the site's rate."""


def grown_networks(
    start: RiskModel, scaling: Scaling, rows: RiskRows, failed: np.ndarray, students: int
) -> list[CRNode]:
    """Return the starter's networks on the site's wider `scaling`, set to the level and spread of its outcomes.

    An input that the starter lacks begins with no weight, so each network first orders students as the starter does.
    """
    rate = logit(np.array((failed.mean() * students + 0.5) / (students + 1)))
    slope, intercept = platt(start.logits(rows)[1], failed, students, float(rate), LEVEL_DEVIATION)
    places = [scaling.columns.index(column) for column in start.scaling.columns]
    grown = []
    for network in start.networks:
        weights = copy.deepcopy(network.state_dict())
        widened = torch.zeros(len(weights["static_encoder.weight"]), len(scaling.columns))
        widened[:, places] = weights["static_encoder.weight"]
        weights["static_encoder.weight"] = widened
        weights["encoder.weight"] *= torch.tensor(start.scaling.inverse_deviation)
        weights["risk_output.4.weight"] *= slope
        weights["risk_output.4.bias"] = slope * weights["risk_output.4.bias"] + intercept
        weights["classifier.6.bias"] += torch.tensor([intercept / 2, -intercept / 2])
        grown.append(new_network(scaling))
        grown[-1].load_state_dict(weights)
    return grown


def tether(network: CRNode, students: int, constant: Tensor) -> Callable[[], None]:
    """Return a function that adds to the gradients a Gaussian prior around the network's present weights.

    The static columns that `constant` marks learn nothing. A site that has no old logs thus keeps what the starter
    knows of clicks, for the night on which it has them.
    """
    parameters = list(network.parameters())
    anchors = [parameter.detach().clone() for parameter in parameters]
    pull = 1 / (WEIGHT_DEVIATION**2 * (1 + (students / FADING) ** 2) * students)

    @torch.no_grad()
    def add_prior() -> None:
        if (gradient := network.static_encoder.weight.grad) is not None:
            gradient.masked_fill_(constant, 0)
        for parameter, anchor in zip(parameters, anchors, strict=True):
            if parameter.grad is not None:
                parameter.grad.add_(parameter - anchor, alpha=pull)

    return add_prior
