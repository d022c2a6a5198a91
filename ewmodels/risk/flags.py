"""Sets bands and flags, steadied by the scores of the last seven nights.

Steadying reads scores, never earlier flags, so a backfill in one pass equals the same nights run one by one.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.risk.rule import SILENT_DAYS

NIGHTS = 7
HOLD_SHARE = 0.8
"""The share of the threshold above which the risk must stay for a flag to remain."""
_KEY = ["as_of", "student_id", "course_id"]
_SCORE = [*_KEY, "risk", "flag_threshold", "model_version"]


def gone_quiet() -> Column:
    """Return the rule's inactivity flag, which stands in for the clicks that a model never learned from."""
    quiet = F.col("days_silent") - F.col("norm_days_silent") >= SILENT_DAYS
    return ~F.col("knows_clicks") & F.coalesce(quiet, F.lit(False))


def flagged(scores: DataFrame, published: DataFrame, capacity: float | None) -> DataFrame:
    """Add `at_risk`, `risk_band` and `risk_change_7d`. `published` holds earlier nights of `course_risk`."""
    risk, threshold, night = F.col("risk"), F.col("flag_threshold"), F.unix_date("as_of")
    new = scores.select(*_SCORE, gone_quiet().alias("quiet"))
    if capacity:
        reached = F.min(F.when(F.col("reached"), risk)).over(Window.partitionBy("as_of"))
        new = new.withColumn("reached", _within(capacity, risk)).withColumn("flag_threshold", reached).drop("reached")

    in_order = Window.partitionBy("student_id", "course_id", "model_version").orderBy(night)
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
    at_risk = F.coalesce(steadied >= threshold, F.lit(False)) | F.col("quiet")
    if capacity:
        # Those flagged lately get a head start, and the list still fits the capacity.
        at_risk = _within(capacity, steadied + 2 * F.col("quiet").cast("int"))
    flags = flags.select(*_KEY, "flag_threshold", "risk_change_7d", at_risk.alias("at_risk"))
    band = (
        F.when(F.col("at_risk"), "high")
        .when(risk.isNull(), "unscored")
        .when(risk >= F.col("medium_threshold"), "medium")
        .otherwise("low")
    )
    return scores.drop("flag_threshold").join(flags.hint("shuffle_hash"), _KEY, "inner").withColumn("risk_band", band)


def _within(capacity: float, priority: Column) -> Column:
    """Return whether a row is in the top `capacity` share of its night. Rows that tie at the edge are all left out."""
    return priority.isNotNull() & (F.cume_dist().over(Window.partitionBy("as_of").orderBy(priority.desc())) <= capacity)
