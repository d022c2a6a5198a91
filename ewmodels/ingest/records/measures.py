"""Adds to an input table the measures that its suite of expectations checks."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ASSIGNMENTS, ENROLLMENTS, SUBMISSIONS
from ewmodels.ingest.records.placeholders import Context
from ewmodels.warehouse.declaration import Table

DATED_BY = {ASSIGNMENTS: "due_at", SUBMISSIONS: "submitted_at", ENROLLMENTS: "dropped_at"}


def for_checking(rows: DataFrame, table: Table, context: Context) -> DataFrame:
    """Add `days_from_term`, which is negative before the term and 0 within it, and to a submission its `percent`."""
    if table not in DATED_BY:
        return rows
    day = F.col(DATED_BY[table]).cast("date")
    early, late = F.datediff(day, "term_start"), F.datediff(day, "term_end")
    measures = {"days_from_term": F.when(early < 0, early).when(late > 0, late).when(early >= 0, 0)}
    if table is SUBMISSIONS:
        measures["percent"] = F.try_divide(F.col("score") * 100, F.coalesce("points", F.lit(100.0)))
    return context.added_to(rows, table).withColumns(measures)
