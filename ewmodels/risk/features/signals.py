"""Finds the value that each of the site's own signals had at each cut."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.records.signals import plain, series
from ewmodels.settings.risk import RiskSettings

LARGEST = 1e30
"""A value of this size or more would not fit a model's numbers, and is unknown."""


def signal_columns(settings: RiskSettings) -> list[str]:
    return [f"signal_{n}" for n in range(len(settings.signals))]


def signal_values(roster: DataFrame, signals: DataFrame, settings: RiskSettings, zone: str) -> DataFrame:
    """Return `signal_columns` for each enrolment of `roster` that has any.

    A signal's value is the latest that was known for the course, or else the latest for all of the student's courses.
    """
    listed = F.array(*(plain(F.lit(name)) for name in settings.signals))
    rows = signals.withColumn("signal", F.array_position(listed, plain(F.col("name"))) - 1).where("signal >= 0")
    at_entry = F.col("signal").isin([settings.signals.index(name) for name in settings.signals_known_at_entry])
    loaded = F.col("first_ingested_at")
    # A value that replaces the one known at entry counts only from its own ingest.
    always = at_entry & (loaded == F.min(loaded).over(Window.partitionBy(*series())))
    dated = F.coalesce("known_at", F.when(always, F.timestamp_seconds(F.lit(0))), loaded)
    # A file may have dropped a date because it was wrong. The value was certainly known once it was loaded.
    doubted = F.col("unlisted") & F.isnotnull("known_at")
    rows = rows.select(
        "student_id",
        F.col("course_id").alias("signal_course"),
        "signal",
        F.when(F.abs("value") < LARGEST, F.col("value")).alias("value"),
        dated.alias("dated"),
        F.greatest(dated, F.when(doubted, loaded)).alias("counts_from"),
    )

    def latest(signal: int, scope: Column) -> Column:
        return F.max_by("value", F.when((F.col("signal") == signal) & scope, F.struct("dated", "value")))

    of_course = F.isnotnull("signal_course")
    values = [
        F.coalesce(latest(n, of_course), latest(n, ~of_course)).alias(name)
        for n, name in enumerate(signal_columns(settings))
    ]
    return (
        roster.select("enrollment", "as_of", "student_id", "course_id")
        .join(rows, "student_id", "inner")
        .where(local_day("counts_from", zone) < F.col("as_of"))
        .where("signal_course is null or signal_course = course_id")
        .groupBy("enrollment", "as_of")
        .agg(*values)
    )
