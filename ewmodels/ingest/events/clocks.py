"""Builds each course's clock, which runs only on the days that say something about its students."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.events import outages
from ewmodels.ingest.events.breaks import days_away
from ewmodels.ingest.events.coverage import covered_days
from ewmodels.runtime.frames import materialize, to_pandas
from ewmodels.settings.sources import IngestSettings

LEAD_DAYS = 30
"""How long before a course's start its clicks count."""
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Logs:
    """What the clocks are built from, the future included. No day's verdict depends on a later day."""

    windows: DataFrame
    site_views: Mapping[date, int]
    settings: IngestSettings


def course_clocks(logs: Logs, calendar: DataFrame, stays: DataFrame, since: date, until: date) -> DataFrame:
    """Return the `course`, `clock` and `unbroken` of every course that starts from `since` to `until`.

    Item n of a clock counts the covered days among the first n from `LEAD_DAYS` before the start. It can be read up
    to `until` or the course's end. `stays` has the `first` and `last` day of each enrolment. Sessions are read whole,
    so that a clock does not depend on which other courses are asked for. Item n of `unbroken` counts the days for
    which the clock had then run without a stop.
    """
    monday = since - timedelta(since.weekday())
    needed = F.col("day").between(monday - timedelta(outages.USUAL_DAYS), until - timedelta(1))
    active = F.count_if(F.col("day_views") > 0).alias("active")
    counts = materialize(logs.windows.where(needed).groupBy("course_id", "day").agg(active, *outages.block_counts()))
    hours = outages.hours_by_day(counts, calendar)
    cut = {day for day in hours if day >= monday and outages.share_of_day_missing(hours, day) > outages.MOST_MISSING}
    vouched = set(logs.settings.covered_days).difference(logs.settings.uncovered_days)
    site = _SiteDays(
        usual=_numbers(covered_days(logs.site_views, until, logs.settings)),
        lost=_numbers(cut.union(logs.settings.uncovered_days) - vouched),
        vouched=_numbers(vouched),
    )

    courses = calendar.where(F.col("start_date").between(monday, until))
    sessions = _session_rows(courses, counts, stays, until).groupby("session")
    clocks = {course: clock for _, rows in sessions for course, clock in _session_clocks(rows, site).items()}
    columns = {"course": pa.array(list(clocks), pa.int64()), "clock": pa.array(clocks.values(), pa.list_(pa.int32()))}
    columns["unbroken"] = pa.array(list(map(_unbroken, clocks.values())), pa.list_(pa.int32()))
    return calendar.sparkSession.createDataFrame(pa.table(columns))


def _unbroken(clock: np.ndarray) -> np.ndarray:
    days = np.arange(len(clock))
    # Before the course starts, a clock that has not begun has not stopped.
    stopped = (np.diff(clock, prepend=0) == 0) & ((clock > 0) | (days > LEAD_DAYS))
    return (days - np.maximum.accumulate(np.where(stopped, days, 0))).astype(np.int32)


@dataclass(frozen=True)
class _SiteDays:
    """The verdicts that hold for every course, as days since 1970."""

    usual: list[int]
    lost: list[int]
    vouched: list[int]


def _numbers(days: set[date]) -> list[int]:
    return [(day - _EPOCH).days for day in days]


def _session_rows(courses: DataFrame, counts: DataFrame, stays: DataFrame, until: date) -> pd.DataFrame:
    """Collect the `active` students and the `change` in enrolment by course and day. Every course has a row."""
    changes = stays.selectExpr("course_id", "stack(2, first, 1, last + 1, -1) as (day, change)", "0 as active")
    end = F.least("end_date", F.lit(until))
    return to_pandas(
        counts.selectExpr("course_id", "day", "0 as change", "active")
        .unionByName(changes)
        .unionByName(courses.selectExpr("course_id", "start_date as day", "0 as change", "0 as active"))
        .join(F.broadcast(courses), "course_id", "inner")
        .where(F.col("day").between(F.col("start_date"), end))
        .groupBy(
            "course",
            F.unix_date(F.trunc("start_date", "week")).alias("session"),
            F.unix_date("start_date").alias("start"),
            F.unix_date(end).alias("end"),
            F.unix_date("day").alias("day"),
        )
        .agg(*(F.sum(name).cast("int").alias(name) for name in ("active", "change")))
    )


def _session_clocks(rows: pd.DataFrame, site: _SiteDays) -> dict[int, np.ndarray]:
    """Return the clock of each course of one session."""
    courses, first_row, course = np.unique(rows["course"].to_numpy(), return_index=True, return_inverse=True)
    starts, ends = (rows[name].to_numpy()[first_row] for name in ("start", "end"))
    days = np.arange(starts.min() - LEAD_DAYS, ends.max() + 1)
    active, change = (np.zeros((len(courses), len(days)), np.int32) for _ in range(2))
    cells = course, rows["day"].to_numpy() - days[0]
    active[cells], change[cells] = rows["active"], rows["change"]
    enrolled = change.cumsum(1) * (days <= ends[:, None])

    usual, lost, vouched = (np.isin(days, listed) for listed in (site.usual, site.lost, site.vouched))
    # With nobody enrolled, as before a course starts, only the site's volume can tell.
    covered = vouched | (~lost & np.where(enrolled > 0, ~days_away(active, enrolled, ~usual, lost), usual))
    firsts, lasts = starts - LEAD_DAYS - days[0], ends - days[0]
    return {
        int(key): np.r_[0, covered[n, firsts[n] : lasts[n]].cumsum()].astype(np.int32) for n, key in enumerate(courses)
    }
