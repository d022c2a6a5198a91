"""Finds the days whose logs lack some of their usual hours. No day's verdict depends on a later day."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from typing import cast

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import BLOCKS_A_DAY
from ewmodels.runtime.frames import to_pandas

USUAL_DAYS = 14
"""How many earlier days give the usual hours."""
MOST_MISSING = 0.15
"""The share of a day's usual activity that may be missing before the day is unknown."""
FEWEST_WINDOWS = 20
"""The fewest windows from which usual hours can be told."""
CHANCE = 1e-6
"""A probability: empty hours count as missing when they are less likely than this to have been empty by luck."""
STRAGGLERS = 0.1
"""The share of its expected activity below which a block counts as empty, apart from events that were logged late."""
CROWDED = 1.5
"""How many times its usual activity a block can hold before the excess counts as moved from other hours."""
BLOCKS = [f"block_{block}" for block in range(BLOCKS_A_DAY)]

type Hours = Mapping[date, np.ndarray]
"""For each day, rows of: courses' days since their start, their days left, and their windows in each block."""


def block_counts() -> list[Column]:
    """Return the aggregates that count the windows with a view in each block."""
    viewed = F.col("page_views") > 0
    return [F.count_if(viewed & (F.col("block") == block)).alias(name) for block, name in enumerate(BLOCKS)]


def hours_by_day(counts: DataFrame, calendar: DataFrame) -> Hours:
    """Collect the hours of running courses. `counts` has `course_id`, `day` and the `block_counts`."""
    rows = to_pandas(
        counts.join(F.broadcast(calendar.select("course_id", "start_date", "end_date")), "course_id", "inner")
        .where("day between start_date and end_date")
        .groupBy("day", F.datediff("day", "start_date").alias("age"), F.datediff("end_date", "day").alias("left"))
        .agg(*(F.sum(name).alias(name) for name in BLOCKS))
    )
    return {cast(date, day): part[["age", "left", *BLOCKS]].to_numpy() for day, part in rows.groupby("day")}


def share_of_day_missing(hours: Hours, day: date) -> float:
    """Return the share of a usual day's activity that falls in the blocks which are empty on `day`.

    Usual is the fortnight before in the courses that are still running, or that weekday if lower. Nothing is missing
    when the activity has moved to other hours.
    """

    def blocks(back: int, youngest: int = 0, oldest: float = math.inf) -> np.ndarray:
        rows = hours.get(day - timedelta(back), np.zeros((0, 2 + BLOCKS_A_DAY)))
        age, left = rows[:, 0] + back, rows[:, 1] - back
        return rows[(left >= 0) & (age >= youngest) & (age <= oldest), 2:].sum(0)

    seen = blocks(0, youngest=1)
    earlier = np.array([blocks(back) for back in range(1, USUAL_DAYS + 1)])
    fortnight, weekdays = earlier.sum(0), earlier[6::7]
    if not seen.any() or fortnight.sum() < FEWEST_WINDOWS:
        return 0.0
    shape = fortnight / fortnight.sum()
    empty = seen <= STRAGGLERS * seen.sum() * shape
    share = min(usual[empty].sum() / usual.sum() for usual in (fortnight, weekdays.sum(0)) if usual.any())
    if seen.sum() * math.log(max(1 - share, 0.01)) >= math.log(CHANCE):
        return 0.0
    # A course in its first week has no such weekday yet, so its latest day stands in.
    total = weekdays.sum(1).max() + blocks(1, oldest=6).sum()
    moved = (seen - CROWDED * total * shape).clip(0).sum()
    return 0.0 if total and moved >= share * total / 3 else round(float(share), 2)
