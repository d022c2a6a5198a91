"""Blends each LMS's gradebook with the registrar's rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.offerings import ReusedIds
from ewmodels.academic.placement import FIRST_WEEKS
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.records.latest import latest_versions
from ewmodels.ingest.records.placeholders import Context
from ewmodels.ingest.records.registrar import Reconciled, with_registrars_word
from ewmodels.ingest.sources.lms import Gradebook
from ewmodels.ingest.tables import LMS_IDENTITIES
from ewmodels.runtime.frames import materialize, stack
from ewmodels.runtime.threads import in_parallel
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import conform

type Gradebooks = dict[str, tuple[Gradebook, Reconciled]]
"""Each LMS's gradebook and its reconciled form, by the name of the LMS's source."""


def with_leavers(book: Gradebook, stored: Callable[[Table], DataFrame]) -> Gradebook:
    """Add back to the gradebook the ended enrolments whose log rows the LMS has since purged."""
    ended = stored(ENROLLMENTS).where("dropped_at is not null or final_score is not null")
    enrollments = materialize(book.enrollments)
    listed = book.courses.selectExpr("lms_course as own", "course_id as listed")
    offering = F.col("course_id")
    same_course = (offering == F.col("listed")) | offering.startswith(F.concat("listed", F.lit("@")))
    # A stream may name a user by their student id, and the LMS has no user of that name.
    named = F.concat_ws(":", F.substring_index("lms_user", ":", 1), "student_id")
    is_alias = (F.col("lms_user") == named) & F.col("student_id").rlike(r"\D")
    forgotten = (
        stored(LMS_IDENTITIES)
        .where(~is_alias)
        .join(ended, ["student_id", "course_id"])
        .join(listed, (F.col("lms_course") == F.col("own")) & same_course, "left_semi")
        .join(enrollments, ["lms_user", "lms_course"], "left_anti")
        .select(
            "lms_user",
            "lms_course",
            "student_id",
            "enrolled_at",
            "dropped_at",
            "final_score",
            offering.alias("remembered_in"),
        )
    )
    return replace(book, enrollments=stack([enrollments, forgotten]))


def in_registrars_offerings(book: Gradebook, reused: ReusedIds) -> Gradebook:
    """Give a course whose id the registrar reuses the id of the registrar's offering in which it starts."""
    courses = reused.by_day(
        book.courses.withColumn("section_id", F.col("course_id")), F.col("start_date") + FIRST_WEEKS
    )
    own = courses.selectExpr("lms_course", "section_id", "course_id as offering")
    sections = book.sections.join(own, ["lms_course", "section_id"], "left")
    sections = sections.withColumn("section_id", F.coalesce("offering", "section_id")).drop("offering")
    return replace(book, courses=courses.drop("section_id"), sections=sections)


def with_known_ids(book: Gradebook, stored: Callable[[Table], DataFrame]) -> Gradebook:
    """Give back their id to the users who have lost it, as when an account is deleted, unless another has it now."""
    users = stored(LMS_IDENTITIES).where("student_id != lms_user").groupBy("lms_user")
    known = users.agg(F.max_by("student_id", F.coalesce("until", F.lit(date.max))).alias("known"))
    known = known.join(book.enrollments.selectExpr("student_id as known"), "known", "left_anti")
    student = F.coalesce(F.nullif("student_id", "lms_user"), "known", "student_id")
    rows = book.enrollments.join(known, "lms_user", "left").withColumn("student_id", student).drop("known")
    return replace(book, enrollments=rows)


def lms_rows(intake: Intake, gradebooks: Gradebooks, table: Table) -> DataFrame:
    """Return every LMS's rows for one input table. They rank below the rows of any file."""
    parts = []
    for name, (_, reconciled) in gradebooks.items():
        rows: DataFrame = getattr(reconciled, table.name)
        version = F.col("delivered") if "delivered" in rows.columns else F.lit(name)
        rows = rows.where("left_out is null") if table is COURSES else rows
        marks = {"source_file": F.lit(f"{name}/{table.name}"), "delivered": F.concat(F.lit("0 "), version)}
        parts.append(conform(rows.withColumns(marks), table))
        if reconciled.resets:
            earlier = reconciled.resets.rows(table)
            if table is TERMS:
                earlier = earlier.where(source_name() == name).join(rows, "term_id", "left_anti")
            parts.append(earlier.withColumns(marks | {"delivered": F.lit("0")}))
    return intake.without_erased(stack(parts))


def blended(
    intake: Intake, gradebooks: Gradebooks, official: Mapping[Table, DataFrame], knows_drops: bool
) -> dict[Table, DataFrame]:
    """Return the terms, courses, enrolments and assignments, blended from each LMS and the other sources.

    `official` has the rows of every other source. `knows_drops` is whether they say who has left.
    """

    def single(table: Table, parts: Iterable[DataFrame]) -> DataFrame:
        rows = stack([conform(part, table) for part in parts])
        return latest_versions(rows.withColumn("replaced", F.lit(False)), table)

    def from_lms(table: Table) -> DataFrame:
        return single(table, [lms_rows(intake, gradebooks, table)])

    aliases = stack([reconciled.aliases for _, reconciled in gradebooks.values()])
    aliases = aliases.selectExpr("alias as course_id", "course_id as own")
    offered = from_lms(COURSES)
    listed = official[COURSES].join(aliases, "course_id", "left_anti")
    # The registrar lists sections, where the LMS has courses.
    renamed = official[ENROLLMENTS].join(aliases, "course_id", "left")
    enrolled, settings = from_lms(ENROLLMENTS), intake.settings
    for resets in filter(None, (reconciled.resets for _, reconciled in gradebooks.values())):
        listed = listed.join(resets.earlier, "course_id", "left_anti")
        renamed = resets.is_earlier(renamed, enrolled, settings.zone)
        renamed = renamed.withColumn("own", F.when(~F.col("earlier"), F.col("own"))).drop("earlier")
    courses = materialize(listed.unionByName(offered))
    registered = single(ENROLLMENTS, [renamed.withColumn("course_id", F.coalesce("own", "course_id"))])
    terms = materialize(official[TERMS].unionByName(from_lms(TERMS).join(official[TERMS], "term_id", "left_anti")))
    grades = grade_versions(official[GRADES], terms, settings.grades, settings.zone)
    tables = {
        ENROLLMENTS: with_registrars_word(enrolled, registered, knows_drops, courses, grades, settings.zone),
        ASSIGNMENTS: single(ASSIGNMENTS, [official[ASSIGNMENTS], lms_rows(intake, gradebooks, ASSIGNMENTS)]),
    }
    context = Context(terms, courses, tables[ASSIGNMENTS])
    judged = [context.without_placeholders(rows, table) for table, rows in tables.items()]
    computed = in_parallel(courses.sparkSession, materialize, judged)
    return {TERMS: terms, COURSES: courses} | dict(zip(tables, computed, strict=True))
