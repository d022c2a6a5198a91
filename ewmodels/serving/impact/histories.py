"""Sets each of a term's outcomes beside its flags, its places on the lists and its contacts."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_KEY = ["student_id", "course_id"]
_BY_STUDENT = (
    "bool_or(failed) as failed",
    "bool_or(flagged) as flagged",
    "bool_or(listed) as listed",
    "bool_or(tried) as tried",
    "bool_or(reached) as reached",
    *(f"bool_or(failed and {name}) as failed_{name}" for name in ("flagged", "listed", "reached")),
    "bool_or(failed) and not bool_or(failed and first_scored_on is not null) as failed_unscored",
    "coalesce(bool_and(if(failed, first_flag_backfilled, null)), false) as failed_backfilled",
    "max(if(failed, days_of_warning, null)) as days_of_warning",
    "count_if(failed) as failed_enrollments",
    "count_if(failed and flagged) as failed_enrollments_flagged",
)


def enrollment_histories(outcomes: DataFrame, courses: DataFrame, lists: DataFrame, contacts: DataFrame) -> DataFrame:
    """Add `listed`, `tried`, `reached` and `first_reached_on` to the rows of `enrollment_outcomes` that have one.

    Only what happened while the student was in the course counts.
    """
    span = outcomes.where("outcome is not null").join(F.broadcast(courses.drop("term_id")), "course_id", "inner")
    span = span.withColumn("ended_on", F.expr("if(outcome = 'withdrawn', least(outcome_known_on, end_date), end_date)"))
    steps = contacts.selectExpr("student_id", "contacted_on as day", "true as tried", "reached").unionByName(
        lists.selectExpr("student_id", "as_of as day", "true as listed"), allowMissingColumns=True
    )
    during = (
        span.select(*_KEY, "start_date", "ended_on")
        .join(steps, "student_id", "inner")
        .where("day between start_date and ended_on")
        .groupBy(*_KEY)
        .agg(
            *(F.bool_or(name).alias(name) for name in ("listed", "tried", "reached")),
            F.expr("min(if(reached, day, null)) as first_reached_on"),
        )
    )
    return span.join(during, _KEY, "left").fillna(False, ["listed", "tried", "reached"])


def student_histories(enrollments: DataFrame, students: DataFrame) -> DataFrame:
    """Roll `enrollment_histories` up to one row a student, with their `program` and `audit`."""
    rolled_up = enrollments.groupBy("student_id").agg(*map(F.expr, _BY_STUDENT))
    return rolled_up.join(students.select("student_id", "program", "audit"), "student_id", "left")


def draw_histories(draws: DataFrame, enrollments: DataFrame) -> DataFrame:
    """Add to each row of `worklist_draws` the outcome of its course, and whether the student was reached.

    One who had been reached before the draw is left out, since a place could no longer change that.
    """
    ended = enrollments.select(*_KEY, "failed", "reached", "first_reached_on")
    return (
        draws.join(ended, _KEY, "inner")
        .where("first_reached_on is null or first_reached_on >= as_of")
        .selectExpr(
            *("student_id", "listed", "chance", "priority", "risk", "failed", "reached"),
            "xxhash64(as_of, adviser_id) as draw",
        )
    )
