"""Buckets events into the six local four-hour blocks of a day."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.features.clock import BLOCK_SECONDS, BLOCKS_A_DAY, local_second

SLOT_SECONDS = 300
SLOTS_A_BLOCK = BLOCK_SECONDS // SLOT_SECONDS


def activity_windows(events: DataFrame, zone: str) -> DataFrame:
    slot = F.floor(local_second("occurred_at", zone) / SLOT_SECONDS)
    events = events.select(
        "student_id",
        "course_id",
        slot.alias("slot"),
        F.coalesce("kind", F.lit("view")).alias("kind"),
        F.coalesce("count", F.lit(1)).alias("count"),
    ).where(F.col("count") > 0)

    def total(kind: str) -> Column:
        return F.sum(F.when(F.col("kind") == kind, F.col("count")).otherwise(0))

    slot_bit = F.expr(f"shiftleft(1L, cast(pmod(slot, {SLOTS_A_BLOCK}) as int))")
    window = F.col("window")
    return (
        events.groupBy("student_id", "course_id", F.floor(F.col("slot") / SLOTS_A_BLOCK).alias("window"))
        .agg(
            total("view").alias("page_views"),
            total("student_message").alias("student_messages"),
            total("instructor_message").alias("instructor_messages"),
            F.bit_or(F.when(F.col("kind") != "instructor_message", slot_bit).otherwise(0)).alias("slots"),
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
