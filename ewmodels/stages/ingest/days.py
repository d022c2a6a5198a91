"""Which days a delivery touches, and which of their stored events stand."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.features.repeats import suspected_overlaps
from ewmodels.stages.ingest.intake import Intake

OVERLAP_SAMPLE = 1_000_000


@dataclass
class Touched:
    days: set[date]
    stands: Column
    """True of a stored event that no changed file replaces."""


def enter_days(intake: Intake, counts: list[Row]) -> Touched:
    """Writes each file's days into the ledger. `counts` has the new events by file and day."""
    ledger, systems = intake.ledger, {lms.name for lms in intake.systems}
    lost_days = intake.settings.ingest.lost_days
    given: dict[str, set[date]] = defaultdict(set)
    for count in counts:
        given[count.source_file].add(count.day)
    identified = {count.source_file for count in counts if count.identified}
    touched = Touched({count.day for count in counts}, ~F.col("source_file").isin(sorted(intake.replaced)))
    for name in intake.replaced:
        had, has = set(ledger.before[name].days if name in ledger.before else ()), given[name]
        earlier = {day for day in had if has and day < min(has)}
        if earlier and (name.partition("/")[0] in systems or lost_days == "keep"):
            # An LMS forgets old requests, so a log saved over an older one corrects nothing before its first day.
            # Its events have ids, so the first day's can merge with those stored.
            last = min(has) if name.partition("/")[0] in systems else max(earlier)
            touched.stands |= (F.col("source_file") == name) & (F.col("day") <= last)
            had, has = had - earlier, has | earlier
        elif earlier and lost_days == "stop":
            raise UserError(
                f"{name} no longer has {len(earlier):,} of its days, from {min(earlier)}. Set `ingest.lost_days` to "
                '"keep" if each export is saved over the last, or to "remove" if those events were wrong. '
                "Nothing was loaded."
            )
        touched.days |= had
        if entry := ledger.after.get(name):
            entry.days = sorted(has)
            entry.merged = name in identified or intake.settings.ingest.overlap == "merge"
    return touched


def shared_days(intake: Intake, events: DataFrame, counts: list[Row]) -> list[date]:
    """The days on which new events with no id meet another file's. Stops if the files seem to overlap."""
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
