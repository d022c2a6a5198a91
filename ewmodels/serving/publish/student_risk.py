"""Rolls course risk and grade forecasts up to one row a night and student."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_ROLLED_UP = (
    "count(course) as courses",
    "count_if(course.at_risk) as courses_at_risk",
    "max(course.risk) as max_risk",
    "max(course) as worst",
    "max(day_of_course) as days_enrolled",
    "bool_or(backfilled) as backfilled",
    "nullif(count(forecast), 0) as forecast_courses",
    "sum(int(forecast.at_risk)) as forecast_courses_at_risk",
    "max(forecast) as outlook",
)
_BY_STUDENT = "over (partition by student_id order by position)"
# A run of flags ends at a night without one, and does not reach back to before any current course began.
_RUN_CONTINUES = f"""
    lag(position) {_BY_STUDENT} = position - 1 and lag(at_risk) {_BY_STUDENT}
    and coalesce(datediff(as_of, lag(as_of) {_BY_STUDENT}) <= days_enrolled, true)
"""
_CONTACT_ORDER = """
    at_risk desc, max_risk desc nulls last, forecast_courses_at_risk desc nulls last,
    max_fail_probability desc nulls last, student_id
"""


def student_risk(
    course_risk: DataFrame, forecasts: DataFrame, students: DataFrame, nights: DataFrame, before: DataFrame
) -> DataFrame:
    """Return a row for each student on each night that `course_risk` and `forecasts` have.

    A forecast's `as_of` is the night it serves. `before` has the stored rows of each night that comes just before one
    of these, which carry `flagged_since` over. `nights` gives them all a `position` among the published nights, a
    `run_id`, and whether each is `past`.
    """
    course = "struct(at_risk, risk, course_id, reason_1, risk_change_7d) as course"
    forecast = "struct(fail_probability, course_code, term_id, at_risk) as forecast"
    rolled_up = (
        course_risk.selectExpr("as_of", "student_id", "day_of_course", "backfilled", course)
        .unionByName(forecasts.selectExpr("as_of", "student_id", forecast), allowMissingColumns=True)
        .repartition("student_id")
        .groupBy("as_of", "student_id")
        .agg(*map(F.expr, _ROLLED_UP))
        .withColumn("at_risk", F.expr("courses_at_risk > 0"))
    )
    carried = before.where("at_risk").selectExpr("as_of", "student_id", "at_risk", "flagged_since as carried")
    return (
        rolled_up.unionByName(carried, allowMissingColumns=True)
        .join(F.broadcast(nights), "as_of", "inner")
        .withColumn("began", F.expr(f"coalesce(carried, if({_RUN_CONTINUES}, null, as_of))"))
        .withColumn("flagged_since", F.expr(f"if(at_risk, last(began, true) {_BY_STUDENT}, null)"))
        .where("courses is not null")
        .join(students.select("student_id", "adviser_id"), "student_id", "left")
        .selectExpr(
            *("as_of", "student_id", "adviser_id", "at_risk", "flagged_since", "courses", "courses_at_risk"),
            *("max_risk", "forecast_courses", "forecast_courses_at_risk", "run_id"),
            "flagged_since <=> as_of as newly_at_risk",
            "worst.course_id as worst_course_id",
            "worst.reason_1 as worst_reason",
            "worst.risk_change_7d",
            "outlook.term_id as forecast_term_id",
            "outlook.fail_probability as max_fail_probability",
            "outlook.course_code as forecast_worst_course",
            "coalesce(backfilled, past) as backfilled",
        )
        .selectExpr("*", f"row_number() over (partition by as_of, adviser_id order by {_CONTACT_ORDER}) caseload_rank")
    )
