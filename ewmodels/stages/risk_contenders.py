"""CR-NODE and its baselines, each giving a forecast in the form that the backtest harness measures."""

import numpy as np
import pandas as pd

from ewmodels.models import rule
from ewmodels.models.crnode.model import RiskModel
from ewmodels.stages.risk_examples import Labelled


def forecast_by_model(model: RiskModel, test: Labelled) -> pd.DataFrame:
    return _forecast(model.risk(test.rows), model.thresholds["high"])


def forecast_by_rule(test: Labelled) -> pd.DataFrame:
    return _forecast(rule.Rule().risk(test.rows, test.typical, test.column("classmate")), rule.THRESHOLDS["high"])


def _forecast(risk: np.ndarray, threshold: float) -> pd.DataFrame:
    return pd.DataFrame({"probability": risk.astype(float), "flagged": risk >= threshold})
