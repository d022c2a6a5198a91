"""Computes what was known before each cut about the student's other courses."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.attempts import OVERLAP_DAYS
from ewmodels.academic.spells import stays


def stood_at_cut() -> Column:
    """Return whether a result was the one in force on the night `as_of`."""
    return (F.col("known_on") < F.col("as_of")) & (F.col("as_of") <= F.col("until"))


def student_history(
    roster: DataFrame, results: DataFrame, enrollments: DataFrame, calendar: DataFrame, zone: str
) -> DataFrame:
    """Summarise each student's other courses as of each cut.

    Every row of `roster` gets a row, since every student is at least taking that course.
    """
    results = results.selectExpr(
        *("student_id", "term_id as past_term", "course_code as past_code", "session_end"),
        *("known_on", "until", "outcome", "percent"),
    )
    # An enrolment is a fact of the same shape: it stands on the nights in (known_on, until].
    taking = stays(enrollments, calendar, zone).selectExpr(
        "student_id", "first - 1 as known_on", "last as until", "'taking' as outcome"
    )
    facts = results.unionByName(taking, allowMissingColumns=True)
    outcome, same_code = F.col("outcome"), F.col("past_code") == F.col("course_code")
    this_attempt = same_code & (F.col("past_term") == F.col("term_id"))
    this_attempt &= F.datediff("session_end", "start_date") >= OVERLAP_DAYS
    earlier = (outcome != "taking") & ~this_attempt
    return (
        roster.select("enrollment", "as_of", "student_id", "term_id", "course_code", "start_date")
        .join(facts, "student_id", "inner")
        .where(stood_at_cut())
        .groupBy("enrollment", "as_of")
        .agg(
            F.count_if(earlier & same_code).alias("seen_attempts"),
            F.count_if(earlier & (outcome == "pass")).alias("courses_passed"),
            F.count_if(earlier & (outcome != "pass")).alias("courses_not_passed"),
            F.avg(F.when(earlier, F.col("percent"))).alias("earlier_grade"),
            F.count_if(outcome == "taking").alias("course_load"),
        )
    )


def history_inputs() -> dict[str, Column]:
    """Return the history inputs, as columns over the roster joined to `student_history`."""
    return {
        "earlier_attempts": F.greatest("seen_attempts", "declared_attempts"),
        "courses_balance": F.col("courses_passed") - F.col("courses_not_passed"),
        "enrolled_days_ahead": F.datediff("start_date", "joined_on"),
    }
