"""Sets bands and flags, steadied by the scores of the last seven nights.

Steadying reads scores, never earlier flags, so a backfill in one pass equals the same nights run one by one.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.risk.reasons import gone_quiet, worse_on_a_fact
from ewmodels.risk.starter.level import MOST_FLAGGED
from ewmodels.risk.stored_model import STARTER, WITHOUT_LEVEL

NIGHTS = 7
HOLD_SHARE = 0.8
"""The share of the threshold above which the risk must stay for a flag to remain."""
_KEY = ["as_of", "student_id", "course_id"]
_SCORE = [*_KEY, "risk", "flag_threshold", "model_version", "calibrated"]


def flagged(scores: DataFrame, published: DataFrame, capacity: float | None, by_starter: bool = False) -> DataFrame:
    """Add `at_risk`, `risk_band` and `risk_change_7d`. `published` holds earlier nights of `course_risk`.

    `by_starter` says that some scores are the starter's. It flags only students who are worse than their class on a
    fact that their reasons state, and without a level at most `MOST_FLAGGED` of them.
    """
    risk, threshold, night = F.col("risk"), F.col("flag_threshold"), F.unix_date("as_of")
    eligible, share = F.lit(True), F.lit(capacity).cast("double")
    if by_starter:
        eligible = ~F.coalesce(F.col("model_version").startswith(STARTER), F.lit(False)) | worse_on_a_fact()
        share = F.least(share, F.when(F.expr(WITHOUT_LEVEL), MOST_FLAGGED))
    new = scores.select(*_SCORE, gone_quiet().alias("quiet"), eligible.alias("eligible"), share.alias("capacity"))
    if limited := bool(capacity or by_starter):
        reached = F.min(F.when(F.col("reached"), risk)).over(Window.partitionBy("as_of"))
        new = new.withColumn("reached", _within_capacity(risk))
        new = new.withColumn("flag_threshold", F.when(F.isnull("capacity"), threshold).otherwise(reached))

    in_order = Window.partitionBy("student_id", "course_id", "model_version", F.expr(WITHOUT_LEVEL)).orderBy(night)
    recent = in_order.rangeBetween(-NIGHTS, -1)
    last_above = F.max(F.when(risk >= threshold, night)).over(recent)
    last_below = F.max(F.when(risk < HOLD_SHARE * threshold, night)).over(recent)
    flags = (
        new.unionByName(published.select(*_SCORE), allowMissingColumns=True)
        .withColumns(
            {
                "held": last_above.isNotNull() & (last_below.isNull() | (last_below < last_above)),
                "risk_change_7d": risk - F.max(risk).over(in_order.rangeBetween(-NIGHTS, -NIGHTS)),
            }
        )
        .where("quiet is not null")
    )
    steadied = F.when(F.col("held"), risk / HOLD_SHARE).otherwise(risk)
    at_risk = F.coalesce(F.col("eligible") & (steadied >= threshold), F.lit(False)) | F.col("quiet")
    if limited:
        # Those flagged lately get a head start, and the list still fits the capacity.
        within = _within_capacity(steadied + 2 * F.col("quiet").cast("int"))
        at_risk = F.when(F.isnull("capacity"), at_risk).otherwise(within)
    flags = flags.select(*_KEY, "flag_threshold", "risk_change_7d", at_risk.alias("at_risk"))
    band = (
        F.when(F.col("at_risk"), "high")
        .when(risk.isNull(), "unscored")
        .when(risk >= F.col("medium_threshold"), "medium")
        .otherwise("low")
    )
    return scores.drop("flag_threshold").join(flags.hint("shuffle_hash"), _KEY, "inner").withColumn("risk_band", band)


def _within_capacity(priority: Column) -> Column:
    """Return whether a row is in the top `capacity` share of its night. Rows that tie at the edge are all left out."""
    priority = F.when(F.col("eligible"), priority)
    place = F.cume_dist().over(Window.partitionBy("as_of").orderBy(priority.desc()))
    return priority.isNotNull() & (place <= F.col("capacity"))
