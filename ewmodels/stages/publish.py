"""The third stage: brings the tables derived from `course_risk` up to date with it.

Iceberg has no commit across tables. Each derived row carries its night's `run_id`, so a run can see what an
interrupted one left undone.
"""

from datetime import date

from pyspark.sql import functions as F

from ewmodels.progress import step
from ewmodels.scoring.reasons import risk_reasons
from ewmodels.stages.nights import newest_night
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables.risk import COURSE_RISK, COURSE_RISK_CURRENT, RISK_REASONS


def publish(run: Run, scored_through: date | None = None) -> None:
    """`scored_through` is the last night that this same run has scored."""
    warehouse = run.warehouse
    published = warehouse.nights(COURSE_RISK)
    newest = newest_night(run, [*published, *filter(None, [scored_through])])
    if newest is None:
        return
    course_risk = warehouse.read(COURSE_RISK)
    with step("published"):
        derived = warehouse.nights(RISK_REASONS)
        if stale := [night for night in published | derived if published.get(night) != derived.get(night)]:
            these = F.col("as_of").isin(stale)
            reasons = risk_reasons(course_risk.where(these))
            warehouse.overwrite(RISK_REASONS, reasons, these)
        warehouse.overwrite(COURSE_RISK_CURRENT, course_risk.where(F.col("as_of") == F.lit(newest)))
