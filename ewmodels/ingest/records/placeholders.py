"""Judges each date against its row's term, and each score against its assignment.

Exports write "none" as 1970-01-01, 2049-12-31 or -999 as readily as they leave a cell empty.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, STUDENTS, SUBMISSIONS, TERMS
from ewmodels.ingest.reading.parsing import names_where
from ewmodels.ingest.screen import STAND_INS
from ewmodels.warehouse.declaration import Table

YEARS_BEFORE, YEARS_AFTER = 5, 10
"""How far from its term a date is believed. A copied course has old deadlines, and a grade may change years later."""
IMPOSSIBLE_SCORE = "`score` is far outside the assignment's points, so only the rest of the row was loaded"


def believable(when: Column, first_day: Column, last_day: Column) -> Column:
    earliest, latest = F.add_months(first_day, -12 * YEARS_BEFORE), F.add_months(last_day, 12 * YEARS_AFTER)
    return F.coalesce(when.cast("date").between(earliest, latest), F.lit(True))


@dataclass(frozen=True)
class Context:
    """The tables that tell each row's term and points."""

    terms: DataFrame
    courses: DataFrame
    assignments: DataFrame

    def added_to(self, rows: DataFrame, table: Table) -> DataFrame:
        """Add `term_start` and `term_end`, and to a submission its assignment's `points`. Each may be unknown.

        A student's term is the whole calendar.
        """
        known, key = self.terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end"), "term_id"
        if table is STUDENTS:
            whole = known.selectExpr("min(term_start) as term_start", "max(term_end) as term_end")
            return rows.crossJoin(F.broadcast(whole))
        if table not in (COURSES, GRADES):
            known, key = self.courses.select("course_id", key).join(F.broadcast(known), key).drop(key), "course_id"
        if table is SUBMISSIONS:
            work = self.assignments.selectExpr("assignment_id", key, "points_possible as points")
            known, key = work.join(F.broadcast(known), key, "left").drop(key), "assignment_id"
        return rows.join(F.broadcast(known), key, "left")

    def without_placeholders(self, rows: DataFrame, table: Table) -> DataFrame:
        """Empty each value that cannot be true, and add `placeholder`, which names the columns where one was."""
        times = [column.name for column in table.columns if column.type in ("date", "timestamp")]
        if table is TERMS or not times:
            return rows.withColumn("placeholder", F.lit(None).cast("string"))
        false = {name: ~believable(F.col(name), F.col("term_start"), F.col("term_end")) for name in times}
        if table is ENROLLMENTS:
            # An LMS course that is reused for years has real drops from long before its present term.
            stayed = F.datediff("dropped_at", "enrolled_at")
            false["dropped_at"] = F.when(stayed.between(1, 365), False).otherwise(false["dropped_at"] | (stayed < -365))
        kept = {}
        if table is SUBMISSIONS:
            false |= {
                name: _impossible(F.col(name), F.coalesce("points", F.lit(100.0))) for name in ("score", "first_score")
            }
            kept["record"] = F.when(false["score"], F.to_json(F.struct(*(column.name for column in table.supplied))))
        values = {name: F.when(condition, None).otherwise(F.col(name)) for name, condition in false.items()}
        judged = self.added_to(rows, table).withColumns(values | kept | {"placeholder": names_where(false)})
        return judged.drop("term_start", "term_end", "points")


def _impossible(score: Column, points: Column) -> Column:
    """Say whether a score is none. Extra credit and penalties are real, above all on work that has no points."""
    stands_in = score.isin(*STAND_INS) & ~score.between(0, 2 * points)
    return F.when(points > 0, (stands_in & (score != 9)) | (score < -points)).otherwise(stands_in & (F.abs(score) > 9))


def false_values(found: Counter[tuple[str, str, str]]) -> Iterator[str]:
    """Yield a sentence for each source, table and column. `found` counts the emptied values by file instead."""
    totals: Counter[tuple[str, str, str]] = Counter()
    for (file, table, column), rows in found.items():
        totals[file.partition("/")[0], table, column] += rows
    for (source, table, column), rows in sorted(totals.items()):
        why = "far outside the assignment's points" if column == "score" else "years away from the row's term"
        yield f"In {rows:,} row(s) of `{table}` from the source {source}, `{column}` is {why}, and was read as empty."
