"""Lets a student's published history follow them to a new id. The stored rows keep the id that advisers saw."""

from typing import TYPE_CHECKING

from ewmodels.ingest.tables import FORMER_IDS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from ewmodels.warehouse.store import Warehouse


def under_current_ids(rows: DataFrame, warehouse: Warehouse) -> DataFrame:
    """Give each row, which has a `run_id`, the id that its student has now.

    An id may have passed to someone else, so a row goes to whoever gave the id up first after the row was written.
    """
    from pyspark.sql import functions as F

    if not warehouse.count(FORMER_IDS):
        return rows
    key = ["student_id", *{"course_id"}.intersection(rows.columns)]
    changes = warehouse.read(FORMER_IDS).selectExpr(
        "former_id as student_id", "course_id", "struct(run_id, student_id) as change"
    )
    changes = F.broadcast(changes.groupBy(*key).agg(F.collect_list("change").alias("changes")))
    later = F.array_min(F.filter("changes", lambda change: change["run_id"] > F.col("run_id")))
    current = F.coalesce(later["student_id"], F.col("student_id"))
    rows = rows.join(changes, key, "left").withColumn("student_id", current).select(*rows.columns)
    # Two accounts that were merged each had a row.
    return rows.dropDuplicates([*key, "as_of"]) if "as_of" in rows.columns else rows


def under_current_ids_sql(rows: str, by_course: bool = True) -> str:
    """Return DuckDB's SQL that does the same to a table or a query in brackets."""
    changes = "former_ids" if by_course else "(select distinct former_id, student_id, run_id from former_ids)"
    return f"""(
        select stored.* replace (coalesce(change.student_id, stored.student_id) as student_id)
        from {rows} stored asof left join {changes} change
        on stored.student_id = change.former_id {"and stored.course_id = change.course_id" * by_course}
        and stored.run_id < change.run_id)"""
