"""Splits events that come from a table, rather than from files, into one ledger piece for each local day."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.reading.source_file import SourceFile


def by_day(events: DataFrame, name: str, part: str, zone: str) -> tuple[DataFrame, list[SourceFile]]:
    """Return the events with `name/DAY` as their `source_file`, and a piece for each day.

    A piece's digest ignores row order.
    """
    day = F.coalesce(local_day("occurred_at", zone).cast("string"), F.lit("undated"))
    events = events.withColumn("source_file", F.concat(F.lit(f"{name}/"), day))
    digest = F.sum(F.xxhash64(*events.columns).cast("decimal(38,0)")).cast("string")
    days = events.groupBy("source_file").agg(digest).collect()
    return events, [SourceFile(piece, None, part, digest) for piece, digest in sorted(days)]


def of_days(events: DataFrame, pieces: list[SourceFile]) -> DataFrame:
    return events.where(F.col("source_file").isin([piece.name for piece in pieces]))
