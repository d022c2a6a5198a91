"""Finds the events and submissions whose ids match no enrolment, and the likely cause."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.roster import enrollment_key
from ewmodels.academic.tables import EVENTS, SUBMISSIONS
from ewmodels.ingest.events.repeats import source_name
from ewmodels.runtime.frames import materialize
from ewmodels.settings.site import Settings
from ewmodels.settings.sources import LmsSettings

LOOK_ALIKE = "an id differs from the roster's only in leading zeros, letter case, punctuation or a mail domain"
DOUBTFUL_SHARE = 0.05
"""The share of a student's events, or of their submissions, that may be under a look-alike id without mattering."""
MOST_NAMED = 10
_KIND = ("source", "table_name")


def from_events(events: DataFrame, rows: Column, source: Column) -> DataFrame:
    """Return events, or windows of them, as the activity that `Unmatched` takes."""
    table = F.lit(EVENTS.name).alias("table_name")
    return events.select(
        source.alias("source"), table, "student_id", "course_id", "day", rows.cast("long").alias("rows")
    )


def from_held(held: DataFrame, identities: DataFrame, settings: Settings) -> DataFrame:
    """Return a log's unmatched events as activity, under the roster's ids where those are known."""
    system, user = F.substring_index("lms_user", ":", 1), F.regexp_replace("lms_user", "^[^:]*:", "")
    courses = identities.groupBy(system.alias("system"), "lms_course").agg(F.min("course_id").alias("known"))
    # An LMS's own number for a user or a course says nothing of the registrar's.
    in_lms = system.isin([name for name, source in settings.sources.items() if isinstance(source, LmsSettings)])
    student = F.coalesce("student_id", F.when(~in_lms | user.rlike(r"\D"), user), "lms_user")
    named = (
        held.where("kind != 'void'")
        .withColumn("system", system)
        .join(F.broadcast(courses), ["system", "lms_course"], "left")
    )
    ids = {"student_id": student, "course_id": F.coalesce("known", F.when(~in_lms, F.col("lms_course")))}
    return from_events(named.withColumns(ids), F.lit(1), source_name())


def from_submissions(submissions: DataFrame, assignments: DataFrame, zone: str) -> DataFrame:
    rows = submissions.join(F.broadcast(assignments.select("assignment_id", "course_id")), "assignment_id", "left")
    dated = rows.withColumn("day", local_day(F.coalesce("submitted_at", "posted_at"), zone))
    return from_events(dated, F.lit(1), source_name()).withColumn("table_name", F.lit(SUBMISSIONS.name))


@dataclass
class Unmatched:
    activity: DataFrame
    """The columns are source, table_name, student_id, course_id, day and rows. A submission's day may be empty."""
    enrollments: DataFrame
    courses: DataFrame

    def counts(self) -> list[dict[str, Any]]:
        """Return the rows of `unmatched_ids`, largest first."""
        if self._totals.where("unmatched").isEmpty():
            return []
        course = F.when(F.col("course_known"), F.coalesce("meant.course_id", "course_id")).alias("course_id")
        rows = self._explained.groupBy(*_KIND, course, "likely_cause").agg(
            F.count_distinct("student_id").alias("ids"), F.sum("rows").alias("rows")
        )
        of = Window.partitionBy(*_KIND)
        whole = F.when(F.col("course_id").isNull(), F.sum("rows").over(of))
        whole = F.coalesce(whole, F.sum("rows").over(Window.partitionBy(*_KIND, "course_id")))
        found = rows.withColumn("share", F.try_divide("rows", whole)).where("likely_cause is not null")
        return [row.asDict() for row in found.orderBy(F.desc("rows"), *_KIND, "course_id", "likely_cause").collect()]

    def doubtful(self, cuts: DataFrame) -> DataFrame:
        """Return the enrolments of each cut that seem to have a fair part of their activity under another id."""
        strays = self._explained.where("meant is not null").select("meant.*", "table_name", "day", "rows")
        own = self.activity.join(F.broadcast(strays), ["student_id", "course_id"], "left_semi")
        both = strays.withColumn("stray", F.col("rows")).unionByName(own.select(*strays.columns), True)
        return (
            both.join(F.broadcast(cuts.select("course_id", "as_of")), "course_id")
            .where("day is null or day < as_of")
            .groupBy("as_of", "student_id", "course_id", "table_name")
            .agg(F.try_divide(F.sum("stray"), F.sum("rows")).alias("share"))
            .where(F.col("share") >= DOUBTFUL_SHARE)
            .select("as_of", "student_id", "course_id")
        )

    @cached_property
    def _totals(self) -> DataFrame:
        """Add up the activity in one pass: by course where it matches, and by student and day too where it does not."""
        known = self.enrollments.select(enrollment_key(), F.lit(False).alias("unmatched"))
        rows = self.activity.select("*", enrollment_key()).join(F.broadcast(known), "enrollment", "left")
        unmatched = F.coalesce("unmatched", F.lit(True))
        detail = (F.when(unmatched, F.col(name)).alias(name) for name in ("student_id", "day"))
        return materialize(
            rows.groupBy(*_KIND, "course_id", unmatched.alias("unmatched"), *detail).agg(F.sum("rows").alias("rows"))
        )

    @cached_property
    def _explained(self) -> DataFrame:
        """Add `course_known`, and to unmatched rows `likely_cause` and the enrolment that seems to be `meant`."""
        loose = F.concat_ws(" ", loosely("student_id"), loosely("course_id")).alias("loose")
        meant = self.enrollments.groupBy(loose).agg(F.min(F.struct("student_id", "course_id")).alias("meant"))
        people = self.enrollments.selectExpr("student_id", "true as student_known").distinct()
        rows = (
            self._totals.select("*", F.when(F.col("unmatched"), loose).alias("loose"))
            .join(meant, "loose", "left")
            .join(people, "student_id", "left")
            .join(self.courses.selectExpr("course_id", "true as listed"), "course_id", "left")
        )
        alike, listed = F.col("meant").isNotNull(), F.col("listed").isNotNull()
        cause = (
            F.when(~F.col("unmatched"), None)
            .when(alike, LOOK_ALIKE)
            .when(F.col("course_id").isNull() & (F.col("table_name") == SUBMISSIONS.name), "the assignment is unknown")
            .when(~listed, "the course is unknown, or is left out")
            .when(F.col("student_known"), "the student is enrolled in other courses only")
            .otherwise("the id is on no roster, as with staff, guests or another kind of id")
        )
        return materialize(rows.withColumns({"likely_cause": cause, "course_known": alike | listed}))


def look_alike_sentences(counts: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yield a sentence for each source and table that has ids which were probably changed on their way."""
    alike = [row for row in counts if row["likely_cause"] == LOOK_ALIKE]
    for source, table in sorted({(row["source"], row["table_name"]) for row in alike}):
        rows = Counter({r["course_id"]: r["rows"] for r in alike if (r["source"], r["table_name"]) == (source, table)})
        more = f" and {len(rows) - MOST_NAMED:,} more" * (len(rows) > MOST_NAMED)
        yield (
            f"{rows.total():,} {table} from the source {source} match no enrolment, because {LOOK_ALIKE}. "
            f"The courses are {', '.join(course for course, _ in rows.most_common(MOST_NAMED))}{more}. A student with "
            "many such rows is not scored. Export the ids as text, and in the roster's spelling."
        )


def loosely(name: str) -> Column:
    """Return an id without the parts that a spreadsheet or another system is apt to change."""
    plain = F.regexp_replace(F.lower(name), r"@.*|\.0$|[^\p{L}\p{N}]", "")
    return F.regexp_replace(plain, r"(?<!\d)0+(?=\d)", "")
