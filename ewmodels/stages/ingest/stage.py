"""Everything is read and checked before anything is written, and the ledger commits last."""

import tempfile
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.progress import say, step
from ewmodels.runtime.session import hold, releasing
from ewmodels.sources.kinds import open_sources
from ewmodels.sources.stacking import stack
from ewmodels.sources.stream import Stream
from ewmodels.stages.erased import erased_students
from ewmodels.stages.ingest.events import changed_messages, rebuild_days, screened_events
from ewmodels.stages.ingest.identities import Identities, next_identities
from ewmodels.stages.ingest.intake import Intake
from ewmodels.stages.ingest.keyed import Keyed
from ewmodels.stages.ingest.ledger import Ledger
from ewmodels.stages.ingest.lost_terms import refuse_lost_terms
from ewmodels.stages.ingest.screen import Screen
from ewmodels.stages.ingest.writes import Write, Writes
from ewmodels.stages.run import Run
from ewmodels.warehouse.stamps import read_stamp
from ewmodels.warehouse.tables.ingest import LMS_IDENTITIES, QUARANTINE, SOURCE_FILES
from ewmodels.warehouse.tables.inputs import COURSES, ENROLLMENTS, EVENTS, GRADES, SUBMISSIONS, TERMS


def ingest(run: Run) -> None:
    warehouse, settings = run.warehouse, run.settings
    ledger = Ledger(settings, warehouse.read(SOURCE_FILES).toArrow().to_pylist(), run.id)
    with tempfile.TemporaryDirectory(prefix="ew-") as scratch, releasing(run.spark):
        sources = open_sources(settings, run.spark, Path(scratch))
        screen, stamp = Screen(settings.ingest.max_bad_share), read_stamp(warehouse, SUBMISSIONS)
        intake = Intake(settings, sources, ledger, warehouse.read, screen, erased_students(run), stamp)
        if writes := _prepare(run, intake):
            with step("stored them"):
                writes.commit(run.spark)
    if ledger.after != ledger.before:
        warehouse.overwrite(SOURCE_FILES, warehouse.rows(SOURCE_FILES, map(asdict, ledger.after.values())).coalesce(1))
    _report(run, intake)


def _prepare(run: Run, intake: Intake) -> Writes | None:
    intake.need_tables()
    files, with_gradebooks = intake.choose()
    if not files:
        return None
    keyed = Keyed(intake)
    with step("read and checked the tables"):
        deliveries = intake.read(files)
        keyed.load([delivery for delivery in deliveries if delivery.table is not EVENTS], with_gradebooks)
        intake.screen.stop_if_refused()
        for table, rows in keyed.tables.items():
            if table in (TERMS, COURSES, ENROLLMENTS, GRADES) and run.warehouse.count(table) and rows.isEmpty():
                raise UserError(
                    f"The new export leaves `{table.name}` with no rows. Export it again. Nothing was loaded."
                )
            run.check(rows, table)
        refuse_lost_terms(keyed)

    with step("bucketed the events"):
        logs = [delivery for delivery in deliveries if delivery.table is EVENTS] + changed_messages(keyed)
        logged = intake.systems or any(isinstance(source, Stream) for source in intake.sources)
        identities = next_identities(keyed, reread=bool(logs)) if logged else None
        events, counts = screened_events(intake, logs) if logs else (run.warehouse.rows(EVENTS, []), [])
        intake.screen.stop_if_refused()
        if not intake.ledger.before and not any(tally.rows for tally in intake.screen.tallies.values()):
            raise UserError(f"The sources in {run.settings.file} hold no rows. Export them again.")
        writes = rebuild_days(run, intake, events, counts, identities)
    writes.first += [partial(run.warehouse.overwrite, *pair) for pair in keyed.unblended.items()]
    writes.main += keyed.writes(run.warehouse)
    writes.main += _quarantine(run, intake, identities)
    if identities and identities.changed:
        # After the events, so that an interrupted run finds the same changes again.
        writes.last.append(partial(run.warehouse.overwrite, LMS_IDENTITIES, identities.rows))
    _report_left_out(keyed)
    if ENROLLMENTS in keyed.tables and not any(entry.days for entry in intake.ledger.after.values()):
        say("Warning: no source has events, so scores will rest on coursework alone.")
    return writes


def _quarantine(run: Run, intake: Intake, identities: Identities | None) -> list[Write]:
    if not (intake.screen.set_aside or run.warehouse.count(QUARANTINE)):
        return []
    parts = [intake.stored(QUARANTINE).where(~F.col("source_file").isin(sorted(intake.replaced)))]
    parts += [rows.withColumn("run_id", F.lit(run.id)) for rows in intake.screen.set_aside]
    rows = stack(parts)
    rows = identities.with_students(rows) if identities and "lms_user" in rows.columns else rows
    return [partial(run.warehouse.overwrite, QUARANTINE, hold(intake.erased.keep_out(rows).select(*QUARANTINE.names)))]


def _report_left_out(keyed: Keyed) -> None:
    for name, (_, reconciled) in keyed.gradebooks.items():
        reasons = Counter(row.left_out for row in reconciled.courses.select("left_out").collect())
        if not reasons.pop(None, 0):
            say(f"Warning: {name} has no course that can be scored. `ew check` says why.")
        elif reasons:
            say(f"Left out {reasons.total():,} of {name}'s courses: {', '.join(sorted(reasons))}. See `ew check`.")


def _report(run: Run, intake: Intake) -> None:
    loaded: Counter[str] = Counter()
    for (source, table), tally in intake.screen.tallies.items():
        good = tally.rows - tally.problems.total()
        if table == EVENTS.name:
            loaded[table] += good - tally.notes.total()
            continue
        loaded[f"rows of {source}'s tables" if source in intake.lms_names else table] += good
        for note, rows in tally.notes.items():
            say(f"Warning: in {rows:,} rows of {source}'s {table}, {note}.")
    counted = ", ".join(f"{rows:,} {name}" for name, rows in sorted(loaded.items())) or "nothing new"
    bad = sum(tally.problems.total() for tally in intake.screen.tallies.values())
    run.report(f"Loaded {counted}." + (f" Set {bad:,} aside: table `quarantine` has the reasons." if bad else ""))
