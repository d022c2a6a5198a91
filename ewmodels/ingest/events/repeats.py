"""Tells apart an event that was delivered twice and one that happened twice."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

SUSPECT_SHARE, SUSPECT_ROWS = 0.1, 2
SLOT_MARK = "app"
"""The start of an id that a reader gives to several requests, at different times, so that they count as one."""


def source_name() -> Column:
    return F.substring_index("source_file", "/", 1)


def without_repeats(events: DataFrame, merge: Column | None = None) -> DataFrame:
    """Drop the extra copies of events that were delivered more than once.

    A copy has the same source and id, and says the same to the second. Identical events with no id are real repeats.
    Where `merge` is true, only the file with most of them counts.
    """
    known = F.col("event_id").isNotNull()
    one_slot = F.col("lms_user").isNotNull() & F.col("event_id").startswith(f"{SLOT_MARK}-")
    says = F.xxhash64(
        F.coalesce("lms_user", "student_id"),
        F.coalesce("lms_course", "course_id"),
        F.when(~one_slot, F.unix_seconds("occurred_at")),
        F.coalesce("kind", F.lit("view")),
        F.coalesce("count", F.lit(1)),
    )
    identity = F.when(known, F.concat_ws("/", source_name(), "event_id", says))
    copies = F.lit(1)
    if merge is not None:
        known |= merge
        alike = Window.partitionBy("day", "source_file", "event_id", _content())
        identity = F.coalesce(identity, F.concat_ws("-", _content(), F.row_number().over(alike.orderBy("day"))))
        # Every copy is then kept from one file, and can be counted again when another arrives.
        copies = F.when(F.col("event_id").isNull(), F.count("*").over(alike))
    order = Window.partitionBy("day", "identity").orderBy(
        "occurred_at", F.desc("copies"), F.desc("source_file"), "lms_user", _content()
    )
    first = events.where(known).withColumns({"identity": identity, "copies": copies})
    first = first.withColumn("place", F.row_number().over(order))
    return events.where(~known).unionByName(first.where("place = 1").select(*events.columns))


def suspected_overlaps(events: DataFrame, one_in: int = 1) -> DataFrame:
    """Return the files that share many of a day's events with another file, counting only events with no id.

    The columns include day, source_file, other and share. `one_in` samples by content, so a sampled event is seen in
    every file that has it.
    """
    sample = events.where(F.col("event_id").isNull() & (F.pmod(_content(), F.lit(one_in)) == 0))
    holders = sample.groupBy("day", _content()).agg(F.collect_set("source_file").alias("files"))
    other = F.array_max(F.array_remove("files", F.col("source_file")))
    return (
        holders.select("day", "files", F.explode("files").alias("source_file"))
        .groupBy("day", "source_file")
        .agg(
            F.max(other).alias("other"), F.count(other).alias("shared"), (F.count(other) / F.count("*")).alias("share")
        )
        .where((F.col("shared") >= SUSPECT_ROWS) & (F.col("share") >= SUSPECT_SHARE))
    )


def _content() -> Column:
    return F.xxhash64(
        "student_id", "course_id", "occurred_at", F.coalesce("kind", F.lit("view")), F.coalesce("count", F.lit(1))
    )
