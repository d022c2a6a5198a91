"""Finds the value that each of the site's own signals had at each cut."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.listed_signals import known_values
from ewmodels.settings.risk import RiskSettings


def signal_columns(settings: RiskSettings) -> list[str]:
    return [f"signal_{n}" for n in range(len(settings.signals))]


def signal_values(roster: DataFrame, signals: DataFrame, settings: RiskSettings, zone: str) -> DataFrame:
    """Return `signal_columns` for each enrolment of `roster` that has any.

    A signal's value is the latest that was known for the course, or else the latest for all of the student's courses.
    """
    rows = known_values(signals, settings)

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
