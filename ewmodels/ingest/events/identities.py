"""Matches a log's users and courses to enrolments, and notices when a match changes."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ENROLLMENTS, EVENTS
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.sources.lms import scoped
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.tables import HELD_EVENTS, LMS_IDENTITIES
from ewmodels.runtime.frames import materialize, stack
from ewmodels.warehouse.store import conform

PAIR = ["lms_user", "lms_course"]


@dataclass(frozen=True)
class Identities:
    rows: DataFrame
    changed: bool = False
    days: frozenset[date] = frozenset()
    """The days of stored events whose match has changed."""
    lost_some: bool = False

    def resolve(self, events: DataFrame) -> DataFrame:
        """Add the column `match`: enrolled, staff, or none. Events that came with their own ids count as enrolled."""
        known = self.rows.select(F.struct(*LMS_IDENTITIES.names).alias("identity"))
        logged, identity = F.col("lms_user").isNotNull(), F.col("identity")
        match = F.when(identity["student_id"].isNotNull() | ~logged, "enrolled").when(identity.isNotNull(), "staff")
        other_days = (F.col("day") < identity["since"]) | (F.col("day") > identity["until"])
        matches = [*(F.col(name) == identity[name] for name in PAIR), ~F.coalesce(other_days, F.lit(False))]
        return (
            events.join(known, matches, "left")
            .withColumns(
                {
                    "match": F.when(F.col("kind") == "void", "none").otherwise(F.coalesce(match, F.lit("none"))),
                    **{
                        name: F.when(logged, identity[name]).otherwise(F.col(name))
                        for name in ("student_id", "course_id")
                    },
                }
            )
            .drop("identity")
        )

    def with_students(self, rows: DataFrame) -> DataFrame:
        """Fill in the student of each row that has only `lms_user`, so that erasure can find the row."""
        people = self.rows.groupBy("lms_user").agg(F.min("student_id").alias("person"))
        return (
            rows.join(people, "lms_user", "left")
            .withColumn("student_id", F.coalesce("student_id", "person"))
            .drop("person")
        )


def _also_by_student_id(identities: DataFrame, lms: str) -> DataFrame:
    """Let a stream name a student by their id, such as a username, unless that could be another user's number."""
    named = identities.where(F.col("student_id").rlike(r"\D") & ~F.col("student_id").startswith(f"{lms}:"))
    return identities.union(
        named.withColumn("lms_user", scoped(lms, "student_id")).dropDuplicates([*LMS_IDENTITIES.key])
    )


def next_identities(pending: PendingTables, reread: bool) -> Identities:
    """Return the matches of log users to enrolments after this ingest, and what has changed in them.

    `reread` says that a stream's settings may have changed.
    """
    intake = pending.intake
    before = intake.stored(LMS_IDENTITIES)
    fresh = {
        name: conform(reconciled.identities, LMS_IDENTITIES) for name, (_, reconciled) in pending.gradebooks.items()
    }
    for source in intake.sources:
        if isinstance(source, Stream) and not source.lms and (reread or ENROLLMENTS in pending.tables):
            rows = source.identities(pending.now(ENROLLMENTS))
            fresh[source.name] = conform(pending.reused.identities(rows) if pending.reused else rows, LMS_IDENTITIES)
    for name in fresh.keys() & {s.lms.name for s in intake.sources if isinstance(s, Stream) and s.lms}:
        fresh[name] = _also_by_student_id(fresh[name], name)
    if not fresh:
        return Identities(before)
    after = materialize(
        stack(
            [
                before.where(~F.substring_index("lms_user", ":", 1).isin(list(fresh))),
                *map(intake.without_erased, fresh.values()),
            ]
        )
    )
    if not intake.ledger.before and before.isEmpty():
        return Identities(after, changed=True)

    both = before.withColumn("old", F.lit(True)).unionByName(after.withColumn("old", F.lit(False)))
    differences = materialize(
        both.groupBy(*LMS_IDENTITIES.names).agg(F.max("old").alias("old"), F.count("*").alias("n")).where("n = 1")
    )
    kinds = {row.old for row in differences.select("old").distinct().collect()}
    if not kinds:
        return Identities(after)
    affected = (F.col("lms_course") == F.col("course")) | F.col("student_id").isNull()
    held = (
        intake.stored(HELD_EVENTS)
        .join(differences.selectExpr("lms_user", "lms_course as course"), "lms_user")
        .where(affected)
    )
    days = held.select("day")
    # Most nights the roster only gains, and then the large table need not be searched.
    if True in kinds:
        days = days.unionByName(intake.stored(EVENTS).join(differences.where("old"), PAIR, "left_semi").select("day"))
    return Identities(after, True, frozenset(row.day for row in days.distinct().collect()), True in kinds)
