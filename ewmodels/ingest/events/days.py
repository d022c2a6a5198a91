"""Works out which days a delivery touches, and which of their stored events are kept."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.errors import UserError
from ewmodels.ingest.events.repeats import suspected_overlaps
from ewmodels.ingest.intake import Intake
from ewmodels.settings.sources import LmsSettings

OVERLAP_SAMPLE = 1_000_000


@dataclass
class TouchedDays:
    days: set[date]
    stands: Column
    """A condition that is true of a stored event that no changed file replaces."""
    skipped: Column
    """A condition that is true of a new event that is skipped, because its day is fuller as it is stored."""


def enter_days(intake: Intake, counts: list[Row]) -> TouchedDays:
    """Write each file's days into the ledger, and return the days touched.

    `counts` has the new events by file and day.
    """
    ledger = intake.ledger
    given: dict[str, Counter[date]] = defaultdict(Counter)
    for count in counts:
        given[count.source_file][count.day] += count.rows
    identified = {count.source_file for count in counts if count.identified}
    delivered = {count.day for count in counts}
    touched = TouchedDays(set(delivered), ~F.col("source_file").isin(sorted(intake.replaced)), F.lit(False))
    for name in intake.replaced:
        had, has = set(ledger.before[name].days if name in ledger.before else ()), set(given[name])
        if had - has and (kept := _kept_days(intake, name, had, given[name], delivered)):
            these = (F.col("source_file") == name) & F.col("day").isin(sorted(kept))
            touched.stands |= these
            # Events with ids merge with those stored.
            touched.skipped |= these & F.col("event_id").isNull()
            had, has = had - kept, has | kept
        touched.days |= had
        if entry := ledger.after.get(name):
            entry.days = sorted(has)
            entry.merged = name in identified or intake.settings.ingest.overlap == "merge"
    return touched


def _kept_days(intake: Intake, name: str, had: set[date], has: Counter[date], delivered: set[date]) -> set[date]:
    """Return the days whose stored events are kept, for a changed file that has lost days."""
    source, lost = intake.settings.sources[name.partition("/")[0]], had - has.keys()
    if isinstance(source, LmsSettings):
        # An LMS forgets old requests, so a log saved over an older one takes nothing back.
        return set() if source.count_views is False or name.startswith(f"{source.name}/messages/") else had
    if intake.settings.ingest.lost_days == "keep":
        stored = intake.stored(EVENTS).where((F.col("source_file") == name) & F.col("day").isin(list(has)))
        return lost | {day for day, rows in stored.groupBy("day").count().collect() if rows > has[day]}
    if intake.settings.ingest.lost_days == "stop" and (gone := lost - delivered):
        raise UserError(
            f"{name} no longer has {len(gone):,} of its days, from {min(gone)}. Set `ingest.lost_days` to "
            '"keep" if each export is saved over the last, or to "remove" if those events were wrong. '
            "Nothing was loaded."
        )
    return set()


def shared_days(intake: Intake, events: DataFrame, counts: list[Row]) -> list[date]:
    """Return the days that new events with no id share with another file. Stop if the files seem to overlap."""
    holders = Counter(day for entry in intake.ledger.after.values() for day in entry.days)
    days = sorted({count.day for count in counts if not count.identified and holders[count.day] > 1})
    if not days or intake.settings.ingest.overlap != "stop":
        return days
    rows = sum(count.rows for count in counts)
    suspects = suspected_overlaps(events.where(F.col("day").isin(days)), rows // OVERLAP_SAMPLE + 1)
    for found in suspects.orderBy(F.desc("share"), "day", "source_file").take(1):
        raise UserError(
            f"{found.share:.0%} of the events of {found.day} in {found.source_file} are also in {found.other}, and "
            'have no `event_id`. Set `ingest.overlap` to "merge" if the exports overlap, or to "add" if the '
            "events are real repeats. Nothing was loaded."
        )
    return days
