"""Derives Moodle's assignments and submissions. An assignment is a grade item."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export, scoped
from ewmodels.ingest.sources.moodle.availability import admits_everyone, admits_student, placements, with_groups
from ewmodels.ingest.sources.moodle.deadlines import class_deadlines, handed_in, own_deadlines
from ewmodels.ingest.sources.moodle.marks import FOREVER, grades, version, with_marks, with_shown_spans
from ewmodels.ingest.sources.moodle.tables import ACTIVITY, moment
from ewmodels.ingest.sources.moodle.weights import is_graded, weights
from ewmodels.runtime.frames import stack

__all__ = ["assignments", "grades", "items", "submissions"]


def items(moodle: Export) -> DataFrame:
    """Return the grade items that a student can work for. `assignments` and `submissions` read them as `items`."""
    lowest, withheld = F.coalesce("grademin", F.lit(0.0)), F.coalesce("withheld", F.lit(False))
    unrestricted = F.col("withheld").isNull() | admits_everyone(_deadline(F.col("class_due")))
    return (
        with_shown_spans(moodle["grade_items"].where(is_graded() & F.col("itemtype").isin("mod", "manual")), moodle)
        .join(class_deadlines(moodle), ACTIVITY, "left")
        .join(placements(moodle), ACTIVITY, "left")
        .select(
            F.col("id").alias("itemid"),
            "courseid",
            "itemname",
            *ACTIVITY,
            "class_due",
            "grace",
            "online",
            lowest.alias("lowest"),
            F.greatest(F.col("grademax") - lowest, F.lit(0.0)).alias("points_possible"),
            "shown",
            withheld.alias("withheld"),
            "restriction",
            (~withheld & unrestricted).alias("for_everyone"),
        )
    )


def assignments(moodle: Export, source: str) -> DataFrame:
    return (
        moodle["items"]
        .join(weights(moodle), "itemid", "left")
        .select(
            scoped(source, "itemid").alias("assignment_id"),
            F.col("courseid").cast("string").alias("lms_course"),
            moment("class_due").alias("due_at"),
            "points_possible",
            F.coalesce("weight", F.lit(0.0)).alias("weight"),
            F.coalesce("online", F.lit(False)).alias("expects_submission"),
            "for_everyone",
            F.col("itemname").alias("title"),
        )
    )


def submissions(moodle: Export, source: str) -> DataFrame:
    """Return a row for each mark that a student was shown, or one row if there is something else to say.

    For an item that is not for everyone, a row also says that the student owes it.
    """
    for_everyone, submitted = F.col("for_everyone"), F.col("submitted_at")
    own_due = F.when(F.col("due") != F.col("class_due"), F.col("due"))
    due = _deadline(F.coalesce("due", "class_due"))
    # Hiding an activity hides its grade item, whose history therefore tells until when the activity was open.
    hidden_at = F.nullif(F.array_max(F.col("shown.until")), F.lit(FOREVER))
    was_open = ~F.col("withheld") | F.coalesce(hidden_at > due, F.lit(False))
    rows = (
        with_marks(with_groups(_records(moodle), moodle).join(moodle["items"], "itemid", "inner"))
        .withColumn("owed", for_everyone | (was_open & admits_student(due)))
        .withColumn("worked", submitted.isNotNull() | (F.size("marks") > 0))
        .select("*", F.posexplode_outer("marks").alias("position", "mark"))
    )

    def status(name: str, known_at: Column) -> Column:
        return F.struct(F.lit(name).alias("status"), known_at.cast("timestamp").alias("at"))

    owed, worked, always = F.col("owed"), F.col("worked"), F.lit(None)
    excluded = F.try_element_at("versions", F.lit(-1))["excluded"]
    verdict = (
        F.when(excluded > 0, status("excused", F.when(excluded > 1, moment(excluded))))
        .when((own_due == 0) | (~owed & submitted.isNull()), status("none", always))
        .when(F.col("withheld") & ~worked, status("excused", moment(hidden_at)))
        .when((F.unix_seconds(submitted) - due).between(1, F.col("grace")), status("none", submitted))
    )
    telling = worked | (owed & (~for_everyone | own_due.isNotNull() | (excluded > 0)))
    # Naming `position` keeps Spark from moving the filter down, where it would compute the marks a second time.
    return rows.where(F.col("position").isNotNull() | telling).select(
        scoped(source, "userid").alias("lms_user"),
        scoped(source, "itemid").alias("assignment_id"),
        submitted,
        moment("mark.at").alias("posted_at"),
        F.col("mark.score").alias("score"),
        moment(own_due).alias("due_at"),
        verdict["status"].alias("status"),
        verdict["at"].alias("status_at"),
        F.format_string("%06d", F.coalesce("position", F.lit(0))).alias("delivered"),
    )


def _records(moodle: Export) -> DataFrame:
    """Return a student's `submitted_at`, own `due` and grade `versions` for an item.

    Every student of the course has a row for an item that is not for everyone.
    """
    by_activity = stack([handed_in(moodle), own_deadlines(moodle)]).join(
        moodle["items"].select("itemid", *ACTIVITY), ACTIVITY, "inner"
    )
    restricted = moodle["items"].where("not for_everyone").select("itemid", "courseid")
    candidates = restricted.join(moodle["roles"].where("student").select("userid", "courseid"), "courseid", "inner")
    graded = moodle["grades"].select("itemid", "userid", version().alias("version"))
    return (
        stack([by_activity, candidates, graded])
        .groupBy("itemid", "userid")
        .agg(
            F.min("submitted_at").alias("submitted_at"),
            F.min("due").alias("due"),
            F.sort_array(F.collect_list("version")).alias("versions"),
        )
    )


def _deadline(seconds: Column) -> Column:
    return F.when(seconds > 0, seconds)
