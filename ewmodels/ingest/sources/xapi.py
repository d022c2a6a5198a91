"""Reads xAPI 1.0.3 statements."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.stream import Stream

VERBS = {
    **dict.fromkeys(("viewed", "experienced", "accessed", "launched"), "view"),
    **dict.fromkeys(("send", "sent", "replied", "posted", "commented", "asked"), "student_message"),
    "voided": "void",
}
JISC = "http://xapi.jisc.ac.uk/"
ACTIVITY = "struct<id string, definition struct<type string>>"
STATEMENT = f"""
    id string, timestamp string, stored string, verb struct<id string>, object {ACTIVITY},
    actor struct<objectType string, account struct<name string>, mbox string, mbox_sha1sum string, openid string>,
    context struct<contextActivities struct<parent string, grouping string>,
        extensions struct<`{JISC}courseArea` struct<`{JISC}vle_mod_id` string>>>
"""


class Xapi(Stream):
    def parse(self, texts: DataFrame) -> DataFrame:
        statement = F.col("statement")
        actor, around = statement["actor"], statement["context"]["contextActivities"]
        kind, uncounted = self.kind(statement["verb"]["id"], VERBS)
        activities = F.concat(F.array(statement["object"]), _listed(around["parent"]), _listed(around["grouping"]))
        typed = F.filter(activities, lambda activity: activity["definition"]["type"].rlike(r"(?i)[/#]course$"))
        marked = F.filter(activities, lambda activity: activity["id"].rlike(self.course_mark))
        candidates = marked if self.settings.course_pattern else F.concat(typed, marked)
        by_jisc = statement["context"]["extensions"][f"{JISC}courseArea"][f"{JISC}vle_mod_id"]
        return texts.withColumn("statement", F.from_json("text", STATEMENT)).select(
            "text",
            "source_file",
            # A voiding statement is filed under the id that it cancels.
            F.lower(F.when(kind == "void", statement["object"]["id"]).otherwise(statement["id"])).alias("event_id"),
            F.coalesce(actor["account"]["name"], actor["mbox"], actor["openid"], actor["mbox_sha1sum"]).alias("actor"),
            F.coalesce(F.get(candidates, 0)["id"], by_jisc).alias("course"),
            F.coalesce(statement["timestamp"], statement["stored"]).alias("occurred_at"),
            kind.alias("kind"),
            F.when(statement["verb"]["id"].isNull() | actor.isNull(), "it is not an xAPI statement").alias("problem"),
            F.when((actor["objectType"] == "Group") & (kind != "void"), "a group").otherwise(uncounted).alias("note"),
        )


def _listed(activities: Column) -> Column:
    """Return context activities as an array. They come as an array or a single object, and Spark reads either."""
    return F.coalesce(F.from_json(activities, f"array<{ACTIVITY}>"), F.array())
