"""Stops a night whose data is stale or partial, so that it is not published as if students had gone quiet."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic import tables as inputs
from ewmodels.academic.clock import local_day
from ewmodels.academic.records import AcademicRecords
from ewmodels.academic.work import set_work
from ewmodels.errors import CheckFailed
from ewmodels.ingest.events import outages
from ewmodels.ingest.events.stored import views_by_source
from ewmodels.ingest.freshness.shortfalls import (
    DAY,
    days_cut,
    share_of_roster_lost,
    shares_of_roster_gone,
    silent_days,
    views_missing,
    volume_ratio,
)
from ewmodels.ingest.tables import ACTIVITY_WINDOWS
from ewmodels.quality.validate import CheckResult
from ewmodels.runs.run import Run
from ewmodels.runtime.threads import in_parallel
from ewmodels.settings.sources import TablesSettings

RETIRED_DAYS = 14
"""The days of silence after which one of several sources counts as retired, and no longer stops the night."""
LONGEST_BREAK = 180 * DAY


def check_freshness(run: Run, data: AcademicRecords, nights: Sequence[date], sizes: Counter[date]) -> None:
    """Validate one row a night against the `freshness` suite. `sizes` has the rows of each night published so far."""
    rows = shortfalls(run, data, nights, sizes)
    if accepted := [row for row in rows if row["as_of"] in run.settings.nights.accepted]:
        run.check(_frame(run, accepted), "freshness", only_warn=True)
    judged = [row for row in rows if row not in accepted]
    try:
        if judged:
            run.check(_frame(run, judged), "freshness")
    except CheckFailed:
        failed = [r for r in run.checks if r.suite == "freshness" and r.severity == "stop" and not r.success]
        raise CheckFailed(
            f"The data looks stale or partial, so nothing was published. {' '.join(_found(r, judged) for r in failed)} "
            "Have the export delivered again. If the data is right, add the night to `nights.accepted` in "
            f"{run.settings.file}; if a day's logs are lost for good, add that day to `ingest.uncovered_days`."
        ) from None
    if partial_days := [str(row["as_of"] - DAY) for row in rows if row["day_missing"] > outages.MOST_MISSING]:
        run.warn(
            f"The logs lack some of the usual hours on {_first_few(partial_days, 'days')}. Such a day counts as "
            "unknown, not as silence, until its logs are delivered in full."
        )


def _first_few(items: list[str], noun: str) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} later {noun}" if len(items) > 5 else "")


def _found(failed: CheckResult, rows: list[dict[str, Any]]) -> str:
    """Describe a failed check in a sentence that names the nights that broke it.

    A result has only a count, but each measure is a shortfall, so the greatest values are the ones that broke it.
    """
    name = failed.column_name or "as_of"
    worst = sorted(rows, key=lambda row: row[name], reverse=True)[: failed.unexpected_count or 1]
    listed = [f"{row[name]} as of {row['as_of']}" for row in sorted(worst, key=lambda row: row["as_of"])]
    return f"Expected that {failed.description}, but `{name}` is {_first_few(listed, 'nights')}."


def shortfalls(run: Run, data: AcademicRecords, nights: Sequence[date], sizes: Counter[date]) -> list[dict[str, Any]]:
    reads: list[Callable[[], Any]] = [
        *(partial(read, run, data, nights) for read in (_roster, _hours, _hand_in_days)),
        partial(views_by_source, run.warehouse),
        partial(_published, run, data, nights, sizes),
    ]
    roster, hours, hand_in_days, views, published = in_parallel(run.spark, lambda read: read(), reads)
    settled = {*run.settings.ingest.covered_days, *run.settings.ingest.uncovered_days}
    site = sum(views.values(), Counter[date]())
    without_hand_ins = {
        night: silent_days(max((day for day in hand_in_days if day < night), default=night), roster.current, night)
        for night in nights
    }
    owed = _owed(run, data, sorted({day for days in without_hand_ins.values() for day in days}))
    inferred = any(isinstance(s, TablesSettings) and s.rosters == "whole" for s in run.settings.sources.values())

    rows = []
    for night in nights:
        row = {"views_missing": 0, "day_missing": 0.0, "days_cut": 0.0, "hand_ins_missing": 0}
        if roster.current[night] and roster.current[night - DAY]:
            in_use = [
                log
                for source, log in views.items()
                if source in run.settings.sources and any(night - n * DAY in log for n in range(1, RETIRED_DAYS + 1))
            ]
            row = {
                "views_missing": max(views_missing(log, roster.current, night, settled) for log in (site, *in_use)),
                "day_missing": 0.0 if night - DAY in settled else outages.share_of_day_missing(hours, night - DAY),
                "days_cut": round(days_cut(hours, night, settled), 2),
                "hand_ins_missing": sum(owed[day] for day in without_hand_ins[night]),
            }
        vanished, left = shares_of_roster_gone(roster.current, roster.leavers, night, published.get(night))
        row |= {"roster_lost": round(share_of_roster_lost(vanished, left, inferred), 2), "roster_left": round(left, 2)}
        ratio = 1.0 if night - DAY in settled else volume_ratio(site, roster.current, night - DAY)
        rows.append({"as_of": night, **row, "volume_ratio": round(ratio, 2)})
    return rows


@dataclass
class _Roster:
    current: Counter[date]
    leavers: Counter[date]


def _roster(run: Run, data: AcademicRecords, nights: Sequence[date]) -> _Roster:
    changes = "stack(2, first, 1, 0, last + 1, -1, int(last < end_date)) as (day, change, left_early)"
    totals = data.stays.selectExpr(changes).where(F.col("day") <= max(nights)).groupBy("day").sum()
    by_day = {day: (change, left) for day, change, left in totals.collect()}
    roster, day = _Roster(Counter(), Counter()), min(by_day, default=date.max)
    while day <= max(nights):
        change, roster.leavers[day - DAY] = by_day.get(day, (0, 0))
        roster.current[day] = roster.current[day - DAY] + change
        day += DAY
    return roster


def _hours(run: Run, data: AcademicRecords, nights: Sequence[date]) -> outages.Hours:
    """Collect the hours of the week before each night, and of the days that say what is usual for that week."""
    recent = F.col("day").between(min(nights) - (7 + outages.USUAL_DAYS) * DAY, max(nights) - DAY)
    windows = run.warehouse.read(ACTIVITY_WINDOWS).where(recent)
    return outages.hours_by_day(windows.groupBy("course_id", "day").agg(*outages.block_counts()), data.calendar)


def _hand_ins(run: Run, data: AcademicRecords, since: date) -> DataFrame:
    """Return the hand-ins of the terms that were running on or after `since`, or that had ended shortly before."""
    recent = data.calendar.where(F.col("end_date") >= since - LONGEST_BREAK).select("term_id").distinct()
    submissions = run.warehouse.read(inputs.SUBMISSIONS).where("submitted_at is not null")
    submissions = submissions.where(F.col("term_id").isin([term for (term,) in recent.collect()]))
    return submissions.select("assignment_id", local_day("submitted_at", run.settings.zone).alias("day"))


def _hand_in_days(run: Run, data: AcademicRecords, nights: Sequence[date]) -> list[date]:
    return [day for (day,) in _hand_ins(run, data, min(nights)).select("day").distinct().collect()]


def _owed(run: Run, data: AcademicRecords, days: list[date]) -> Counter[date]:
    """Count the hand-ins due on each of `days`, for work that most of its class had not handed in beforehand."""
    if not days:
        return Counter()
    work = (
        set_work(run.warehouse.read(inputs.ASSIGNMENTS), data.calendar, run.settings.zone)
        .where("expected and for_everyone and not voluntary")
        .select("assignment_id", "course_id", local_day("class_due_at", run.settings.zone).alias("due"))
        .where(F.col("due").isin(days))
    )
    classes = work.join(data.stays, "course_id", "inner").where("due between first and last")
    early = work.join(_hand_ins(run, data, min(days)), "assignment_id", "inner").where("day < due")
    counts = (
        classes.selectExpr("assignment_id", "due", "1 as owing", "0 as early")
        .unionByName(early.selectExpr("assignment_id", "due", "0 as owing", "1 as early"))
        .groupBy("assignment_id", "due")
        .agg(F.sum("owing").alias("owing"), F.sum("early").alias("early"))
    )
    owed = counts.where("early < owing / 2").groupBy("due").agg(F.sum(F.col("owing") - F.col("early")))
    return Counter({row[0]: row[1] for row in owed.collect()})


def _published(
    run: Run, data: AcademicRecords, nights: Sequence[date], sizes: Counter[date]
) -> dict[date, tuple[date, int]]:
    """Return, for each night, the latest published night of the same term or course, and its size."""
    if not sizes:
        return {}
    dates = ["start_date", "end_date"]
    spans = data.calendar.select(dates).union(run.warehouse.read(inputs.TERMS).select(dates)).distinct().collect()
    latest = {night: max((day for day in sizes if day <= night), default=date.min) for night in nights}
    return {
        night: (day, sizes[day])
        for night, day in latest.items()
        if any(start <= day and night <= end for start, end in spans)
    }


def _frame(run: Run, rows: list[dict[str, Any]]) -> DataFrame:
    return run.spark.createDataFrame(pa.Table.from_pylist(rows)).coalesce(1)
