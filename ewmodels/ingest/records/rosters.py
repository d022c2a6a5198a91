"""Finds the students whom a later roster of their course no longer lists."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.events.repeats import source_name
from ewmodels.settings.sources import SourceSettings, TablesSettings


def with_unlisted(ranked: DataFrame, sources: Mapping[str, SourceSettings], zone: str) -> DataFrame:
    """Mark the enrolments that a later roster lacks. `ranked` has every version of each enrolment.

    A roster is a source's files of one date. Where the source says that its rosters are whole, such a student left on
    that date. Where it does not say, a roster seems whole if it lists most of the course's students again, and the
    row gets an `unlisted_on`, since a guess must not drop a student.
    """
    said = {name: source.rosters for name, source in sources.items() if isinstance(source, TablesSettings)}
    whole, unsaid = (source_name().isin([name for name in said if said[name] == kind]) for kind in ("whole", None))
    day, course = F.col("day"), ["source", "course_id"]
    rows = ranked.withColumns({"source": source_name(), "day": F.substring("delivered", 1, 10).try_cast("date")})
    first = F.min(day).over(Window.partitionBy(*course, "student_id"))
    earlier = Window.partitionBy(*course).orderBy("day").rowsBetween(Window.unboundedPreceding, -1)
    staying = F.col("dropped_at").isNull()
    rosters = (
        rows.where(day.isNotNull() & (whole | unsaid))
        .withColumn("is_new", day == first)
        .groupBy(*course, "day")
        .agg(
            F.max(whole).alias("whole"),
            F.count_if("is_new").alias("new"),
            F.count_if(~F.col("is_new") & staying).alias("again"),
        )
        .withColumn("before", F.sum("new").over(earlier))
        .where("before > 0 and (whole or again > before / 2)")
        .groupBy(*course)
        .agg(F.collect_list("day").alias("rosters"))
    )
    missed = F.when(staying, F.array_min(F.filter("rosters", lambda roster: roster > day)))
    left_at = F.to_utc_timestamp(missed.cast("timestamp"), zone)
    return (
        rows.join(F.broadcast(rosters), course, "left")
        .withColumns(
            {
                "dropped_at": F.coalesce("dropped_at", F.when(whole, left_at)),
                "unlisted_on": F.when(unsaid, F.least("unlisted_on", missed)),
            }
        )
        .select(*ranked.columns)
    )
