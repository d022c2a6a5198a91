"""The ingest stage: reads and checks everything that is new, then writes it. The ledger commits last."""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import ENROLLMENTS, EVENTS, SUBMISSIONS
from ewmodels.errors import UserError
from ewmodels.ingest.events.identities import Identities, next_identities
from ewmodels.ingest.events.rebuild import changed_messages, rebuild_days, screened_events
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.ledger import Ledger
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.sizes import term_sizes
from ewmodels.ingest.screen import Screen
from ewmodels.ingest.sources.kinds import open_sources
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.tables import LMS_IDENTITIES, QUARANTINE, SOURCE_FILES
from ewmodels.ingest.unread import unread_files
from ewmodels.ingest.writes import Write, WritePlan
from ewmodels.progress import log, step
from ewmodels.results import IngestResult
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import guard_against_shrinking
from ewmodels.runtime.frames import materialize, releasing, stack

SHRINK_ADVICE = (
    "Nothing was loaded. If a file is cut short or filtered, export it again. If it was saved over an older export "
    "whose rows should stay, give it a new name, such as one with its date."
)


def ingest(run: Run, without_erased: Callable[[DataFrame], DataFrame]) -> IngestResult:
    warehouse, settings = run.warehouse, run.settings
    ledger = Ledger(settings, warehouse.read(SOURCE_FILES).toArrow().to_pylist(), run.id)
    with tempfile.TemporaryDirectory(prefix="ew-") as scratch, releasing(run.spark):
        sources = open_sources(settings, run.spark, Path(scratch))
        screen, stamp = Screen(settings.ingest.max_bad_share), warehouse.stamp(SUBMISSIONS)
        intake = Intake(settings, sources, ledger, warehouse.read, screen, without_erased, run.warn, stamp)
        if writes := _prepare(run, intake):
            with step("storing the new rows"):
                writes.commit(run.spark)
    if ledger.after != ledger.before:
        warehouse.overwrite(SOURCE_FILES, warehouse.rows(SOURCE_FILES, map(asdict, ledger.after.values())).coalesce(1))
    return _report(run, intake)


def _prepare(run: Run, intake: Intake) -> WritePlan | None:
    for source in intake.sources:
        for sentence in unread_files(source, intake.present[source.name]):
            run.warn(sentence)
    intake.need_tables()
    files, with_gradebooks = intake.choose()
    if not files:
        return None
    pending = PendingTables(intake)
    with step("reading and checking the tables"):
        deliveries = intake.read(files)
        pending.load([delivery for delivery in deliveries if delivery.table is not EVENTS], with_gradebooks)
        intake.screen.stop_if_refused()
        guard_against_shrinking(run, term_sizes(pending), "ew ingest", SHRINK_ADVICE)
        for table, rows in pending.tables.items():
            run.check(rows, table)

    with step("bucketing the events"):
        logs = [delivery for delivery in deliveries if delivery.table is EVENTS] + changed_messages(pending)
        logged = intake.systems or any(isinstance(source, Stream) for source in intake.sources)
        identities = next_identities(pending, reread=bool(logs)) if logged else None
        events, counts = screened_events(intake, logs) if logs else (run.warehouse.rows(EVENTS, []), [])
        intake.screen.stop_if_refused()
        if not intake.ledger.before and not any(tally.rows for tally in intake.screen.tallies.values()):
            raise UserError(f"The sources in {run.settings.file} hold no rows. Export them again.")
        writes = rebuild_days(run, intake, events, counts, identities)
    writes.first += [partial(run.warehouse.overwrite, *pair) for pair in pending.unblended.items()]
    writes.main += pending.writes(run.warehouse)
    writes.main += _quarantine(run, intake, identities)
    if identities and identities.changed:
        # After the events, so that an interrupted run finds the same changes again.
        writes.last.append(partial(run.warehouse.overwrite, LMS_IDENTITIES, identities.rows))
    _report_left_out(run, pending)
    if ENROLLMENTS in pending.tables and not any(entry.days for entry in intake.ledger.after.values()):
        run.warn("No source has events, so scores will rest on coursework alone.")
    return writes


def _quarantine(run: Run, intake: Intake, identities: Identities | None) -> list[Write]:
    if not (intake.screen.set_aside or run.warehouse.count(QUARANTINE)):
        return []
    parts = [intake.stored(QUARANTINE).where(~F.col("source_file").isin(sorted(intake.replaced)))]
    parts += [rows.withColumn("run_id", F.lit(run.id)) for rows in intake.screen.set_aside]
    rows = stack(parts)
    rows = identities.with_students(rows) if identities and "lms_user" in rows.columns else rows
    return [
        partial(run.warehouse.overwrite, QUARANTINE, materialize(intake.without_erased(rows).select(*QUARANTINE.names)))
    ]


def _report_left_out(run: Run, pending: PendingTables) -> None:
    for name, (_, reconciled) in pending.gradebooks.items():
        reasons = Counter(row.left_out for row in reconciled.courses.select("left_out").collect())
        if not reasons.pop(None, 0):
            run.warn(f"{name} has no course that can be scored. `ew check` says why.")
        elif reasons:
            log.info(f"Left out {reasons.total():,} of {name}'s courses: {', '.join(sorted(reasons))}. See `ew check`.")


def _report(run: Run, intake: Intake) -> IngestResult:
    loaded: Counter[str] = Counter()
    for (source, table), tally in intake.screen.tallies.items():
        good = tally.rows - tally.problems.total()
        if table == EVENTS.name:
            loaded[table] += good - tally.notes.total()
            continue
        loaded[f"rows of {source}'s tables" if source in intake.lms_names else table] += good
        for note, rows in tally.notes.items():
            run.warn(f"In {rows:,} rows of {source}'s {table}, {note}.")
    counted = ", ".join(f"{rows:,} {name}" for name, rows in sorted(loaded.items())) or "nothing new"
    bad = sum(tally.problems.total() for tally in intake.screen.tallies.values())
    run.report(f"Loaded {counted}." + (f" Set {bad:,} aside: table `quarantine` has the reasons." if bad else ""))
    return IngestResult(**run.result_fields(), loaded=dict(loaded), quarantined=bad)
