"""Reduces the versions of each key of an input table to one row."""

from collections.abc import Callable, Iterable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.spells import with_earlier_spell
from ewmodels.academic.tables import COURSES, ENROLLMENTS, LISTED_TWICE, SIGNALS, SUBMISSIONS
from ewmodels.ingest.tallies import DUPLICATE
from ewmodels.warehouse.declaration import Table


def ranked_submissions(
    new: DataFrame, stored: DataFrame, materialize: Callable[[DataFrame], DataFrame]
) -> tuple[DataFrame, DataFrame]:
    """Return the stored submissions that stand as they are, and the `ranked_versions` of all the others.

    Millions of rows come again each night, so hashes find the assignments that need sorting.
    """
    facts = [name for name in SUBMISSIONS.names if name not in ("term_id", "source_file", "delivered")]
    content = _hashed(facts)
    rows = new.selectExpr("*", "false as replaced", "true as new").unionByName(stored.selectExpr("*", "false as new"))
    given, replaced = F.count_if("new"), F.count_if("replaced")
    given_again = (given == replaced) & (given + replaced == F.count("*")) & (F.bit_xor(content) == 0)
    verdicts = rows.groupBy("assignment_id").agg(((given == 0) | given_again).alias("settled"))
    contested = F.broadcast(materialize(verdicts.where("not settled").select("assignment_id")))
    settled = rows.where("not replaced").join(contested, "assignment_id", "left_anti")
    ranked = materialize(ranked_versions(rows.join(contested, "assignment_id", "left_semi"), SUBMISSIONS))
    return settled.select(*SUBMISSIONS.names, F.lit(False).alias("conflicting")), ranked


def latest_versions(rows: DataFrame, table: Table) -> DataFrame:
    return winners(ranked_versions(rows, table))


def winners(ranked: DataFrame) -> DataFrame:
    return ranked.where("note is null").drop("note", "placeholder")


def ranked_versions(rows: DataFrame, table: Table) -> DataFrame:
    """Add a `note` to each version but the one that was delivered last, saying why it gives way.

    That one is marked `conflicting` if its file had differing rows for the key. Differing rows for a submission are
    its attempts, and no conflict.

    A row marked `replaced` came from a file that has since changed. It is not returned, but still tells when work was
    first handed in and scored.
    """
    rows = rows if table is SUBMISSIONS else rows.where("not replaced")
    key = Window.partitionBy(*table.key)
    within_a_file = {
        # A student who dropped and joined again is enrolled.
        ENROLLMENTS: [F.col("dropped_at").desc_nulls_first()],
        SUBMISSIONS: [F.coalesce("posted_at", "submitted_at").desc_nulls_last(), F.col("score").desc_nulls_last()],
        SIGNALS: [F.col("value").desc_nulls_last()],
    }.get(table, [])
    content = _hashed(column.name for column in table.supplied)
    ordered = key.orderBy(F.col("replaced"), F.col("delivered").desc(), *within_a_file, content)
    whole = ordered.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    note = (
        F.when(F.row_number().over(ordered) == 1, None)
        .when((content == F.first(content).over(whole)) | (content == F.lag(content).over(ordered)), DUPLICATE)
        .when(F.col("delivered") != F.first("delivered").over(whole), "a later file has other values for its key")
        .otherwise("another attempt counts" if table is SUBMISSIONS else "its file has other values for its key")
    )
    added = {"note": note, "conflicting": F.lit(False)}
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
    if table is ENROLLMENTS:
        rows = with_earlier_spell(rows, table.key, F.first("enrolled_at").over(whole))
        added["conflicting"] &= F.isnull("first_dropped_at")
    if table is COURSES:
        facts = _hashed(("term_id", "course_code", "start_date", "end_date"))
        added["fault"] = F.when(F.max(facts).over(one_file) != F.min(facts).over(one_file), LISTED_TWICE).otherwise(
            F.col("fault")
        )
    rows = rows.withColumns(added).where("not replaced")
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
    return rows.select(*table.names, "conflicting", "note", *{"placeholder"}.intersection(rows.columns))


def _hashed(names: Iterable[str]) -> Column:
    """Hash the columns. Spark's hash skips a null, so alone it would not tell in which column a value stands."""
    return F.xxhash64(*(part for name in names for part in (F.col(name).isNull(), F.col(name))))
