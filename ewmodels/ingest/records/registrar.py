"""Joins an LMS's gradebook to the registrar's records. The registrar wins on terms, drops and outcomes."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.roster import with_course
from ewmodels.ingest.sources.lms import Gradebook
from ewmodels.settings.sources import LmsSettings, for_spark

LAST_DAYS = 7
"""The length of a course's last days.

An enrolment that is concluded in them, rather than removed, has finished the course.
"""
ENROLLMENT = ["student_id", "course_id"]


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


def reconcile(
    book: Gradebook,
    registrar: Registrar,
    settings: LmsSettings,
    zone: str,
    materialize: Callable[[DataFrame], DataFrame],
) -> Reconciled:
    """Put an LMS's gradebook into the registrar's terms and ids.

    `materialize` computes a frame once for several uses.
    """
    enrollments = materialize(book.enrollments)
    listed = book.courses.join(enrollments, "lms_course", "left_semi")
    sections = materialize(_mapped_sections(book.sections, listed, registrar, settings))
    courses = materialize(_placed(listed, sections, book.terms, registrar, settings))
    kept = courses.where("left_out is null")
    ids = kept.select("lms_course", "course_id")

    members = enrollments.join(kept.select("lms_course", "course_id", "end_date", "course_code"), "lms_course").join(
        sections.select(
            "lms_course", "section_id", "former_course", F.coalesce("mapped_code", "former_code").alias("own_code")
        ),
        ["lms_course", "section_id"],
        "left",
    )
    users = members.select("lms_user", "student_id").distinct()
    assignments = book.assignments.join(ids, "lms_course")
    return Reconciled(
        terms=kept.where("not registered")
        .groupBy("term_id")
        .agg(F.min("term_start").alias("start_date"), F.max("term_end").alias("end_date")),
        courses=courses,
        enrollments=_one_a_student(members, zone),
        assignments=assignments,
        submissions=book.submissions.join(assignments.select("assignment_id", "course_id"), "assignment_id")
        .join(users, "lms_user")
        .join(members, ENROLLMENT, "left_semi"),
        identities=_identities(members, book.staff),
        aliases=sections.join(ids, "lms_course").selectExpr("section_id as alias", "course_id").distinct(),
    )


def with_registrars_word(
    from_lms: DataFrame, registered: DataFrame, knows_drops: bool, withdrawals: DataFrame
) -> DataFrame:
    """Merge the LMS's enrolments with the registrar's, whose values win.

    `knows_drops` is whether the registrar's export has `dropped_at`, even if empty. `withdrawals` (student_id,
    course_id, posted_at) are dated withdrawal grades. Such a grade only ever makes a drop earlier: a W posted at the
    end of term says nothing against a student having left in week 4.
    """
    ours = [name for name in from_lms.columns if name not in ENROLLMENT]
    rows = registered.join(
        from_lms.select(*ENROLLMENT, *(F.col(name).alias(f"lms_{name}") for name in ours)), ENROLLMENT, "full"
    )
    merged = {name: F.coalesce(name, f"lms_{name}") for name in ours}
    dropped_at = F.least("lms_dropped_at", "withdrawn_at")
    if knows_drops:
        # Still enrolled, says the registrar, though the LMS has removed them.
        dropped_at = F.when(F.col("source_file").isNotNull(), F.col("withdrawn_at")).otherwise(dropped_at)
    earliest = withdrawals.groupBy(*ENROLLMENT).agg(F.min("posted_at").alias("withdrawn_at"))
    return (
        rows.join(earliest, ENROLLMENT, "left")
        .withColumns(merged | {"dropped_at": F.coalesce("dropped_at", dropped_at)})
        .select(*registered.columns)
    )


def withdrawals(
    grades: DataFrame, enrollments: DataFrame, courses: DataFrame, codes: Collection[str], zone: str
) -> DataFrame:
    """Return the enrolments for which the registrar posted one of these `codes` while the course ran."""
    taken = with_course(enrollments, courses.select("course_id", "term_id", "course_code", "end_date"))
    taken = taken.select(*ENROLLMENT, "term_id", "end_date", "course_code")
    return (
        grades.where(F.upper("grade").isin(*codes))
        .join(taken, ["student_id", "term_id", "course_code"])
        .where(local_day("posted_at", zone) <= F.col("end_date"))
        .select(*ENROLLMENT, "posted_at")
    )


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


def _placed(
    courses: DataFrame, sections: DataFrame, lms_terms: DataFrame, registrar: Registrar, settings: LmsSettings
) -> DataFrame:
    """Give each course its term, code and dates, or the reason why it is left out.

    The term is the first of these that exists: the mapped term, the course's own term if the registrar has it, the
    registrar's term that was running at the time, and the course's own term.
    """
    # The course's own sections name it before any that were cross-listed into it.
    order = F.struct(F.col("former_course").isNotNull(), F.coalesce("rank", F.lit(2)), "section_id")
    named = sections.groupBy("lms_course").agg(
        *(F.min_by(name, F.when(F.col(name).isNotNull(), order)).alias(name) for name in ("mapped_term", "mapped_code"))
    )
    calendar = registrar.terms.agg(F.collect_list(F.struct("start_date", "end_date", "term_id")).alias("calendar"))
    rows = (
        courses.join(named, "lms_course", "left")
        .withColumn("term_id", F.coalesce("mapped_term", "term_id"))
        .join(lms_terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end"), "term_id", "left")
        .join(
            registrar.courses.selectExpr("course_id", "start_date as listed_start", "end_date as listed_end"),
            "course_id",
            "left",
        )
        .crossJoin(F.broadcast(calendar))
    )
    begins, ends = F.coalesce("start_date", "term_start"), F.coalesce("end_date", "term_end")
    middle = F.date_add(begins, F.coalesce(F.datediff(ends, begins) / 2, F.lit(0)).cast("int"))
    unmapped = F.col("mapped_term").isNull() & (F.col("term_start").isNotNull() | F.lit(settings.keep_undated))
    around = F.filter("calendar", lambda term: unmapped & middle.between(term["start_date"], term["end_date"]))
    gaps = F.transform(
        around, lambda term: F.struct(F.abs(F.datediff(term["start_date"], begins)).alias("gap"), term.alias("term"))
    )
    by_id = F.get(F.filter("calendar", lambda term: term["term_id"] == F.col("term_id")), 0)
    rows = rows.withColumns({"official": F.coalesce(by_id, F.array_min(gaps)["term"]), "by_id": by_id.isNotNull()})

    official, registered = F.col("official"), F.col("official").isNotNull()
    # Moodle has no terms: beside a registrar's calendar, a course that fits none of them is not taught for credit.
    may_stand_alone = F.lit(settings.keep_undated) & (F.lit(settings.kind != "moodle") | (F.size("calendar") == 0))
    alone = ~registered & F.col("term_start").isNull() & may_stand_alone & (F.col("start_date") <= F.col("end_date"))
    term_start = F.coalesce(official["start_date"], "term_start", F.when(alone, F.col("start_date")))
    term_end = F.coalesce(official["end_date"], "term_end", F.when(alone, F.col("end_date")))
    # An LMS's dates are when students have access, so within the registrar's term they only narrow it.
    own_start, own_end = (
        F.when(F.col("by_id"), F.col(own)).otherwise(any_) for own, any_ in (("start_date", begins), ("end_date", ends))
    )
    start = F.when(registered, F.greatest(own_start, term_start)).otherwise(begins)
    end = F.least(F.when(registered, F.least(own_end, term_end)).otherwise(ends), "closed_on")
    sound = start <= end
    return rows.select(
        "lms_course",
        "course_id",
        F.coalesce(
            official["term_id"],
            F.when(alone, F.coalesce("mapped_term", F.date_format("start_date", "yyyy-MM"))),
            "term_id",
        ).alias("term_id"),
        F.coalesce("mapped_code", "course_code").alias("course_code"),
        F.coalesce("listed_start", F.when(sound, start), term_start).alias("start_date"),
        F.coalesce("listed_end", F.when(sound, end), term_end).alias("end_date"),
        "title",
        "department",
        registered.alias("registered"),
        term_start.alias("term_start"),
        term_end.alias("term_end"),
        F.coalesce("left_out", F.when(term_start.isNull(), "no dated term")).alias("left_out"),
    )


def _one_a_student(members: DataFrame, zone: str) -> DataFrame:
    """Merge a student's enrolments in a course into one, which lasts from the first until the last has ended."""
    days_left = F.datediff("end_date", local_day("dropped_at", zone))
    members = members.withColumn(
        "dropped_at", F.when(days_left >= F.when(F.col("concluded"), LAST_DAYS).otherwise(0), F.col("dropped_at"))
    )
    lasting = F.struct(F.col("dropped_at").isNull(), "dropped_at", "final_score", "section_id")
    return members.groupBy(*ENROLLMENT).agg(
        F.min("enrolled_at").alias("enrolled_at"),
        F.max_by("dropped_at", lasting).alias("dropped_at"),
        F.max_by(
            F.when(F.col("final_score").isNotNull(), F.least(F.greatest("final_score", F.lit(0.0)), F.lit(200.0))),
            lasting,
        ).alias("final_score"),
        F.max_by(F.nullif("own_code", "course_code"), lasting).alias("course_code"),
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
