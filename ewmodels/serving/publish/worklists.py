"""Prepares the advisers' lists, for the nights that were scored and for the newest when its contacts change."""

from dataclasses import replace
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, OUTREACH, STUDENTS, TERMS
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.persistence.tables import LEAVING_RISK
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runtime.frames import materialize, stack
from ewmodels.serving.advising_tables import WORKLIST, WORKLIST_COUNTS, WORKLIST_CURRENT, WORKLIST_DRAWS
from ewmodels.serving.publish.dimensions import dim_course
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.worklist.contacts import read_contacts
from ewmodels.serving.worklist.lists import Lists, Record, caseloads, fill_lists
from ewmodels.serving.worklist.priority import BASELINE_DAYS, last_contacts, ranked_students
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp


def prepare_worklists(publication: Publication) -> list[Rewrite]:
    run, warehouse, newest = publication.run, publication.run.warehouse, publication.newest
    rules = (run.settings.worklist.model_dump(exclude={"folder", "format"}), run.settings.risk.seed, run.settings.zone)
    versions = publication.versions(STUDENTS, OUTREACH, TERMS, COURSES, LEAVING_RISK)
    inputs = digest(newest, publication.published.get(newest), versions, rules)
    stamp, stored = nights_stamp(publication.published) | {"inputs": inputs}, warehouse.stamp(WORKLIST_COUNTS)
    stale = publication.stale_nights(WORKLIST_COUNTS, stored)
    if not (stale := sorted({*stale, newest} if stored.get("inputs") != inputs else stale)):
        return []
    scored = [night for night in stale if night in publication.published]
    lists = make_lists(publication, scored, read_contacts(run)) if scored else Lists()

    def rewrite(table: Table, rows: list[Record], nights: list[date] | None) -> Rewrite:
        return Rewrite(table, warehouse.rows(table, rows).coalesce(1), stamp, nights)

    first = [rewrite(WORKLIST, lists.rows, stale)]
    if newest in stale:
        first.append(rewrite(WORKLIST_CURRENT, [row for row in lists.rows if row["as_of"] == newest], None))
    if redrawn := _nights_to_record(publication, lists, stale):
        first.append(rewrite(WORKLIST_DRAWS, [row for row in lists.draws if row["as_of"] in redrawn], redrawn))
    # Only the counts have rows on every scored night, so they commit last, and their stamp speaks for all four.
    return [replace(rewrite(WORKLIST_COUNTS, lists.counts, stale), after=first)]


def make_lists(publication: Publication, nights: list[date], contacts: DataFrame) -> Lists:
    run, read, settings = publication.run, publication.read, publication.run.settings.worklist
    week = F.date_sub(F.next_day("as_of", settings.week_starts), 7)
    before = {night - timedelta(n) for night in nights for n in range((night - settings.week_of(night)).days + 1)}
    earlier = publication.read_nights(WORKLIST, sorted(before - {*nights})).withColumn("week", week)
    earlier = under_current_ids(earlier, run.warehouse)

    past = {"backfilled": F.col("backfilled") | (F.col("as_of") < publication.newest), "week": week}
    scores = under_current_ids(publication.read_nights(COURSE_RISK, nights), run.warehouse).withColumns(past)
    leaving = publication.read_nights(LEAVING_RISK, nights).select(
        "as_of", "student_id", "leave_probability", "leave_at_risk"
    )
    scores = scores.join(leaving, ["as_of", "student_id"], "left")
    deadlines = read(TERMS).select("term_id", "withdrawal_deadline")
    courses = dim_course(read(COURSES), read(TERMS)).join(F.broadcast(deadlines), "term_id", "left").drop("term_id")
    latest, history = _with_baselines(publication, contacts, nights, scores)
    ranked = ranked_students(scores, courses, latest, history)
    found = caseloads(ranked, read(STUDENTS), earlier, settings.size).toArrow().to_pylist()
    stored = earlier.toArrow().to_pylist() if before - {*nights} and run.warehouse.count(WORKLIST) else []
    return fill_lists(found, stored, settings, run.settings.risk.seed)


def _with_baselines(
    publication: Publication, contacts: DataFrame, nights: list[date], scores: DataFrame
) -> tuple[DataFrame, DataFrame]:
    """Return the `last_contacts` of the flagged students, and the scores that those contacts are compared with."""
    run, history = publication.run, publication.read(COURSE_RISK)
    # No course runs for this long, so an older contact covers none.
    recent = [night for night in publication.published if (min(nights) - night).days <= 366 + BASELINE_DAYS]
    latest = last_contacts(contacts, nights, recent)
    if not run.warehouse.count(OUTREACH):
        return latest.limit(0), history.limit(0)
    _warn_of_strangers(publication, contacts)
    began = scores.where("at_risk").groupBy("as_of", "student_id").agg(F.max("day_of_course").alias("days"))
    latest = materialize(latest.join(began, ["as_of", "student_id"]))
    needed = latest.where("datediff(as_of, reached_on) <= days").select("baseline", "student_id")
    baselines = [night for (night,) in needed.select("baseline").distinct().collect() if night]
    history = under_current_ids(history.where(F.col("as_of").isin(baselines)), run.warehouse)
    needed = F.broadcast(needed.withColumnRenamed("baseline", "as_of"))
    return latest, history.join(needed, ["as_of", "student_id"], "left_semi")


def _warn_of_strangers(publication: Publication, contacts: DataFrame) -> None:
    recent = contacts.where(F.col("contacted_on") >= publication.newest - timedelta(BASELINE_DAYS))
    known = stack([publication.read(table).select("student_id") for table in (STUDENTS, ENROLLMENTS, GRADES)])
    if strangers := recent.join(known, "student_id", "left_anti").count():
        publication.run.record_fault(
            OUTREACH.name,
            "each recent contact is with a known student",
            f"{strangers:,} recent row(s) of `outreach` name no known student, so they take nobody off a list. Check "
            "their `student_id`, from which a spreadsheet may have dropped leading zeros.",
        )


def _nights_to_record(publication: Publication, lists: Lists, stale: list[date]) -> list[date]:
    """Return the nights whose draws are written. A past draw that advisers worked from stays as it was."""
    recorded = publication.run.warehouse.nights(WORKLIST_DRAWS).keys() & stale
    nights = recorded | {row["as_of"] for row in lists.draws}
    if past := [night for night in recorded if night < publication.newest]:
        seen = publication.read_nights(WORKLIST_DRAWS, past).where("not backfilled").select("as_of").distinct()
        nights -= {night for (night,) in seen.collect()}
    return sorted(nights)
