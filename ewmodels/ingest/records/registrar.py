"""Joins an LMS's gradebook to the registrar's records. The registrar wins on terms, drops and outcomes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.drops import ENROLLMENT, one_a_student, with_closing
from ewmodels.academic.offerings import in_term
from ewmodels.academic.placement import placed
from ewmodels.academic.resets import Resets
from ewmodels.academic.spells import with_withdrawal_grades
from ewmodels.academic.tables import ASSIGNMENTS
from ewmodels.academic.work import set_work, with_undone_share
from ewmodels.ingest.sources.lms import Gradebook
from ewmodels.ingest.tables import LMS_IDENTITIES
from ewmodels.runtime.frames import materialize, stack
from ewmodels.settings.sources import LmsSettings, for_spark
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import conform


@dataclass(frozen=True)
class Registrar:
    """The input tables as the other sources give them. Any may be empty."""

    terms: DataFrame
    courses: DataFrame
    crosswalk: DataFrame


@dataclass(frozen=True)
class Reconciled:
    terms: DataFrame
    """The LMS's own terms, where a course needs one."""
    courses: DataFrame
    """Every course with students; `left_out` says why one is not scored."""
    enrollments: DataFrame
    assignments: DataFrame
    submissions: DataFrame
    identities: DataFrame
    aliases: DataFrame
    """The ids under which the registrar may list each course, in the columns alias and course_id."""
    resets: Resets | None
    """The finished offerings of the courses that have been reset."""


def reconcile(
    book: Gradebook, registrar: Registrar, settings: LmsSettings, zone: str, stored: Callable[[Table], DataFrame] | None
) -> Reconciled:
    """Put an LMS's gradebook into the registrar's terms and ids. `stored` reads the tables, if it was loaded before."""
    enrollments, work = materialize(book.enrollments), materialize(book.assignments)
    listed = book.courses.join(enrollments, "lms_course", "left_semi")
    sections = materialize(_mapped_sections(book.sections, listed, registrar, settings))
    described = _described(listed, sections, book.terms, work, registrar, zone)
    courses = placed(described, registrar.terms, settings.keep_undated, has_terms=book.has_terms)
    courses = materialize(with_closing(materialize(courses), enrollments, zone)).withColumn(
        "since", F.lit(None).cast("date")
    )
    resets, earlier_identities = None, []
    if stored:
        known = stored(LMS_IDENTITIES).where(F.col("lms_user").startswith(f"{settings.name}:"))
        links = known.groupBy("lms_course", "course_id").agg(F.max("until").alias("until"))
        if resets := Resets.find(courses, links, stored, zone):
            courses, earlier_identities = resets.renamed(courses), [resets.identities(known)]
    kept = courses.where("left_out is null")

    def of_this_offering(instant: Column) -> Column:
        return F.coalesce(local_day(instant, zone) >= F.col("since"), F.lit(True))

    own_codes = sections.select(
        "lms_course", "section_id", "former_course", F.coalesce("mapped_code", "former_code").alias("own_code")
    )
    facts = ("lms_course", "course_id", "course_code", "start_date", "end_date", "finished_from", "since")
    members = (
        enrollments.join(kept.select(*facts), "lms_course")
        .join(own_codes, ["lms_course", "section_id"], "left")
        .where(F.isnull("since") | F.coalesce(local_day("dropped_at", zone) >= F.col("start_date"), F.lit(True)))
    )
    if "remembered_in" in members.columns:
        members = members.where("remembered_in is null or remembered_in = course_id")
    # A reset keeps the course's assignments, so the present offering's need ids of their own.
    own_id = F.when(F.isnull("since"), F.col("assignment_id")).otherwise(in_term("assignment_id"))
    assignments = work.join(kept.select("lms_course", "course_id", "term_id", "since"), "lms_course")
    submissions = (
        book.submissions.join(assignments.select("assignment_id", "course_id", "term_id", "since"), "assignment_id")
        .where(of_this_offering(F.greatest("submitted_at", "posted_at")))
        .join(members.select("lms_user", *ENROLLMENT).distinct(), ["lms_user", "course_id"])
    )
    assignments, submissions = (rows.withColumn("assignment_id", own_id) for rows in (assignments, submissions))
    enrolled = one_a_student(members, zone)
    if book.totals_may_skip_work:
        submissions = materialize(submissions)
        latest = submissions.groupBy("student_id", "assignment_id").agg(
            *(F.max_by(name, "delivered").alias(name) for name in ("submitted_at", "score", "due_at", "status"))
        )
        enrolled = with_undone_share(
            materialize(enrolled), set_work(conform(assignments, ASSIGNMENTS), kept, zone), latest, zone
        )
    identities = _identities(members, book.staff).join(
        F.broadcast(kept.select("lms_course", "since")), "lms_course", "left"
    )
    return Reconciled(
        terms=kept.where("not registered")
        .groupBy("term_id")
        .agg(F.min("term_start").alias("start_date"), F.max("term_end").alias("end_date")),
        courses=courses,
        enrollments=enrolled,
        assignments=assignments,
        submissions=submissions,
        identities=stack([identities, *earlier_identities]),
        aliases=sections.join(kept.select("lms_course", "course_id"), "lms_course")
        .selectExpr("section_id as alias", "course_id")
        .distinct(),
        resets=resets,
    )


def with_registrars_word(
    from_lms: DataFrame, registered: DataFrame, knows_drops: bool, courses: DataFrame, grades: DataFrame, zone: str
) -> DataFrame:
    """Merge the LMS's enrolments with the registrar's, whose values win.

    `knows_drops` is whether the registrar's export has `dropped_at`, even if empty. A withdrawal among the `grades`
    only ever makes a drop earlier: a W posted at the end of term says nothing against a student having left in week 4.
    """
    ours = [name for name in from_lms.columns if name not in ENROLLMENT]
    from_lms = with_withdrawal_grades(from_lms, courses, grades, zone)
    from_lms = from_lms.select(*ENROLLMENT, "withdrawn_at", *(F.col(name).alias(f"lms_{name}") for name in ours))
    merged = {name: F.coalesce(name, f"lms_{name}") for name in ours}
    dropped_at = F.least("lms_dropped_at", "withdrawn_at")
    if knows_drops:
        # Still enrolled, says the registrar, though the LMS has removed them.
        dropped_at = F.when(F.col("source_file").isNotNull(), F.col("withdrawn_at")).otherwise(dropped_at)
    # The LMS's later date must not make the registrar's drop look like a reinstatement.
    enrolled_at = F.when(F.col("dropped_at") < F.col("lms_enrolled_at"), F.col("lms_first_enrolled_at"))
    enrolled_at = enrolled_at.otherwise(F.col("lms_enrolled_at"))
    merged |= {
        "dropped_at": F.coalesce("dropped_at", dropped_at),
        "enrolled_at": F.coalesce("enrolled_at", enrolled_at),
        "undone_share": F.when(F.isnull("final_score"), F.col("lms_undone_share")),
    }
    return registered.join(from_lms, ENROLLMENT, "full").withColumns(merged).select(*registered.columns)


def _mapped_sections(sections: DataFrame, courses: DataFrame, registrar: Registrar, settings: LmsSettings) -> DataFrame:
    """Return each section's registrar term and code, where known. A course is also listed as a section of itself."""
    itself = courses.select(F.col("course_id").alias("section_id"), "lms_course", F.col("course_code").alias("code"))
    known = (
        registrar.crosswalk.selectExpr("section_id", "0 as rank", "term_id", "course_code")
        .unionByName(registrar.courses.selectExpr("course_id as section_id", "1 as rank", "term_id", "course_code"))
        .groupBy("section_id")
        .agg(F.min(F.struct("rank", "term_id", "course_code")).alias("known"))
    )

    def found(group: str) -> Column:
        pattern = settings.section_pattern or ""
        if not (number := re.compile(pattern).groupindex.get(group)):
            return F.lit(None)
        matches = (F.regexp_extract(name, for_spark(pattern), number) for name in ("section_id", "code"))
        return F.coalesce(*(F.nullif(match, F.lit("")) for match in matches))

    return (
        sections.join(courses, "lms_course", "left_semi")
        .join(itself, ["section_id", "lms_course"], "full")
        .join(known, "section_id", "left")
        .select(
            "section_id",
            "lms_course",
            "former_course",
            "former_code",
            F.col("known.rank").alias("rank"),
            F.coalesce("known.term_id", found("term")).alias("mapped_term"),
            F.coalesce("known.course_code", found("course")).alias("mapped_code"),
        )
    )


def _described(
    courses: DataFrame, sections: DataFrame, lms_terms: DataFrame, work: DataFrame, registrar: Registrar, zone: str
) -> DataFrame:
    """Add to each course all that bears on its term and dates."""
    # The course's own sections name it before any that were cross-listed into it.
    order = F.struct(F.col("former_course").isNotNull(), F.coalesce("rank", F.lit(2)), "section_id")
    named = sections.groupBy("lms_course").agg(
        *(F.min_by(name, F.when(F.col(name).isNotNull(), order)).alias(name) for name in ("mapped_term", "mapped_code"))
    )
    deadlines = work.groupBy("lms_course").agg(
        F.sort_array(F.collect_list(local_day("due_at", zone))).alias("deadlines")
    )
    listed = registrar.courses.selectExpr("course_id", "start_date as listed_start", "end_date as listed_end")
    return (
        courses.join(named, "lms_course", "left")
        .withColumn("term_id", F.coalesce("mapped_term", "term_id"))
        .join(lms_terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end"), "term_id", "left")
        .join(listed, "course_id", "left")
        .join(deadlines, "lms_course", "left")
    )


def _identities(members: DataFrame, staff: DataFrame) -> DataFrame:
    """Map each LMS user and course to its enrolment.

    Requests from before a section was cross-listed name its former course.
    """
    claims = [
        members.selectExpr("lms_user", "lms_course", "0 as rank", *ENROLLMENT),
        members.where("former_course is not null").selectExpr(
            "lms_user", "former_course as lms_course", "1 as rank", *ENROLLMENT
        ),
        staff.selectExpr(
            "lms_user", "lms_course", "2 as rank", "string(null) as student_id", "string(null) as course_id"
        ),
    ]
    return (
        claims[0]
        .unionByName(claims[1])
        .unionByName(claims[2])
        .groupBy("lms_user", "lms_course")
        .agg(F.min(F.struct("rank", *ENROLLMENT)).alias("first"))
        .select("lms_user", "lms_course", "first.student_id", "first.course_id")
    )
