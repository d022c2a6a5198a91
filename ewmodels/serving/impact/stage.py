"""Works out a finished term's account, stores it in `term_impact` and writes its report."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import STUDENTS
from ewmodels.errors import UserError
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.progress import step
from ewmodels.results import ImpactResult
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize, to_pandas
from ewmodels.serving.advising_tables import TERM_IMPACT, WORKLIST, WORKLIST_COUNTS, WORKLIST_DRAWS
from ewmodels.serving.impact import wording
from ewmodels.serving.impact.effects import estimate_effects
from ewmodels.serving.impact.histories import draw_histories, enrollment_histories, student_histories
from ewmodels.serving.impact.measures import Account, account_of
from ewmodels.serving.publish.stage import derive_tables, update_copy
from ewmodels.serving.reports.page import write_page
from ewmodels.serving.tables import DIM_COURSE, ENROLLMENT_OUTCOMES
from ewmodels.serving.worklist.contacts import read_contacts
from ewmodels.text import counted

LEAST_GRADED = 0.5
"""The share of a term's attempts, withdrawals aside, that must have a result."""
MOST_RESULTS = 12


def impact(run: Run, term_id: str, file: Path) -> ImpactResult:
    # Final grades may have been ingested since the last night.
    derive_tables(run)
    warehouse, this_term = run.warehouse, F.col("term_id") == term_id
    with step("following each student from flag to outcome"):
        outcomes = warehouse.read(ENROLLMENT_OUTCOMES).where(this_term & F.isnull("no_attempt"))
        unfinished, first_night = _refuse_unless_finished(run, outcomes, term_id)
        lists, draws = (under_current_ids(warehouse.read(table), warehouse) for table in (WORKLIST, WORKLIST_DRAWS))
        contacts, this_terms = read_contacts(run), outcomes.select("course_id").distinct()
        lists, draws = (rows.join(F.broadcast(this_terms), "course_id", "left_semi") for rows in (lists, draws))
        # A list that nobody saw can have changed nothing. A backfill's last night aside, a trial has no other.
        nights = {row[0]: row[1] for row in lists.groupBy("backfilled").agg(F.count_distinct("as_of")).collect()}
        if nights.get(False, 0) > 1:
            lists, draws = lists.where("not backfilled"), draws.where("not backfilled")
        enrollments = materialize(enrollment_histories(outcomes, warehouse.read(DIM_COURSE), lists, contacts))
        effects = estimate_effects(to_pandas(draw_histories(draws, enrollments)))
        students = to_pandas(student_histories(enrollments, warehouse.read(STUDENTS)))
        account = account_of(students, effects, run.settings.privacy.min_cell)
        cautions = list(_cautions(run, account, unfinished, first_night, nights))
        results = _results(contacts, enrollments, run.settings.privacy.min_cell)

    rows = warehouse.rows(TERM_IMPACT, (row | {"term_id": term_id, "run_id": run.id} for row in account.rows()))
    warehouse.overwrite(TERM_IMPACT, rows.coalesce(1), this_term)
    page = {"term_id": term_id, "account": account, "cautions": cautions, "results": results, "wording": wording}
    write_page("impact.html", page | {"simulated": run.settings.simulated, "today": run.settings.today()}, file)
    update_copy(run)
    run.report(f"Stored the account of {term_id} in `term_impact`, and wrote its report to {file}")
    text = "These students are simulated.\n\n" * run.settings.simulated + wording.account_text(
        term_id, account, cautions
    )
    return ImpactResult(**run.result_fields(), report=file, measures=to_pandas(rows), text=text)


def _refuse_unless_finished(run: Run, outcomes: DataFrame, term_id: str) -> tuple[int, date]:
    """Return the number of attempts that have no result yet, and the term's first scored night."""
    totals = ("count_if(outcome in ('pass', 'fail'))", "count_if(outcome is null)", "min(first_scored_on)")
    ((graded, unfinished, first_night),) = outcomes.agg(*map(F.expr, totals)).collect()
    if not first_night:
        scored = run.warehouse.read(ENROLLMENT_OUTCOMES).where("first_scored_on is not null")
        terms = sorted(term for (term,) in scored.select("term_id").distinct().collect())
        fix = f"Choose from: {', '.join(terms[-12:])}." if terms else "Run `ew run` through the term first."
        raise UserError(f"No night has been published for term {term_id!r}. {fix}")
    if not graded or graded < LEAST_GRADED * (graded + unfinished):
        raise UserError(
            f"Only {graded:,} of {graded + unfinished:,} enrolments in {term_id} have a final result, which is too few "
            "to say who failed. When the grades are in, run `ew ingest` and then this command again."
        )
    return unfinished, first_night


def _cautions(run: Run, account: Account, unfinished: int, first_night: date, nights: dict[bool, int]) -> Iterator[str]:
    """Yield what limits the account. `nights` counts the nights with lists, by whether they were backfilled."""
    if unfinished:
        yield f"Left out for want of a result: {counted(unfinished, 'enrolment')}."
    if unscored := account.everyone["failed_unscored"]:
        yield f"Of those who failed, {unscored:,} had left or finished before any night scored them."
    if backfilled := account.everyone["failed_backfilled"]:
        yield f"Of those flagged who failed, {backfilled:,} were first flagged on a backfilled night, which nobody saw."
    if (unseen := nights.get(True)) and nights.get(False, 0) > 1:
        yield f"The lists of {counted(unseen, 'backfilled night')} are left out, since nobody saw them."
    elif unseen:
        yield "This term's lists were backfilled, so no adviser worked from them."
    if min(run.warehouse.nights(WORKLIST_COUNTS), default=date.max) > first_night:
        yield "Retention has deleted lists of this term, so too few students count as listed."
    if not account.everyone["reached"]:
        yield "`outreach` has no contact that reached a student in this term."


def _results(contacts: DataFrame, enrollments: DataFrame, least: int) -> list[tuple[str | None, bool, int]]:
    """Return the term's common values of `result`, and how each was read. A rare one may be a note on someone."""
    ((first, last),) = enrollments.agg(F.min("start_date"), F.max("end_date")).collect()
    counts = contacts.where(F.col("contacted_on").between(first, last)).groupBy("result", "reached").count()
    common = counts.where(F.col("count") >= least).orderBy(F.desc("count"), "result").limit(MOST_RESULTS)
    return [(result, reached, count) for result, reached, count in common.collect()]
