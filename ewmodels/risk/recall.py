"""Scores a few nights of each past term, so that other models can learn what a running course's risk means."""

from datetime import date

import pyarrow as pa
from pyspark.sql import functions as F

from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.academic.terms import nights_within, read_terms
from ewmodels.errors import UserError
from ewmodels.risk.data import RiskData
from ewmodels.risk.passes import enrollments_by_night, plan_passes, score_passes
from ewmodels.risk.tables import PAST_RISKS
from ewmodels.runs.run import Run

RECALLED_DAYS = 3 * 366


def recall(run: Run, as_of: date) -> None:
    """Add to `past_risks` the recent terms that it lacks. The model of each night had learned nothing of its term."""
    warehouse = run.warehouse
    if not all(map(warehouse.count, (TERMS, COURSES, ENROLLMENTS, GRADES))):
        return
    taught = warehouse.read(TERMS).join(warehouse.read(COURSES), "term_id", "left_semi")
    days = min(RECALLED_DAYS, run.settings.retention.history_days or RECALLED_DAYS)
    ended = [term for term in read_terms(taught) if term.end < as_of and (as_of - term.start).days <= days]
    stored = {tuple(row) for row in warehouse.read(PAST_RISKS).select("term_id", "as_of").distinct().collect()}
    if not (wanted := sorted({(term.id, night) for term in ended for night in nights_within(term)} - stored)):
        return
    try:
        data = RiskData(run)
        nights = run.spark.createDataFrame(pa.table(list(zip(*wanted, strict=True)), names=["term_id", "as_of"]))
        cuts = data.sized(
            data.calendar.join(F.broadcast(nights), "term_id").where("as_of between start_date and end_date")
        )
        if sizes := enrollments_by_night(cuts):
            scores = score_passes(data, cuts, sizes, list(plan_passes(run, data, sizes)))
            warehouse.append(PAST_RISKS, scores.withColumn("run_id", F.lit(run.id)))
    except UserError as error:
        run.warn(f"Past terms' course risks could not be worked out, so this model does not learn from them. {error}")
