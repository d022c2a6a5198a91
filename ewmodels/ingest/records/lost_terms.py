"""Stops a new term's export, saved over the old one's, from deleting the history that the models learn from."""

from collections import Counter
from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, SUBMISSIONS, TERMS
from ewmodels.errors import UserError
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.submissions import NO_TERM
from ewmodels.runtime.frames import stack
from ewmodels.warehouse.declaration import Table

BY_TERM = (TERMS, COURSES, ENROLLMENTS, ASSIGNMENTS, SUBMISSIONS, GRADES)
LEAST_KEPT = 0.1
"""The share of its rows that a term must keep. With less it is lost, though a few late changes to it may have come."""


def refuse_lost_terms(pending: PendingTables) -> None:
    intake = pending.intake
    known = intake.ledger.before
    changed = {name for name in intake.replaced & known.keys() if known[name].source not in intake.lms_names}
    parts = {known[name].part for name in changed}
    parts |= {ENROLLMENTS.name} if any(map(intake.ledger.known, pending.gradebooks)) else set()
    if not (tables := [table for table in BY_TERM if table in pending.tables and table.name in parts]):
        return

    def by_term(table: Table, read: Callable[[Table], DataFrame], new: bool) -> DataFrame:
        rows = read(table)
        if "term_id" not in rows.columns:
            rows = rows.join(F.broadcast(read(COURSES).select("course_id", "term_id")), "course_id", "inner")
        if not new:
            derived = source_name().isin(intake.lms_names) & F.lit(table is ENROLLMENTS)
            rows = rows.where(F.col("source_file").isin(sorted(changed)) | derived)
        return rows.select(F.lit(new).alias("new"), F.lit(table.name).alias("name"), "term_id", "source_file")

    sides = [by_term(table, *side) for table in tables for side in ((intake.stored, False), (pending.now, True))]
    counts = stack(sides).groupBy("new", "name", "term_id", "source_file").count().collect()
    kept: Counter[tuple[str, str]] = Counter()
    kept_by_files: Counter[tuple[str, str]] = Counter()
    growth: Counter[str] = Counter()
    for new, table, term, file, rows in counts:
        kept[table, term] += rows * new
        kept_by_files[table, term] += rows * new * (file.partition("/")[0] not in intake.lms_names)
        growth[table] += rows if new else -rows
    for new, table, term, file, rows in sorted(counts):
        if new or term in (NO_TERM, *intake.settings.ingest.deleted_terms):
            continue
        if file in changed and kept_by_files[table, term] < LEAST_KEPT * rows:
            keep = "give the new export another name, such as one with its date"
        # An LMS's term that was only renamed leaves the table as large as it was.
        elif file not in changed and kept[table, term] < LEAST_KEPT * rows and growth[table] < -rows / 2:
            keep = "export its courses again, or copy the warehouse's folder"
        else:
            continue
        raise UserError(
            f"{file} no longer has term {term}, which would vanish from `{table}`. To keep that history, {keep}. "
            "To delete it, add the term to `ingest.deleted_terms`. Nothing was loaded."
        )
