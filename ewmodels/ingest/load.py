"""The ingest stage: reads and checks everything that is new, then writes it. The ledger commits last."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ENROLLMENTS, EVENTS, GRADES, SUBMISSIONS
from ewmodels.errors import UserError
from ewmodels.ingest.events.identities import Identities, next_identities
from ewmodels.ingest.events.rebuild import changed_messages, rebuild_days, screened_events
from ewmodels.ingest.former_ids import next_former_ids
from ewmodels.ingest.intake import Erased, Intake
from ewmodels.ingest.ledger import Ledger
from ewmodels.ingest.records.measures import for_checking
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.placeholders import false_values
from ewmodels.ingest.records.sizes import term_sizes
from ewmodels.ingest.screen import Screen
from ewmodels.ingest.sources.kinds import open_sources
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.tables import FILE_COUNTS, FORMER_IDS, LMS_IDENTITIES, QUARANTINE, SOURCE_FILES
from ewmodels.ingest.tallies import Tallies, Tally
from ewmodels.ingest.unread import unread_sentences
from ewmodels.ingest.writes import Write, WritePlan
from ewmodels.progress import log, step
from ewmodels.results import IngestResult
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import guard_against_shrinking
from ewmodels.runtime.frames import materialize, releasing, stack
from ewmodels.runtime.scratch import Scratch

SHRINK_ADVICE = (
    "Nothing was loaded. If a file is cut short or filtered, export it again. If it was saved over an older export "
    "whose rows should stay, give it a new name, such as one with its date."
)


def ingest(run: Run, erased: Erased, published: DataFrame | None = None) -> IngestResult:
    """Load what is new. `published` has the scores of a release that did not record changes of id."""
    warehouse, settings = run.warehouse, run.settings
    ledger = Ledger(settings, warehouse.read(SOURCE_FILES).toArrow().to_pylist(), run.id)
    counted = warehouse.read(FILE_COUNTS).toArrow().to_pylist()
    with Scratch.new() as scratch, releasing(run.spark):
        sources = open_sources(settings, run.spark, scratch)
        screen, stamp = Screen(settings.ingest.max_bad_share, Tallies(counted)), warehouse.stamp(SUBMISSIONS)
        intake = Intake(settings, sources, ledger, warehouse.read, screen, erased, run.warn, stamp)
        writes = _prepare(run, intake, published)
        writes.last += _file_counts(run, intake, counted)
        if writes != WritePlan():
            with step("storing the new rows"):
                run.begin()
                writes.commit(run.spark)
    if ledger.after != ledger.before:
        warehouse.overwrite(SOURCE_FILES, warehouse.rows(SOURCE_FILES, map(asdict, ledger.after.values())).coalesce(1))
    return _report(run, intake)


def _prepare(run: Run, intake: Intake, published: DataFrame | None) -> WritePlan:
    tallies = intake.screen.tallies
    tallies.unread = intake.unread()
    for sentence in unread_sentences(tallies.unread):
        run.warn(sentence)
    intake.need_tables()
    files, with_gradebooks = intake.choose()
    if not files:
        intake.settle_counts()
        return WritePlan()
    pending = PendingTables(intake)
    with step("reading and checking the tables"):
        deliveries = intake.read(files)
        pending.load([delivery for delivery in deliveries if delivery.table is not EVENTS], with_gradebooks)
        intake.screen.stop_if_refused()
        guard_against_shrinking(run, term_sizes(pending), "ew ingest", SHRINK_ADVICE)
        for table, rows in pending.tables.items():
            run.check(for_checking(rows, table, pending.context), table)

    with step("bucketing the events"):
        logs = [delivery for delivery in deliveries if delivery.table is EVENTS] + changed_messages(pending)
        logged = intake.systems or any(isinstance(source, Stream) for source in intake.sources)
        identities = next_identities(pending, reread=bool(logs)) if logged else None
        events, counts = screened_events(pending, logs) if logs else (run.warehouse.rows(EVENTS, []), [])
        intake.settle_counts()
        intake.screen.stop_if_refused()
        if not intake.ledger.before and not any(tally.read for tally in tallies.fresh.values()):
            raise UserError(f"The sources in {run.settings.file} hold no rows. Export them again.")
        writes = rebuild_days(run, intake, events, counts, identities)
    writes.first += [partial(run.warehouse.overwrite, *pair) for pair in pending.unblended.items()]
    writes.main += pending.writes(run.warehouse)
    writes.main += _quarantine(run, pending, identities)
    if identities and (former := next_former_ids(pending, identities, run.id, published)):
        writes.main.append(partial(run.warehouse.overwrite, FORMER_IDS, former))
    if identities and identities.changed:
        # After the events, so that an interrupted run finds the same changes again.
        writes.last.append(partial(run.warehouse.overwrite, LMS_IDENTITIES, identities.rows))
    _report_left_out(run, pending)
    for sentence in false_values(pending.placeholders):
        run.warn(sentence)
    if ENROLLMENTS in pending.tables and not any(entry.days for entry in intake.ledger.after.values()):
        run.warn("No source has events, so scores will rest on coursework alone.")
    return writes


def _file_counts(run: Run, intake: Intake, stored: list[dict[str, Any]]) -> list[Write]:
    there = {file.name for files in intake.present.values() for file in files}
    # An LMS's tables are derived from the files that are there. Other rows outlive their file.
    lasting = [
        name for name, e in intake.ledger.after.items() if e.source not in intake.lms_names or e.part == "events"
    ]
    intake.screen.tallies.keep_only([*there, *lasting])
    rows = [dict.fromkeys(FILE_COUNTS.names) | row for row in intake.screen.tallies.rows()]
    if sorted(map(str, rows)) == sorted(map(str, stored)):
        return []
    return [partial(run.warehouse.overwrite, FILE_COUNTS, run.warehouse.rows(FILE_COUNTS, rows).coalesce(1))]


def _quarantine(run: Run, pending: PendingTables, identities: Identities | None) -> list[Write]:
    intake = pending.intake
    if not (intake.screen.set_aside or run.warehouse.count(QUARANTINE)):
        return []
    parts = [intake.stored(QUARANTINE).where(~F.col("source_file").isin(sorted(intake.replaced)))]
    parts += [rows.withColumn("run_id", F.lit(run.id)) for rows in intake.screen.set_aside]
    rows = stack(parts)
    rows = identities.with_students(rows) if identities and "lms_user" in rows.columns else rows
    if intake.erased:
        students = stack([pending.now(table).select("student_id") for table in (ENROLLMENTS, GRADES)])
        rows = intake.erased.with_mentions(intake.without_erased(rows), students).where("not erased")
    return [partial(run.warehouse.overwrite, QUARANTINE, materialize(rows.select(*QUARANTINE.names)))]


def _report_left_out(run: Run, pending: PendingTables) -> None:
    for name, (_, reconciled) in pending.gradebooks.items():
        reasons = Counter(row.left_out for row in reconciled.courses.select("left_out").collect())
        if not reasons.pop(None, 0):
            run.warn(f"{name} has no course that can be scored. `ew check` says why.")
        elif reasons:
            log.info(f"Left out {reasons.total():,} of {name}'s courses: {', '.join(sorted(reasons))}. See `ew check`.")


def _report(run: Run, intake: Intake) -> IngestResult:
    loaded: Counter[str] = Counter()
    tallies = intake.screen.tallies.by_source()
    for (source, table), tally in tallies.items():
        own_table = source in intake.lms_names and table != EVENTS.name
        loaded[f"rows of {source}'s tables" if own_table else table] += tally.loaded
    total, loaded = sum(tallies.values(), Tally()), +loaded
    line = f"Loaded {', '.join(f'{rows:,} {name}' for name, rows in sorted(loaded.items())) or 'nothing new'}."
    if total.duplicates or total.left_out.total() or total.placeholders:
        line += (
            f" Duplicates: {total.duplicates:,}; rows left out by a rule: {total.left_out.total():,}; placeholders "
            f"read as empty: {total.placeholders.total():,}. Table `file_counts` has the details."
        )
    if bad := total.quarantined.total():
        line += f" Set {bad:,} aside: table `quarantine` has the reasons."
    run.report(line)
    return IngestResult(**run.result_fields(), loaded=dict(loaded), quarantined=bad)
