"""Times single stages at the paper's scale, each beside its alternative, and writes the seconds as JSON.

python -m benchmarks.stages product|floors SITE AS_OF OUT.json
"""

import json
import sys
from datetime import date
from pathlib import Path

import numpy as np
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.measure import SECONDS, timed
from benchmarks.straightforward import bucket, default_spark
from benchmarks.training import SEQUENCES, compare_training
from ewmodels.academic.roster import nightly_cuts
from ewmodels.ingest.events.windows import activity_windows
from ewmodels.ingest.tables import ACTIVITY_WINDOWS
from ewmodels.modelling import registry
from ewmodels.risk.contributions import explain
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.data import RiskData
from ewmodels.risk.features.assembly import explained_rows
from ewmodels.risk.rows import RiskRows
from ewmodels.risk.stored_model import StoredModel
from ewmodels.risk.udf import scored
from ewmodels.runs.run import open_run
from ewmodels.runtime import session
from ewmodels.settings.site import load

EXPLAINED_ROWS = 10_000
SHAP_ROWS = 200


def discard(rows: DataFrame) -> None:
    rows.write.format("noop").mode("overwrite").save()


def product(site: Path, as_of: date) -> None:
    settings = load(site)
    with open_run(settings, "benchmark") as run:
        events = run.spark.read.parquet(str(site / "exports/events")).withColumn("count", F.lit(1))
        with timed("bucket"):
            discard(activity_windows(events, settings.zone))
        with timed("validate"):
            run.check(run.warehouse.read(ACTIVITY_WINDOWS), ACTIVITY_WINDOWS)
        version = registry.versions(run.warehouse, "risk")[-1].model_version
        config, weights = registry.load(run.warehouse, version)
        with timed("score"):
            data = RiskData(run)
            rows = explained_rows(data.features(data.sized(nightly_cuts(data.calendar, [as_of]))))
            discard(scored(rows, StoredModel(version, config, weights), {}))
        arrays = ("inputs", "sequence", "typical", "typical_sequence")
        examples = rows.select("student_id", "course_id", "course", *arrays).toArrow()
    session.stop()
    compare_training(examples.take(np.random.default_rng(0).permutation(len(examples))[:SEQUENCES]))
    sample = examples.slice(0, EXPLAINED_ROWS)
    _, first, classes = np.unique(sample["course"], return_index=True, return_inverse=True)
    typical = RiskRows.of(sample["typical"], sample["typical_sequence"])[first]
    reasons(RiskModel.load(config, weights), RiskRows.of(sample["inputs"], sample["sequence"]), typical, classes)


def reasons(model: RiskModel, rows: RiskRows, typical: RiskRows, classes: np.ndarray) -> None:
    """Seconds a row, both on two threads. The library explains one of the three networks, the product all of them."""
    import shap

    class Risk(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = model.networks[0]

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return self.network(*inputs)[1].sigmoid()[:, None]

    torch.set_num_threads(2)
    with timed("reasons"):
        explain(model, rows, typical, classes)
    some = rows[:SHAP_ROWS]
    inputs = [*model.scaling.sequence(some), model.scaling.static(some)]
    with timed("shap"):
        shap.GradientExplainer(Risk(), [part[:100] for part in inputs]).shap_values(inputs)
    SECONDS["reasons"] /= len(rows)
    SECONDS["shap"] /= len(some)


def floors(site: Path, as_of: date) -> None:
    import duckdb

    spark, files = default_spark(), site / "exports/events"
    events = spark.read.parquet(str(files))
    with timed("bucket"):
        discard(bucket(events, load(site).zone))
    with timed("scan"):
        discard(events)
    with timed("duckdb"):
        block = "epoch_ms(occurred_at) // 14400000"
        windows = f"select student_id, course_id, {block}, count(*) from read_parquet(?) group by all"
        duckdb.execute(f"select count(*) from ({windows})", [str(files / "*.parquet")]).fetchall()


if __name__ == "__main__":
    {"product": product, "floors": floors}[sys.argv[1]](Path(sys.argv[2]), date.fromisoformat(sys.argv[3]))
    Path(sys.argv[4]).write_text(json.dumps(SECONDS))
