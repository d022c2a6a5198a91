"""Keeps the earlier values of each signal when its file is saved over, since training needs what was known then."""

from datetime import datetime

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

SERIES = ("student_id", "course_id", "name")


def with_history(versions: DataFrame, now: datetime) -> DataFrame:
    """Date each new value that has no `known_at`, and decide which stored values the new ones replace.

    `versions` has `stored`, and `replaced` for the stored rows of a file that has changed. Such a file replaces only
    the dates that it covers. A series that it no longer has is ended with an empty value.
    """
    series, stored, undated = Window.partitionBy(*SERIES), F.col("stored"), F.isnull("known_at")
    rows = versions.withColumns(
        {
            "last": F.max(F.when(stored, _version())).over(series),
            "newest": F.max(F.when(~stored & undated, F.struct("delivered", "value"))).over(series),
            "covered_from": F.min(F.when(~stored, F.col("known_at"))).over(series),
            "given": F.bool_or(~stored).over(series),
        }
    )
    unchanged = F.isnotnull("newest") & F.col("newest.value").eqNullSafe(F.col("last.value"))
    since = F.coalesce(F.when(unchanged, F.col("last.first_ingested_at")), F.lit(now))
    given_again = (_version()["at"] >= F.col("covered_from")) | (F.col("first_ingested_at") == since)
    kept = rows.withColumns(
        {
            "first_ingested_at": F.when(stored, F.col("first_ingested_at")).when(undated, since),
            "replaced": F.col("replaced") & F.coalesce(given_again, F.lit(False)),
        }
    )
    ended = rows.where(F.col("replaced") & ~F.col("given") & F.isnotnull("value") & (_version() == F.col("last")))
    endings = {"value": None, "known_at": None, "first_ingested_at": now, "replaced": False}
    ended = ended.withColumns({name: F.lit(value) for name, value in endings.items()})
    return kept.unionByName(ended).select(*versions.columns)


def standing(signals: DataFrame) -> DataFrame:
    """Return one row for each series whose latest value is not empty."""
    return signals.groupBy(*SERIES).agg(F.max(_version()).alias("last")).where("last.value is not null")


def _version() -> Column:
    return F.struct(F.coalesce("known_at", "first_ingested_at").alias("at"), "first_ingested_at", "value")
