"""The publish stage: derives the serving tables from the scores, checks them all, then writes them.

The warehouse has no commit across tables. Each commit is stamped with what it was made from, so a run can see what an
interrupted one left undone.
"""

from collections.abc import Callable
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, STUDENTS, TERMS
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.progress import step
from ewmodels.results import PublishResult
from ewmodels.risk.reasons import risk_reasons
from ewmodels.risk.tables import COURSE_RISK, COURSE_RISK_CURRENT, RISK_REASONS
from ewmodels.runs.nights import newest_night
from ewmodels.runs.run import Run
from ewmodels.runtime.threads import in_parallel
from ewmodels.serving import tables as serving
from ewmodels.serving.advising_tables import WORKLIST_CURRENT
from ewmodels.serving.outlook_tables import STUDENT_OUTLOOK_CURRENT
from ewmodels.serving.publish.class_facts import prepare_class_facts
from ewmodels.serving.publish.dimensions import dim_course, dim_student, dim_term
from ewmodels.serving.publish.outcomes import prepare_outcomes
from ewmodels.serving.publish.outlooks import prepare_course_outlook, prepare_student_outlook
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.publish.students import prepare_students
from ewmodels.serving.publish.summaries import course_summary, department_summary
from ewmodels.serving.publish.worklists import prepare_worklists
from ewmodels.serving.worklist.files import refresh_folder
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp


def publish(run: Run, scored_through: date | None = None) -> PublishResult:
    """Bring the serving tables and their copies up to date. `scored_through` is the last night that this run scored."""
    warehouse = run.warehouse
    newest, changed = derive_tables(run, scored_through)
    if newest is None:
        run.report("Nothing has been scored or forecast, so there is nothing to publish. Run `ew run`.")
        return PublishResult(**run.result_fields(), current_as_of=None, students=0)
    listed = warehouse.count(serving.STUDENT_RISK_CURRENT) or warehouse.count(STUDENT_OUTLOOK_CURRENT)
    run.report(f"{'Published' if changed else 'Already published'} as of {newest}: {listed:,} students.")
    if to_contact := warehouse.count(WORKLIST_CURRENT):
        run.report(f"The advisers' lists hold {to_contact:,} of them. `ew worklist` shows the lists.")
    # Neither copy may be left stale because the other failed.
    try:
        update_copy(run)
    finally:
        if line := refresh_folder(run.settings):
            run.report(line)
    return PublishResult(**run.result_fields(), current_as_of=newest, students=listed)


def derive_tables(run: Run, scored_through: date | None = None) -> tuple[date | None, bool]:
    """Derive, check and write the serving tables. Return the night that they now hold, and whether any changed."""
    warehouse = run.warehouse
    with step("building and checking the derived tables"):
        published = warehouse.nights(COURSE_RISK)
        newest = newest_night(run, [*published, *filter(None, [scored_through])])
        run.as_of = run.as_of or newest
        # A site that only forecasts may never have run a night.
        newest = newest or max(warehouse.nights(GRADE_FORECAST), default=None)
        if newest is None:
            return None, False
        rewrites = _prepare(Publication(run, newest, published))
    with step("writing the derived tables"):
        in_parallel(run.spark, lambda rewrite: rewrite.commit(warehouse), rewrites)
    return newest, bool(rewrites)


def update_copy(run: Run) -> None:
    """Bring the PostgreSQL copy up to date, if the site has one."""
    if run.settings.postgres.url:
        from ewmodels.serving.postgres.copy import load

        with step("loading PostgreSQL"):
            run.report(load(run.settings, run.warn))


def _prepare(publication: Publication) -> list[Rewrite]:
    """Plan the rewrite of each derived table, slowest first, so that the threads finish together."""
    scores = digest(publication.newest, publication.published.get(publication.newest))
    parts: list[Callable[[], list[Rewrite]]] = [
        partial(_nightly, publication, RISK_REASONS, risk_reasons),
        partial(prepare_outcomes, publication),
        partial(prepare_students, publication),
        partial(prepare_worklists, publication),
        partial(prepare_student_outlook, publication),
        partial(prepare_course_outlook, publication),
        partial(
            publication.replace_if_changed,
            COURSE_RISK_CURRENT,
            scores,
            partial(publication.read_nights, COURSE_RISK, [publication.newest]),
        ),
        partial(_nightly, publication, serving.COURSE_SUMMARY, course_summary, COURSES),
        partial(_nightly, publication, serving.DEPARTMENT_SUMMARY, department_summary, COURSES),
        partial(prepare_class_facts, publication),
        partial(_dimension, publication, serving.DIM_STUDENT, dim_student, STUDENTS, ENROLLMENTS, GRADES),
        partial(_dimension, publication, serving.DIM_COURSE, dim_course, COURSES, TERMS),
        partial(_dimension, publication, serving.DIM_TERM, dim_term, TERMS),
    ]
    return [rewrite for some in in_parallel(publication.run.spark, lambda part: part(), parts) for rewrite in some]


def _nightly(publication: Publication, table: Table, derive: Callable[..., DataFrame], *others: Table) -> list[Rewrite]:
    if not (stale := publication.stale_nights(table, publication.run.warehouse.stamp(table))):
        return []
    rows = derive(publication.read_nights(COURSE_RISK, stale), *map(publication.read, others))
    return [Rewrite(table, rows, nights_stamp(publication.published), stale)]


def _dimension(
    publication: Publication, table: Table, derive: Callable[..., DataFrame], *inputs: Table
) -> list[Rewrite]:
    return publication.replace_if_changed(
        table, publication.versions(*inputs), lambda: derive(*map(publication.read, inputs))
    )
