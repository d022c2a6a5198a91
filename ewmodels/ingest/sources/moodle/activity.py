"""Derives what students did in Moodle: page views from the log, and private messages."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export, scoped
from ewmodels.ingest.sources.moodle.tables import moment

FRONT_PAGE = 1
PRIVATE = 1
DAY = 86_400
NEAR_DAYS = 14


def page_views(log: DataFrame, source: str) -> DataFrame:
    """Return every log row, with a `note` on those that are not a view. `ws` is a web service, which the app uses."""
    note = (
        F.when(~F.col("action").eqNullSafe("viewed"), "not a view")
        .when(
            ~F.coalesce((F.col("userid") > 0) & (F.col("courseid") > FRONT_PAGE), F.lit(False)), "no user or no course"
        )
        .when(F.col("realuserid") > 0, "someone acting as the user")
        .when(~F.col("origin").isin("web", "ws"), "a scheduled task or a restore")
    )
    return log.select(
        scoped(source, "userid").alias("lms_user"),
        F.col("courseid").cast("string").alias("lms_course"),
        moment("timecreated").alias("occurred_at"),
        F.lit("view").alias("kind"),
        F.col("id").cast("string").alias("event_id"),
        "source_file",
        "problem",
        "record",
        note.alias("note"),
    )


def messages(moodle: Export, source: str) -> DataFrame:
    """Return the private messages between students and teachers, as events.

    A private message names no course, so it counts in one that the student and teacher shared at the time.
    """
    private = moodle["message_conversations"].where(F.col("type") == PRIVATE).selectExpr("id as conversationid")
    sent = (
        moodle["messages"]
        .join(private, "conversationid")
        .join(moodle["message_conversation_members"].select("conversationid", "userid"), "conversationid")
        .where("userid != useridfrom")
    )
    either_way = F.array(
        F.struct(
            F.col("useridfrom").alias("learner"),
            F.col("userid").alias("teacher"),
            F.lit("student_message").alias("kind"),
        ),
        F.struct(
            F.col("userid").alias("learner"),
            F.col("useridfrom").alias("teacher"),
            F.lit("instructor_message").alias("kind"),
        ),
    )
    at, ends = F.col("timecreated"), F.when(F.col("enddate") > 0, F.col("enddate"))
    distance = F.greatest(F.col("startdate") - at, at - ends, F.lit(0))
    return (
        sent.select("id", at, F.inline(either_way))
        .join(moodle["roles"].where("student").selectExpr("userid as learner", "courseid"), "learner")
        .join(
            moodle["roles"].where("teaches and not student").selectExpr("userid as teacher", "courseid"),
            ["teacher", "courseid"],
        )
        .join(moodle["course"].selectExpr("id as courseid", "startdate", "enddate"), "courseid")
        .where(distance <= NEAR_DAYS * DAY)
        .groupBy("id", "timecreated", "learner", "kind")
        .agg(F.min_by("courseid", F.struct(distance, "courseid")).alias("courseid"))
        .select(
            scoped(source, "learner").alias("lms_user"),
            F.col("courseid").cast("string").alias("lms_course"),
            moment("timecreated").alias("occurred_at"),
            "kind",
            F.concat_ws("-", F.lit("message"), "id", "learner").alias("event_id"),
        )
    )
