"""Deletes the raw events and published nights that are older than the site keeps."""

from datetime import date, timedelta

from pyspark.sql import Column
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS, TERMS
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.ingest.events.stored import PURGED_NOTE, purged_before
from ewmodels.ingest.tables import HELD_EVENTS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.nights import newest_night
from ewmodels.runs.run import Run
from ewmodels.warehouse.declaration import Table, all_tables


def apply_retention(run: Run, dry_run: bool) -> int:
    """Delete the rows that are past retention, and return how many there were.

    Days count back from the newest night, so a stalled site keeps its last nights.
    """
    warehouse, keep = run.warehouse, run.settings.retention
    if not (keep.event_days or keep.history_days):
        return 0
    deleted = 0
    newest = newest_night(run, warehouse.nights(COURSE_RISK)) or run.settings.today()
    if keep.event_days and warehouse.exists(EVENTS):
        cut = _back(newest, keep.event_days)
        if not dry_run and cut > (purged_before(warehouse) or date.min):
            warehouse.set_note(EVENTS, PURGED_NOTE, str(cut))
        deleted += sum(_delete(run, table, F.col("day") < cut, cut, dry_run) for table in (EVENTS, HELD_EVENTS))
    if keep.history_days:
        cut = _back(newest, keep.history_days - 1)
        for table in all_tables().values():
            if (table.partition_by or "").startswith("as_of") and warehouse.count(table):
                old = F.col("as_of") < cut
                old = _unless_standing(run, old, cut) if table is GRADE_FORECAST else old
                deleted += _delete(run, table, old, cut, dry_run)
    return deleted


def _back(day: date, days: int) -> date:
    return day - timedelta(min(days, (day - date(1900, 1, 1)).days))


def _unless_standing(run: Run, old: Column, cut: date) -> Column:
    """Narrow the condition `old` to spare the forecasts that still stand.

    A forecast is made once for many nights, and serves until its term has ended.
    """
    open_terms = run.warehouse.read(TERMS).where(F.col("end_date") >= cut)
    made = run.warehouse.read(GRADE_FORECAST).where(F.col("as_of") <= cut).join(open_terms, "term_id", "left_semi")
    for term_id, as_of in made.groupBy("term_id").agg(F.max("as_of")).collect():
        old &= (F.col("term_id") != term_id) | (F.col("as_of") != as_of)
    return old


def _delete(run: Run, table: Table, old: Column, cut: date, dry_run: bool) -> int:
    if rows := run.warehouse.read(table).where(old).count():
        if not dry_run:
            run.warehouse.overwrite(table, run.warehouse.rows(table, []), old)
        run.report(f"{'Would delete' if dry_run else 'Deleted'} {rows:,} rows of {table.name} from before {cut}.")
    return rows
