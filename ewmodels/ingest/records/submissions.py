"""Rewrites only the terms of `submissions` that a night touches, as submissions outnumber all other keyed rows."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import SUBMISSIONS
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.records.latest import ranked_submissions
from ewmodels.ingest.records.placeholders import Context
from ewmodels.runtime.frames import materialize, stack
from ewmodels.warehouse.stamps import Rewrite
from ewmodels.warehouse.store import conform

NO_TERM = ""


def assignment_terms(assignments: DataFrame, courses: DataFrame) -> DataFrame:
    in_terms = assignments.join(courses.select("course_id", "term_id"), "course_id", "inner")
    return in_terms.select("assignment_id", "term_id", F.xxhash64("assignment_id").alias("hash"))


def next_submissions(
    intake: Intake, new: list[DataFrame], context: Context, counted: Callable[[DataFrame], DataFrame]
) -> Rewrite | None:
    """Return the rewrite of the terms whose submissions change, or None if none does.

    The stamp has a hash of each term's assignments, which shows when stored rows must change term. `counted`
    takes ranked versions, and returns those that stand.
    """
    terms = materialize(assignment_terms(context.assignments, context.courses))

    def filed(rows: DataFrame) -> DataFrame:
        rows = rows.drop("term_id").join(F.broadcast(terms.drop("hash")), "assignment_id", "left")
        return rows.withColumn("term_id", F.coalesce("term_id", F.lit(NO_TERM)))

    stored = intake.stored(SUBMISSIONS)
    replaced = F.col("source_file").isin(sorted(intake.replaced))
    before = intake.submissions_stamp.get("terms", {})
    changing = [
        stored.where(replaced) if intake.submissions_stamp else stored,
        *(filed(rows.select("assignment_id").distinct()) for rows in new),
    ]
    found = (
        stack(
            [
                terms.select("term_id", "hash"),
                *(rows.select("term_id", F.lit(True).alias("changes")) for rows in changing),
            ]
        )
        .groupBy("term_id")
        .agg(F.bit_xor("hash").alias("hash"), F.max("changes").alias("changes"))
        .collect()
    )
    now = {term.term_id: term.hash for term in found if term.hash is not None}
    moved = {term for term in now | before if now.get(term) != before.get(term)}
    touched = {term.term_id for term in found if term.changes} | moved
    if not touched:
        return None
    # Work waits under no term until its assignment is known, and returns there if that vanishes.
    partitions = sorted(touched | {NO_TERM})
    stored = stored.where(F.col("term_id").isin(partitions))
    # A replaced row normally still tells when work was first handed in, but not if its dates were misread.
    if misread := [source for source, settings in intake.ledger.misread.items() if settings]:
        stored = stored.where(~(replaced & source_name().isin(misread)))
    if intake.ledger.is_of_older_reader:
        stored = context.without_placeholders(stored, SUBMISSIONS).select(*SUBMISSIONS.names)
        # An LMS's latest scores are about to be read again, and a misread one must not pass for an earlier score.
        stands = ~(replaced & source_name().isin(intake.lms_names))
        stored = stored.withColumns({name: F.when(stands, F.col(name)) for name in ("score", "posted_at")})
    fresh = stack([conform(rows, SUBMISSIONS) for rows in new] or [stored.limit(0)])
    settled, ranked = ranked_submissions(fresh, stored.withColumn("replaced", replaced), materialize)
    return Rewrite(SUBMISSIONS, filed(settled.unionByName(counted(ranked))), {"terms": now}, partitions)
