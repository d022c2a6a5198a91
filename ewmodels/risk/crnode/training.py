"""Fits CR-NODE. The paper's inputs follow its Table 4. The extended inputs use the same loss on a short schedule."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ewmodels.modelling.calibration import platt, shift_to, sigmoid, thresholds
from ewmodels.risk.course_rates import CourseRates
from ewmodels.risk.crnode import head_start
from ewmodels.risk.crnode.batches import Examples
from ewmodels.risk.crnode.disturbance import Disturbance
from ewmodels.risk.crnode.model import RiskModel, new_network
from ewmodels.risk.crnode.network import CRNode, total_loss
from ewmodels.risk.crnode.scaling import IDENTITY, Scaling
from ewmodels.risk.inputs import DIFFICULTY
from ewmodels.risk.rows import RiskRows

VALIDATION_SHARE = 0.15
SEEDS = 3
BATCH = 256
CHECKPOINTS = 6
WEIGHT_DECAY = 0.3
LEVEL_ROWS = 70_000
"""The most rows on which the mean risk is matched to the fail rate."""

type Curve = list[dict[str, float]]
type Report = Callable[[str], None]
type Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Design:
    """What is fitted. Benchmarks change `names` and `ordered`, to measure what each part adds."""

    input_set: str = "extended"
    start: RiskModel | None = None
    """The model whose weights training begins from."""
    names: tuple[str, ...] | None = None
    ordered: bool = True


def held_out(students: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return a mask that holds out a share of the students, with all of each one's rows."""
    distinct, student = np.unique(students, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[student] < max(1, share * len(distinct))


def train(
    rows: RiskRows, failed: np.ndarray, students: np.ndarray, design: Design, seed: int, report: Report = lambda _: None
) -> RiskModel:
    """Fit and calibrate a model.

    Validation students choose the checkpoint, the calibration's slope and the thresholds, and are never fitted on.
    """
    # The network is too small to gain much from more, and with one thread a seed gives one model at any core count.
    torch.set_num_threads(1)
    offsets, courses = np.zeros(len(rows), np.float32), rows.column(IDENTITY)
    if adds_difficulty := design.input_set != "paper":
        # Later nights will know each course's rate in these very terms, so the networks learn only what it leaves.
        offsets = CourseRates.of(courses, students, failed).difficulties(courses, students)
    rows, validating = (
        replace(rows.with_column(DIFFICULTY, offsets), offsets=offsets),
        held_out(students, VALIDATION_SHARE, seed),
    )
    fit_rows, learned_from = rows[~validating], len(np.unique(students[~validating]))
    scaling, grown = Scaling.fit(fit_rows, design.input_set, design.names, design.ordered), []
    scaling = replace(scaling, marked=scaling.marked + [DIFFICULTY] * adds_difficulty)
    if design.start:
        scaling = scaling.including(design.start.scaling)
        grown = head_start.grown_networks(design.start, scaling, fit_rows, failed[~validating], learned_from)
    fit = Examples.of(fit_rows, failed[~validating], scaling)
    validation = Examples.of(rows[validating], failed[validating], scaling)
    varies = (fit.static != fit.static[0]).any(0)
    model = RiskModel(scaling, [], adds_difficulty=adds_difficulty)
    count = 1 if design.input_set == "paper" else SEEDS
    for n in range(count):
        torch.manual_seed(seed + n)
        network = grown[n] if grown else new_network(scaling)
        if design.input_set == "paper":
            curve = paper_recipe(network, fit, validation, report)
        else:
            prior = head_start.tether(network, learned_from, ~varies & (fit.static[0] != 0)) if grown else None
            disturb = Disturbance().of(scaling, rows, varies)
            curve = short_recipe(network, fit, validation, disturb, WEIGHT_DECAY, prior)
        report(f"network {n + 1} of {count}: validation loss {min(point['validation_loss'] for point in curve):.4f}")
        model.networks.append(network.eval())
        model.curves = model.curves or curve
    logits = model.logits(rows[validating])[1] + offsets[validating]
    model.slope, model.intercept = platt(logits, failed[validating], len(np.unique(students[validating])))
    if design.input_set != "paper":
        # The validation students alone would leave the level a point out at a large site, and far more at a small one.
        every = slice(None, None, 1 + len(rows) // LEVEL_ROWS)
        model.intercept = shift_to(failed[every].mean(), model.slope * (model.logits(rows[every])[1] + offsets[every]))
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


def short_recipe(
    network: CRNode,
    fit: Examples,
    validation: Examples,
    disturb: Callable[[Examples], Examples],
    weight_decay: float,
    add_prior: Callable[[], None] | None = None,
) -> Curve:
    """Fit a network in one cycle of at most 720 batches.

    A student's weekly rows are so alike that more add nothing.
    """
    steps = int(np.clip(4 * len(fit) / BATCH, 120, 720)) // CHECKPOINTS
    optimiser = torch.optim.AdamW(network.parameters(), lr=8e-3, weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps * CHECKPOINTS)
    wanted = steps * CHECKPOINTS * BATCH
    order = torch.cat([torch.randperm(len(fit)) for _ in range(1 + wanted // len(fit))])[:wanted]
    validation = validation[torch.randperm(len(validation))[:8192]]
    curve: Curve = []
    best, weights = np.inf, network.state_dict()
    for done, batches in enumerate(order.view(CHECKPOINTS, steps, BATCH), 1):
        losses = []
        for batch in batches:
            losses.append(_step(network, optimiser, disturb(fit[batch]), total_loss, add_prior))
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


def _outputs(network: nn.Module, batch: Examples) -> tuple[Tensor, Tensor]:
    classes, risk = network(batch.sequence, batch.mask, batch.static)
    return classes + torch.stack([batch.offsets, -batch.offsets], 1) / 2, risk + batch.offsets


def _step(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch: Examples,
    loss: Loss,
    add_prior: Callable[[], None] | None = None,
) -> float:
    network.train()
    value = loss(*_outputs(network, batch), batch.failed)
    optimiser.zero_grad()
    value.backward()
    if add_prior:
        add_prior()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    optimiser.step()
    return value.item()


@torch.no_grad()
def _measure(network: nn.Module, examples: Examples, loss: Loss) -> dict[str, float]:
    network.eval()
    parts = [examples[batch] for batch in torch.arange(len(examples)).split(512)]
    classes, risk = map(torch.cat, zip(*(_outputs(network, part) for part in parts), strict=True))
    flagged, failed = classes.argmax(1) == 0, examples.failed
    f1 = [
        2 * (said & real).sum() / (said.sum() + real.sum()).clamp(min=1)
        for said, real in ((flagged, failed), (~flagged, ~failed))
    ]
    return {"validation_loss": loss(classes, risk, failed).item(), "validation_macro_f1": float(sum(f1) / 2)}
