"""Everything is built and checked before anything is written.

Iceberg has no commit across tables. Each commit is stamped with what it was made from, so a run can see what an
interrupted one left undone.
"""

from collections.abc import Callable
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from ewmodels.features.dimensions import dim_course, dim_student, dim_term
from ewmodels.features.summaries import course_summary, department_summary
from ewmodels.progress import step
from ewmodels.runtime.threads import side_by_side
from ewmodels.scoring.reasons import risk_reasons
from ewmodels.stages.nights import newest_night
from ewmodels.stages.publish.night import Night
from ewmodels.stages.publish.outcomes import prepare_outcomes
from ewmodels.stages.publish.students import prepare_students
from ewmodels.stages.run import Run
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite, digest, nights_stamp, read_stamp
from ewmodels.warehouse.tables import serving
from ewmodels.warehouse.tables.grades import GRADE_FORECAST
from ewmodels.warehouse.tables.inputs import COURSES, ENROLLMENTS, GRADES, STUDENTS, TERMS
from ewmodels.warehouse.tables.risk import COURSE_RISK, COURSE_RISK_CURRENT, RISK_REASONS


def publish(run: Run, scored_through: date | None = None) -> None:
    """`scored_through` is the last night that this same run has scored."""
    warehouse = run.warehouse
    with step("built and checked the derived tables"):
        published = warehouse.nights(COURSE_RISK)
        newest = newest_night(run, [*published, *filter(None, [scored_through])])
        run.as_of = run.as_of or newest
        # A site that only forecasts may never have run a night.
        newest = newest or max(warehouse.nights(GRADE_FORECAST), default=None)
        if newest is None:
            run.report("Nothing has been scored or forecast, so there is nothing to publish. Run `ew run`.")
            return
        rewrites = _prepare(Night(run, newest, published))
    with step(f"wrote {len(rewrites)} of them"):
        side_by_side(run.spark, lambda rewrite: rewrite.commit(warehouse), rewrites)
    listed = warehouse.count(serving.STUDENT_RISK_CURRENT)
    run.report(f"{'Published' if rewrites else 'Already published'} as of {newest}: {listed:,} students.")
    if run.settings.postgres.url:
        from ewmodels.warehouse.postgres import load

        with step("loaded PostgreSQL"):
            run.report(load(run.settings))


def _prepare(night: Night) -> list[Rewrite]:
    """The slowest writes come first."""
    scores = digest(night.newest, night.published.get(night.newest))
    parts: list[Callable[[], list[Rewrite]]] = [
        partial(_nightly, night, RISK_REASONS, risk_reasons),
        partial(prepare_outcomes, night),
        partial(prepare_students, night),
        partial(night.whole, COURSE_RISK_CURRENT, scores, partial(night.on, COURSE_RISK, [night.newest])),
        partial(_nightly, night, serving.COURSE_SUMMARY, course_summary, COURSES),
        partial(_nightly, night, serving.DEPARTMENT_SUMMARY, department_summary, COURSES),
        partial(_dimension, night, serving.DIM_STUDENT, dim_student, STUDENTS, ENROLLMENTS, GRADES),
        partial(_dimension, night, serving.DIM_COURSE, dim_course, COURSES, TERMS),
        partial(_dimension, night, serving.DIM_TERM, dim_term, TERMS),
    ]
    return [rewrite for some in side_by_side(night.run.spark, lambda part: part(), parts) for rewrite in some]


def _nightly(night: Night, table: Table, derive: Callable[..., DataFrame], *others: Table) -> list[Rewrite]:
    if not (stale := night.stale(table, read_stamp(night.run.warehouse, table))):
        return []
    rows = derive(night.on(COURSE_RISK, stale), *map(night.read, others))
    return [Rewrite(table, rows, nights_stamp(night.published), stale)]


def _dimension(night: Night, table: Table, derive: Callable[..., DataFrame], *inputs: Table) -> list[Rewrite]:
    return night.whole(table, night.versions(*inputs), lambda: derive(*map(night.read, inputs)))
