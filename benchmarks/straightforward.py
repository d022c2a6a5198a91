"""The night that a competent engineer would write in a day, without reasons. It prints its stages' seconds.

Spark keeps its defaults, with the product's memory. The network has the paper's shape and untrained weights.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.measure import SECONDS, timed
from ewmodels.risk.crnode.network import CRNode

KEY = ["student_id", "course_id"]


def default_spark() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, GX_ANALYTICS_ENABLED="false")
    builder = SparkSession.builder.config("spark.driver.memory", "4g").config("spark.ui.enabled", "false")
    spark = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def bucket(events: DataFrame, zone: str) -> DataFrame:
    local = F.unix_timestamp(F.from_utc_timestamp("occurred_at", zone))
    return events.groupBy(*KEY, (F.floor(local / 14400) * 14400).alias("window_start")).agg(
        F.count_if(F.col("kind") == "view").alias("page_views"),
        F.count_if(F.col("kind") == "student_message").alias("messages"),
        F.count_if(F.col("kind") == "instructor_message").alias("replies"),
    )


def validate(windows: DataFrame) -> None:
    import great_expectations as gx
    from great_expectations import expectations as E

    asset = gx.get_context(mode="ephemeral").data_sources.add_spark("spark").add_dataframe_asset("windows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch(batch_parameters={"dataframe": windows})
    checks = [
        *(E.ExpectColumnValuesToNotBeNull(column=name) for name in (*KEY, "window_start", "page_views")),
        *(E.ExpectColumnValuesToBeBetween(column=name, min_value=0) for name in ("page_views", "messages", "replies")),
        E.ExpectColumnValuesToBeBetween(column="page_views", max_value=10_000),
        E.ExpectCompoundColumnsToBeUnique(column_list=[*KEY, "window_start"]),
    ]
    assert batch.validate(gx.ExpectationSuite("windows", expectations=checks)).success


def work_totals(spark: SparkSession, exports: Path, as_of: str) -> DataFrame:
    assignments = spark.read.parquet(str(exports / "assignments.parquet")).where(F.col("due_at") < as_of)
    due = assignments.groupBy("course_id").agg(F.count("*").alias("due"))
    work = spark.read.parquet(str(exports / "submissions.parquet")).drop("due_at").join(assignments, "assignment_id")
    totals = work.groupBy(*KEY).agg(
        F.count("submitted_at").alias("submitted"),
        F.count_if(F.col("submitted_at") > F.col("due_at")).alias("late"),
        F.avg(F.try_divide("score", "points_possible")).alias("score"),
    )
    roster = spark.read.parquet(str(exports / "enrollments.parquet")).where("dropped_at is null").select(*KEY)
    return roster.join(due, "course_id", "left").join(totals, KEY, "left").fillna(0)


def score(windows: DataFrame, totals: DataFrame) -> DataFrame:
    network = CRNode(11).eval()

    def one_enrollment(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.sort_values("window_start")
        first = rows.iloc[0]
        hours = (rows["window_start"].to_numpy() - first["window_start"]) / 3600
        steps = np.linspace(0, len(rows) - 1, min(len(rows), 60))
        views, messages, at = (
            np.interp(steps, np.arange(len(rows)), v) for v in (rows["page_views"], rows["messages"], hours)
        )
        sequence = np.stack([views, 0 * views, 0 * views, messages, at, np.diff(at, prepend=at[0])], 1)
        daily = rows.groupby(rows["window_start"] // 86400)["page_views"].sum()
        submitted, late, missing = first["submitted"], first["late"], first["due"] - first["submitted"]
        static = [len(rows), first["score"], submitted, first["score"], late, missing, rows["messages"].sum()]
        static += [
            rows["replies"].sum(),
            submitted / (first["due"] + 1),
            2 * missing + late,
            daily.std(ddof=0) / (daily.mean() + 1),
        ]
        with torch.no_grad():
            _, risk = network(
                torch.tensor(sequence[None]).float(), torch.ones(1, len(steps)), torch.tensor([static]).float()
            )
        return pd.DataFrame({**{name: [first[name]] for name in KEY}, "risk": [risk.sigmoid().item()]})

    return (
        windows.join(totals, KEY)
        .groupBy(*KEY)
        .applyInPandas(one_enrollment, "student_id string, course_id string, risk double")
    )


def main(exports: Path, out: Path, as_of: str, zone: str) -> None:
    spark = default_spark()
    with timed("bucket"):
        events = spark.read.parquet(str(exports / "events")).where(F.col("occurred_at") < as_of)
        bucket(events, zone).write.parquet(str(out / "windows"), mode="overwrite")
    windows = spark.read.parquet(str(out / "windows"))
    with timed("validate"):
        validate(windows)
    with timed("score"):
        score(windows, work_totals(spark, exports, as_of)).write.parquet(str(out / "risk"), mode="overwrite")
    (out / "seconds.json").write_text(json.dumps(SECONDS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:5])
