"""Decides when each course runs, and who is in it on a date. A cut is a course on an as-of date."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.spells import SPELLS, away_since, with_spells


def enrollment_key() -> Column:
    """Return one integer that stands for an enrolment, as a hash of its two ids.

    Shuffling one integer takes half the time of shuffling two ids. The features' suite would show a collision.
    """
    return F.xxhash64("student_id", "course_id").alias("enrollment")


def course_key() -> Column:
    return F.xxhash64("course_id").alias("course")


def with_course_dates(courses: DataFrame, terms: DataFrame) -> DataFrame:
    """Return each course with its own dates, or else its term's."""
    terms = terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end")
    return courses.join(F.broadcast(terms), "term_id", "left").select(
        course_key(),
        "course_id",
        "term_id",
        "course_code",
        F.coalesce("start_date", "term_start").alias("start_date"),
        F.coalesce("end_date", "term_end").alias("end_date"),
    )


def course_calendar(courses: DataFrame, terms: DataFrame) -> DataFrame:
    """Return the courses that have a start and then an end. `roster_counts` names the others."""
    return with_course_dates(courses, terms).where(F.col("start_date") <= F.col("end_date"))


def each_night(nights: Sequence[date]) -> Column:
    return F.explode(F.split(F.lit(",".join(map(str, nights))), ",").cast("array<date>"))


def nightly_cuts(calendar: DataFrame, nights: Sequence[date]) -> DataFrame:
    return calendar.withColumn("as_of", each_night(nights)).where("as_of between start_date and end_date")


def joined_by_cut(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    """Return everyone who had joined by each cut, with `left_on` for those who were out of the class again."""
    enrollments = with_spells(enrollments, zone).select(
        enrollment_key(),
        *("student_id", "course_id", "course_code", "credit_load", *SPELLS),
        *("joined_on", "paused_on", "resumed_on", "left_on"),
        F.col("earlier_attempts").alias("declared_attempts"),
    )
    night = F.col("as_of")
    enrolled_on = F.when(F.col("resumed_on") < night, F.col("resumed_on")).otherwise(F.col("joined_on"))
    return (
        with_course(enrollments, cuts)
        .where("joined_on is null or joined_on < as_of")
        .withColumns({"left_on": away_since(night), "enrolled_on": enrolled_on})
    )


def current_enrollments(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    return joined_by_cut(enrollments, cuts, zone).where("left_on is null").drop("left_on")


def with_course(enrollments: DataFrame, courses: DataFrame) -> DataFrame:
    """Join each enrolment to its course, which gives it the term and code under which the registrar lists it.

    `course_code` is the enrolment's own where it has one, as in a cross-listed section. `class_code` is the course's.
    """
    rows = enrollments.join(F.broadcast(courses.withColumnRenamed("course_code", "class_code")), "course_id", "inner")
    return rows.withColumn("course_code", F.coalesce("course_code", "class_code"))
