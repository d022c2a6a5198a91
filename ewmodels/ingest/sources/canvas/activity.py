"""Derives what students did in Canvas: which requests are page views, and who opened each conversation."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.events.repeats import SLOT_MARK
from ewmodels.ingest.events.windows import SLOT_SECONDS
from ewmodels.ingest.sources.lms import Export, scoped
from ewmodels.settings.sources import CanvasSettings, for_spark

POLLING = ("ping", "unread_count", "todo_item_count", "activity_stream_summary", "backup", "record_answer")
POLLED_PATHS = r"/(ping|unread_count|todo_item_count|activity_stream/summary)(\?|$)"
PHONES = r"(?i)android|iphone|ipad|cfnetwork|okhttp"


def page_views(logs: DataFrame, settings: CanvasSettings) -> DataFrame:
    """Return every request, with a `note` on those that are not a student's own doing.

    The apps work through the API and make many requests a screen, so their traffic counts as one view in each
    five-minute slot: requests in a slot share an event id.
    """
    in_course = F.col("web_application_context_type") == "Course"
    course = F.coalesce("course_id", F.when(in_course, F.col("web_application_context_id")))
    status, agent = F.col("http_status"), F.col("user_agent")
    controller = F.col("web_application_controller")
    api = F.coalesce(
        F.col("url").contains("/api/") | controller.endswith("_api") | (controller == "graphql"), F.lit(False)
    )
    from_app = agent.rlike(for_spark(settings.app_agents)) | (
        F.col("developer_key_id").isNotNull() & agent.rlike(PHONES)
    )
    app = api & F.coalesce(from_app, F.lit(False))
    slot = F.floor(F.unix_seconds("timestamp") / SLOT_SECONDS)
    note = (
        F.when(F.col("action") == "D", "a delete")
        .when(F.col("user_id").isNull() | course.isNull(), "no user or no course")
        .when(F.col("real_user_id").isNotNull(), "someone acting as the user")
        .when(~status.between(200, 299) & (status != 304), "a failed or redirected request")
        .when(
            F.col("web_application_action").isin(*POLLING) | (api & F.col("url").rlike(POLLED_PATHS)),
            "a ping or a poll",
        )
        .when(api & ~app, "an API call, not from an app")
        .when(~api & (F.upper("http_method") != "GET"), "not a GET")
    )
    return logs.select(
        scoped(settings.name, "user_id").alias("lms_user"),
        course.cast("string").alias("lms_course"),
        F.col("timestamp").alias("occurred_at"),
        F.lit("view").alias("kind"),
        F.when(app, F.concat_ws("-", F.lit(SLOT_MARK), "user_id", course, slot))
        .otherwise(F.col("id"))
        .alias("event_id"),
        "source_file",
        "problem",
        "record",
        note.alias("note"),
    )


def messages(canvas: Export, source: str) -> DataFrame:
    """Return one event for each student in a conversation between students and teaching staff, by who wrote first."""
    tagged = F.regexp_extract("tags", r"course_(\d+)", 1).try_cast("bigint")
    conversations = canvas["conversations"].select(
        F.col("id").alias("conversation_id"),
        F.when(F.col("context_type") == "Course", F.col("context_id")).otherwise(tagged).alias("course_id"),
    )
    openings = (
        canvas["conversation_messages"]
        .where(~F.col("generated").eqNullSafe(True))
        .groupBy("conversation_id")
        .agg(F.min(F.struct("created_at", F.col("id").alias("conversation_message_id"), "author_id")).alias("first"))
        .select("conversation_id", "first.*")
    )
    roles = (
        canvas["enrollments"]
        .where(F.col("type").isin("StudentEnrollment", "TeacherEnrollment", "TaEnrollment"))
        .groupBy("user_id", "course_id")
        .agg(F.bool_and(F.col("type") != "StudentEnrollment").alias("teaches"))
    )
    authors = roles.select(F.col("user_id").alias("author_id"), "course_id", F.col("teaches").alias("from_staff"))
    recipients = canvas["conversation_message_participants"].select("conversation_message_id", "user_id")
    student = F.when(F.col("from_staff"), F.col("user_id")).otherwise(F.col("author_id"))
    return (
        openings.join(conversations, "conversation_id")
        .join(authors, ["author_id", "course_id"])
        .join(recipients, "conversation_message_id")
        .join(roles, ["user_id", "course_id"])
        .where("teaches != from_staff")
        .select(
            scoped(source, student).alias("lms_user"),
            F.col("course_id").cast("string").alias("lms_course"),
            F.col("created_at").alias("occurred_at"),
            F.when(F.col("from_staff"), "instructor_message").otherwise("student_message").alias("kind"),
            F.concat_ws("-", F.lit("message"), "conversation_message_id", student).alias("event_id"),
        )
        .distinct()
    )
