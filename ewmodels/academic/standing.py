"""Decides which of a registration's grades counts. Labels and forecasts both go by this one reading."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.results import Result

KEY = ("student_id", "term_id", "course_code")
POSTED_TOGETHER = 14
"""The days within which a lecture's and its lab's grades are posted."""


def with_precedence(versions: DataFrame, resit: str) -> DataFrame:
    """Add `precedence`. Of the versions that are known, the one with the greatest counts.

    A correction wins by its own time where it has one, and else by its delivery. If the highest result counts, that
    comes before both. `precedence` is empty for a version that settles nothing: an incomplete, or the grade of a lab
    whose lecture carries the credits.
    """
    settled = F.col("result") != int(Result.PENDING)
    own = F.struct(
        "credits", "delivered", "known_on", F.unix_seconds("posted_at").alias("second"), settled.alias("settled")
    )
    rows = versions.withColumn("others", F.collect_list(own).over(Window.partitionBy(*KEY)))
    credits, delivered = F.col("credits"), F.col("delivered")

    def outweighs(other: Column) -> Column:
        # Where `credits` are those earned, a failure has none, and may still be a correction of the lecture's grade.
        earned_none = (credits == 0) & F.col("meaning").isin("fail", "withdrawn")
        together = (other["delivered"] == delivered) & (
            F.abs(F.datediff(other["known_on"], "known_on")) <= POSTED_TOGETHER
        )
        # A later file may have corrected the credits, unless they are as few as a lab's.
        current = (other["delivered"] >= delivered) | (other["settled"] & (2 * credits < other["credits"]))
        return (other["credits"] > credits) & current & (~earned_none | (together & other["settled"]))

    def seconds(of: Column) -> Column:
        return F.transform(of, lambda other: other["second"])

    earlier = F.filter("others", lambda other: other["delivered"] < delivered)
    later = F.filter("others", lambda other: other["delivered"] > delivered)
    assumed = F.greatest(F.unix_date("known_on") * F.lit(86400).cast("long"), F.array_max(seconds(earlier)))
    second = F.coalesce(F.unix_seconds("posted_at"), F.least(assumed, F.array_min(seconds(later))))
    graded = F.col("result").isin(int(Result.GRADED), int(Result.PASS), int(Result.FAIL))
    passed = F.col("meaning") == "pass"
    order = [second, delivered, F.col("value").isNotNull(), graded, F.col("value"), passed, -F.col("result")]
    order = [passed, F.col("value"), *order] if resit == "highest" else order
    settles = settled & ~F.coalesce(F.exists("others", outweighs), F.lit(False))
    precedence = F.struct(*(part.alias(f"by_{n}") for n, part in enumerate(order)))
    return rows.withColumn("precedence", F.when(settles, precedence)).drop("others")


def registered_by(cut: date | Column) -> Column:
    """Return whether a version's registration had been made by `cut`. One with no date is taken to have been."""
    return F.coalesce(F.col("registered_on") < F.lit(cut), F.lit(True))


def standing_grades(versions: DataFrame, cut: date | Column, *also_by: str) -> DataFrame:
    """Return each registration's grade as it stood at `cut`, or PENDING with no `known_on` if none was known."""
    settled = (F.col("known_on") < F.lit(cut)) & F.col("precedence").isNotNull()
    best = F.max(F.when(settled, F.struct("precedence", "known_on", "result", "value", "meaning")))
    return (
        versions.where(registered_by(cut))
        .groupBy(*KEY, "start_date", "end_date", *also_by)
        .agg(best.alias("best"), F.max("credits").alias("credits"))
        .select(
            *(*KEY, *also_by, "credits"),
            *("start_date", "end_date", "best.known_on", "best.value"),
            F.coalesce("best.result", F.lit(int(Result.PENDING))).alias("result"),
            F.coalesce("best.meaning", F.lit("other")).alias("meaning"),
        )
    )
