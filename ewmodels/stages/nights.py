"""Which nights a command means, and which is the newest so far."""

from collections.abc import Iterable
from datetime import date, timedelta

from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.settings.site import Settings
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables.operations import RUNS

MOST_NIGHTS = 1000


def nights_between(settings: Settings, as_of: date | None, until: date | None) -> list[date]:
    first = as_of or settings.today()
    last = until or first
    if last < first:
        raise UserError(f"--until {last} is before the first night, {first}. Give the first with --as-of.")
    if (last - first).days >= MOST_NIGHTS:
        raise UserError(f"A backfill covers at most {MOST_NIGHTS:,} nights. Run it in parts, oldest first.")
    return [first + timedelta(n) for n in range((last - first).days + 1)]


def newest_night(run: Run, published: Iterable[date]) -> date | None:
    """A night between terms has no rows in `course_risk`, so only `runs` remembers it."""
    nights = list(published)
    if run.warehouse.count(RUNS):
        scoring = run.warehouse.read(RUNS).where("status = 'succeeded' and command in ('run', 'score')")
        nights += filter(None, scoring.agg(F.max("as_of")).collect()[0])
    return max(nights, default=None)
