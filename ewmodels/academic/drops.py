"""Decides which endings of access to an LMS's course are drops. An LMS records only that access ended."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.spells import with_earlier_spell

ENROLLMENT = ["student_id", "course_id"]
LAST_DAYS = 7
FULL_TERM = 100
"""The days after which a course with no work left is over, if only the LMS says when its term ends."""
FEWEST_TO_CLOSE = 3


def with_closing(courses: DataFrame, enrollments: DataFrame, zone: str) -> DataFrame:
    """End each course on the day on which most of its class lost access, if that was after its work was done.

    `courses` come from `placed`. Such a class has finished, and the LMS's later end date is only a default.
    """
    halfway = F.date_add("start_date", (F.datediff("end_date", "start_date") / 2).cast("int"))
    spans = courses.select("lms_course", "end_date", F.greatest("last_deadline", halfway).alias("done_from"))
    last = F.max(F.coalesce(local_day("dropped_at", zone), F.lit("9999-12-31").cast("date")))
    students = enrollments.groupBy("lms_course", "lms_user").agg(last.alias("day"))
    day = F.when(F.col("day") < F.col("end_date"), F.col("day"))
    closings = (
        students.join(F.broadcast(spans), "lms_course")
        .where("day >= done_from")
        .groupBy("lms_course")
        .agg(F.count(day).alias("ended"), F.count("*").alias("finishers"), F.max(day).alias("closed_on"))
        .where(f"ended >= {FEWEST_TO_CLOSE} and 2 * ended > finishers")
    )
    rows = courses.join(closings.select("lms_course", "closed_on"), "lms_course", "left")
    closed = F.isnotnull("closed_on")
    finished_from = F.when(closed, F.greatest("last_deadline", halfway)).when(
        ~F.col("registered") & F.isnotnull("last_deadline"),
        F.greatest(F.col("last_deadline") + 1, F.col("start_date") + FULL_TERM),
    )
    in_last_days = F.greatest(F.col("last_deadline") + 1, F.col("end_date") - (LAST_DAYS - 1))
    added = {"end_date": F.coalesce("closed_on", "end_date"), "finished_from": F.least(finished_from, in_last_days)}
    return rows.withColumns(added).drop("closed_on")


def one_a_student(members: DataFrame, zone: str) -> DataFrame:
    """Merge a student's enrolments in a course into one row. Each has its course's `end_date` and `finished_from`.

    Access that ends after the course or after its work is no drop, and nor is being concluded in its last days.
    """
    day = local_day("dropped_at", zone)
    days_left = F.datediff("end_date", day)
    is_drop = (days_left >= F.when(F.col("concluded"), LAST_DAYS).otherwise(0)) & (day < F.col("finished_from"))
    rows = members.withColumn("dropped_at", F.when(is_drop, F.col("dropped_at")))

    # A new spell begins where every earlier enrolment had ended over a day before.
    in_order = Window.partitionBy(*ENROLLMENT).orderBy("enrolled_at").rowsBetween(Window.unboundedPreceding, -1)
    reached = F.max(F.coalesce(F.unix_seconds("dropped_at"), F.lit(2**62))).over(in_order)
    rows = rows.withColumn(
        "begins_spell", F.coalesce(F.unix_seconds("enrolled_at") > reached + 86400, reached.isNull())
    )
    latest_join = F.max(F.when(F.col("begins_spell"), F.col("enrolled_at"))).over(Window.partitionBy(*ENROLLMENT))
    unknown = dict.fromkeys(("first_enrolled_at", "first_dropped_at"), F.lit(None).cast("timestamp"))
    rows = with_earlier_spell(rows.withColumns(unknown).withColumn("joined", latest_join), ENROLLMENT, F.col("joined"))

    lasting = F.struct(F.col("dropped_at").isNull(), "dropped_at", "final_score", "section_id")
    total = F.when(F.isnotnull("final_score"), F.least(F.greatest("final_score", F.lit(0.0)), F.lit(200.0)))
    return rows.groupBy(*ENROLLMENT).agg(
        F.coalesce(F.max("joined"), F.min("enrolled_at")).alias("enrolled_at"),
        *(F.max(name).alias(name) for name in unknown),
        F.max_by("dropped_at", lasting).alias("dropped_at"),
        F.max_by(total, lasting).alias("final_score"),
        F.max_by("set_by_hand", lasting).alias("set_by_hand"),
        F.max_by(F.nullif("own_code", "course_code"), lasting).alias("course_code"),
    )
