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
from ewmodels.progress import log
from ewmodels.settings.sources import LmsSettings

OVERLAP_SAMPLE = 1_000_000


@dataclass
class TouchedDays:
    days: set[date]
    stands: Column
    """A condition that is true of a stored event that no changed file replaces."""
    skipped: Column
    """A condition that is true of a new event that is skipped, because its day is fuller as it is stored."""
    replaced: set[date]
    """The days on which stored events give way."""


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
    touched = TouchedDays(set(delivered), ~F.col("source_file").isin(sorted(intake.replaced)), F.lit(False), set())
    for name in intake.replaced:
        had, has = set(ledger.before[name].days if name in ledger.before else ()), set(given[name])
        if had and (kept := _kept_days(intake, name, had, given[name], delivered)):
            these = (F.col("source_file") == name) & F.col("day").isin(sorted(kept))
            touched.stands |= these
            # Events with ids merge with those stored.
            touched.skipped |= these & F.col("event_id").isNull()
            had, has = had - kept, has | kept
        touched.days |= had
        touched.replaced |= had
        if entry := ledger.after.get(name):
            entry.days = sorted(has)
            entry.merged = name in identified or intake.settings.ingest.overlap == "merge"
    return touched


def _kept_days(intake: Intake, name: str, had: set[date], has: Counter[date], delivered: set[date]) -> set[date]:
    """Return the days of a changed file whose stored events stand, because its source keeps only recent days."""
    source, lost = intake.settings.sources[name.partition("/")[0]], had - has.keys()
    if isinstance(source, LmsSettings):
        # An LMS forgets old requests, so a log saved over an older one takes nothing back.
        forgets = source.count_views is not False and not name.startswith(f"{source.name}/messages/")
        return had if forgets and (lost or source.rolling) else set()
    if source.name in intake.ledger.misread or not (entry := intake.ledger.after.get(name)):
        return set()
    # A file shows that it is a window of recent days when it loses its first days and gains later ones.
    slid = bool(has) and min(has) in had and min(had) < min(has) and max(had) < max(has) and min(had) not in delivered
    entry.rolling = slid or bool(intake.ledger.before[name].rolling)
    # A database's view of the last so many hours starts in the middle of its oldest day.
    pieces = [file.name for file in intake.present[source.name] if file.part == "events" and not file.path]
    if not (entry.rolling or source.rolling or name == min(pieces, default=None)):
        return set()
    stored = intake.stored(EVENTS).where((F.col("source_file") == name) & F.col("day").isin(list(has)))
    fuller = {day for day, rows in stored.groupBy("day").count().collect() if rows > has[day]}
    if kept := lost | fuller:
        log.info(f"{name} holds only recent events, so those stored for {len(kept):,} of its day(s) stay.")
    return kept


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
