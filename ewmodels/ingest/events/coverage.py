"""Which days the logs cover, judged from site-wide volume. No day's verdict depends on a later day."""

from collections.abc import Mapping
from datetime import date, timedelta
from statistics import median

from ewmodels.settings.sources import IngestSettings

USUAL_DAYS = 28
"""The usual volume is the median of this many earlier days with events, so a fortnight's holiday does not shift it."""
QUIET_SHARE = 0.2
"""A day under this share of the usual volume is an outage or a holiday, and says little about any one student."""
SMALLEST_JUDGED = 50
"""At a site with fewer events a day, silence can be chance."""


def usual_volume(volumes: Mapping[date, int], day: date) -> float:
    earlier = sorted(other for other in volumes if other < day)[-USUAL_DAYS:]
    return median(volumes[other] for other in earlier) if earlier else 0


def covered_days(volumes: Mapping[date, int], before: date, settings: IngestSettings) -> set[date]:
    """The covered days among those before `before`, given the number of events on each day that had any."""
    covered = set(settings.covered_days)
    day = min(volumes, default=before)
    while day < before:
        usual = usual_volume(volumes, day)
        if usual < SMALLEST_JUDGED or volumes.get(day, 0) >= QUIET_SHARE * usual:
            covered.add(day)
        day += timedelta(1)
    return {day for day in covered.difference(settings.uncovered_days) if day < before}
