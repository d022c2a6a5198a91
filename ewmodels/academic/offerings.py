"""Tells apart the offerings that share an id, as when each term reuses its class numbers.

The offering that was loaded first keeps the id, so that nothing already published changes. Each other is `ID@TERM`.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.faults import named
from ewmodels.academic.roster import with_course_dates
from ewmodels.errors import UserError

AFTERMATH = timedelta(14)
"""How long after its end an offering still gets the events and deadlines of its id."""


def in_term(own_id: Column | str) -> Column:
    return F.concat(own_id, F.lit("@"), "term_id")


def listed_id() -> Column:
    """Return the id under which the exports list an offering."""
    own, ending = F.col("course_id"), F.concat(F.lit("@"), "term_id")
    return F.when(own.endswith(ending), F.left(own, F.length(own) - F.length(ending))).otherwise(own)


def with_offering_ids(versions: DataFrame, terms: DataFrame) -> DataFrame:
    """Give its own id to each version of `courses` that reuses an id in a term of other dates.

    `versions` has `stored` and `replaced`. A later row whose term is unknown, or overlaps, is a correction instead.
    """
    dates = terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end")
    rows = versions.join(F.broadcast(dates), "term_id", "left").withColumn("listed", listed_id())
    stands = F.bool_or(~F.col("replaced")).over(Window.partitionBy("listed", "term_id")) & F.isnotnull("term_start")
    is_holder = F.col("stored") & (F.col("listed") == F.col("course_id"))
    claim = F.when(F.col("stands"), F.struct((~is_holder).alias("later"), "term_start", "term_end"))
    rows = rows.withColumn("stands", stands).withColumn("holder", F.min(claim).over(Window.partitionBy("listed")))
    apart = (F.col("term_start") > F.col("holder.term_end")) | (F.col("term_end") < F.col("holder.term_start"))
    # Other tables' stored rows bear the id, so it stays even if the first offering goes.
    apart |= F.bool_or(F.col("listed") != F.col("course_id")).over(Window.partitionBy("listed", "term_id"))
    return rows.withColumn("course_id", F.when(apart, in_term("listed")).otherwise(F.col("listed"))).select(
        *versions.columns
    )


@dataclass(frozen=True)
class ReusedIds:
    offerings: DataFrame
    """Each offering that shares its `listed` id. Those of one id share out all time, by `since` and `until`, and again
    by `joined_since` and `joined_until`, since students join an offering long before it starts."""

    @classmethod
    def find(cls, courses: DataFrame, terms: DataFrame) -> Self | None:
        rows = with_course_dates(courses, terms).withColumn("listed", listed_id()).where("start_date <= end_date")
        shared = rows.join(rows.where("listed != course_id"), "listed", "left_semi")
        found = sorted(shared.select("listed", "start_date", "end_date", "course_id", "term_id").collect())
        offerings: list[dict[str, Any]] = []
        for listed, group in groupby(found, key=lambda row: row.listed):
            runs, since, joined_since = list(group), date(1900, 1, 1), date(1900, 1, 1)
            for run, following in zip(runs, [*runs[1:], None], strict=True):
                until = joined_until = date(9999, 1, 1)
                if following:
                    until = min(run.end_date + AFTERMATH, following.start_date - timedelta(1))
                    joined_until = run.start_date + (run.end_date - run.start_date) / 2
                spans = {"since": since, "until": until, "joined_since": joined_since, "joined_until": joined_until}
                offerings.append({"listed": listed, "offering": run.course_id, "offered_in": run.term_id, **spans})
                since, joined_since = until + timedelta(1), joined_until + timedelta(1)
        return cls(courses.sparkSession.createDataFrame(pa.Table.from_pylist(offerings))) if offerings else None

    def by_day(self, rows: DataFrame, day: Column) -> DataFrame:
        """Put each row into the offering of its id that this day belongs to."""
        return self._moved(rows, day.between(F.col("since"), F.col("until")))

    def assignments(self, rows: DataFrame, zone: str) -> DataFrame:
        by_deadline = local_day("due_at", zone).between(F.col("since"), F.col("until"))
        return self._moved(rows, F.coalesce(F.col("listed_term") == F.col("offered_in"), by_deadline))

    def enrollments(self, rows: DataFrame, zone: str) -> DataFrame:
        """Put each enrolment into its offering by its term, or else by its dates. Refuse a new one that has neither."""
        told_by = ("listed_term", "enrolled_at", "posted_at", "dropped_at")
        untold = rows.where(~F.col("stored") & F.coalesce(*(F.col(name).cast("string") for name in told_by)).isNull())
        shared = untold.join(F.broadcast(self.offerings), F.col("course_id") == F.col("listed"), "left_semi")
        if found := sorted(shared.select("source_file", "course_id").distinct().collect()):
            ids = named(sorted({row.course_id for row in found}))
            raise UserError(
                f"{found[0].source_file} has enrolments in {ids}, which `courses` lists in more than one term. Add a "
                "`term_id` column to the enrolments, or give each term's course an id of its own. If the course has "
                "moved to another term, remove its old row. Nothing was loaded."
            )
        joined = local_day("enrolled_at", zone).between(F.col("joined_since"), F.col("joined_until"))
        posted, dropped = (
            local_day(name, zone).between(F.col("since"), F.col("until")) for name in ("posted_at", "dropped_at")
        )
        return self._moved(rows, F.coalesce(F.col("listed_term") == F.col("offered_in"), posted, joined, dropped))

    def identities(self, rows: DataFrame) -> DataFrame:
        """Let a log's matches go by the listed id, each for its own offering's days."""
        spans = self.offerings.selectExpr("offering as course_id", "listed", "since", "until")
        rows = rows.join(F.broadcast(spans), "course_id", "left")
        return rows.withColumn("lms_course", F.coalesce("listed", "lms_course")).drop("listed")

    def _moved(self, rows: DataFrame, belongs: Column) -> DataFrame:
        matched = rows.join(F.broadcast(self.offerings), (F.col("course_id") == F.col("listed")) & belongs, "left")
        return matched.withColumn("course_id", F.coalesce("offering", "course_id")).select(*rows.columns)
