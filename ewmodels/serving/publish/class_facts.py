"""Prepares what instructors may see: facts from their own courses, if the site has opted in."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import INSTRUCTORS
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
        digest(newest, publication.published.get(newest), publication.versions(INSTRUCTORS)),
        lambda: class_facts(publication.read_nights(COURSE_RISK, [newest]), publication.read(INSTRUCTORS)),
    )


def class_facts(course_risk: DataFrame, instructors: DataFrame) -> DataFrame:
    """Give each instructor their classes' rows. A row whose score was withheld has doubtful facts, and is left out."""
    latest = F.col("delivered").eqNullSafe(F.max("delivered").over(Window.partitionBy("course_id")))
    teaching = instructors.withColumn("latest", latest).where("latest").select("course_id", "instructor_id")
    return course_risk.where(F.col("method").isin(*METHODS, UNSCORED)).join(F.broadcast(teaching), "course_id", "inner")
