"""Counts each term's rows in the keyed tables, as they are stored and as a delivery would leave them."""

from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ASSIGNMENTS, COURSES, GRADES, INSTRUCTORS, OUTREACH, SIGNALS, SUBMISSIONS, TERMS
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.signals import standing
from ewmodels.runs.shrinkage import PartSize
from ewmodels.runtime.frames import stack
from ewmodels.warehouse.declaration import Table

LASTING_KEYS = {GRADES: GRADES.key[:3], OUTREACH: OUTREACH.key[:2], INSTRUCTORS: INSTRUCTORS.key[:1]}
"""What stays of a key through an ordinary edit: a new grade, the result of a call, or a change of instructor."""


def term_sizes(pending: PendingTables) -> list[PartSize]:
    """Count the tables that could lose rows. On both sides a row counts under the term that its course has now."""
    intake = pending.intake
    known = intake.ledger.before
    parts = {known[name].part for name in intake.replaced & known.keys()}
    # An LMS's tables are derived whole, and OULAD's files give every table.
    derived = any(map(intake.ledger.known, pending.gradebooks)) or "oulad" in parts
    if not (tables := [table for table in pending.tables if derived or table.name in parts]):
        return []

    def parents(table: Table, key: str, parent: str) -> DataFrame:
        sides = (intake.stored(table), pending.now(table))
        both = stack([rows.select(key, parent, F.lit(n).alias("side")) for n, rows in enumerate(sides)])
        return F.broadcast(both.groupBy(key).agg(F.max_by(parent, "side").alias(parent)))

    courses, terms = parents(ASSIGNMENTS, "assignment_id", "course_id"), parents(COURSES, "course_id", "term_id")

    def counted(table: Table, rows: DataFrame, side: str) -> DataFrame:
        if table is SUBMISSIONS:
            assert pending.submissions
            rows = rows if side == "next" else rows.where(F.col("term_id").isin(pending.submissions.partitions))
            rows = rows.select("assignment_id").join(courses, "assignment_id", "left")
        elif table is SIGNALS:
            # Earlier values are kept, so what can shrink is the number that still stand, in whatever term.
            rows = standing(rows).select("student_id")
        elif table in (OUTREACH, INSTRUCTORS):
            # A term may have only a few, so they are counted together.
            rows = rows.select("source_file")
        elif table is TERMS:
            # An LMS's terms follow its courses, which are counted themselves.
            rows = rows.where(~source_name().isin(intake.lms_names))
        if "course_id" in rows.columns:
            rows = rows.select("course_id").join(terms, "course_id", "left")
        term = F.col("term_id") if "term_id" in rows.columns else F.lit(None).cast("string")
        return rows.select(F.lit(side).alias("side"), F.lit(table.name).alias("table"), term.alias("term"))

    frames = [counted(table, intake.stored(table), "stored") for table in tables]
    frames += [counted(table, pending.now(table), "next") for table in tables]
    # Read in the same way, a file's keys change only if its rows do.
    for table in set(tables) - {SIGNALS}:
        edited = [name for name in intake.ledger.edited() if known[name].part == table.name]
        if edited := [name for name in edited if known[name].source not in intake.lms_names]:
            key = list(LASTING_KEYS.get(table, table.key))
            was = intake.stored(table).where(F.col("source_file").isin(edited))
            frames.append(counted(table, was.join(pending.now(table), key, "left_anti"), "gone"))
    counts: Counter[tuple[str, str, str]] = Counter()
    found = stack(frames).groupBy("side", "table", "term").count().collect()
    real = {term for rows in (intake.stored(TERMS), pending.now(TERMS)) for (term,) in rows.select("term_id").collect()}
    for side, table, term, rows in found:
        # A mistyped term is no part of its own, or correcting it would look like a loss.
        counts[side, table, f"in term {term}" if term in real else ""] += rows
    return [
        PartSize(*key, *(counts[side, *key] for side in ("stored", "next", "gone")))
        for key in {key[1:] for key in counts}
    ]
