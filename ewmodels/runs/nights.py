"""Finds the newest night that has been scored."""

from collections.abc import Iterable
from datetime import date

from pyspark.sql import functions as F

from ewmodels.runs.run import Run
from ewmodels.runs.tables import RUNS


def newest_night(run: Run, published: Iterable[date]) -> date | None:
    """Return the newest night that has been scored, if any has.

    A night between terms has no rows in `course_risk`, so only `runs` remembers it.
    """
    nights = list(published)
    if run.warehouse.count(RUNS):
        scoring = run.warehouse.read(RUNS).where("status in ('succeeded', 'partial') and command in ('run', 'score')")
        nights += filter(None, scoring.agg(F.max("as_of")).collect()[0])
    return max(nights, default=None)
