"""Stores the harness's measurements, for any kind of model."""

from datetime import UTC, datetime

import pandas as pd

from ewmodels.modelling.tables import MODEL_METRICS
from ewmodels.runs.run import Run


def store_metrics(
    run: Run,
    metrics: pd.DataFrame,
    *,
    kind: str,
    evaluation: str,
    term_id: str | None,
    model_version: str | None = None,
) -> None:
    """Append long rows, as `Backtest.metrics` gives them, to `model_metrics` in one commit. NaN is stored as empty."""
    shared = {
        "run_id": run.id,
        "measured_at": datetime.now(UTC),
        "kind": kind,
        "model_version": model_version,
        "evaluation": evaluation,
        "term_id": term_id,
    }
    rows = metrics.astype(object).where(metrics.notna(), None).to_dict("records")
    run.warehouse.append(MODEL_METRICS, run.warehouse.rows(MODEL_METRICS, (shared | row for row in rows)).coalesce(1))
