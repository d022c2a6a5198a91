"""Decides what work a student owes: what was set to them, counts for something, and fell due while they were there."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.spells import was_in_class, with_spells

ENROLLMENT = ["student_id", "course_id"]
NEAR_POINTS = 10
"""How close an LMS's total must be to the mean of the marked work to be taken for that mean."""


def set_work(assignments: DataFrame, calendar: DataFrame, zone: str) -> DataFrame:
    """Return the assignments of the calendar's courses, with their defaults filled in.

    `practice` is true of work that counts for nothing, which is `voluntary` unless it is compulsory. Where no
    coursework has weight, as when an exam decides all, work with points is all the evidence, and is not practice.
    """
    points, expected = F.coalesce("points_possible", F.lit(100.0)), F.coalesce("expects_submission", F.lit(True))
    weight, course = F.coalesce("weight", points), Window.partitionBy("course_id")
    others_count = F.max(F.when(expected, weight).otherwise(0)).over(course) > 0
    practice = (weight == 0) & (others_count | ((points == 0) & (F.max(weight).over(course) > 0)))
    return assignments.join(F.broadcast(calendar.select("course_id", "start_date")), "course_id").select(
        "assignment_id",
        "course_id",
        "title",
        F.col("due_at").alias("class_due_at"),
        F.to_utc_timestamp(F.col("start_date").cast("timestamp"), zone).alias("opened_at"),
        points.alias("points"),
        weight.alias("weight"),
        practice.alias("practice"),
        (practice & ~F.coalesce("compulsory", F.lit(False))).alias("voluntary"),
        expected.alias("expected"),
        F.coalesce("for_everyone", F.lit(True)).alias("for_everyone"),
    )


def binds(due_at: Column) -> Column:
    """Return whether a deadline binds a student, given the columns of `set_work` and their spells.

    One from before the course began does not, since it is left over from the run that the course was copied from.
    """
    return ~F.col("voluntary") & F.coalesce(due_at >= F.col("opened_at"), F.lit(False)) & was_in_class(due_at)


def with_undone_share(enrollments: DataFrame, work: DataFrame, submissions: DataFrame, zone: str) -> DataFrame:
    """Add `undone_share` where an LMS's `final_score` leaves out work that was owed and never done.

    `work` comes from `set_work`, and `submissions` has one row a student and assignment. Work with no deadline is owed
    if most of the class has a mark for it. A total that already counts such work, or is `set_by_hand`, is left alone.
    """
    own = submissions.select(
        "student_id", "assignment_id", "submitted_at", "score", "due_at", "status", F.lit(True).alias("listed")
    )
    rows = (
        with_spells(enrollments.withColumn("outcome", F.lit(None).cast("string")), zone)
        .where("left_at is null")
        .join(F.broadcast(work.where("weight > 0 and points > 0")), "course_id")
        .join(own, ["student_id", "assignment_id"], "left")
        .where("(for_everyone or listed) and not status <=> 'excused'")
    )
    due_at, marked = F.coalesce("due_at", "class_due_at"), F.isnotnull("score")
    share_marked = F.avg(marked.cast("int")).over(Window.partitionBy("assignment_id"))
    undated = F.coalesce(due_at < F.col("opened_at"), F.lit(True))
    owed = F.when(undated, share_marked >= 0.5).otherwise(binds(due_at) & (share_marked > 0))
    rows = rows.withColumn("undone", owed & ~marked & F.isnull("submitted_at"))
    weight = F.col("weight")
    sums = rows.groupBy(*ENROLLMENT).agg(
        F.sum(F.when(F.col("undone"), weight)).alias("undone"),
        F.sum(F.when(marked, weight).otherwise(0.0)).alias("marked"),
        F.sum(weight * 100 * F.col("score") / F.col("points")).alias("earned"),
    )
    whole, total = F.col("undone") + F.col("marked"), F.col("final_score")
    from_marked, from_whole = (F.abs(total - F.try_divide("earned", part)) for part in (F.col("marked"), whole))
    left_out = F.when(F.col("marked") == 0, F.coalesce(total, F.lit(0.0)) == 0).otherwise(
        total.isNull() | (from_marked <= F.least(from_whole, F.lit(NEAR_POINTS)))
    )
    share = F.when(left_out & ~F.col("set_by_hand").eqNullSafe(True), F.col("undone") / whole).alias("undone_share")
    return enrollments.join(sums, ENROLLMENT, "left").select(*enrollments.columns, share)
