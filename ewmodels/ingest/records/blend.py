"""Blends each LMS's gradebook with the registrar's rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.records.latest import latest_versions
from ewmodels.ingest.records.placeholders import Context
from ewmodels.ingest.records.registrar import Reconciled, with_registrars_word, withdrawals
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
    forgotten = (
        stored(LMS_IDENTITIES)
        .join(ended, ["student_id", "course_id"])
        .join(book.courses, ["lms_course", "course_id"], "left_semi")
        .join(enrollments, ["lms_user", "lms_course"], "left_anti")
        .select("lms_user", "lms_course", "student_id", "enrolled_at", "dropped_at", "final_score")
    )
    return replace(book, enrollments=stack([enrollments, forgotten]))


def lms_rows(intake: Intake, gradebooks: Gradebooks, table: Table) -> DataFrame:
    """Return every LMS's rows for one input table. They rank below the rows of any file."""
    parts = []
    for name, (_, reconciled) in gradebooks.items():
        rows: DataFrame = getattr(reconciled, table.name)
        version = F.col("delivered") if "delivered" in rows.columns else F.lit(name)
        rows = rows.where("left_out is null") if table is COURSES else rows
        marks = {"source_file": F.lit(f"{name}/{table.name}"), "delivered": F.concat(F.lit("0 "), version)}
        parts.append(conform(rows.withColumns(marks), table))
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
    courses = materialize(official[COURSES].join(aliases, "course_id", "left_anti").unionByName(from_lms(COURSES)))

    # The registrar lists sections, where the LMS has courses.
    renamed = official[ENROLLMENTS].join(aliases, "course_id", "left")
    registered = single(ENROLLMENTS, [renamed.withColumn("course_id", F.coalesce("own", "course_id"))])
    enrolled, settings = from_lms(ENROLLMENTS), intake.settings
    codes = [code for code, meaning in settings.grades.known_codes().items() if meaning == "withdrawn"]
    left = withdrawals(official[GRADES], enrolled, courses, codes, settings.zone)
    terms = materialize(official[TERMS].unionByName(from_lms(TERMS)))
    tables = {
        ENROLLMENTS: with_registrars_word(enrolled, registered, knows_drops, left),
        ASSIGNMENTS: single(ASSIGNMENTS, [official[ASSIGNMENTS], lms_rows(intake, gradebooks, ASSIGNMENTS)]),
    }
    context = Context(terms, courses, tables[ASSIGNMENTS])
    judged = [context.without_placeholders(rows, table) for table, rows in tables.items()]
    computed = in_parallel(courses.sparkSession, materialize, judged)
    return {TERMS: terms, COURSES: courses} | dict(zip(tables, computed, strict=True))
