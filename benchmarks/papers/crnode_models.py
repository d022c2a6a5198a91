"""The CR-NODE paper's contenders, with the settings of its Table 4. None is stored or served."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from torch import nn
from xgboost import XGBClassifier

from ewmodels.modelling.calibration import sigmoid
from ewmodels.risk.contenders import Contender, fit_crnode
from ewmodels.risk.crnode import training
from ewmodels.risk.crnode.network import LATENT, OBSERVED, focal_loss
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.inputs import PAPER_INPUTS
from ewmodels.settings.risk import RiskSettings

SETTINGS = RiskSettings(inputs="paper")
BASELINE_INPUTS, COMPLETION_INPUTS = PAPER_INPUTS[:8], PAPER_INPUTS[8:]


def crnode(train: LabelledExamples, test: LabelledExamples, names: tuple[str, ...] = PAPER_INPUTS) -> pd.DataFrame:
    """The paper's figures are those of the classifier head."""
    return _forecast(sigmoid(fit_crnode(train, SETTINGS, names=names).logits(test.rows)[0]))


def baselines(failure_share: float) -> dict[str, Contender]:
    seeded = {"random_state": SETTINGS.seed}
    weight = (1 - failure_share) / failure_share
    estimators = {
        "Logistic regression": LogisticRegression(max_iter=1000, class_weight="balanced"),
        "Random forest": RandomForestClassifier(100, max_depth=10, class_weight="balanced", **seeded),
        "XGBoost": XGBClassifier(
            n_estimators=100, max_depth=6, learning_rate=0.1, scale_pos_weight=weight, n_jobs=1, **seeded
        ),
        "Gradient boosting": GradientBoostingClassifier(n_estimators=100, max_depth=5, **seeded),
    }
    return {
        **{name: partial(_static, estimator) for name, estimator in estimators.items()},
        "LSTM": _lstm,
        "Basic neural ODE": partial(crnode, names=BASELINE_INPUTS),
    }


def ablations() -> dict[str, Contender]:
    without = {f"Without {left}": tuple(name for name in PAPER_INPUTS if name != left) for left in COMPLETION_INPUTS}
    return {
        name: partial(crnode, names=names)
        for name, names in (without | {"Only those three": COMPLETION_INPUTS}).items()
    }


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.recurrent = nn.LSTM(OBSERVED, 64, num_layers=2, dropout=0.2, batch_first=True)
        self.static_encoder = nn.Linear(len(PAPER_INPUTS), LATENT)
        self.classifier = nn.Sequential(
            *(nn.Linear(64 + LATENT, 128), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2)),
            nn.Linear(64, 2),
        )

    def forward(
        self, observations: torch.Tensor, mask: torch.Tensor, static: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        last = self.recurrent(observations)[0][torch.arange(len(mask)), mask.sum(1).long() - 1]
        logits = self.classifier(torch.cat([last, self.static_encoder(static).relu()], 1))
        return logits, logits[:, 0] - logits[:, 1]


def _lstm(train: LabelledExamples, test: LabelledExamples) -> pd.DataFrame:
    validating = training.held_out(train.column("student"), training.VALIDATION_SHARE, SETTINGS.seed)
    scaling = Scaling.fit(train.rows[~validating], "paper")
    parts = (train.where(~validating), train.where(validating), test)
    fit, validation, tested = (training.Examples.of(part.rows, part.column("failed"), scaling) for part in parts)
    torch.manual_seed(SETTINGS.seed)
    network = Lstm()
    training.paper_recipe(
        network, fit, validation, lambda _: None, lambda logits, _, failed: focal_loss(logits, failed)
    )
    with torch.no_grad():
        return _forecast(network.eval()(tested.sequence, tested.mask, tested.static)[1].sigmoid().numpy())


def _static(estimator: Any, train: LabelledExamples, test: LabelledExamples) -> pd.DataFrame:
    scaling = Scaling.fit(train.rows, "paper")
    estimator.fit(scaling.static(train.rows).numpy(), train.column("failed"))
    return _forecast(estimator.predict_proba(scaling.static(test.rows).numpy())[:, 1])


def _forecast(failing: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"probability": failing.astype(float), "flagged": failing >= 0.5})
