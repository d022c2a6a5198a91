"""Decides which days had a usual volume of logs across the site. No day's verdict depends on a later day.

This verdict stands for a course that is not running. For one that is, `breaks` weighs it against the class's turnout.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from statistics import median

from ewmodels.settings.sources import IngestSettings

USUAL_DAYS = 28
"""How many earlier days with events give the usual volume, as their median. A fortnight's holiday does not shift it."""
QUIET_SHARE = 0.2
"""The share of the usual volume below which a day is an outage or a holiday, and says little about any one student."""
SMALLEST_JUDGED = 50
"""The fewest events a day at which a site's days are judged. With fewer, silence can be chance."""


def usual_volume(volumes: Mapping[date, int], day: date) -> float:
    earlier = sorted(other for other in volumes if other < day)[-USUAL_DAYS:]
    return median(volumes[other] for other in earlier) if earlier else 0


def covered_days(volumes: Mapping[date, int], before: date, settings: IngestSettings) -> set[date]:
    """Return the covered days before `before`. `volumes` has the number of events on each day that had any."""
    covered = set(settings.covered_days)
    day = min(volumes, default=before)
    while day < before:
        usual = usual_volume(volumes, day)
        if usual < SMALLEST_JUDGED or volumes.get(day, 0) >= QUIET_SHARE * usual:
            covered.add(day)
        day += timedelta(1)
    return {day for day in covered.difference(settings.uncovered_days) if day < before}
