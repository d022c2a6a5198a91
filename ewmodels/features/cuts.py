"""A cut is a course on an as-of date. Every feature is computed for many cuts in one pass."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.features.clock import local_day


def enrolment_key() -> Column:
    """Shuffling one integer takes half the time of shuffling two ids. The features' suite would show a collision."""
    return F.xxhash64("student_id", "course_id").alias("enrolment")


def course_key() -> Column:
    return F.xxhash64("course_id").alias("course")


def course_calendar(courses: DataFrame, terms: DataFrame) -> DataFrame:
    """Each course with its own dates, or else its term's. One with neither is left out."""
    terms = terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end")
    return (
        courses.join(F.broadcast(terms), "term_id", "left")
        .select(
            course_key(),
            "course_id",
            "term_id",
            "course_code",
            F.coalesce("start_date", "term_start").alias("start_date"),
            F.coalesce("end_date", "term_end").alias("end_date"),
        )
        .where(F.col("start_date") <= F.col("end_date"))
    )


def nightly_cuts(calendar: DataFrame, nights: Sequence[date]) -> DataFrame:
    dates = F.split(F.lit(",".join(map(str, nights))), ",").cast("array<date>")
    return calendar.withColumn("as_of", F.explode(dates)).where("as_of between start_date and end_date")


def weekly_cuts(calendar: DataFrame) -> DataFrame:
    """Days 0, 7, 14 and so on of each course."""
    return calendar.withColumn("as_of", F.explode(F.expr("sequence(start_date, end_date, interval 7 days)")))


def cuts_on_day(calendar: DataFrame, day: int) -> DataFrame:
    """That day of each course, or the last day of a shorter one."""
    return calendar.withColumn("as_of", F.least(F.date_add("start_date", day), "end_date"))


def sample_cuts(cuts: DataFrame, most_rows: int, seed: int) -> DataFrame:
    """Whole classes, since ranks need them, up to about `most_rows`. Early weeks matter most and are favoured."""
    chance = 1 / (1 + (F.datediff("as_of", "start_date") / 70) ** 2)
    luck = (F.pmod(F.xxhash64("course", "as_of", F.lit(seed)), F.lit(2**30)) + 1) / chance
    taken = F.sum("class_size").over(Window.partitionBy(F.lit(0)).orderBy(luck, "course", "as_of"))
    return cuts.withColumn("taken", taken).where(F.col("taken") - F.col("class_size") < most_rows).drop("taken")


def joined(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    """Everyone who had joined by each cut, with `left_on` for those who had left again."""
    enrollments = enrollments.select(
        enrolment_key(),
        "student_id",
        "course_id",
        F.col("course_code").alias("own_code"),
        local_day("enrolled_at", zone).alias("enrolled_on"),
        local_day("dropped_at", zone).alias("left_on"),
        F.col("earlier_attempts").alias("declared_attempts"),
        "credit_load",
    )
    return (
        enrollments.join(F.broadcast(cuts), "course_id", "inner")
        .where("enrolled_on is null or enrolled_on < as_of")
        .withColumns(
            {
                "left_on": F.when(F.col("left_on") < F.col("as_of"), F.col("left_on")),
                "class_code": F.col("course_code"),
                "course_code": F.coalesce("own_code", "course_code"),
            }
        )
        .drop("own_code")
    )


def current_enrolments(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    return joined(enrollments, cuts, zone).where("left_on is null").drop("left_on")


def class_sizes(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    """The cuts with `class_size` and `class_left`. A cut with nobody in it is dropped."""
    sizes = joined(enrollments, cuts, zone).groupBy("course", "as_of")
    sizes_now = sizes.agg(
        F.count_if(F.col("left_on").isNull()).alias("class_size"),
        F.count_if(F.col("left_on") >= F.col("start_date")).alias("leavers"),
    ).where("class_size > 0")
    left = (F.col("leavers") / (F.col("leavers") + F.col("class_size"))).alias("class_left")
    return cuts.join(sizes_now, ["course", "as_of"], "inner").select(*cuts.columns, "class_size", left)
