"""Chooses the cuts at which features are computed. A cut is a course on an as-of date."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import joined_by_cut


def weekly_cuts(calendar: DataFrame) -> DataFrame:
    """Return cuts on days 0, 7, 14 and so on of each course."""
    return calendar.withColumn("as_of", F.explode(F.expr("sequence(start_date, end_date, interval 7 days)")))


def cuts_on_day(calendar: DataFrame, day: int) -> DataFrame:
    """Return a cut on that day of each course, or on the last day of a shorter course."""
    return calendar.withColumn("as_of", F.least(F.date_add("start_date", day), "end_date"))


def sample_cuts(cuts: DataFrame, most_rows: int, seed: int) -> DataFrame:
    """Sample the cuts up to about `most_rows` rows.

    Classes are kept whole, since ranks need them. Early weeks matter most and are favoured.
    """
    chance = 1 / (1 + (F.datediff("as_of", "start_date") / 70) ** 2)
    luck = (F.pmod(F.xxhash64("course", "as_of", F.lit(seed)), F.lit(2**30)) + 1) / chance
    taken = F.sum("class_size").over(Window.partitionBy(F.lit(0)).orderBy(luck, "course", "as_of"))
    return cuts.withColumn("taken", taken).where(F.col("taken") - F.col("class_size") < most_rows).drop("taken")


def class_sizes(enrollments: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    """Add `class_size` and `class_left` to the cuts. A cut with nobody in it is dropped."""
    sizes = joined_by_cut(enrollments, cuts, zone).groupBy("course", "as_of")
    sizes_now = sizes.agg(
        F.count_if(F.col("left_on").isNull()).alias("class_size"),
        F.count_if(F.col("left_on") >= F.col("start_date")).alias("leavers"),
    ).where("class_size > 0")
    left = (F.col("leavers") / (F.col("leavers") + F.col("class_size"))).alias("class_left")
    return cuts.join(sizes_now, ["course", "as_of"], "inner").select(*cuts.columns, "class_size", left)
