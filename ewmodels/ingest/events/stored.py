"""Answers questions about the events that are already stored."""

from collections import Counter, defaultdict
from datetime import date

from ewmodels.academic.tables import EVENTS
from ewmodels.ingest.tables import EVENT_COVERAGE
from ewmodels.warehouse.store import Warehouse

PURGED_NOTE = "purged-before"


def views_by_source(warehouse: Warehouse) -> dict[str, Counter[date]]:
    """Count each source's views on each day that had any."""
    views: dict[str, Counter[date]] = defaultdict(Counter)
    for row in warehouse.read(EVENT_COVERAGE).where("events > 0").collect():
        views[row.source][row.day] = row.events
    return views


def purged_before(warehouse: Warehouse) -> date | None:
    """Return the day before which retention has deleted the events. Those days can never be bucketed again."""
    day = warehouse.note(EVENTS, PURGED_NOTE)
    return date.fromisoformat(day) if day else None
