"""Reduces the versions of each key of an input table to one row."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.tables.inputs import ENROLLMENTS, SUBMISSIONS


def latest_versions(rows: DataFrame, table: Table) -> DataFrame:
    """Keep the version that was delivered last, marked `conflicting` if that file had differing rows for the key.

    A row marked `replaced` came from a file that has since changed. It is never kept, but still tells when work was
    first handed in and scored.
    """
    if table is not SUBMISSIONS:
        return _ranked(rows.where("not replaced"), table)
    # Millions of submissions come again each night, nearly all unchanged. Hashes find the few that need sorting.
    key = F.xxhash64(*table.key)
    content = F.xxhash64(*(part for name in _facts(table) for part in (F.col(name).isNull(), F.col(name))))
    contested = F.broadcast(
        rows.groupBy(key.alias("contested"))
        .agg(((F.count_if(~F.col("replaced")) > 1) | (F.min(content) != F.max(content))).alias("differs"))
        .where("differs")
        .select("contested")
    )
    settled = rows.where("not replaced").join(contested, key == F.col("contested"), "left_anti")
    ranked = _ranked(rows.join(contested, key == F.col("contested"), "left_semi"), table)
    return settled.select(*table.names, F.lit(False).alias("conflicting")).unionByName(ranked)


def _facts(table: Table) -> list[str]:
    return [name for name in table.names if name not in ("source_file", "delivered")]


def _ranked(rows: DataFrame, table: Table) -> DataFrame:
    key = Window.partitionBy(*table.key)
    within_a_file = {
        # A student who dropped and joined again is enrolled.
        ENROLLMENTS: [F.col("dropped_at").desc_nulls_first()],
        SUBMISSIONS: [F.coalesce("posted_at", "submitted_at").desc_nulls_last(), F.col("score").desc_nulls_last()],
    }.get(table, [])
    content = F.xxhash64(*(column.name for column in table.supplied))
    ordered = key.orderBy(F.col("replaced"), F.col("delivered").desc(), *within_a_file, content)
    whole = ordered.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    added = {
        "position": F.row_number().over(ordered),
        "conflicting": (F.lead("delivered").over(ordered) == F.col("delivered"))
        & (F.max(content).over(whole) != F.min(content).over(whole)),
    }
    if table is SUBMISSIONS:
        posted = F.coalesce("posted_at", "submitted_at")
        first = F.struct(
            F.coalesce("first_posted_at", posted).alias("at"), F.coalesce("first_score", "score").alias("score")
        )
        added["first"] = F.min(F.when(first["at"].isNotNull() & first["score"].isNotNull(), first)).over(whole)
        added["first_submitted_at"] = F.min("submitted_at").over(whole)
    rows = rows.withColumns(added).where((F.col("position") == 1) & ~F.col("replaced"))
    if table is SUBMISSIONS:
        # A later attempt's score must not count from the first attempt's time.
        resubmitted = F.col("submitted_at") > F.col("first_submitted_at")
        rescored = F.col("first.at") < posted
        rows = rows.withColumns(
            {
                "posted_at": F.coalesce("posted_at", F.when(resubmitted, F.col("submitted_at"))),
                "submitted_at": F.col("first_submitted_at"),
                "first_score": F.when(rescored, F.col("first.score")),
                "first_posted_at": F.when(rescored, F.col("first.at")),
            }
        )
    return rows.select(*table.names, F.coalesce("conflicting", F.lit(False)).alias("conflicting"))
