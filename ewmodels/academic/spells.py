"""Decides when a student was in a class. They may have left and been reinstated, which makes two spells."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.standing import KEY

SPELLS = ("joined_at", "paused_at", "resumed_at", "left_at")
"""A student is in the class from the first of these to the last, except between the second and the third."""
W_FOLLOWS_DROP = 30
"""The days after a drop within which the registrar posts its withdrawal grade."""


def with_spells(enrollments: DataFrame, zone: str) -> DataFrame:
    """Add the four instants of `SPELLS`, and each one's local day, such as `joined_on`.

    A row that was enrolled on a later day than it was dropped is of a student who has been reinstated.
    """
    enrolled, dropped = F.col("enrolled_at"), F.col("dropped_at")
    reinstated = (local_day(dropped, zone) < local_day(enrolled, zone)) & ~F.col("outcome").eqNullSafe("withdrawn")
    paused = F.when(reinstated, dropped).when(F.col("first_dropped_at") < enrolled, F.col("first_dropped_at"))
    instants = {
        "joined_at": F.when(paused.isNull(), enrolled).otherwise(F.col("first_enrolled_at")),
        "paused_at": paused,
        "resumed_at": F.when(paused.isNotNull(), enrolled),
        "left_at": F.when(reinstated, None).otherwise(dropped),
    }
    days = {name.replace("_at", "_on"): local_day(instant, zone) for name, instant in instants.items()}
    return enrollments.withColumns(instants | days)


def away_since(night: Column) -> Column:
    """Return the day on which the student had left, if they were out of the class on this night."""
    left, paused = F.col("left_on"), F.col("paused_on")
    return F.when(left < night, left).when((paused < night) & (night <= F.col("resumed_on")), paused)


def was_in_class(instant: Column) -> Column:
    """Return whether the student had joined by this instant, and was not between two spells."""
    outside = (instant < F.col("joined_at")) | ((instant > F.col("paused_at")) & (instant < F.col("resumed_at")))
    return ~F.coalesce(outside, F.lit(False))


def stays(enrollments: DataFrame, calendar: DataFrame, zone: str) -> DataFrame:
    """Return the `first` and `last` night of each spell on which its enrolment is current."""
    rows = with_spells(enrollments, zone).join(
        F.broadcast(calendar.select("course_id", "start_date", "end_date")), "course_id"
    )
    spells = [("joined_on", F.coalesce("paused_on", "left_on")), ("resumed_on", F.col("left_on"))]
    nights = [
        F.struct(F.greatest("start_date", F.col(began) + 1).alias("first"), F.least("end_date", ended).alias("last"))
        for began, ended in spells
    ]
    both = F.array(nights[0], F.when(F.isnotnull("resumed_on"), nights[1]))
    return rows.select("student_id", "course_id", F.inline(both), "end_date").where("first <= last")


def with_earlier_spell(records: DataFrame, key: Sequence[str], latest_join: Column) -> DataFrame:
    """Fill in `first_enrolled_at` and `first_dropped_at` from each key's records that ended by `latest_join`."""

    def spell(began: Column, ended: str) -> Column:
        over = (F.col(ended) < F.col("latest_join")) & F.coalesce(began <= F.col(ended), F.lit(True))
        return F.when(over, F.struct(F.col(ended).alias("ended"), began.alias("began")))

    first_join = F.coalesce("first_enrolled_at", "enrolled_at")
    spells = F.greatest(spell(first_join, "dropped_at"), spell(F.col("first_enrolled_at"), "first_dropped_at"))
    everyone = Window.partitionBy(*key)
    earlier = {
        "first_dropped_at": F.max(spells["ended"]).over(everyone),
        "first_enrolled_at": F.when(
            F.count(spells).over(everyone) == F.count(spells["began"]).over(everyone),
            F.min(spells["began"]).over(everyone),
        ),
    }
    return records.withColumn("latest_join", latest_join).withColumns(earlier).drop("latest_join")


def with_withdrawal_grades(enrollments: DataFrame, courses: DataFrame, grades: DataFrame, zone: str) -> DataFrame:
    """Add `withdrawn_at`: when the registrar posted a withdrawal that is this enrolment's.

    `grades` come from `grade_versions`. The grade must fall while the student was in the running course. One that
    follows a drop of the same course code is that drop's, as after a change of section.
    """
    posted = grades.where("meaning = 'withdrawn' and posted_at is not null and precedence is not null")
    offered = courses.selectExpr("course_id", "term_id", "course_code as class_code", "start_date", "end_date")
    taken = enrollments.join(F.broadcast(offered), "course_id").withColumn(
        "course_code", F.coalesce("course_code", "class_code")
    )
    rows = taken.select(*KEY, "course_id", "enrolled_at", "dropped_at", "start_date", "end_date").join(
        posted.select(*KEY, "posted_at"), list(KEY)
    )
    day = local_day("posted_at", zone)
    its_drop = F.coalesce(F.datediff(day, local_day("dropped_at", zone)).between(-1, W_FOLLOWS_DROP), F.lit(False))
    spoken_for = F.bool_or(its_drop).over(Window.partitionBy(*KEY, "posted_at")) & ~its_drop
    began = F.greatest("start_date", local_day("enrolled_at", zone))
    fits = F.coalesce(day >= began, F.lit(True)) & (day <= F.col("end_date")) & ~spoken_for
    found = (
        rows.withColumn("fits", fits)
        .where("fits")
        .groupBy("student_id", "course_id")
        .agg(F.min("posted_at").alias("withdrawn_at"))
    )
    return enrollments.join(found, ["student_id", "course_id"], "left")


def ended_by_withdrawals(enrollments: DataFrame) -> DataFrame:
    """Make `withdrawn_at` the drop of each enrolment that had not ended by then, a reinstated one included."""
    again = (F.col("dropped_at") < F.col("enrolled_at")) & F.isnotnull("withdrawn_at")
    ended = {
        "first_dropped_at": F.when(again, F.col("dropped_at")).otherwise(F.col("first_dropped_at")),
        "dropped_at": F.when(again, F.col("withdrawn_at")).otherwise(F.least("dropped_at", "withdrawn_at")),
    }
    return enrollments.withColumns(ended)
