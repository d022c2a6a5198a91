"""Looks for erased students' rows: in the tables, in their old versions and stray files, and in a copy."""

from functools import cached_property

import pyarrow as pa
from pyarrow import parquet
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import ENROLLMENTS, GRADES
from ewmodels.ingest.tables import FORMER_IDS, QUARANTINE
from ewmodels.privacy.erased import ErasedStudents
from ewmodels.privacy.tables import FORMER, ID_COLUMNS
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import stack
from ewmodels.serving.tables import STUDENT_RISK, STUDENT_RISK_CURRENT
from ewmodels.warehouse.declaration import Table, all_tables
from ewmodels.warehouse.store import conform

_SPANS_VIEW = "ewmodels_id_spans"
_DECIDING = (*ID_COLUMNS, "course_id", "run_id", "problem", "record")
"""The columns that decide whose a row is."""


class Search:
    def __init__(self, run: Run, erased: ErasedStudents) -> None:
        self._warehouse, self._erased = run.warehouse, erased
        declared = (table for table in all_tables().values() if {*ID_COLUMNS} & {*table.names})
        self.tables = [table for table in declared if run.warehouse.exists(table)]

    def condition(self, table: Table) -> str:
        """Return SQL that is true of the students' rows in any table but `quarantine`.

        If an id has passed from one person to another, a published row is that of whoever had it at the time.
        """
        named = self._erased.named_in(table.names) or "false"
        by_course = {"course_id", "run_id"} <= {*table.names} and table is not FORMER_IDS
        if not (self._spans and (by_course or table in (STUDENT_RISK, STUDENT_RISK_CURRENT))):
            return named
        held = f"EXISTS (SELECT 1 FROM {_SPANS_VIEW} WHERE id = student_id AND run_id >= since AND run_id < until"
        if not by_course:
            return f"{named} OR {held} AND theirs)"
        held += " AND course = course_id"
        return f"({named} AND NOT {held} AND NOT theirs)) OR {held} AND theirs)"

    def marked(self, table: Table, rows: DataFrame) -> DataFrame:
        """Add `erased` to rows of a table."""
        if table is QUARANTINE:
            students = stack([self._warehouse.read(table).select("student_id") for table in (ENROLLMENTS, GRADES)])
            return self._erased.with_mentions(rows, students)
        return rows.withColumn("erased", F.expr(self.condition(table)))

    def count(self, tables: list[Table]) -> dict[Table, int]:
        """Count the students' rows in each of the tables that has any. It takes one Spark action."""
        parts = [
            self.marked(table, self._warehouse.read(table)).where("erased").select(F.lit(place).alias("place"))
            for place, table in enumerate(tables)
        ]
        counts = stack(parts).groupBy("place").count().collect() if parts else []
        return {tables[place]: count for place, count in counts}

    def in_old_files(self, table: Table) -> str | None:
        """If files that a query of the table does not show hold a student, return why they may have stayed."""
        leftovers, found = self._warehouse.leftovers(table), []
        for number, opener in enumerate(leftovers.openers, 1):
            with opener() as file:
                content = parquet.ParquetFile(file)
                if names := [name for name in _DECIDING if name in content.schema_arrow.names]:
                    found.append(content.read(names).group_by(names).aggregate([]))
            if found and (number == len(leftovers.openers) or sum(map(len, found)) > 1_000_000):
                if self.among(table, pa.concat_tables(found, promote_options="permissive")):
                    return leftovers.cause
                found = []
        return None

    def among(self, table: Table, rows: pa.Table) -> list[dict[str, str | None]]:
        """Return the students' rows among some that have a few of a table's columns."""
        frame = conform(self._warehouse.spark.createDataFrame(rows), table)
        return (
            self.marked(table, frame)
            .where("erased")
            .select(*{*rows.column_names} & {*table.names})
            .toArrow()
            .to_pylist()
        )

    def suspects(self, ids: list[str]) -> list[str]:
        """Return those of the ids under which some row may be a student's."""
        theirs = {span["id"] for span in self._spans if span["theirs"]}
        named = self.among(ENROLLMENTS, pa.table({"student_id": pa.array(ids, pa.string())}))
        return sorted(theirs.intersection(ids).union(str(row["student_id"]) for row in named))

    @cached_property
    def _spans(self) -> list[dict[str, str]]:
        """The runs during which the students had another id, and those during which someone else had one of theirs."""
        if not self._warehouse.count(FORMER_IDS):
            return []
        order = Window.partitionBy("former_id", "course_id").orderBy("run_id")
        spans = self._warehouse.read(FORMER_IDS).select(
            F.col("former_id").alias("id"),
            F.col("course_id").alias("course"),
            F.lag("run_id", default="").over(order).alias("since"),
            F.col("run_id").alias("until"),
            F.expr(self._erased.named_in(FORMER_IDS.names) or "false").alias("theirs"),
        )
        found = spans.where(f"theirs OR {self._erased.is_id('id', ('student_id', FORMER)) or 'false'}").toArrow()
        self._warehouse.spark.createDataFrame(found).createOrReplaceTempView(_SPANS_VIEW)
        return found.to_pylist()
