"""Reads every source for `ew check`, and goes on after each fault."""

from collections import Counter
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from ewmodels.academic.tables import EVENTS, GRADES
from ewmodels.ingest.check.findings import Findings
from ewmodels.ingest.check.grades import show_grades
from ewmodels.ingest.check.matches import show_matches, show_unmatched
from ewmodels.ingest.check.roster import show_left_out, show_roster, show_terms
from ewmodels.ingest.events.days import enter_days
from ewmodels.ingest.events.identities import Identities, next_identities
from ewmodels.ingest.events.rebuild import screened_events
from ewmodels.ingest.events.sifting import count_sifted, sifted
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.ledger import Ledger
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.records.measures import for_checking
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.placeholders import false_values
from ewmodels.ingest.screen import Screen
from ewmodels.ingest.sources.kinds import open_sources
from ewmodels.ingest.sources.lms import Lms
from ewmodels.ingest.sources.source import Delivery, Source
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.tallies import Tally
from ewmodels.ingest.unread import unread_files, unread_sentences
from ewmodels.quality.validate import validate
from ewmodels.runtime.frames import releasing
from ewmodels.runtime.scratch import Scratch
from ewmodels.settings.site import Settings
from ewmodels.warehouse.declaration import Table

MOST_EVENT_BYTES = 2**30
MOST_FILES = 5


def survey(settings: Settings, spark: SparkSession) -> Findings:
    def nothing(table: Table) -> DataFrame:
        return spark.createDataFrame(table.arrow_schema().empty_table())

    findings = Findings()
    with Scratch.new() as scratch, releasing(spark):
        present: dict[str, list[SourceFile]] = {}
        sources = open_sources(settings, spark, scratch)
        for source in sources:
            with findings.noting_refusal():
                files = source.files({})
                findings.advice += unread_sentences(unread_files(source, files))
                present[source.name] = _newest(source, files, findings)
        sources = [source for source in sources if source.name in present]
        ledger, screen = Ledger(settings, [], ""), Screen(settings.ingest.max_bad_share)
        intake = Intake(settings, sources, ledger, nothing, screen, None, findings.advice.append)
        intake.present = present
        pending = PendingTables(intake)
        events, identities = _read(intake, pending, findings)
        findings.blocking += intake.screen.refusals
        for source in sources:
            _show_source(source, intake, findings)
        if not findings.blocking:
            _validate(pending, findings)
            show_terms(pending, events, findings)
            show_left_out(pending, findings)
            show_roster(pending, findings)
            show_matches(pending, events, findings)
            show_unmatched(pending, events, identities, findings)
    return findings


def _newest(source: Source, files: list[SourceFile], findings: Findings) -> list[SourceFile]:
    """Return the files to check. Of a large log archive only the newest are kept, which are enough to judge by."""
    logs = sorted((file for file in files if file.part == "events" and file.path), key=lambda f: -f.modified_ns)
    size, skipped = 0, set()
    for file in logs:
        if size > MOST_EVENT_BYTES:
            skipped.add(file)
        size += file.size
    if skipped:
        findings.advice.append(
            f"Of {source.name}'s {len(logs):,} event files, the oldest {len(skipped):,} were not checked."
        )
    return [file for file in files if file not in skipped]


def _read(intake: Intake, pending: PendingTables, findings: Findings) -> tuple[DataFrame, Identities | None]:
    """Fill `pending`, and return the events. Where the site has a log, each has a `match` by the identities."""
    events = intake.stored(EVENTS)
    if not findings.blocking:
        with findings.noting_refusal():
            intake.need_tables()
    deliveries: list[Delivery] = []
    with findings.noting_refusal():
        files, with_gradebooks = intake.choose()
        for source, part in dict.fromkeys((file.source, file.part) for file in files):
            with findings.noting_refusal():
                deliveries += intake.read([file for file in files if (file.source, file.part) == (source, part)])
        if intake.sources:
            pending.load([delivery for delivery in deliveries if delivery.table is not EVENTS], with_gradebooks)
    findings.advice += false_values(pending.placeholders)
    logged = any(isinstance(source, Lms | Stream) for source in intake.sources)
    identities = next_identities(pending, reread=True) if logged else None
    events = identities.resolve(events) if identities else events
    if logs := [delivery for delivery in deliveries if delivery.table is EVENTS]:
        with findings.noting_refusal():
            given, counts = screened_events(pending, logs)
            stands = enter_days(intake, counts).stands
            if (events := sifted(intake, given, counts, identities, stands)) is not given:
                count_sifted(intake.screen.tallies, counts, [], events)
    if not findings.blocking:
        intake.settle_counts()
        if not any(tally.read for tally in intake.screen.tallies.fresh.values()):
            findings.blocking.append("The sources hold no rows. Export them again.")
    return events, identities


def _show_source(source: Source, intake: Intake, findings: Findings) -> None:
    files = intake.present[source.name]
    counted = {
        key: tally for key, tally in sorted(intake.screen.tallies.fresh.items()) if key[0].startswith(f"{source.name}/")
    }
    totals = {table: tally for (name, table), tally in intake.screen.tallies.by_source().items() if name == source.name}
    pieces = Counter(table for _, table in counted)
    rows, lines = [], []
    for table, total in totals.items():
        rows.append((table, pieces[table], *total.columns().values()))
        # Of a table's several files, those that lose rows are listed too.
        own = [(file, tally) for (file, name), tally in counted.items() if name == table and tally.loaded < tally.read]
        listed = sorted(own, key=lambda pair: pair[1].loaded - pair[1].read)[:MOST_FILES] if pieces[table] > 1 else []
        rows += [(f"  {file.partition('/')[2]}", None, *tally.columns().values()) for file, tally in listed]
        lines += [f"Quarantined in {table}: {why} ({count:,})" for why, count in total.quarantined.most_common(3)]
        lines += [f"Left out of {table}: {why} ({count:,})" for why, count in total.left_out.most_common()]
        lines += [f"Placeholders in {table}: `{name}` ({count:,})" for name, count in total.placeholders.most_common()]
    on_disk = isinstance(source.settings.path, Path)
    if isinstance(source, Lms):
        parts = {file.part for file in files}
        for table, loss in source.without.items():
            if table not in parts:
                findings.advice.append(
                    f"{source.name} has no {'log' if table == 'events' else f'`{table}`'}, so {loss}."
                )
    where = source.path if on_disk else "a database"
    findings.show(
        f"Source {source.name} ({source.settings.kind}): {where}", ["table", "files", *Tally().columns()], rows, lines
    )


def _validate(pending: PendingTables, findings: Findings) -> None:
    settings = pending.intake.settings
    for table, rows in pending.tables.items():
        for result in validate(for_checking(rows, table, pending.context), table.name, table, settings.folder):
            if not result.success:
                (findings.blocking if result.severity == "stop" else findings.advice).append(f"{result}.")
    if GRADES in pending.tables:
        show_grades(pending, findings)
