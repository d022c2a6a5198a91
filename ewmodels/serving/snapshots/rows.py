"""Gathers what was published about a term on one night."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.serving.publish.summaries import with_department
from ewmodels.serving.snapshot_tables import FORECAST_NAMES
from ewmodels.serving.tables import OUTLOOK, UNASSIGNED

REGISTRATION = ["student_id", "course_code"]
ENROLLMENT = ["student_id", "course_id"]


def enrollment_rows(scores: DataFrame, forecasts: DataFrame, enrollments: DataFrame, courses: DataFrame) -> DataFrame:
    """Return each score, with the forecast that had been made for the same course."""
    return (
        with_department(scores, courses)
        .join(enrollments.selectExpr(*ENROLLMENT, "course_code as own_code"), ENROLLMENT, "left")
        .join(F.broadcast(courses.select("course_id", "course_code")), "course_id", "left")
        .withColumn("course_code", F.coalesce("own_code", "course_code"))
        .join(_renamed(forecasts), REGISTRATION, "left")
    )


def registration_rows(forecasts: DataFrame, courses: DataFrame) -> DataFrame:
    """Return each forecast with its course's department.

    The coming term's offerings are often unknown yet, so a code takes the department of its latest one.
    """
    departments = courses.groupBy("course_code").agg(F.max_by("department", "start_date").alias("department"))
    return (
        _renamed(forecasts, "run_id")
        .join(F.broadcast(departments), "course_code", "left")
        .fillna({"department": UNASSIGNED})
    )


def with_student(rows: DataFrame, student_risk: DataFrame, students: DataFrame) -> DataFrame:
    listed = student_risk.select("student_id", "adviser_id", *(column.name for column in OUTLOOK), "caseload_rank")
    return (
        rows.join(listed, "student_id", "left")
        .join(students.selectExpr("student_id", "program", "adviser_id as adviser_now"), "student_id", "left")
        .withColumn("adviser_id", F.expr("if(caseload_rank is null, adviser_now, adviser_id)"))
    )


def compare_with_roster(rows: DataFrame, roster: DataFrame, key: list[str]) -> dict[str, int]:
    """Count the roster, the rows that it lacks, and the roster entries that have no row."""
    both = rows.selectExpr(*key, "1 as copied").join(roster.selectExpr(*key, "1 as listed"), key, "full")
    counts = both.selectExpr(
        "count(listed) as roster_count",
        "count_if(listed is null) as not_on_roster",
        "count_if(copied is null) as not_published",
    )
    return counts.collect()[0].asDict()


def _renamed(forecasts: DataFrame, *also: str) -> DataFrame:
    return forecasts.selectExpr(*REGISTRATION, *also, *(f"{name} as {new}" for name, new in FORECAST_NAMES.items()))
