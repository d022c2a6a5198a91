"""Prepares the tables that draw on both models."""

from bisect import bisect_left
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.features.student_risk import student_risk
from ewmodels.stages.publish.night import Night
from ewmodels.stages.standing_forecasts import StandingForecasts
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp, read_stamp
from ewmodels.warehouse.tables.grades import GRADE_FORECAST
from ewmodels.warehouse.tables.inputs import STUDENTS
from ewmodels.warehouse.tables.risk import COURSE_RISK
from ewmodels.warehouse.tables.serving import GRADE_FORECAST_CURRENT, STUDENT_RISK, STUDENT_RISK_CURRENT


def prepare_students(night: Night) -> list[Rewrite]:
    warehouse, newest = night.run.warehouse, night.newest
    forecasts = StandingForecasts(warehouse)
    coming = forecasts.coming(newest)
    inputs = digest(newest, night.published.get(newest), coming, night.versions(STUDENTS))
    stamp = nights_stamp(night.published) | {"inputs": inputs, "forecasts": night.versions(GRADE_FORECAST)}
    stored = read_stamp(warehouse, STUDENT_RISK)

    def run_of(day: date) -> str | None:
        return night.published.get(day) or max((made.run_id for made in forecasts.coming(day)), default=None)

    # A night between terms rests on a forecast alone, so the stamp of `course_risk` says nothing of it.
    stale = night.stale(STUDENT_RISK, stored if stored.get("forecasts") == stamp["forecasts"] else {})
    if stale and not night.published.keys() >= set(stale):
        derived = warehouse.nights(STUDENT_RISK)
        stale = [day for day in stale if run_of(day) != derived.get(day)]
    stale = sorted({*stale, newest} if stored.get("inputs") != inputs else stale)

    rewrites, rows = [], None
    if stale:
        rows = night.checked(_rows(night, forecasts, {day: run_of(day) for day in stale}), STUDENT_RISK)
        rewrites.append(Rewrite(STUDENT_RISK, rows, stamp, stale))

    def current() -> DataFrame:
        return (rows if rows and newest in stale else night.read(STUDENT_RISK)).where(F.col("as_of") == newest)

    rewrites += night.whole(STUDENT_RISK_CURRENT, inputs, current)
    return rewrites + night.whole(GRADE_FORECAST_CURRENT, digest(coming), lambda: forecasts.rows(coming))


def _rows(night: Night, forecasts: StandingForecasts, runs: dict[date, str | None]) -> DataFrame:
    order = sorted({*night.published, *runs})
    before = sorted({order[place - 1] for day in runs if (place := bisect_left(order, day))} - runs.keys())
    days = [*before, *runs]
    nights = {
        "as_of": days,
        "position": [bisect_left(order, day) for day in days],
        "run_id": pa.array([runs.get(day) for day in days], pa.string()),
        "past": [day < night.newest for day in days],
    }
    return student_risk(
        night.on(COURSE_RISK, list(runs)),
        forecasts.serving(list(runs)),
        night.read(STUDENTS),
        night.run.spark.createDataFrame(pa.table(nights)),
        night.on(STUDENT_RISK, before),
    )
