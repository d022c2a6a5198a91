"""Adds up course risk by course and by department."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.stored_model import WITHOUT_LEVEL
from ewmodels.serving.tables import UNASSIGNED

_TOTALS = (
    "count(*) as enrollments",
    "count_if(at_risk) as enrollments_at_risk",
    "count_if(risk_band = 'medium') as enrollments_medium",
    "count_if(risk is null) as enrollments_unscored",
    "avg(int(at_risk)) as at_risk_share",
    f"avg(if({WITHOUT_LEVEL}, null, risk)) as mean_risk",
    f"avg(if({WITHOUT_LEVEL}, null, risk_change_7d)) as mean_risk_change_7d",
)
_STUDENTS = (
    "size(collect_set(student_id)) as students",
    "size(collect_set(if(at_risk, student_id, null))) as students_at_risk",
)
_NIGHT = ("as_of", "run_id", "term_id", "department")


def with_department(rows: DataFrame, courses: DataFrame) -> DataFrame:
    departments = F.broadcast(courses.select("course_id", "department"))
    return rows.join(departments, "course_id", "left").fillna({"department": UNASSIGNED})


def course_summary(course_risk: DataFrame, courses: DataFrame) -> DataFrame:
    return with_department(course_risk, courses).groupBy(*_NIGHT, "course_id").agg(*map(F.expr, _TOTALS))


def department_summary(course_risk: DataFrame, courses: DataFrame) -> DataFrame:
    return with_department(course_risk, courses).groupBy(*_NIGHT).agg(*map(F.expr, _STUDENTS + _TOTALS))
