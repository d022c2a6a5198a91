"""Measures how far a night's data falls short of what the site's own past leads one to expect.

No data from the night itself or later is used. A quiet day is not a shortfall: on a holiday few students come, but some
do, and at the usual hours.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from statistics import median

from ewmodels.ingest.events.coverage import SMALLEST_JUDGED, USUAL_DAYS
from ewmodels.ingest.events.outages import MOST_MISSING, Hours, share_of_day_missing

DAY = timedelta(1)
SMALLEST_ROSTER = 20
"""The fewest enrolments at which a shortfall is judged. With fewer, anything can be chance."""
MASS_WITHDRAWAL = 0.5
"""The share of a roster whose recorded withdrawal within a week is more likely a fault than a withdrawal deadline."""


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
    # A small session has habits of its own, so the large term before it stands in only until it has some.
    taught = [day for day in taught if 0.5 <= roster[day] / roster[silent[0]] <= 2] or taught
    rates = {day: views.get(day, 0) / roster[day] for day in taught[-USUAL_DAYS:]}

    def usual_rate(weekday: int) -> float:
        alike = [rate for day, rate in rates.items() if day.weekday() == weekday]
        return median(alike) if alike else min(rates.values(), default=0)

    expected = [usual_rate(day.weekday()) for day in silent]
    # Deep in a break, one day can be empty by chance. Three days reach back across a weekend.
    expected[-1] = min(expected[-1], max((rates[day] for day in taught[-3:]), default=0))
    return round(sum(rate * roster[day] for rate, day in zip(expected, silent, strict=True)))


def volume_ratio(views: Mapping[date, int], roster: Counter[date], day: date) -> float:
    """Return the day's views for each enrolment over the usual for its weekday, or 1 if there is too little to say."""
    alike = [other for weeks in range(1, 5) if roster[other := day - 7 * weeks * DAY] and other in views]
    usual = median(views[other] / roster[other] for other in alike) * roster[day] if alike else 0
    return views[day] / usual if day in views and usual >= SMALLEST_JUDGED else 1.0


def days_cut(hours: Hours, night: date, settled: Collection[date]) -> float:
    """Add up the missing shares of the unbroken run of partial days that ends yesterday, over a week at most."""
    total = 0.0
    for day in (night - n * DAY for n in range(1, 8)):
        if day in settled or (share := share_of_day_missing(hours, day)) <= MOST_MISSING:
            break
        total += share
    return total


def shares_of_roster_gone(
    roster: Counter[date], leavers: Counter[date], night: date, published: tuple[date, int] | None
) -> tuple[float, float]:
    """Return the shares of enrolments that have vanished from the last `published` night's roster, and have left since.

    Leavers count for a week at most: over a whole term, a quarter of a class can really leave.
    """
    since, size = published or (night - DAY, roster[night - DAY])
    days = range(1, min(max((night - since).days, 1), 7) + 1)
    left = sum(leavers[night - n * DAY] for n in days)
    before = max(size, roster[night] + left)
    return (max(size - roster[since], 0) / before, left / before) if before >= SMALLEST_ROSTER else (0.0, 0.0)


def share_of_roster_lost(vanished: float, left: float, leaving_is_inferred: bool) -> float:
    """Return the share of the roster whose absence suggests a cut export.

    A withdrawal with a recorded date is believed, since many fall on one deadline. One that is only inferred from a
    later roster is what a cut roster looks like.
    """
    return vanished + (left if leaving_is_inferred or left >= MASS_WITHDRAWAL else 0)
