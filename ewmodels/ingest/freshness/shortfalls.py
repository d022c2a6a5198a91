"""Measures how far a night's data falls short of what the site's own past leads one to expect.

No data from the night itself or later is used. A quiet day is not a shortfall: on a holiday few students come, but some
do, and at the usual hours.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from statistics import median

from ewmodels.ingest.events.coverage import SMALLEST_JUDGED, USUAL_DAYS

DAY = timedelta(1)
SMALLEST_ROSTER = 20
"""The fewest enrolments at which a shortfall is judged. With fewer, anything can be chance."""
CHANCE = 1e-6
"""A probability: empty hours count as missing when they are less likely than this to have been empty by luck."""
STRAGGLERS = 0.05
"""The share of its expected activity below which a block counts as empty, apart from events that were logged late."""


def silent_days(last_heard: date, roster: Counter[date], night: date) -> list[date]:
    """Return the unbroken run of teaching days between `last_heard` and the night, latest first."""
    days, day = [], night - DAY
    while day > last_heard and roster[day] >= SMALLEST_ROSTER:
        days.append(day)
        day -= DAY
    return days


def views_missing(views: Mapping[date, int], roster: Counter[date], night: date, settled: Collection[date]) -> int:
    """Estimate the views that the days since the log's end would usually have brought, weekday by weekday."""
    logged = [day for day in views if day < night]
    if not logged:
        return 0
    first, last = min(logged), max(logged)
    if not (silent := [day for day in silent_days(last, roster, night) if day not in settled]):
        return 0
    taught = sorted(day for day, size in roster.items() if size and first <= day <= last and day not in settled)
    rates = {day: views.get(day, 0) / roster[day] for day in taught[-USUAL_DAYS:]}

    def usual_rate(weekday: int) -> float:
        alike = [rate for day, rate in rates.items() if day.weekday() == weekday]
        return median(alike) if alike else min(rates.values(), default=0)

    return round(sum(usual_rate(day.weekday()) * roster[day] for day in silent))


def volume_ratio(views: Mapping[date, int], roster: Counter[date], day: date) -> float:
    """Return the day's views for each enrolment over the usual for its weekday, or 1 if there is too little to say."""
    alike = [other for weeks in range(1, 5) if roster[other := day - 7 * weeks * DAY] and other in views]
    usual = median(views[other] / roster[other] for other in alike) * roster[day] if alike else 0
    return views[day] / usual if day in views and usual >= SMALLEST_JUDGED else 1.0


def share_of_day_missing(active: Mapping[date, Counter[int]], day: date) -> float:
    """Return the share of a usual day's activity that falls in the blocks which are empty on `day`.

    `active` counts the enrolments seen in each four-hour block. Usual is the week before, or that weekday if lower.
    """
    seen = active.get(day, Counter())
    week = sum((active.get(day - n * DAY, Counter()) for n in range(1, 8)), Counter[int]())
    if not seen or week.total() < SMALLEST_ROSTER:
        return 0.0
    pace = max(seen[block] / week[block] for block in week)
    empty = [block for block in week if seen[block] <= STRAGGLERS * pace * week[block]]
    usual = [days for days in (week, active.get(day - 7 * DAY)) if days]
    share = min(sum(days[block] for block in empty) / days.total() for days in usual)
    return share if seen.total() * math.log(max(1 - share, 0.01)) < math.log(CHANCE) else 0.0


def share_of_roster_lost(
    roster: Counter[date], leavers: Counter[date], night: date, published: tuple[date, int] | None
) -> float:
    """Return the share of enrolments that have vanished from the last `published` night's roster, or have left since.

    Leavers count for a week at most: over a whole term, a quarter of a class can really leave.
    """
    since, size = published or (night - DAY, roster[night - DAY])
    days = range(1, min(max((night - since).days, 1), 7) + 1)
    left = sum(leavers[night - n * DAY] for n in days)
    before = max(size, roster[night] + left)
    return (max(size - roster[since], 0) + left) / before if before >= SMALLEST_ROSTER else 0.0
