"""Fits the starter so that it travels: it sees only gaps from the class, and often lacks a whole kind of input."""

from dataclasses import replace

import numpy as np
import torch

from ewmodels.modelling.calibration import logit
from ewmodels.risk.crnode.batches import Examples
from ewmodels.risk.crnode.disturbance import Disturbance
from ewmodels.risk.crnode.model import RiskModel, new_network
from ewmodels.risk.crnode.scaling import WIDEST_GAP, Scaling
from ewmodels.risk.crnode.steps import CHANNELS, TIME_OF_DAY
from ewmodels.risk.crnode.training import SEEDS, VALIDATION_SHARE, held_out, short_recipe
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.inputs import GAPS

NOT_IN_OULAD = ("messages", *TIME_OF_DAY)
SCALING = Scaling(
    "extended",
    # Only whether work has been due matters: OULAD sets far less of it than a campus course does.
    curves=dict.fromkeys(GAPS, ([-WIDEST_GAP, WIDEST_GAP],) * 2) | {"class_work_due": ([0, 1, 3], [0, 1.5, 3])},
    marked=["views", "current_score", "earlier_grade"],
    identities=[],
    mean=[0.0] * len(CHANNELS),
    inverse_deviation=[float(name not in NOT_IN_OULAD) for name in CHANNELS],
    ordered=True,
)
DISTURBANCE = Disturbance(
    noise=0.5, sequence_noise=0.3, no_clicks=0.1, no_sequence=0.3, no_coursework=0.35, no_history=0.5, new_course=0
)
WEIGHT_DECAY = 0.6


def train_starter(examples: LabelledExamples, seed: int) -> RiskModel:
    """Fit the starter. Each class's own fail rate is an offset, so that it learns only how classmates differ."""
    torch.set_num_threads(1)
    rates = examples.about.groupby("classmate")["failed"].transform("mean").to_numpy(np.float32)
    rows, failed = replace(examples.rows, offsets=logit(rates.clip(0.05, 0.95))), examples.column("failed")
    validating = held_out(examples.column("student"), VALIDATION_SHARE, seed)
    fit, validation = (Examples.of(rows[part], failed[part], SCALING) for part in (~validating, validating))
    disturb, model = DISTURBANCE.of(SCALING, rows, torch.tensor(True)), RiskModel(SCALING, [])
    for n in range(SEEDS):
        torch.manual_seed(seed + n)
        network = new_network(SCALING)
        short_recipe(network, fit, validation, disturb, WEIGHT_DECAY)
        model.networks.append(network.eval())
    return model
