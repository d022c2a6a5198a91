"""Buckets events into the six local four-hour blocks of a day."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import BLOCK_SECONDS, BLOCKS_A_DAY, local_second

SLOT_SECONDS = 300
SLOTS_A_BLOCK = BLOCK_SECONDS // SLOT_SECONDS
VIEW, SENT, RECEIVED = range(3)


def activity_windows(events: DataFrame, zone: str) -> DataFrame:
    kind, count = F.coalesce("kind", F.lit("view")), F.coalesce("count", F.lit(1))
    slot = F.floor(local_second("occurred_at", zone) / SLOT_SECONDS)
    events = events.where(count > 0).select(
        "student_id",
        "course_id",
        slot.alias("slot"),
        F.when(kind == "view", VIEW).when(kind == "student_message", SENT).otherwise(RECEIVED).alias("kind"),
        count.alias("count"),
    )

    def total(kind: int) -> Column:
        return F.sum(F.when(F.col("kind") == kind, F.col("count")).otherwise(0))

    slot_bit = F.expr(f"shiftleft(1L, cast(pmod(slot, {SLOTS_A_BLOCK}) as int))")
    window = F.col("window")
    return (
        events.groupBy("student_id", "course_id", F.floor(F.col("slot") / SLOTS_A_BLOCK).alias("window"))
        .agg(
            total(VIEW).alias("page_views"),
            total(SENT).alias("student_messages"),
            total(RECEIVED).alias("instructor_messages"),
            F.bit_or(F.when(F.col("kind") != RECEIVED, slot_bit).otherwise(0)).alias("slots"),
        )
        .select(
            "student_id",
            "course_id",
            F.to_utc_timestamp(F.timestamp_seconds(window * BLOCK_SECONDS), zone).alias("window_start"),
            "page_views",
            "student_messages",
            "instructor_messages",
            F.bit_count("slots").alias("active_slots"),
            F.date_from_unix_date(F.floor(window / BLOCKS_A_DAY).cast("int")).alias("day"),
            F.pmod(window, F.lit(BLOCKS_A_DAY)).cast("int").alias("block"),
        )
    )


def with_day_views(windows: DataFrame) -> DataFrame:
    """Add `day_views`, the whole day's views, to the first window of the day in which the student acted.

    Summing them once here saves every night from regrouping the whole term by day.
    """
    day, acted = Window.partitionBy("day", "course_id", "student_id"), F.col("active_slots") > 0
    first = F.col("block") == F.min(F.when(acted, F.col("block"))).over(day)
    return windows.withColumn("day_views", F.when(first, F.sum("page_views").over(day)))
