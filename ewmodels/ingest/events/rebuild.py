"""Rebuilds the events and windows of the days that a delivery touches, and of no other."""

from collections import Counter
from datetime import date, timedelta
from functools import partial

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.tables import EVENTS, TERMS
from ewmodels.ingest.events.coverage import covered_days
from ewmodels.ingest.events.days import enter_days
from ewmodels.ingest.events.identities import Identities
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.events.sifting import count_sifted, sifted
from ewmodels.ingest.events.stored import purged_before
from ewmodels.ingest.events.windows import activity_windows, with_day_views
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.records.placeholders import believable
from ewmodels.ingest.screen import with_problems
from ewmodels.ingest.sources.daily import by_day, of_days
from ewmodels.ingest.sources.kinds import need_timezone
from ewmodels.ingest.sources.source import Delivery
from ewmodels.ingest.tables import ACTIVITY_WINDOWS, EVENT_COVERAGE, HELD_EVENTS
from ewmodels.ingest.writes import Write, WritePlan
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import PartSize, guard_against_shrinking
from ewmodels.runtime.frames import cache, materialize, stack
from ewmodels.warehouse.store import conform

FALSE_TIME = "`occurred_at` is years away from every term"
SHRINK_ADVICE = (
    "Nothing was loaded. If a log is cut short, export it again. If each export is saved over the last and holds only "
    "recent days, set `rolling = true` for its source."
)


def changed_messages(pending: PendingTables) -> list[Delivery]:
    """Return each LMS's messages for the days that have changed.

    Messages are derived whole, and only the days that differ are loaded.
    """
    intake, deliveries = pending.intake, []
    for name, (book, _) in pending.gradebooks.items():
        rows, pieces = by_day(materialize(book.messages), f"{name}/messages", "events", intake.settings.zone)
        emptied = {piece for piece in intake.ledger.known(name) if piece.startswith(f"{name}/messages/2")}
        pieces += [SourceFile(piece, None, "events", "none") for piece in emptied - {piece.name for piece in pieces}]
        if fresh := intake.ledger.fresh(pieces):
            intake.replaced |= {piece.name for piece in fresh}
            deliveries.append(Delivery(EVENTS, of_days(rows, fresh), fresh))
    return deliveries


def screened_events(pending: PendingTables, deliveries: list[Delivery]) -> tuple[DataFrame, list[Row]]:
    """Return the usable events, and their counts by file and day."""
    intake, terms = pending.intake, pending.now(TERMS)
    need_timezone(intake.settings)
    parts, (span,) = [], terms.agg(F.min("start_date"), F.max("end_date")).collect()
    false = ~believable(F.col("occurred_at"), *(F.lit(day).cast("date") for day in span))
    for delivery in deliveries:
        rows = intake.noting_erased(with_problems(delivery.rows, EVENTS, {FALSE_TIME: false}))
        rows = rows.withColumn("day", local_day("occurred_at", intake.settings.zone))
        # Plain Parquet is read again faster than it is cached.
        as_stored = "lms_user" not in delivery.rows.columns and all(
            file.name.endswith(".parquet") for file in delivery.files
        )
        parts.append(rows if as_stored else cache(rows))
    rows = stack(parts).withColumn("table_name", F.lit(EVENTS.name))
    counts = intake.screen.count(
        rows,
        "day",
        F.col("event_id").isNotNull().alias("identified"),
        F.col("kind").eqNullSafe("void").alias("void"),
        first=F.min(F.unix_micros("occurred_at")),
    )
    tallies = [tally for (_, table), tally in intake.screen.tallies.fresh.items() if table == EVENTS.name]
    # With nothing to drop, later passes need not work out each row's problem again.
    if any(tally.quarantined or tally.left_out for tally in tallies):
        rows = rows.where("problem is null and note is null")
    rows = rows.select(*EVENTS.names)
    return pending.reused.by_day(rows, F.col("day")) if pending.reused else rows, counts


def rebuild_days(
    run: Run, intake: Intake, new: DataFrame, counts: list[Row], identities: Identities | None
) -> WritePlan:
    """Check the touched days' events and windows, and return the writes that store them."""
    warehouse = run.warehouse
    scope = enter_days(intake, counts)
    days, kept = scope.days | (identities.days if identities else set()), scope.stands
    if any(count.void for count in counts):
        cancelled = intake.stored(EVENTS).join(new.where("kind = 'void'"), "event_id", "left_semi")
        days |= {row.day for row in cancelled.select("day").distinct().collect()}
    if (purged := purged_before(warehouse)) and (closed := {day for day in days if day < purged}):
        run.warn(f"Events before {purged} are past `retention.event_days`, so {len(closed):,} days were skipped.")
        days, new = days - closed, new.where(F.col("day") >= purged)
        for count in (count for count in counts if count.day in closed):
            intake.screen.tallies.of(count.source_file, EVENTS.name).add(count.rows, "past `retention.event_days`")
    if not days:
        return WritePlan()

    touched = F.col("day").isin(sorted(days))
    stored = [intake.stored(table).where(touched & kept) for table in (EVENTS, HELD_EVENTS)[: 2 if identities else 1]]
    given = conform(stack([new, *stored]), EVENTS)
    if (events := sifted(intake, given, counts, identities, kept)) is not given:
        count_sifted(intake.screen.tallies, [count for count in counts if count.day in days], stored, events)
    # Files that each hold a day or two are already laid out as the table is, and need no shuffle.
    laid_out = events is given and len(counts) <= 3 * len({count.source_file for count in counts})

    before: list[Write] = []
    after: list[Write] = []
    staying = events
    if identities:
        held = identities.with_students(events.where("match = 'none'"))
        staying = events.where("match in ('enrolled', 'none')")
        events = events.where("match = 'enrolled'")
        after.append(partial(warehouse.overwrite, HELD_EVENTS, held, touched))
        if identities.lost_some:
            # An event that changes tables is in both for a moment, never in neither.
            before.append(partial(warehouse.append, HELD_EVENTS, held))
    if at_stake := sorted(scope.replaced & days):
        was = stack([intake.stored(EVENTS), intake.stored(HELD_EVENTS)])
        was = identities.resolve(was).where("match != 'staff'") if identities else was
        sizes = _day_sizes(was, staying, at_stake)
        guard_against_shrinking(run, sizes, "ew ingest", SHRINK_ADVICE)
    run.check(events, EVENTS)
    windows = materialize(with_day_views(activity_windows(events, run.settings.zone)))
    run.check(windows, ACTIVITY_WINDOWS)
    coverage = _coverage(run, intake, events, windows, days)

    main: list[Write] = [
        partial(warehouse.overwrite, EVENTS, events, touched, laid_out=laid_out),
        partial(warehouse.overwrite, ACTIVITY_WINDOWS, windows, touched),
        partial(warehouse.overwrite, EVENT_COVERAGE, coverage),
    ]
    return WritePlan(before, main, after)


def _day_sizes(stored: DataFrame, coming: DataFrame, days: list[date]) -> list[PartSize]:
    """Count the views on each of these days. Messages are left out, since people delete them."""
    views = F.col("day").isin(days) & (F.coalesce("kind", F.lit("view")) == "view")
    before, after = (
        Counter({row[0]: row[1] for row in rows.where(views).groupBy("day").count().collect()})
        for rows in (stored, coming)
    )
    return [PartSize(EVENTS.name, f"on {day}", before[day], after[day]) for day in days]


def _coverage(run: Run, intake: Intake, events: DataFrame, windows: DataFrame, days: set[date]) -> DataFrame:
    """Return the new contents of `event_coverage`.

    Only views count: an LMS keeps its messages for years after its logs are gone.
    """
    sources = sorted({entry.source for entry in intake.ledger.after.values() if not days.isdisjoint(entry.days)})
    volumes = [intake.stored(EVENT_COVERAGE).where(~F.col("day").isin(sorted(days))).drop("covered")]
    for name in sources:
        own = windows if len(sources) == 1 else activity_windows(events.where(source_name() == name), run.settings.zone)
        volumes.append(
            own.where("page_views > 0")
            .groupBy(F.lit(name).alias("source"), "day")
            .agg(
                F.sum("page_views").alias("events"),
                F.min("block").alias("first_block"),
                F.max("block").alias("last_block"),
            )
        )
    rows = [row.asDict() for row in stack(volumes).collect()]
    site: Counter[date] = Counter()
    for row in rows:
        site[row["day"]] += row["events"]
    covered = covered_days(site, max(days | site.keys()) + timedelta(1), run.settings.ingest)
    return run.warehouse.rows(EVENT_COVERAGE, [row | {"covered": row["day"] in covered} for row in rows]).coalesce(1)
