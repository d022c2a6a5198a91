"""Prepares `student_outlook` and `course_outlook`, for the nights that were scored and for the newest."""

from collections.abc import Mapping
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.results import Result
from ewmodels.academic.standing import registered_by
from ewmodels.academic.tables import COURSES, GRADES, STUDENTS, TERMS
from ewmodels.academic.terms import current_passages, read_terms, registrations_by_term
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.persistence.tables import LEAVING_RISK
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.serving.outlook_tables import COURSE_OUTLOOK, STUDENT_OUTLOOK, STUDENT_OUTLOOK_CURRENT
from ewmodels.serving.publish.expectations import course_outlook, term_expectations
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.standing_forecasts import StandingForecasts
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp

_KEY = ["as_of", "student_id"]
_TERMS = pa.schema({"as_of": pa.date32(), "term_id": pa.string(), "next_term_id": pa.string(), "is_next": pa.bool_()})


def prepare_course_outlook(publication: Publication) -> list[Rewrite]:
    stamp, runs = _stale(publication, COURSE_OUTLOOK, publication.published, GRADE_FORECAST, COURSES)
    if not runs:
        return []
    codes = F.broadcast(publication.read(COURSES).select("course_id", "course_code"))
    running = publication.read_nights(COURSE_RISK, list(runs)).where("calibrated and risk is not null")
    coming = StandingForecasts(publication.run.warehouse).serving(list(runs))
    rows = course_outlook(running.join(codes, "course_id"), coming)
    return [Rewrite(COURSE_OUTLOOK, _with_runs(rows, runs), stamp, list(runs))]


def prepare_student_outlook(publication: Publication) -> list[Rewrite]:
    warehouse, newest = publication.run.warehouse, publication.newest
    if not (warehouse.count(GRADES) or warehouse.count(STUDENT_OUTLOOK)):
        return []
    scored = warehouse.nights(LEAVING_RISK)
    stamp, runs = _stale(publication, STUDENT_OUTLOOK, scored, GRADE_FORECAST, GRADES, STUDENTS, TERMS)
    if not runs:
        return []
    rows = publication.checked(_with_runs(_student_rows(publication, list(runs)), runs), STUDENT_OUTLOOK)
    current = [Rewrite(STUDENT_OUTLOOK_CURRENT, rows.where(F.col("as_of") == newest), stamp)] * (newest in runs)
    return [Rewrite(STUDENT_OUTLOOK, rows, stamp, list(runs), after=current)]


def _stale(
    publication: Publication, table: Table, scored: Mapping[date, str], *inputs: Table
) -> tuple[dict[str, str], dict[date, str]]:
    """Return a table's next stamp, and each night that it must write with that night's run."""
    warehouse, newest = publication.run.warehouse, publication.newest
    stamp = nights_stamp(scored) | {"inputs": digest(newest, scored.get(newest), publication.versions(*inputs))}
    stored = warehouse.stamp(table)
    # A night between terms has no scores, and its rows stay.
    nights = {night for night in publication.stale_nights(table, stored, scored) if night in scored}
    nights |= {newest} if stored.get("inputs") != stamp["inputs"] else set()
    return stamp, {night: scored.get(night, publication.run.id) for night in sorted(nights)}


def _with_runs(rows: DataFrame, runs: Mapping[date, str]) -> DataFrame:
    by_night = F.create_map(*(F.lit(part) for pair in runs.items() for part in pair))
    return rows.withColumn("run_id", by_night[F.col("as_of")])


def _student_rows(publication: Publication, nights: list[date]) -> DataFrame:
    run, read = publication.run, publication.read
    terms, sizes, wanted = read_terms(read(TERMS)), registrations_by_term(read(GRADES)), []
    for night in nights:
        for one in current_passages(terms, sizes, night):
            shared = {"as_of": night, "next_term_id": one.following and one.following.id}
            wanted += [
                shared | {"term_id": term, "is_next": term in one.returns} for term in (one.term.id, *one.returns)
            ]
    of_these = read(GRADES).where(F.col("term_id").isin([row["term_id"] for row in wanted]))
    versions = grade_versions(of_these, read(TERMS), run.settings.grades, run.settings.zone)
    nightly = F.broadcast(run.spark.createDataFrame(pa.Table.from_pylist(wanted, _TERMS)))
    # A withdrawal leaves a student in their own term, and takes them out of the next.
    least_gone = F.when(F.col("is_next"), int(Result.WITHDRAWN)).otherwise(int(Result.AUDIT))
    gone = F.coalesce((F.col("known_on") < F.col("as_of")) & (F.col("result") >= least_gone), F.lit(False))
    courses = (
        versions.join(nightly, "term_id")
        .where(registered_by(F.col("as_of")))
        .groupBy(*_KEY, "term_id", "course_code", "is_next", "next_term_id")
        .agg(F.bool_or(gone).alias("gone"), F.max("credits").alias("credits"))
        .where("not gone")
    )
    # While only a summer session has registrations, its forecast serves, but it says nothing of the next regular term.
    unknown = F.col("as_of").isin(list({*nights} - {row["as_of"] for row in wanted if row["is_next"]}))
    forecasts = StandingForecasts(run.warehouse).serving(nights).join(nightly, ["as_of", "term_id"], "left")
    forecasts = forecasts.where(F.col("is_next") | unknown)
    credits = courses.where("is_next").groupBy(*_KEY, "term_id", "course_code").agg(F.max("credits").alias("credits"))
    expected = term_expectations(forecasts.join(credits, [*_KEY, "term_id", "course_code"], "left"))
    listed = courses.groupBy(*_KEY).agg(
        F.bool_or("is_next").alias("registered"), F.max("next_term_id").alias("next_term_id")
    )
    has_opened = F.expr("bool_or(registered) over (partition by as_of, next_term_id)")
    return (
        listed.withColumn("registered_next_term", F.when(has_opened, F.col("registered")))
        .join(expected, _KEY, "full")
        .join(publication.read_nights(LEAVING_RISK, nights).drop("run_id"), _KEY, "full")
        .join(read(STUDENTS).select("student_id", "graduated_on"), "student_id", "left")
        .where("registered or expected_gpa is not null or not coalesce(graduated_on < as_of, false)")
        .withColumn("registered_next_term", F.expr("if(expected_gpa is not null, true, registered_next_term)"))
    )
