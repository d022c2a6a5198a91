"""Compares a student with the class: ranks, gaps, and the typical classmate that reasons are measured against."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.risk.inputs import PLAIN_GAPS, RATIO_GAPS

CLASS = ("course", "as_of")


def with_gaps(inputs: DataFrame) -> DataFrame:
    """Add each of `GAPS`. Unknown values have no gap."""
    scaled = {name: f"signum({name}) * log1p(abs({name}) / {unit})" for name, unit in RATIO_GAPS.items()}
    scaled |= {name: f"{name} / {unit}" for name, unit in PLAIN_GAPS.items()}
    in_class = f"over (partition by {', '.join(CLASS)})"
    # Rounding keeps the order of a floating-point sum from setting equal students apart from their own mean.
    gaps = (f"float(rint(({x} - avg({x}) {in_class}) * 1e6) / 1e6) as gap_{name}" for name, x in scaled.items())
    return inputs.selectExpr("*", *gaps)


def with_ranks(inputs: DataFrame, names: Sequence[str]) -> DataFrame:
    """Add `rank_NAME`: the share of the class with a lower value, ties counting half. Unknown values have no rank."""
    # In long form one sort ranks every input.
    values = inputs.select(*CLASS, "enrollment", F.posexplode(F.array(*names)).alias("input", "value")).where(
        "value is not null"
    )
    in_order = Window.partitionBy(*CLASS, "input").orderBy("value")
    everyone = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    lower = (F.rank().over(in_order) - 1) / F.count("*").over(everyone)
    ranks = (
        values.repartition(*CLASS)
        .withColumn("rank", ((lower + F.cume_dist().over(in_order)) / 2).cast("float"))
        .groupBy(*CLASS, "enrollment")
        .agg(*(F.expr(f"max(if(input = {n}, rank, null)) as rank_{name}") for n, name in enumerate(names)))
    )
    return inputs.join(ranks.hint("shuffle_hash"), [*CLASS, "enrollment"], "left")


def typical_classmates(ranked: DataFrame, vector: Sequence[str]) -> DataFrame:
    """Return the typical classmate of each class.

    `typical` holds each input's lower median, unknown where most classmates' is. No such median exists of sequences, so
    `typical_enrollment` names the classmate whose views are the median.
    """
    values = [f"sort_array(collect_list({name})) as {name}" for name in vector]
    medians = [f"if(2 * size({name}) >= size(by_views), {name}[(size({name}) - 1) div 2], null)" for name in vector]
    by_views = "sort_array(collect_list(struct(views, views_14d, enrollment))) as by_views"
    return (
        ranked.groupBy(*CLASS)
        .agg(*map(F.expr, [*values, by_views]))
        .selectExpr(
            *CLASS,
            f"array({', '.join(medians)}) as typical",
            "by_views[(size(by_views) - 1) div 2].enrollment as typical_enrollment",
        )
    )
