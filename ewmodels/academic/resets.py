"""Keeps a finished offering when its LMS course is reset, or given new dates, for another term.

The LMS then no longer has the old roster, work or marks, so the stored rows are all that is left of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.offerings import AFTERMATH, in_term
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, SUBMISSIONS, TERMS
from ewmodels.runtime.frames import materialize
from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class Resets:
    earlier: DataFrame
    """The finished offerings: lms_course, course_id, term_id, and `until`, the last day before the present one's."""
    stored: Callable[[Table], DataFrame]

    @classmethod
    def find(cls, courses: DataFrame, links: DataFrame, stored: Callable[[Table], DataFrame], zone: str) -> Self | None:
        """Find the stored offerings whose LMS course now starts after they ended, and those found on earlier nights.

        `links` has each `lms_course` and `course_id`, with the `until` of an offering that was found before. An
        offering must have a result or a hand-in. Without one, its dates were mistyped or it was put off.
        """
        now = courses.selectExpr("lms_course", "term_id as new_term", "start_date as new_start")
        until = F.coalesce("until", F.greatest("end_date", F.col("new_start") - AFTERMATH.days))
        candidates = materialize(
            stored(COURSES)
            .join(courses.where("left_out is null"), ["course_id", "term_id"], "left_anti")
            .join(links, "course_id")
            .join(now, "lms_course", "left")
            .where("until is not null or (end_date < new_start and not term_id <=> new_term)")
            .select("lms_course", "course_id", "term_id", "end_date", until.alias("until"))
        )
        if candidates.isEmpty():
            return None

        def in_time(rows: DataFrame, instant: str) -> DataFrame:
            by_the_end = F.coalesce(local_day(instant, zone) <= F.col("end_date"), F.lit(True))
            return rows.join(F.broadcast(candidates), "course_id").where(by_the_end).select("course_id")

        work = stored(SUBMISSIONS).select("assignment_id", "submitted_at").where("submitted_at is not null")
        work = work.join(stored(ASSIGNMENTS).select("assignment_id", "course_id"), "assignment_id")
        ran = in_time(stored(ENROLLMENTS).where("final_score is not null"), "enrolled_at").union(
            in_time(work, "submitted_at")
        )
        earlier = materialize(candidates.join(ran, "course_id", "left_semi").drop("end_date"))
        return None if earlier.isEmpty() else cls(earlier, stored)

    def renamed(self, courses: DataFrame) -> DataFrame:
        """Give each present offering an id of its own, and add `since`, its first day, if it follows a reset."""
        before = self.earlier.groupBy("lms_course").agg(
            (F.max("until") + 1).alias("since"), F.collect_set("course_id").alias("ids")
        )
        taken = F.array_contains("ids", F.col("course_id")) & F.isnotnull("term_id")
        rows = courses.drop("since").join(F.broadcast(before), "lms_course", "left")
        return rows.withColumn("course_id", F.when(taken, in_term("course_id")).otherwise(F.col("course_id"))).drop(
            "ids"
        )

    def is_earlier(self, registered: DataFrame, present: DataFrame, zone: str) -> DataFrame:
        """Add `earlier` to the registrar's enrolments: whether one is in the finished offering whose id it bears.

        Its term or its ending says so. Failing those, it is unless the student is in the `present` LMS roster.
        """
        finished = self.earlier.groupBy("course_id").agg(
            F.min("term_id").alias("finished_in"), F.min("until").alias("until")
        )
        there = present.selectExpr("student_id", "course_id as own", "true as there")
        rows = registered.join(F.broadcast(finished), "course_id", "left").join(there, ["student_id", "own"], "left")
        ended = local_day(F.coalesce("posted_at", "dropped_at"), zone) <= F.col("until")
        told = F.coalesce(F.col("listed_term") == F.col("finished_in"), ended, F.isnull("there"))
        return rows.select(*registered.columns, (F.isnotnull("until") & told).alias("earlier"))

    def rows(self, table: Table) -> DataFrame:
        """Return the finished offerings' rows of an input table."""
        if table is SUBMISSIONS:
            return self.stored(table).join(F.broadcast(self.rows(ASSIGNMENTS)), "assignment_id", "left_semi")
        return self.stored(table).join(
            F.broadcast(self.earlier), "term_id" if table is TERMS else "course_id", "left_semi"
        )

    def identities(self, stored: DataFrame) -> DataFrame:
        """Return the finished offerings' matches of log users, each limited to its own days."""
        ends = self.earlier.groupBy("course_id").agg(F.min("until").alias("last_day"))
        rows = stored.join(F.broadcast(ends), "course_id")
        return rows.withColumn("until", F.coalesce("until", "last_day")).drop("last_day")
