"""Defines the network and its loss, as in sections 3.3 and 3.4 of the paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchdiffeq import odeint

from ewmodels.risk.crnode.steps import CHANNELS

LATENT = 48
OBSERVED = 6
"""The number of values in a window: views, score, late submissions, messages, time and gap (equation 5)."""


class CRNode(nn.Module):
    """The network as published. Its ODE starts from a mean over the windows, so their order does not matter."""

    STATES_AT_ONCE = 256
    """How many rows' sequences fit in a core's cache."""

    def __init__(self, static_size: int) -> None:
        super().__init__()
        self.encoder, self.dynamics = self._sequence_layers()
        self.static_encoder = nn.Linear(static_size, LATENT)
        self.classifier = nn.Sequential(  # equations 15-17
            *(nn.Linear(2 * LATENT, 128), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2)),
            nn.Linear(64, 2),
        )
        self.risk_input = nn.Linear(2 * LATENT, 64)  # equation 18
        self.risk_output = nn.Sequential(  # equations 18-20, without the sigmoid
            *(nn.ReLU(inplace=True), nn.Dropout(0.2)),
            *(nn.Linear(64, 32), nn.ReLU(inplace=True)),
            nn.Linear(32, 1),
        )

    def _sequence_layers(self) -> tuple[nn.Linear, nn.Module]:
        encoder = nn.Linear(OBSERVED, LATENT)
        return encoder, nn.Sequential(nn.Linear(LATENT, 2 * LATENT), nn.Tanh(), nn.Linear(2 * LATENT, LATENT))

    def final_state(self, observations: Tensor, mask: Tensor) -> Tensor:
        # Equation 6, as tanh(x) = 2 sigmoid(2x) - 1: on some processors torch's tanh is seven times slower.
        halves = F.linear(observations, 2 * self.encoder.weight, 2 * self.encoder.bias).sigmoid_()
        steps = mask.sum(1, keepdim=True)
        initial = (2 * (mask.unsqueeze(1) @ halves).squeeze(1) - steps) / (steps + 1e-8)  # equation 7
        # Fixed Euler steps (equations 8-12): an adaptive solver would tie a score to the rest of its batch.
        times = torch.tensor([0.0, 0.5, 1.0])
        return odeint(lambda _, state: self.dynamics(state.clamp(-10, 10)), initial, times, method="euler")[-1]

    def forward(self, observations: Tensor, mask: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of (fail, pass), and the logit of the risk."""
        combined = torch.cat([self.final_state(observations, mask), self.static_encoder(static).relu()], 1)  # 13, 14
        return self.classifier(combined), self.risk_output(self.risk_input(combined)).squeeze(1)


class OrderedCRNode(CRNode):
    """The same heads, on a state that the windows drive in time order.

    dh/dt = rate(x, h) (target(x, h) - h), where x holds the values of the step that t has reached. The state
    forgets old steps, so a mean over all the windows, as in equations 6 and 7, is added at the end.
    """

    STATES_AT_ONCE = 1024

    def _sequence_layers(self) -> tuple[nn.Linear, nn.Module]:
        return nn.Linear(len(CHANNELS), 3 * LATENT), nn.Linear(LATENT, 2 * LATENT, bias=False)

    def final_state(self, observations: Tensor, mask: Tensor) -> Tensor:
        """Return the state after the last step. `mask` has one column, which is 0 where clicks are unknown."""
        for_ode, for_mean = self.encoder(observations).split(2 * LATENT, 2)
        drive, sizes = for_ode.unbind(1), observations[:, None, :, CHANNELS.index("windows")].expm1().clamp(min=0)
        mean = (sizes @ (4 * for_mean.sigmoid() - 2)).squeeze(1) / (sizes.sum(2) + 1e-6)

        def change(time: Tensor, state: Tensor) -> Tensor:
            rate, target = (drive[round(float(time))] + self.dynamics(state)).sigmoid().chunk(2, 1)
            return rate * (2 * target - 1 - state / 2)

        initial, times = observations.new_zeros(len(observations), LATENT), torch.tensor([0.0, len(drive)])
        return (odeint(change, initial, times, method="euler", options={"step_size": 1})[-1] + mean) * mask


def focal_loss(class_logits: Tensor, failed: Tensor) -> Tensor:
    """Return the classifier's focal loss (equation 21)."""
    log_p = -F.cross_entropy(class_logits, (~failed).long(), reduction="none")
    return -(torch.where(failed, 1.3, 0.85) * (1 - log_p.exp()) ** 1.5 * log_p).mean()


def total_loss(class_logits: Tensor, risk_logit: Tensor, failed: Tensor) -> Tensor:
    """Return the focal loss plus half the risk head's cross-entropy (equations 22 and 23)."""
    return focal_loss(class_logits, failed) + 0.5 * F.binary_cross_entropy_with_logits(risk_logit, failed.float())
