"""Prepares what instructors may see: facts from their own courses, if the site has opted in."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.offerings import listed_id
from ewmodels.academic.tables import COURSES, INSTRUCTORS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.risk.udf import METHODS, UNSCORED
from ewmodels.serving.advising_tables import CLASS_FACTS
from ewmodels.serving.publish.publication import Publication
from ewmodels.warehouse.stamps import Rewrite, digest


def prepare_class_facts(publication: Publication) -> list[Rewrite]:
    run, newest = publication.run, publication.newest
    if not run.settings.privacy.share_with_instructors:
        return (
            [Rewrite(CLASS_FACTS, run.warehouse.rows(CLASS_FACTS, []), {})] if run.warehouse.count(CLASS_FACTS) else []
        )
    if not run.warehouse.count(INSTRUCTORS):
        run.warn("`privacy.share_with_instructors` is set, but no source has `instructors`. Add instructors.csv.")
    return publication.replace_if_changed(
        CLASS_FACTS,
        digest(newest, publication.published.get(newest), publication.versions(INSTRUCTORS, COURSES)),
        lambda: class_facts(
            publication.read_nights(COURSE_RISK, [newest]), teaching(*map(publication.read, (INSTRUCTORS, COURSES)))
        ),
    )


def teaching(instructors: DataFrame, courses: DataFrame) -> DataFrame:
    """Return who teaches each offering, by the latest file that lists it.

    A row for another term matches nothing. Nor does one that gives a reused id and no term, since it could be any.
    """
    reused = F.count("*").over(Window.partitionBy("listed")) > 1
    offerings = courses.select("course_id", "term_id", listed_id().alias("listed")).withColumn("reused", reused)
    named = offerings.withColumn("given", F.explode(F.array_distinct(F.array("course_id", "listed"))))
    rows = instructors.withColumnRenamed("course_id", "given").join(F.broadcast(named), "given", "inner")
    rows = rows.where("coalesce(listed_term = term_id, not reused or given != listed)")
    latest = F.col("delivered").eqNullSafe(F.max("delivered").over(Window.partitionBy("course_id")))
    return rows.withColumn("latest", latest).where("latest").select("course_id", "instructor_id").distinct()


def class_facts(course_risk: DataFrame, teachers: DataFrame) -> DataFrame:
    """Give each instructor their classes' rows. A row whose score was withheld has doubtful facts, and is left out."""
    return course_risk.where(F.col("method").isin(*METHODS, UNSCORED)).join(F.broadcast(teachers), "course_id", "inner")
