"""Measures the scores that were published during a term, once its outcomes are in."""

from collections.abc import Collection
from datetime import date, timedelta

from pyspark.sql import functions as F

from ewmodels.academic.outcomes import labels
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.stored_metrics import store_metrics
from ewmodels.modelling.tables import MODEL_METRICS
from ewmodels.risk.data import RiskData
from ewmodels.risk.stored_model import WITHOUT_LEVEL
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import Run

MOST_ROWS = 300_000
LEAST_GRADED = 0.9
WAIT = timedelta(45)
"""How long after its end a term is reviewed with the outcomes it has, even if some are missing."""
GIVE_UP = timedelta(365)


def review_ended_terms(run: Run, data: RiskData, published: Collection[date], as_of: date) -> None:
    if not published or min(published) >= as_of:
        return
    spans = data.calendar.groupBy("term_id").agg(F.min("start_date").alias("start"), F.max("end_date").alias("end"))
    reviewed = run.warehouse.read(MODEL_METRICS).where("evaluation = 'outcomes'")
    ended = spans.where(F.col("end").between(max(as_of - GIVE_UP, min(published)), as_of - timedelta(2)))
    for term in ended.join(reviewed, "term_id", "left_anti").collect():
        # The first published night of each week stands for it.
        weekly = {
            (night - term.start).days // 7: night
            for night in sorted(published, reverse=True)
            if term.start <= night <= term.end
        }
        if weekly:
            _review(run, data, term.term_id, list(weekly.values()), as_of, waited=as_of > term.end + WAIT)


def _review(run: Run, data: RiskData, term_id: str, nights: list[date], as_of: date, waited: bool) -> None:
    scores = run.warehouse.read(COURSE_RISK).where(
        F.col("as_of").isin(nights) & (F.col("term_id") == term_id) & F.isnotnull("risk")
    )
    share = MOST_ROWS / max(scores.count(), 1)
    outcomes = labels(data.outcomes(as_of).where(F.col("term_id") == term_id), as_of)
    rows = (
        under_current_ids(scores, run.warehouse)
        .where(F.pmod(F.xxhash64("student_id"), F.lit(1000)) < 1000 * share)
        .join(outcomes, ["student_id", "course_id"], "left")
        .selectExpr(
            "student_id as student",
            "as_of",
            "failed",
            "risk as probability",
            "at_risk as flagged",
            f"{WITHOUT_LEVEL} as nominal",
        )
        .toArrow()
        .to_pandas()
    )
    graded = rows.dropna(subset="failed").astype({"failed": bool})
    if graded.empty or (len(graded) < LEAST_GRADED * len(rows) and not waited):
        return
    metrics = Backtest(graded, {"published": graded[["probability", "flagged"]]}).metrics("as_of", draws=100)
    nominal = metrics["group_value"].isin(graded.loc[graded["nominal"], "as_of"].map(str))
    metrics = metrics[~(nominal & metrics["metric"].isin(["mean_probability", "ece", "brier"]))]
    store_metrics(run, metrics, kind="risk", evaluation="outcomes", term_id=term_id)
    run.report(f"{term_id} has ended: `model_metrics` now compares its published scores with what happened.")
