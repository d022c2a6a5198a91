"""Fits CR-NODE. The paper's inputs follow its Table 4. The extended inputs use the same loss on a short schedule."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from ewmodels.modelling.calibration import platt, sigmoid, thresholds
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.crnode.network import CRNode, total_loss
from ewmodels.risk.crnode.scaling import IDENTITY, Scaling
from ewmodels.risk.inputs import BY_NAME
from ewmodels.risk.rows import RiskRows

VALIDATION_SHARE = 0.15
SEEDS = 3
BATCH = 256
CHECKPOINTS = 6

type Curve = list[dict[str, float]]
type Report = Callable[[str], None]
type Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Examples:
    sequence: Tensor
    mask: Tensor
    static: Tensor
    failed: Tensor

    @classmethod
    def of(cls, rows: RiskRows, failed: np.ndarray, scaling: Scaling) -> Self:
        return cls(*scaling.sequence(rows), scaling.static(rows), torch.from_numpy(failed))

    def __len__(self) -> int:
        return len(self.failed)

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(
            *(part.index_select(0, index) for part in (self.sequence, self.mask, self.static, self.failed))
        )


def held_out(students: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return a mask that holds out a share of the students, with all of each one's rows."""
    distinct, student = np.unique(students, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[student] < max(1, share * len(distinct))


def train(
    rows: RiskRows,
    failed: np.ndarray,
    students: np.ndarray,
    input_set: str,
    seed: int,
    report: Report = lambda _: None,
    names: tuple[str, ...] | None = None,
) -> RiskModel:
    """Fit and calibrate a model.

    Validation students choose the checkpoint, the calibration and the thresholds, and are never fitted on. `names`
    narrows the input set, for an ablation.
    """
    # The network is too small to gain much from more, and with one thread a seed gives one model at any core count.
    torch.set_num_threads(1)
    validating = held_out(students, VALIDATION_SHARE, seed)
    scaling = Scaling.fit(rows[~validating], input_set, names)
    fit, validation = (Examples.of(rows[part], failed[part], scaling) for part in (~validating, validating))
    model = RiskModel(scaling, [])
    count = 1 if input_set == "paper" else SEEDS
    for n in range(count):
        torch.manual_seed(seed + n)
        network = CRNode(len(scaling.names))
        if input_set == "paper":
            curve = paper_recipe(network, fit, validation, report)
        else:
            curve = _short_recipe(network, fit, validation, scaling)
        report(f"network {n + 1} of {count}: validation loss {min(point['validation_loss'] for point in curve):.4f}")
        model.networks.append(network.eval())
        model.curves = model.curves or curve
    _, logits = model.logits(rows[validating])
    model.slope, model.intercept = platt(logits, failed[validating], len(np.unique(students[validating])))
    model.thresholds = thresholds(sigmoid(model.slope * logits + model.intercept))
    return model


def paper_recipe(
    network: nn.Module, fit: Examples, validation: Examples, report: Report, loss: Loss = total_loss
) -> Curve:
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=1e-4, fused=True)
    # The scheduler acts on the first epoch past its patience, so 7 halves the rate after 8 epochs.
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", factor=0.5, patience=7, threshold=0)
    curve: Curve = []
    best, best_epoch, weights = -1.0, 0, network.state_dict()
    for epoch in range(1, 61):
        losses = [_step(network, optimiser, fit[batch], loss) for batch in torch.randperm(len(fit)).split(64)]
        curve.append({"epoch": epoch, "training_loss": float(np.mean(losses)), **_measure(network, validation, loss)})
        score = curve[-1]["validation_macro_f1"]
        schedule.step(score)
        if epoch % 10 == 0:
            report(f"epoch {epoch}: validation macro F1 {score:.3f}")
        if score > best:
            best, best_epoch, weights = score, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= 20:
            break
    network.load_state_dict(weights)
    return curve


def _short_recipe(network: CRNode, fit: Examples, validation: Examples, scaling: Scaling) -> Curve:
    """Fit a network in one cycle of about one pass.

    A student's weekly rows are so alike that more passes add nothing.
    """
    steps = int(np.clip(len(fit) / BATCH, 120, 720)) // CHECKPOINTS
    optimiser = torch.optim.AdamW(network.parameters(), lr=8e-3, weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps * CHECKPOINTS)
    wanted = steps * CHECKPOINTS * BATCH
    order = torch.cat([torch.randperm(len(fit)) for _ in range(1 + wanted // len(fit))])[:wanted]
    validation = validation[torch.randperm(len(validation))[:8192]]
    disturb = _disturbance(scaling)
    curve: Curve = []
    best, weights = np.inf, network.state_dict()
    for done, batches in enumerate(order.view(CHECKPOINTS, steps, BATCH), 1):
        losses = []
        for batch in batches:
            losses.append(_step(network, optimiser, disturb(fit[batch]), total_loss))
            schedule.step()
        epoch = done * steps * BATCH / len(fit)
        curve.append(
            {"epoch": epoch, "training_loss": float(np.mean(losses)), **_measure(network, validation, total_loss)}
        )
        # The cycle's end is usually best, so an earlier checkpoint must win by more than noise.
        if curve[-1]["validation_loss"] < best * 1.005:
            best, weights = min(best, curve[-1]["validation_loss"]), copy.deepcopy(network.state_dict())
    network.load_state_dict(weights)
    return curve


def _disturbance(scaling: Scaling) -> Callable[[Examples], Examples]:
    """Return a function that disturbs a training batch.

    It adds noise against overfitting, and makes some rows look like those of a new course or a course without logs.
    """
    inputs = [BY_NAME[name] for name in scaling.names]
    is_value = torch.arange(len(inputs)) < len(scaling.curves)
    from_clicks = torch.tensor([item.from_clicks for item in inputs])
    is_identity = torch.tensor([item.name == IDENTITY for item in inputs])
    # A site has few courses and many students, so what describes a whole course is the easiest to overfit.
    of_class = torch.tensor([item.name in ("class_work_due", "class_left", "course_fail_rate") for item in inputs])
    noise = is_value * torch.where(of_class, 1.0, 0.3)

    def disturb(batch: Examples) -> Examples:
        unlogged, new = torch.rand(len(batch), 1) < 0.05, torch.rand(len(batch), 1) < 0.15
        static = torch.where(is_value, nn.functional.dropout(batch.static, 0.15), batch.static)
        static = (static + noise * torch.randn_like(static)) * ~(new & is_identity)
        static = torch.where(unlogged & from_clicks, (~is_value).float(), static)
        return Examples(batch.sequence, batch.mask * ~unlogged, static, batch.failed)

    return disturb


def _step(network: nn.Module, optimiser: torch.optim.Optimizer, batch: Examples, loss: Loss) -> float:
    network.train()
    classes, risk = network(batch.sequence, batch.mask, batch.static)
    value = loss(classes, risk, batch.failed)
    optimiser.zero_grad()
    value.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    optimiser.step()
    return value.item()


@torch.no_grad()
def _measure(network: nn.Module, examples: Examples, loss: Loss) -> dict[str, float]:
    network.eval()
    parts = [examples[batch] for batch in torch.arange(len(examples)).split(512)]
    classes, risk = map(
        torch.cat, zip(*(network(part.sequence, part.mask, part.static) for part in parts), strict=True)
    )
    flagged, failed = classes.argmax(1) == 0, examples.failed
    f1 = [
        2 * (said & real).sum() / (said.sum() + real.sum()).clamp(min=1)
        for said, real in ((flagged, failed), (~flagged, ~failed))
    ]
    return {"validation_loss": loss(classes, risk, failed).item(), "validation_macro_f1": float(sum(f1) / 2)}
