"""Reads how students stood in their running courses, from the tables that course risk has stored."""

from collections.abc import Collection
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import with_course
from ewmodels.academic.tables import COURSES, ENROLLMENTS
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import stack
from ewmodels.warehouse.declaration import all_tables

FRESH_DAYS = {"course_risk": 7, "past_risks": 45}
"""The tables that hold scores, in order of preference, and for how many days a night of each stands."""
_SCORE = ("as_of", "term_id", "student_id", "course_id", "risk", "calibrated", "current_score")


def standing_scores(run: Run, nights: Collection[date]) -> DataFrame | None:
    """Return the scores that stood on each of the nights, with that night as `as_of`. Return None if none did."""
    parts, unmet = [], set(nights)
    for name, days in FRESH_DAYS.items():
        table = all_tables()[name]
        stored = sorted(run.warehouse.nights(table))
        sources = {night: day for night in unmet for day in stored if 0 <= (night - day).days <= days}
        if sources:
            unmet -= sources.keys()
            pairs = run.spark.createDataFrame(pa.table({"night": list(sources), "as_of": list(sources.values())}))
            rows = run.warehouse.read(table).where(F.col("as_of").isin(list(sources.values()))).select(*_SCORE)
            parts.append(rows.join(F.broadcast(pairs), "as_of").drop("as_of").withColumnRenamed("night", "as_of"))
    return stack(parts).where("risk is not null") if parts else None


def past_scores(run: Run) -> DataFrame | None:
    """Return the scores of past terms, with a `lot` by which one of each student's nights is chosen at random."""
    if not run.warehouse.count(table := all_tables()["past_risks"]):
        return None
    rows = run.warehouse.read(table).select(*_SCORE).where("risk is not null")
    return rows.withColumn("lot", F.xxhash64("student_id", "as_of"))


def class_gaps(run: Run, scores: DataFrame) -> DataFrame:
    """Return how far each registration stood from its class: in the log-odds of its risk, and in its course score.

    A gap means the same whichever model gave the risk, and however strictly the teacher marks.
    """
    in_class = Window.partitionBy("as_of", "course_id")
    values = {"risk_gap": F.expr("ln((risk + 0.01) / (1.01 - risk))"), "score_gap": F.col("current_score") / 100}
    # Rounding keeps the order of a floating-point sum out of the forecast's checksum.
    gaps = scores.withColumns({name: F.round(x - F.avg(x).over(in_class), 4) for name, x in values.items()})
    codes = with_course(
        run.warehouse.read(ENROLLMENTS).select("student_id", "course_id", "course_code"),
        run.warehouse.read(COURSES).select("course_id", "course_code"),
    )
    order = F.struct("lot" if "lot" in scores.columns else "as_of", "course_id")
    return (
        gaps.join(codes, ["student_id", "course_id"])
        .groupBy("student_id", "term_id", "course_code")
        .agg(*(F.max_by(name, order).alias(name) for name in values))
    )
