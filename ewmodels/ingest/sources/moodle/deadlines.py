"""Derives when Moodle's assignments and quizzes were due, and when they were handed in."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export
from ewmodels.ingest.sources.moodle.tables import ACTIVITY, moment

ATTEMPT = [*ACTIVITY, "userid"]
QUIZ_GRACE_SECONDS = 60
"""The default of Moodle's setting `graceperiodmin`, which gives a browser time to send the last answers."""


def class_deadlines(moodle: Export) -> DataFrame:
    """Return each activity's `class_due`, its seconds of `grace`, and whether it is handed in `online`."""
    allowed = F.when(F.col("overduehandling") == "graceperiod", F.col("graceperiod"))
    assigned = moodle["assign"].select(
        *_activity("assign", "id"),
        F.col("duedate").alias("class_due"),
        F.lit(0).alias("grace"),
        (~F.col("nosubmissions").eqNullSafe(1)).alias("online"),
    )
    quizzes = moodle["quiz"].select(
        *_activity("quiz", "id"),
        F.col("timeclose").alias("class_due"),
        (QUIZ_GRACE_SECONDS + F.coalesce(allowed, F.lit(0))).alias("grace"),
        F.lit(True).alias("online"),
    )
    return assigned.unionByName(quizzes)


def handed_in(moodle: Export) -> DataFrame:
    """Return when each student first handed each activity in. A team's row has user 0 and counts for every member."""
    members = moodle["groups_members"].selectExpr("groupid", "userid as member", "0 as userid")
    assigned = moodle["assign_submission"].where("status = 'submitted'").join(members, ["groupid", "userid"], "left")
    quizzes = moodle["quiz_attempts"].where("state in ('finished', 'submitted') and coalesce(preview, 0) = 0")
    return (
        assigned.select(
            *_activity("assign", "assignment"),
            F.coalesce("member", "userid").alias("userid"),
            F.col("timemodified").alias("at"),
        )
        .unionByName(quizzes.select(*_activity("quiz", "quiz"), "userid", F.col("timefinish").alias("at")))
        .groupBy(*ATTEMPT)
        .agg(F.min(moment("at")).alias("submitted_at"))
    )


def own_deadlines(moodle: Export) -> DataFrame:
    """Return each student's own deadline for an activity, where they have one.

    An extension comes first, then a user's override, then a group's. 0 is no deadline, and empty is the class's. Of
    several groups, an assignment takes the first in sort order and a quiz the latest.
    """
    members = moodle["groups_members"].selectExpr("groupid", "userid as member")

    def ranked(rows: DataFrame, activity: list[Column], due: str, rank: Column, order: Column) -> DataFrame:
        return rows.select(
            *activity,
            "userid",
            F.struct(rank.alias("rank"), order.cast("bigint").alias("order"), F.col(due).alias("due")).alias("claim"),
        )

    def overrides(table: str) -> DataFrame:
        rows = moodle[table].join(members, "groupid", "left").withColumn("own", F.col("userid").isNotNull())
        return rows.withColumn("userid", F.coalesce("userid", "member")).where("userid is not null")

    rank = F.when(F.col("own"), 1).otherwise(2)
    extensions = moodle["assign_user_flags"].where("extensionduedate > 0")
    latest_first = F.when(F.col("timeclose") == 0, -(2**62)).otherwise(-F.col("timeclose"))
    return (
        ranked(extensions, _activity("assign", "assignment"), "extensionduedate", F.lit(0), F.lit(0))
        .unionByName(
            ranked(overrides("assign_overrides"), _activity("assign", "assignid"), "duedate", rank, F.col("sortorder"))
        )
        .unionByName(
            ranked(
                overrides("quiz_overrides").where("timeclose is not null"),
                _activity("quiz", "quiz"),
                "timeclose",
                rank,
                latest_first,
            )
        )
        .groupBy(*ATTEMPT)
        .agg(F.min("claim")["due"].alias("due"))
    )


def _activity(module: str, instance: str) -> list[Column]:
    return [F.lit(module).alias("itemmodule"), F.col(instance).alias("iteminstance")]
