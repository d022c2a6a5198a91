"""Blends each LMS's gradebook with the registrar's rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.features.latest import latest_versions
from ewmodels.runtime.session import hold
from ewmodels.runtime.threads import side_by_side
from ewmodels.sources.lms import Gradebook
from ewmodels.sources.registrar import Reconciled, with_registrars_word, withdrawals
from ewmodels.sources.stacking import stack
from ewmodels.stages.ingest.intake import Intake
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import conform
from ewmodels.warehouse.tables.ingest import LMS_IDENTITIES
from ewmodels.warehouse.tables.inputs import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, TERMS

type Gradebooks = dict[str, tuple[Gradebook, Reconciled]]
"""By the name of the LMS's source."""


def with_leavers(book: Gradebook, stored: Callable[[Table], DataFrame]) -> Gradebook:
    """An enrolment that has ended stays, though the log rows that told of it have since been purged."""
    ended = stored(ENROLLMENTS).where("dropped_at is not null or final_score is not null")
    enrolments = hold(book.enrolments)
    forgotten = (
        stored(LMS_IDENTITIES)
        .join(ended, ["student_id", "course_id"])
        .join(book.courses, ["lms_course", "course_id"], "left_semi")
        .join(enrolments, ["lms_user", "lms_course"], "left_anti")
        .select("lms_user", "lms_course", "student_id", "enrolled_at", "dropped_at", "final_score")
    )
    return replace(book, enrolments=stack([enrolments, forgotten]))


def lms_rows(intake: Intake, gradebooks: Gradebooks, table: Table) -> DataFrame:
    """They rank below any file's."""
    parts = []
    for name, (_, reconciled) in gradebooks.items():
        rows: DataFrame = getattr(reconciled, table.name)
        version = F.col("delivered") if "delivered" in rows.columns else F.lit(name)
        rows = rows.where("left_out is null") if table is COURSES else rows
        marks = {"source_file": F.lit(f"{name}/{table.name}"), "delivered": F.concat(F.lit("0 "), version)}
        parts.append(conform(rows.withColumns(marks), table))
    return intake.erased.keep_out(stack(parts))


def blended(
    intake: Intake, gradebooks: Gradebooks, official: Mapping[Table, DataFrame], knows_drops: bool
) -> dict[Table, DataFrame]:
    """`official` has the rows of every other source. `knows_drops` is whether they say who has left."""

    def single(table: Table, parts: Iterable[DataFrame]) -> DataFrame:
        rows = stack([conform(part, table) for part in parts])
        return latest_versions(rows.withColumn("replaced", F.lit(False)), table)

    def from_lms(table: Table) -> DataFrame:
        return single(table, [lms_rows(intake, gradebooks, table)])

    aliases = stack([reconciled.aliases for _, reconciled in gradebooks.values()])
    aliases = aliases.selectExpr("alias as course_id", "course_id as own")
    courses = hold(official[COURSES].join(aliases, "course_id", "left_anti").unionByName(from_lms(COURSES)))

    # The registrar lists sections, where the LMS has courses.
    renamed = official[ENROLLMENTS].join(aliases, "course_id", "left")
    registered = single(ENROLLMENTS, [renamed.withColumn("course_id", F.coalesce("own", "course_id"))])
    enrolled, settings = from_lms(ENROLLMENTS), intake.settings
    codes = [code for code, meaning in settings.grades.known_codes().items() if meaning == "withdrawn"]
    left = withdrawals(official[GRADES], enrolled, courses, codes, settings.zone)
    tables = {
        TERMS: official[TERMS].unionByName(from_lms(TERMS)),
        ENROLLMENTS: with_registrars_word(enrolled, registered, knows_drops, left),
        ASSIGNMENTS: single(ASSIGNMENTS, [official[ASSIGNMENTS], lms_rows(intake, gradebooks, ASSIGNMENTS)]),
    }
    held = side_by_side(courses.sparkSession, hold, tables.values())
    return {COURSES: courses} | dict(zip(tables, held, strict=True))
