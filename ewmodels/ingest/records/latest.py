"""Reduces the versions of each key of an input table to one row."""

from collections.abc import Callable

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import ENROLLMENTS, SUBMISSIONS
from ewmodels.warehouse.declaration import Table


def latest_submissions(new: DataFrame, stored: DataFrame, materialize: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Return the `latest_versions` of the new and stored submissions together.

    Millions of rows come again each night, so hashes find the assignments that need sorting.
    """
    facts = [name for name in SUBMISSIONS.names if name not in ("term_id", "source_file", "delivered")]
    content = F.xxhash64(*(part for name in facts for part in (F.col(name).isNull(), F.col(name))))
    rows = new.selectExpr("*", "false as replaced", "true as new").unionByName(stored.selectExpr("*", "false as new"))
    given, replaced = F.count_if("new"), F.count_if("replaced")
    given_again = (given == replaced) & (given + replaced == F.count("*")) & (F.bit_xor(content) == 0)
    verdicts = rows.groupBy("assignment_id").agg(((given == 0) | given_again).alias("settled"))
    contested = F.broadcast(materialize(verdicts.where("not settled").select("assignment_id")))
    settled = rows.where("not replaced").join(contested, "assignment_id", "left_anti")
    ranked = materialize(latest_versions(rows.join(contested, "assignment_id", "left_semi"), SUBMISSIONS))
    return settled.select(*SUBMISSIONS.names, F.lit(False).alias("conflicting")).unionByName(ranked)


def latest_versions(rows: DataFrame, table: Table) -> DataFrame:
    """Keep the version that was delivered last, marked `conflicting` if that file had differing rows for the key.

    Differing rows for a submission are its attempts, and no conflict.

    A row marked `replaced` came from a file that has since changed. It is never kept, but still tells when work was
    first handed in and scored.
    """
    rows = rows if table is SUBMISSIONS else rows.where("not replaced")
    key = Window.partitionBy(*table.key)
    within_a_file = {
        # A student who dropped and joined again is enrolled.
        ENROLLMENTS: [F.col("dropped_at").desc_nulls_first()],
        SUBMISSIONS: [F.coalesce("posted_at", "submitted_at").desc_nulls_last(), F.col("score").desc_nulls_last()],
    }.get(table, [])
    content = F.xxhash64(*(column.name for column in table.supplied))
    ordered = key.orderBy(F.col("replaced"), F.col("delivered").desc(), *within_a_file, content)
    whole = ordered.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    added = {"position": F.row_number().over(ordered), "conflicting": F.lit(False)}
    if table is not SUBMISSIONS:
        one_file = Window.partitionBy(*table.key, "delivered")
        added["conflicting"] = F.max(content).over(one_file) != F.min(content).over(one_file)
    else:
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
    return rows.select(*table.names, "conflicting")
