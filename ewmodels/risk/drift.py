"""Records each night's inputs and scores beside those that the model was trained on, at the same week of a course."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.modelling.stored_metrics import store_metrics
from ewmodels.risk.rows import RiskRows
from ewmodels.risk.stored_model import WITHOUT_LEVEL, StoredModel
from ewmodels.runs.run import Run

INPUTS = ("missing_share", "lead_days", "current_score", "views_14d", "days_silent", "active_days_14d", "earlier_grade")
WATCHED = ("risk", *INPUTS)
WARN_AT = 1.0
"""The shift at which a night warns, in standard deviations of the training rows."""


def reference(rows: RiskRows, risks: np.ndarray) -> dict[str, dict[str, list[float]]]:
    """Return the mean and deviation of each watched value, by week of the course. They are stored with the model."""
    values = pd.DataFrame({"risk": risks, **{name: rows.column(name) for name in INPUTS}}).astype(float)
    return {
        str(week): {name: [part[name].mean(), part[name].std()] for name in WATCHED if part[name].std() > 0}
        for week, part in values.groupby(np.rint(rows.column("day_of_course") / 7).astype(int))
    }


def record_drift(run: Run, scores: DataFrame, models: Mapping[str | None, StoredModel]) -> None:
    week = F.rint(F.col("day_of_course") / 7).cast("int").alias("week")
    totals = [F.struct(F.avg(name), F.count(name)).alias(name) for name in WATCHED]
    scores = scores.withColumn("risk", F.expr(f"if({WITHOUT_LEVEL}, null, risk)"))
    nights: dict[Any, list[Any]] = {}
    for group in scores.groupBy("as_of", "model_version", week).agg(*totals).collect():
        nights.setdefault((group.as_of, group.model_version), []).append(group)
    rows = []
    for (night, version), groups in sorted(nights.items()):
        usual = (models[version].config or {}).get("reference", {})
        for name in WATCHED:
            means = [(*group[name], usual.get(str(group.week), {}).get(name)) for group in groups if group[name][1]]
            shifts = [((mean - seen[0]) / seen[1], count) for mean, count, seen in means if seen]
            for metric, pairs in ((f"mean_{name}", [found[:2] for found in means]), (f"shift_{name}", shifts)):
                if not pairs:
                    continue
                count = sum(count for _, count in pairs)
                value = sum(mean * count for mean, count in pairs) / count
                rows.append((version, "as_of", str(night), metric, value, count))
                if pairs is shifts and abs(value) >= WARN_AT and night == max(nights)[0]:
                    run.warn(f"`{name}` is {value:+.1f} deviations from what {version} was trained on.")
    columns = ["model_version", "group_by", "group_value", "metric", "value", "row_count"]
    store_metrics(run, pd.DataFrame(rows, columns=columns), kind="risk", evaluation="drift", term_id=None)
