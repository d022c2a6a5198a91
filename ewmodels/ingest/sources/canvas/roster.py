"""Derives Canvas's terms, courses, sections and enrolments."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.sources.lms import Export, last_day, scoped
from ewmodels.settings.sources import CanvasSettings

STUDENT = "type = 'StudentEnrollment'"
LIVE = ("active", "invited", "creation_pending")


def terms(canvas: Export, zone: str) -> DataFrame:
    """Return each term's dates.

    Students' own dates for a term come first. Of two terms with one name, the wider dates count.
    """
    for_students = (
        canvas["enrollment_dates_overrides"]
        .where("enrollment_type = 'StudentEnrollment'")
        .select(
            F.col("enrollment_term_id").alias("id"), F.col("start_at").alias("opens"), F.col("end_at").alias("closes")
        )
    )
    return (
        _named_terms(canvas)
        .join(for_students, "id", "left")
        .groupBy("term_id")
        .agg(
            F.min(local_day(F.coalesce("opens", "start_at"), zone)).alias("start_date"),
            F.max(last_day(F.coalesce("closes", "end_at"), zone)).alias("end_date"),
        )
        .where("start_date <= coalesce(end_date, start_date)")
    )


def courses(canvas: Export, source: str, zone: str) -> DataFrame:
    """Return the courses that are not deleted.

    Their dates are the enrolments' own, else their sections', else the course's, each only where Canvas enforces them.
    """
    section_dates = (
        canvas["course_sections"]
        .where("restrict_enrollments_to_section_dates")
        .select(
            F.col("id").alias("course_section_id"), F.col("start_at").alias("opens"), F.col("end_at").alias("closes")
        )
    )
    own = F.col("start_at").isNotNull() & F.col("end_at").isNotNull()
    opens, closes = (
        F.when(own, F.col(a)).otherwise(F.col(b)) for a, b in (("start_at", "opens"), ("end_at", "closes"))
    )
    state = F.col("workflow_state")
    classes = (
        canvas["enrollments"]
        .where(STUDENT)
        .join(section_dates, "course_section_id", "left")
        .groupBy(F.col("course_id").alias("id"))
        .agg(
            F.when(F.bool_and(opens.isNotNull()), F.min(opens)).alias("opens"),
            F.when(F.bool_and(closes.isNotNull()), F.max(closes)).alias("closes"),
            F.when(~F.bool_or(state.isin(*LIVE)), F.max(F.when(state == "completed", F.col("completed_at")))).alias(
                "closed_at"
            ),
        )
    )
    term_ids = _named_terms(canvas).select(F.col("id").alias("enrollment_term_id"), "term_id")
    accounts = canvas["accounts"].select(F.col("id").alias("account_id"), F.col("name").alias("department"))
    restricted = F.col("restrict_enrollments_to_course_dates")
    return (
        canvas["courses"]
        .where(state != "deleted")
        .join(classes, "id", "left")
        .join(term_ids, "enrollment_term_id", "left")
        .join(accounts, "account_id", "left")
        .select(
            F.col("id").cast("string").alias("lms_course"),
            F.coalesce("sis_source_id", scoped(source, "id")).alias("course_id"),
            "term_id",
            F.coalesce("course_code", "name", scoped(source, "id")).alias("course_code"),
            local_day(F.coalesce("opens", F.when(restricted, F.col("start_at"))), zone).alias("start_date"),
            last_day(F.coalesce("closes", F.when(restricted, F.col("conclude_at"))), zone).alias("end_date"),
            F.when(state == "completed", local_day("closed_at", zone)).alias("closed_on"),
            F.col("name").alias("title"),
            "department",
            F.when(state.isin("created", "claimed"), "not published").alias("left_out"),
        )
    )


def sections(canvas: Export, source: str) -> DataFrame:
    codes = canvas["courses"].select(F.col("id").alias("nonxlist_course_id"), F.col("course_code").alias("former_code"))
    return (
        canvas["course_sections"]
        .join(codes, "nonxlist_course_id", "left")
        .select(
            F.coalesce("sis_source_id", scoped(source, "id")).alias("section_id"),
            F.col("course_id").cast("string").alias("lms_course"),
            F.col("nonxlist_course_id").cast("string").alias("former_course"),
            "former_code",
        )
    )


def enrollments(canvas: Export, settings: CanvasSettings) -> DataFrame:
    """Return the students' enrolments.

    Canvas has no date of a drop: the last update of a removed enrolment stands in for it.
    """
    state, own_id = F.col("workflow_state"), F.col(settings.student_id_column)
    preferred = F.struct(state.eqNullSafe("deleted"), ~state.eqNullSafe("active"), "position", "id")
    logins = (
        canvas["pseudonyms"]
        .where(own_id.isNotNull())
        .groupBy("user_id")
        .agg(F.min_by(own_id, preferred).alias("sis_id"))
    )
    section_ids = canvas["course_sections"].select(
        F.col("id").alias("course_section_id"),
        F.coalesce("sis_source_id", scoped(settings.name, "id")).alias("section_id"),
    )
    # Deleting an enrolment marks its totals deleted too, and they are still its last ones.
    newest = F.struct(~state.eqNullSafe("deleted"), "id")
    totals = (
        canvas["scores"]
        .where("course_score")
        .groupBy(F.col("enrollment_id").alias("id"))
        .agg(
            F.max_by(F.coalesce("override_score", settings.final_score_column), newest).alias("total"),
            F.max_by(F.isnotnull("override_score"), newest).alias("set_by_hand"),
            F.bool_or(
                F.coalesce("current_score", "override_score", F.nullif("final_score", F.lit(0))).isNotNull()
            ).alias("marked"),
        )
    )
    # In a gradebook that nobody used, `final_score` is 0 for the whole class.
    in_use = F.bool_or("marked").over(Window.partitionBy("course_id"))
    concluded = state == "completed"
    return (
        canvas["enrollments"]
        .where(STUDENT)
        .join(logins, "user_id", "left")
        .join(section_ids, "course_section_id", "left")
        .join(totals, "id", "left")
        .select(
            scoped(settings.name, "user_id").alias("lms_user"),
            F.col("course_id").cast("string").alias("lms_course"),
            "section_id",
            F.coalesce("sis_id", scoped(settings.name, "user_id")).alias("student_id"),
            F.col("created_at").alias("enrolled_at"),
            F.when(~state.isin(*LIVE), F.coalesce(F.when(concluded, F.col("completed_at")), "updated_at", "ts")).alias(
                "dropped_at"
            ),
            concluded.alias("concluded"),
            F.when(in_use, F.col("total")).alias("final_score"),
            "set_by_hand",
        )
    )


def staff(canvas: Export, source: str) -> DataFrame:
    """Return the course members who are not students: teachers, designers, observers and the Test Student."""
    return (
        canvas["enrollments"]
        .where(f"not {STUDENT}")
        .select(scoped(source, "user_id").alias("lms_user"), F.col("course_id").cast("string").alias("lms_course"))
    )


def _named_terms(canvas: Export) -> DataFrame:
    kept = canvas["enrollment_terms"].where(~F.col("workflow_state").eqNullSafe("deleted"))
    return kept.select(
        "id", F.coalesce("sis_source_id", "name", F.col("id").cast("string")).alias("term_id"), "start_at", "end_at"
    )
