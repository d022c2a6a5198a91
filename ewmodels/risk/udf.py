"""Scores and explains whole Arrow batches of enrolments."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.risk import rule
from ewmodels.risk.contributions import OUTPUTS, explain
from ewmodels.risk.inputs import VECTOR
from ewmodels.risk.rows import RiskRows
from ewmodels.risk.starter import level
from ewmodels.risk.stored_model import StoredModel
from ewmodels.risk.wording import NORMS

if TYPE_CHECKING:
    from ewmodels.risk.crnode.model import RiskModel

METHODS = ("cr-node", "rule")
UNSCORED = "under 3 windows"
_ARRAYS = ("inputs", "sequence", "typical", "typical_sequence")

_loaded: dict[str | None, RiskModel] = {}
"""The models that this process has loaded. Spark reuses its Python workers, so each loads a model once."""


def _network(model: StoredModel) -> RiskModel:
    if model.version not in _loaded:
        import torch

        from ewmodels.risk.crnode.model import RiskModel

        # Spark already runs a task on every core.
        torch.set_num_threads(1)
        _loaded[model.version] = RiskModel.load(model.config or {}, model.weights)
    return _loaded[model.version]


def raw_logit(model: StoredModel, signals: Mapping[str, str]) -> Column:
    """Return the model's logit before calibration, as a column over `model_rows`."""

    @F.pandas_udf("float")  # type: ignore[call-overload]
    def logit(inputs: pd.Series, sequences: pd.Series) -> pd.Series:
        return pd.Series(_network(model).logits(RiskRows.of(inputs, sequences, signals))[1])

    return logit("inputs", "sequence")


def scored(rows: DataFrame, model: StoredModel, signals: Mapping[str, str]) -> DataFrame:
    """Score `explained_rows`, adding `OUTPUTS`, the method, the thresholds, the class's norms and `signals`.

    For the starter, `rows` also has the fields of each night's `Level`.
    """
    outputs = [*OUTPUTS, *(f"effect_{n}" for n in range(len(signals)))]

    @F.pandas_udf(", ".join(f"{name} double" for name in outputs) + ", scorable boolean")  # type: ignore[call-overload]
    def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        scorer = _network(model) if model.config else rule.Rule()
        for batch in batches:
            # Classmates carry copies of one typical classmate, which is encoded once.
            _, first, classes = np.unique(batch["class"].to_numpy(), return_index=True, return_inverse=True)
            typical = RiskRows.of(batch["typical"].iloc[first], batch["typical_sequence"].iloc[first], signals)
            own = RiskRows.of(batch["inputs"], batch["sequence"], signals)
            if model.is_starter:
                own = replace(own, offsets=level.offsets(own.column("expected_fail_rate"), batch["shift"].to_numpy()))
            yield explain(scorer, own, typical, classes)

    result = score(F.struct(F.xxhash64("course", "as_of").alias("class"), *_ARRAYS, *["shift"] * model.is_starter))
    kept = [name for name in rows.columns if name not in _ARRAYS and not name.startswith(("rank_", "gap_"))]
    norms = {name: VECTOR.index(name) for name in NORMS}
    norms |= {f"signal_{n}": len(VECTOR) + 2 * n for n in range(len(signals))}
    thresholds = {
        band: F.col(band) if model.is_starter else F.lit(model.thresholds[band]) for band in ("high", "medium")
    }
    return (
        rows.selectExpr("*", *(f"typical[{n}] as norm_{name}" for name, n in norms.items()))
        .withColumn("result", result)
        .select(
            *(name for name in kept if name not in ("shift", "high", "medium")),
            *(f"norm_{name}" for name in NORMS),
            *(f"result.{name}" for name in OUTPUTS),
            F.when(F.col("result.scorable"), "cr-node" if model.config else "rule").otherwise(UNSCORED).alias("method"),
            F.lit(model.version).cast("string").alias("model_version"),
            F.when(F.col("result.scorable"), F.expr(model.calibrated_where)).alias("calibrated"),
            thresholds["high"].alias("flag_threshold"),
            thresholds["medium"].alias("medium_threshold"),
            F.lit(model.knows_clicks).alias("knows_clicks"),
            _signals_as_json(signals).alias("signals"),
        )
    )


def _signals_as_json(signals: Mapping[str, str]) -> Column:
    described = [
        F.struct(
            F.lit(name).alias("name"),
            F.lit(factor).alias("factor"),
            F.col(f"signal_{n}").alias("value"),
            F.col(f"norm_signal_{n}").alias("norm"),
            F.round(f"result.effect_{n}", 4).alias("effect"),
        )
        for n, (name, factor) in enumerate(signals.items())
    ]
    return F.to_json(F.array(*described)) if described else F.lit(None).cast("string")
