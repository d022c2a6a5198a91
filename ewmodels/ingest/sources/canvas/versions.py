"""Replays a table's snapshots and increments."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.tallies import DUPLICATE
from ewmodels.runtime.frames import stack

SHARD_SIZE = 10**13


def local_id(own_id: Column, shard: int | None) -> Column:
    """Turn a global id, which is shard x 10^13 + local id, into the local id.

    Only our own shard is stripped: another shard's user 7 is someone else.
    """
    if not shard:
        return own_id
    offset = shard * SHARD_SIZE
    return F.when(own_id.between(offset, offset + SHARD_SIZE - 1), own_id - offset).otherwise(own_id)


def with_local_ids(rows: DataFrame, shard: int | None) -> DataFrame:
    ids = [name for name, kind in rows.dtypes if kind == "bigint" and (name == "id" or name.endswith("_id"))]
    return rows.withColumns({name: local_id(F.col(name), shard) for name in ids})


def with_snapshot_order(rows: DataFrame, written: Mapping[str, str]) -> DataFrame:
    """Add `snapshot`, which orders the snapshot jobs. `written` orders their files by when they were written.

    Copying can change a file's time, so a job that has an older version of any row than another job comes first.
    """

    def ordered(order: Mapping[str, str]) -> DataFrame:
        jobs = F.create_map(*(F.lit(text) for pair in order.items() for text in pair))
        return rows.withColumn("snapshot", F.try_element_at(jobs, "source_file") if order else F.expr("string(null)"))

    if len(set(written.values())) < 2:
        return ordered(written)
    versions = ordered(written).where("snapshot is not null")
    versions = versions.select("snapshot", (F.col("ts") < F.max("ts").over(Window.partitionBy("id"))).alias("older"))
    outdated = {job for (job,) in versions.where("older").select("snapshot").distinct().collect()}
    return ordered({name: f"{int(job not in outdated)} {job}" for name, job in written.items()})


def live_versions(rows: DataFrame) -> DataFrame:
    """Return every version of each row that still exists, with `newest` true on its last."""
    marked = _marked(rows.withColumn("table_name", F.lit("")))
    return marked.where(F.col("alive") & ~F.col("action").eqNullSafe("D")).select(*rows.columns, "newest")


def version_notes(export: Mapping[str, DataFrame]) -> DataFrame:
    """Return the `source_file` and `table_name` of each row, and a `note` if it is not the last word on its key."""
    keys = ("source_file", "id", "ts", "action", "snapshot")
    rows = stack([own.select(F.lit(table).alias("table_name"), *keys) for table, own in export.items()])
    note = (
        F.when(F.col("action") == "D", "a delete")
        .when(~F.col("alive"), "since deleted in Canvas")
        .when(F.col("given_again"), DUPLICATE)
        .when(~F.col("newest"), "an earlier version")
    )
    return _marked(rows).select("source_file", "table_name", note.alias("note"))


def _marked(rows: DataFrame) -> DataFrame:
    """Add `alive`, `newest` and `given_again` to the versions of each `table_name`'s rows.

    `snapshot` is empty in an increment, and otherwise orders the snapshot jobs by when they were written. A snapshot
    has no deletes, so the newest one also removes every row that it lacks and that has not changed since.
    """
    key = Window.partitionBy("table_name", "id").orderBy(
        F.col("ts").desc_nulls_last(), F.col("snapshot").desc_nulls_last(), "action", F.col("source_file").desc()
    )
    whole = key.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    alive = ~F.first("action").over(whole).eqNullSafe("D")
    taken = (
        rows.where("snapshot is not null").groupBy("table_name").agg(F.max(F.struct("snapshot", "ts")).alias("taken"))
    )
    rows = rows.join(F.broadcast(taken), "table_name", "left")
    vouched = F.coalesce(F.col("snapshot") == F.col("taken.snapshot"), F.col("ts") > F.col("taken.ts"))
    alive &= F.col("taken").isNull() | F.coalesce(F.max(vouched).over(whole), F.lit(False))
    return rows.withColumns(
        {"alive": alive, "newest": F.row_number().over(key) == 1, "given_again": F.lag("ts").over(key) == F.col("ts")}
    )
