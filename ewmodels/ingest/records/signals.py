"""Keeps the earlier values of each signal when its file is saved over, since training needs what was known then."""

from datetime import datetime

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


def plain(name: Column) -> Column:
    """Return a signal's name without case, spaces or punctuation."""
    return F.regexp_replace(F.lower(name), r"[^\p{L}\p{N}]+", "")


def series() -> list[Column]:
    """Return what the values of one signal for one student have in common."""
    return [F.col("student_id"), F.col("course_id"), plain(F.col("name"))]


def with_history(versions: DataFrame, now: datetime) -> DataFrame:
    """Give each new value its `first_ingested_at`, and decide which stored values the new ones replace.

    `versions` has `stored`, and `replaced` for the stored rows of a file that has changed. Such a file replaces only
    the dates that it covers. A series that it no longer has is ended with an empty value.
    """
    whole, stored, undated = Window.partitionBy(*series()), F.col("stored"), F.isnull("known_at")
    rows = versions.withColumns(
        {
            "last": F.max(F.when(stored, _version())).over(whole),
            "newest": F.max(F.when(~stored & undated, F.struct("delivered", "value"))).over(whole),
            "covered_from": F.min(F.when(~stored, F.col("known_at"))).over(whole),
            "given": F.bool_or(~stored).over(whole),
            "seen": F.min("first_ingested_at").over(Window.partitionBy(*series(), "known_at")),
        }
    )
    unchanged = F.isnotnull("newest") & F.col("last.undated") & F.col("newest.value").eqNullSafe(F.col("last.value"))
    since = F.when(~undated, F.col("seen")).when(unchanged, F.col("last.at"))
    given_again = F.coalesce((_version()["at"] >= F.col("covered_from")), F.lit(False))
    given_again |= undated & F.col("first_ingested_at").eqNullSafe(since)
    kept = rows.withColumns(
        {
            "first_ingested_at": F.when(stored, F.col("first_ingested_at")).otherwise(F.coalesce(since, F.lit(now))),
            "unlisted": F.coalesce("unlisted", F.lit(False)) | F.col("replaced"),
            "replaced": F.col("replaced") & given_again,
        }
    )
    ended = rows.where(F.col("replaced") & ~F.col("given") & F.isnotnull("value") & (_version() == F.col("last")))
    endings = {"value": None, "known_at": None, "first_ingested_at": now, "unlisted": True, "replaced": False}
    ended = ended.withColumns({name: F.lit(value) for name, value in endings.items()})
    return kept.unionByName(ended).select(*versions.columns)


def standing(signals: DataFrame) -> DataFrame:
    """Return one row for each series whose latest value is not empty."""
    return signals.groupBy(*series()).agg(F.max(_version()).alias("last")).where("last.value is not null")


def _version() -> Column:
    at = F.coalesce("known_at", "first_ingested_at").alias("at")
    return F.struct(at, F.isnull("known_at").alias("undated"), "value")
