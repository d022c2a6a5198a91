"""Stops a new term's export, saved over the old one's, from deleting the history that the models learn from."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.features.repeats import source_name
from ewmodels.sources.reading.files import stack
from ewmodels.stages.ingest.keyed import Keyed
from ewmodels.stages.ingest.submissions import NO_TERM
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.tables.inputs import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, SUBMISSIONS, TERMS

BY_TERM = (TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, SUBMISSIONS, GRADES)


def refuse_lost_terms(keyed: Keyed) -> None:
    """An LMS's own tables are exempt: it keeps its history, and a crosswalk may rename its terms."""
    intake = keyed.intake
    changed = {name: intake.ledger.before[name] for name in intake.replaced & intake.ledger.before.keys()}
    tables = [
        table for table in BY_TERM if table in keyed.tables and any(e.part == table.name for e in changed.values())
    ]
    if not tables:
        return
    from_changed = F.col("source_file").isin(sorted(changed)) & ~source_name().isin(
        [lms.name for lms in intake.systems]
    )
    parts = []
    for table in tables:
        had = _with_term(intake.stored(table).where(from_changed), intake.stored)
        parts += [
            had.select(F.lit(table.name).alias("name"), "term_id", "source_file"),
            _with_term(keyed.now(table), keyed.now).select(F.lit(table.name).alias("name"), "term_id"),
        ]
    found = sorted(stack(parts).distinct().collect(), key=lambda row: (row.source_file or "", row.term_id))
    staying = {(row.name, row.term_id) for row in found if not row.source_file}
    for row in found:
        if (row.name, row.term_id) not in staying and row.term_id not in (
            NO_TERM,
            *intake.settings.ingest.deleted_terms,
        ):
            raise UserError(
                f"{row.source_file} no longer has term {row.term_id}, which would vanish from `{row.name}`. To keep "
                "that history, give the new export another name, such as one with its date. To delete it, add the "
                "term to `ingest.deleted_terms`. Nothing was loaded."
            )


def _with_term(rows: DataFrame, read: Callable[[Table], DataFrame]) -> DataFrame:
    if "term_id" in rows.columns:
        return rows
    return rows.join(F.broadcast(read(COURSES).select("course_id", "term_id")), "course_id", "inner")
