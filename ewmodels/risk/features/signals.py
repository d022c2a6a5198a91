"""Finds the value that each of the site's own signals had at each cut."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.settings.risk import RiskSettings


def signal_columns(settings: RiskSettings) -> list[str]:
    return [f"signal_{n}" for n in range(len(settings.signals))]


def signal_values(roster: DataFrame, signals: DataFrame, settings: RiskSettings, zone: str) -> DataFrame:
    """Return `signal_columns` for each enrolment of `roster` that has any: the value that became known last."""
    listed = F.array(*(_plain(F.lit(name)) for name in settings.signals))
    rows = signals.withColumn("signal", F.array_position(listed, _plain(F.col("name"))) - 1).where("signal >= 0")
    at_entry = F.col("signal").isin([settings.signals.index(name) for name in settings.signals_known_at_entry])
    # A value that replaces the one known at entry counts only from its own ingest.
    first = F.min("first_ingested_at").over(Window.partitionBy("student_id", "course_id", "signal"))
    always = F.when(at_entry & (F.col("first_ingested_at") == first), F.timestamp_seconds(F.lit(0)))
    rows = rows.withColumn("known_at", F.coalesce("known_at", always, "first_ingested_at")).selectExpr(
        "student_id", "course_id as signal_course", "signal", "value", "known_at"
    )
    order = F.struct("known_at", F.col("signal_course").isNotNull(), "value")
    latest = [
        F.max_by("value", F.when(F.col("signal") == n, order)).alias(name)
        for n, name in enumerate(signal_columns(settings))
    ]
    return (
        roster.select("enrollment", "as_of", "student_id", "course_id")
        .join(rows, "student_id", "inner")
        .where(F.col("known_at") < F.to_utc_timestamp(F.col("as_of").cast("timestamp"), zone))
        .where("signal_course is null or signal_course = course_id")
        .groupBy("enrollment", "as_of")
        .agg(*latest)
    )


def _plain(name: Column) -> Column:
    """Return the name without case, spaces or punctuation."""
    return F.regexp_replace(F.lower(name), r"[^\p{L}\p{N}]+", "")
