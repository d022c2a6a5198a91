"""Works out which days a delivery touches, and which of their stored events are kept."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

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
    replaced: set[date]
    """The days on which stored events give way."""


def enter_days(intake: Intake, counts: list[Row]) -> TouchedDays:
    """Write each file's days into the ledger, and return the days touched.

    `counts` has the new events by file and day.
    """
    ledger = intake.ledger
    given: dict[str, set[date]] = defaultdict(set)
    first: dict[str, int] = {}
    for count in counts:
        given[count.source_file].add(count.day)
        first[count.source_file] = min(count.first, first.get(count.source_file, count.first))
    identified = {count.source_file for count in counts if count.identified}
    delivered = {count.day for count in counts}
    touched = TouchedDays(set(delivered), ~F.col("source_file").isin(sorted(intake.replaced)), set())
    for name in intake.replaced:
        had, has = set(ledger.before[name].days if name in ledger.before else ()), given[name]
        if had and _is_rolling(intake, name, had, has, delivered):
            # Such a log speaks only of the time since its first event. Events with ids merge with those stored.
            earlier = F.unix_micros("occurred_at") < F.lit(first.get(name)).cast("long")
            stays = F.col("day").isin(sorted(had - has)) | earlier | F.col("event_id").isNotNull()
            touched.stands |= (F.col("source_file") == name) & stays
            had, has = had & has, had | has
        touched.days |= had
        touched.replaced |= had
        if entry := ledger.after.get(name):
            entry.days = sorted(has)
            entry.merged = name in identified or intake.settings.ingest.overlap == "merge"
    return touched


def _is_rolling(intake: Intake, name: str, had: set[date], has: set[date], delivered: set[date]) -> bool:
    """Say whether a changed file holds only recent events, so that the earlier ones that it gave stay."""
    source, entry = intake.settings.sources[name.partition("/")[0]], intake.ledger.after.get(name)
    if isinstance(source, LmsSettings):
        is_log = source.count_views is not False and not name.startswith(f"{source.name}/messages/")
        return is_log and (source.rolling or bool(had - has))
    if not entry or intake.ledger.misread[source.name] & {"date_order", "day_numbers"}:
        return False
    # A file shows that it is a window of recent days when it loses its first days and gains later ones.
    slid = bool(has) and min(has) in had and min(had) < min(has) and max(had) < max(has) and min(had) not in delivered
    entry.rolling = slid or bool(intake.ledger.before[name].rolling)
    # A database's view of the last so many hours starts in the middle of its oldest day.
    pieces = [file.name for file in intake.present[source.name] if file.part == "events" and not file.path]
    return entry.rolling or source.rolling or name == min(pieces, default=None)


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
