"""Prepares the tables that draw on both models."""

from bisect import bisect_left
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import STUDENTS
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.publish.student_risk import student_risk
from ewmodels.serving.standing_forecasts import StandingForecasts
from ewmodels.serving.tables import GRADE_FORECAST_CURRENT, STUDENT_RISK, STUDENT_RISK_CURRENT
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp


def prepare_students(publication: Publication) -> list[Rewrite]:
    warehouse, newest = publication.run.warehouse, publication.newest
    forecasts = StandingForecasts(warehouse)
    coming = forecasts.coming(newest)
    inputs = digest(newest, publication.published.get(newest), coming, publication.versions(STUDENTS))
    stamp = nights_stamp(publication.published) | {"inputs": inputs, "forecasts": publication.versions(GRADE_FORECAST)}
    stored = warehouse.stamp(STUDENT_RISK)

    def run_of(day: date) -> str | None:
        return publication.published.get(day) or max(
            (version.run_id for version in forecasts.coming(day)), default=None
        )

    # A night between terms rests on a forecast alone, so the stamp of `course_risk` says nothing of it.
    stale = publication.stale_nights(STUDENT_RISK, stored if stored.get("forecasts") == stamp["forecasts"] else {})
    if stale and not publication.published.keys() >= set(stale):
        derived = warehouse.nights(STUDENT_RISK)
        stale = [day for day in stale if run_of(day) != derived.get(day)]
        stale = sorted(set(stale) - _still_served(publication, forecasts, stale, derived))
    stale = sorted({*stale, newest} if stored.get("inputs") != inputs else stale)

    rewrites, rows = [], None
    if stale:
        rows = publication.checked(_rows(publication, forecasts, {day: run_of(day) for day in stale}), STUDENT_RISK)
        rewrites.append(Rewrite(STUDENT_RISK, rows, stamp, stale))

    def current() -> DataFrame:
        return (rows if rows and newest in stale else publication.read(STUDENT_RISK)).where(F.col("as_of") == newest)

    rewrites += publication.replace_if_changed(STUDENT_RISK_CURRENT, inputs, current)
    return rewrites + publication.replace_if_changed(
        GRADE_FORECAST_CURRENT, digest(coming), lambda: forecasts.rows(coming)
    )


def _still_served(
    publication: Publication, forecasts: StandingForecasts, nights: list[date], derived: dict[date, str]
) -> set[date]:
    """Return the past nights between terms whose forecast still stands, though another term would now be chosen."""
    past = [day for day in nights if day in derived and day not in publication.published and day < publication.newest]
    if not past:
        return set()
    served = publication.read_nights(STUDENT_RISK, past).select("as_of", "forecast_term_id").distinct().collect()
    runs: dict[date, str] = {}
    for day, term_id in served:
        if made := forecasts.standing(day).get(term_id):
            runs[day] = max(made.run_id, runs.get(day, ""))
    return {day for day, run_id in runs.items() if run_id == derived[day]}


def _rows(publication: Publication, forecasts: StandingForecasts, runs: dict[date, str | None]) -> DataFrame:
    order = sorted({*publication.published, *runs})
    before = sorted({order[place - 1] for day in runs if (place := bisect_left(order, day))} - runs.keys())
    days = [*before, *runs]
    nights = {
        "as_of": days,
        "position": [bisect_left(order, day) for day in days],
        "run_id": pa.array([runs.get(day) for day in days], pa.string()),
        "past": [day < publication.newest for day in days],
    }
    return student_risk(
        publication.read_nights(COURSE_RISK, list(runs)),
        forecasts.serving(list(runs)),
        publication.read(STUDENTS),
        publication.run.spark.createDataFrame(pa.table(nights)),
        under_current_ids(publication.read_nights(STUDENT_RISK, before), publication.run.warehouse),
    )
