"""Derives Moodle's courses and enrolments, including the students whom unenrolling has erased."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.sources.lms import Export, last_day, scoped
from ewmodels.ingest.sources.moodle.tables import LOG, moment
from ewmodels.settings.sources import MoodleSettings

COURSE_LEVEL = 50
ROSTER_ACTIONS = ("created", "deleted", "unassigned")
MEMBER = ["userid", "courseid"]


def roles(moodle: Export) -> DataFrame:
    """Return a row for each user and course in which they have or had a role, flagged `student` and `teaches`."""
    contexts = moodle["context"].where(F.col("contextlevel") == COURSE_LEVEL)
    held = moodle["role_assignments"].join(
        contexts.selectExpr("id as contextid", "instanceid as courseid"), "contextid"
    )
    lost = (
        moodle[LOG]
        .where(_is("role", "unassigned"))
        .selectExpr("relateduserid as userid", "courseid", "objectid as roleid")
    )
    now, student = F.col("now"), F.col("archetype").eqNullSafe("student")
    return (
        held.select(*MEMBER, "roleid", F.lit(True).alias("now"))
        .unionByName(lost.withColumn("now", F.lit(False)))
        .join(moodle["role"].selectExpr("id as roleid", "archetype"), "roleid", "left")
        .groupBy(*MEMBER)
        .agg(
            # A role that was taken away counts only for someone who has none left.
            F.coalesce(F.bool_or(F.when(now, student)), F.bool_or(student)).alias("student"),
            F.bool_or(F.col("archetype").isin("teacher", "editingteacher")).alias("teaches"),
        )
    )


def courses(moodle: Export, source: str, zone: str) -> DataFrame:
    """Return the courses, with no term because Moodle has none. The front page, a course in category 0, is left out."""
    items = moodle["grade_items"].selectExpr("id as itemid", "courseid as id")
    graded = (
        moodle["grades"]
        .where("finalgrade is not null")
        .join(items, "itemid")
        .groupBy("id")
        .agg(F.lit(True).alias("graded"))
    )
    return (
        moodle["course"]
        .where(~F.col("category").eqNullSafe(0))
        .join(moodle["course_categories"].selectExpr("id as category", "name as department"), "category", "left")
        .join(graded, "id", "left")
        .select(
            F.col("id").cast("string").alias("lms_course"),
            F.coalesce("idnumber", scoped(source, "id")).alias("course_id"),
            F.lit(None).cast("string").alias("term_id"),
            F.coalesce("shortname", scoped(source, "id")).alias("course_code"),
            local_day(moment("startdate"), zone).alias("start_date"),
            last_day(moment("enddate"), zone).alias("end_date"),
            F.lit(None).cast("date").alias("closed_on"),
            F.col("fullname").alias("title"),
            "department",
            # A finished course is often hidden, and is still history.
            F.when((F.col("visible") == 0) & F.col("graded").isNull(), "hidden from students").alias("left_out"),
        )
    )


def enrollments(moodle: Export, settings: MoodleSettings) -> DataFrame:
    """Return the students' enrolments.

    Status 0 is active. Unenrolling deletes the row, so a leaver is known only from the log.
    """
    methods = moodle["enrol"].selectExpr(
        "id as enrolid", "courseid", "status as disabled", "timemodified as disabled_at"
    )
    stopped = F.when(F.col("status") != 0, moment("timemodified")).when(
        F.col("disabled") != 0, F.coalesce(moment("disabled_at"), moment("timemodified"))
    )
    present = (
        moodle["user_enrolments"]
        .join(methods, "enrolid")
        .select(
            *MEMBER,
            F.coalesce(moment("timestart"), moment("timecreated")).alias("enrolled_at"),
            F.least(stopped, moment("timeend")).alias("dropped_at"),
            F.coalesce(moment("timeend") <= stopped, stopped.isNull()).alias("concluded"),
        )
    )
    leavers = (
        moodle[LOG]
        .groupBy(F.col("relateduserid").alias("userid"), "courseid")
        .agg(
            F.min(F.when(_is("user_enrolment", "created"), moment("timecreated"))).alias("enrolled_at"),
            F.max(F.when(_is("user_enrolment", "deleted"), moment("timecreated"))).alias("dropped_at"),
            F.lit(False).alias("concluded"),
        )
        .where("dropped_at is not null and userid is not null")
    )
    low, high = F.coalesce("rawgrademin", "grademin", F.lit(0)), F.coalesce("rawgrademax", "grademax")
    totals = (
        moodle["grade_items"]
        .where("itemtype = 'course'")
        .selectExpr("id as itemid", "courseid", "grademin", "grademax")
        .join(moodle["grades"].where("newest"), "itemid")
        .select(
            *MEMBER,
            F.try_divide(100 * (F.col("finalgrade") - low), high - low).alias("final_score"),
            (F.col("overridden") > 0).alias("set_by_hand"),
        )
    )
    people = moodle["user"].select(F.col("id").alias("userid"), F.col(settings.student_id_column).alias("sis_id"))
    return (
        present.withColumn("left", F.lit(False))
        .unionByName(leavers.withColumn("left", F.lit(True)))
        .join(moodle["roles"], MEMBER, "left")
        .where(F.coalesce("student", "left"))
        .join(people, "userid", "left")
        .join(totals, MEMBER, "left")
        .select(
            *_member(settings.name),
            F.lit(None).cast("string").alias("section_id"),
            F.coalesce("sis_id", scoped(settings.name, "userid")).alias("student_id"),
            "enrolled_at",
            "dropped_at",
            "concluded",
            "final_score",
            "set_by_hand",
        )
    )


def staff(moodle: Export, source: str) -> DataFrame:
    return moodle["roles"].where("not student").select(*_member(source))


def _member(source: str) -> list[Column]:
    return [scoped(source, "userid").alias("lms_user"), F.col("courseid").cast("string").alias("lms_course")]


def _is(target: str, action: str) -> Column:
    """Return whether a log row is the event with this target and action.

    An event's name is matched by its ending, since dumps differ on how to write the backslashes in it.
    """
    named = F.col("eventname").endswith(f"{target}_{action}")
    return (F.col("action") == action) & F.coalesce(F.col("target") == target, named)
