"""Scores and explains whole Arrow batches of enrolments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.risk import rule
from ewmodels.risk.contributions import OUTPUTS, Scorer, explain
from ewmodels.risk.inputs import VECTOR
from ewmodels.risk.rows import RiskRows
from ewmodels.risk.wording import WORDINGS

METHODS = ("cr-node", "rule")
UNSCORED = "under 3 windows"


@dataclass(frozen=True)
class StoredModel:
    """A model as it travels to the workers; with no version, the rule. The driver never imports torch to score."""

    version: str | None = None
    config: dict[str, Any] | None = None
    weights: bytes = b""

    @property
    def thresholds(self) -> dict[str, float]:
        return self.config["thresholds"] if self.config else rule.THRESHOLDS

    @property
    def knows_clicks(self) -> bool:
        return self.config["knows_clicks"] if self.config else True


_loaded: dict[str | None, Scorer] = {None: rule.Rule()}
"""The scorers that this process has loaded. Spark reuses its Python workers, so each loads a model once."""


def _scorer(model: StoredModel) -> Scorer:
    if model.config and model.version not in _loaded:
        import torch

        from ewmodels.risk.crnode.model import RiskModel

        # Spark already runs a task on every core.
        torch.set_num_threads(1)
        _loaded[model.version] = RiskModel.load(model.config, model.weights)
    return _loaded[model.version]


def scored(rows: DataFrame, model: StoredModel) -> DataFrame:
    """Score `explained_rows`, adding `OUTPUTS`, the method, the model's thresholds and the class's norms."""

    @F.pandas_udf(", ".join(f"{name} double" for name in OUTPUTS) + ", scorable boolean")  # type: ignore[call-overload]
    def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        scorer = _scorer(model)
        for batch in batches:
            # Classmates carry copies of one typical classmate, which is encoded once.
            _, first, classes = np.unique(batch["class"].to_numpy(), return_index=True, return_inverse=True)
            typical = RiskRows.of(batch["typical"].iloc[first], batch["typical_sequence"].iloc[first])
            yield explain(scorer, RiskRows.of(batch["inputs"], batch["sequence"]), typical, classes)

    arrays = ("inputs", "sequence", "typical", "typical_sequence")
    result = score(F.struct(F.xxhash64("course", "as_of").alias("class"), *arrays))
    kept = [name for name in rows.columns if name not in arrays and not name.startswith("rank_")]
    norms = [F.col("typical")[VECTOR.index(wording.name)].alias(f"norm_{wording.name}") for wording in WORDINGS]
    return rows.select(*kept, *norms, result.alias("result")).select(
        *kept,
        *(f"norm_{wording.name}" for wording in WORDINGS),
        *(f"result.{name}" for name in OUTPUTS),
        F.when(F.col("result.scorable"), "cr-node" if model.config else "rule").otherwise(UNSCORED).alias("method"),
        F.lit(model.version).cast("string").alias("model_version"),
        F.lit(model.thresholds["high"]).alias("flag_threshold"),
        F.lit(model.thresholds["medium"]).alias("medium_threshold"),
        F.lit(model.knows_clicks).alias("knows_clicks"),
    )
