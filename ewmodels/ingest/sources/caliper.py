"""Reads Caliper 1.1 and 1.2 events."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.stream import Stream

ACTIONS = {"NavigatedTo": "view", "Viewed": "view", "Posted": "student_message"}
PARTS = ("id", "type", "action", "eventTime", "actor", "group", "membership", "object")


class Caliper(Stream):
    def parse(self, texts: DataFrame) -> DataFrame:
        event = F.col("event")
        kind, uncounted = self.kind(event["action"], ACTIONS)
        is_event = event["action"].isNotNull() | event["type"].endswith("Event")
        acting_for = F.get_json_object(event["actor"], "$.extensions['com.instructure.canvas'].real_user_id")
        object_id = _iri(event["object"])
        course = F.coalesce(
            _iri(event["group"]),
            _iri(F.get_json_object(event["membership"], "$.organization")),
            F.when(object_id.rlike(self.course_mark), object_id),
        )
        return texts.withColumn("event", F.from_json("text", ", ".join(f"`{part}` string" for part in PARTS))).select(
            "text",
            "source_file",
            F.regexp_replace(F.lower(event["id"]), "^urn:uuid:", "").alias("event_id"),
            _iri(event["actor"]).alias("actor"),
            course.alias("course"),
            event["eventTime"].alias("occurred_at"),
            kind.alias("kind"),
            F.when(event["type"].isNull() & event["action"].isNull(), "it is not a Caliper event or entity")
            .when(is_event & event["actor"].isNull(), "`actor` is empty")
            .alias("problem"),
            F.when(acting_for.isNotNull(), "someone acting as the user")
            .when(is_event, uncounted)
            .otherwise("an entity, not an event")
            .alias("note"),
        )


def _iri(entity: Column) -> Column:
    """Return an entity's IRI. An entity may be given as an object, or as just its IRI."""
    return F.when(entity.startswith("{"), F.get_json_object(entity, "$.id")).otherwise(entity)
