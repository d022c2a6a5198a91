"""Computes what a student did in the LMS before each cut.

Time here runs on covered days only: an outage or a holiday stops the clock instead of reading as silence.
"""

from collections.abc import Set
from datetime import date, timedelta
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import course_key, enrollment_key
from ewmodels.ingest.events.windows import SLOT_SECONDS
from ewmodels.risk.inputs import INPUTS

LEAD_DAYS = 30
"""How long before a course's start its clicks count."""
SPANS = (7, 14, 28)
LEAST_CLASS_USE = 0.3
"""The share of a class that must be active in 14 days.

With less, the course hardly uses the LMS and clicks are unknown.
"""
SMALLEST_CLASS_JUDGED = 5


def covered_before(day: Column, covered: Set[date]) -> Column:
    """Return the number of covered days before `day`."""
    if not covered:
        return F.lit(0)
    first = min(covered)
    days = (first + timedelta(n) for n in range((max(covered) - first).days + 1))
    counts = list(accumulate((day in covered for day in days), initial=0))
    table = F.split(F.lit(",".join(map(str, counts))), ",").cast("array<int>")
    return table[F.least(F.greatest(F.datediff(day, F.lit(first)), F.lit(0)), F.lit(len(counts) - 1))]


def activity_totals(windows: DataFrame, cuts: DataFrame, covered: Set[date]) -> DataFrame:
    """Return raw sums for each enrolment and cut, which `activity_inputs` turns into inputs."""
    counts = ("page_views", "day_views", "active_slots", "student_messages", "instructor_messages")
    windows = (
        windows.select(enrollment_key(), course_key(), "day", *counts)
        .repartition("enrollment")
        .withColumn("tick", covered_before(F.col("day"), covered))
    )
    cuts = cuts.select("course", "as_of", "start_date", covered_before(F.col("as_of"), covered).alias("now"))
    day, start, views = F.col("day"), F.col("start_date"), F.col("page_views")
    active, begun = F.col("active_slots") > 0, day >= start
    recent = {span: F.col("now") - F.col("tick") <= span for span in SPANS}
    daily_views = F.when(begun, F.col("day_views"))
    return (
        windows.join(F.broadcast(cuts), "course", "inner")
        .where((day < F.col("as_of")) & (day >= F.date_sub(start, LEAD_DAYS)))
        .groupBy("enrollment", "as_of")
        .agg(
            F.sum(daily_views).alias("sum_views"),
            # Sums of integers, unlike a running deviation, do not depend on the order of the rows.
            F.sum(daily_views * daily_views).alias("sum_squares"),
            F.count(daily_views).alias("sum_days"),
            F.sum(F.when(~begun, views)).alias("sum_early_views"),
            F.sum(F.when(begun, F.col("active_slots"))).alias("sum_slots"),
            F.sum(F.when(begun, F.col("student_messages"))).alias("sum_student_messages"),
            F.sum(F.when(begun, F.col("instructor_messages"))).alias("sum_instructor_messages"),
            F.max(F.when(active, day)).alias("last_active_on"),
            *(F.sum(F.when(recent[span], views)).alias(f"sum_views_{span}") for span in SPANS),
            *(F.count(F.when(recent[span], F.col("day_views"))).alias(f"sum_days_{span}") for span in SPANS),
        )
    )


def activity_inputs(covered: Set[date]) -> dict[str, Column]:
    """Return the activity inputs, as columns over the roster joined to `activity_totals`."""

    def total(name: str) -> Column:
        return F.coalesce(f"sum_{name}", F.lit(0))

    start = F.col("start_date")
    now, at_start = covered_before(F.col("as_of"), covered), covered_before(start, covered)
    at_opening = covered_before(F.date_sub(start, LEAD_DAYS), covered)
    seen, seen_in_course = now - at_opening, now - at_start
    elapsed = F.datediff("as_of", start)
    # Totals are scaled up from the covered days to all days.
    to_course = F.coalesce(F.try_divide(elapsed, seen_in_course), F.lit(1.0))
    mean = F.try_divide("sum_views", "sum_days")
    deviation = F.sqrt(F.greatest(F.try_divide("sum_squares", "sum_days") - mean * mean, F.lit(0.0)))
    quiet_since = F.greatest(F.date_add("last_active_on", 1), start, F.date_add("enrolled_on", 1))
    inputs = {
        "total_activity_time": total("slots") * SLOT_SECONDS * to_course,
        "views": total("views") * to_course,
        "views_before_start": F.when(at_start > at_opening, total("early_views")),
        "days_silent": now - covered_before(quiet_since, covered),
        "engagement_variability": F.coalesce(deviation / (mean + 1), F.lit(0.0)),
        "active_share": F.when(seen_in_course > 0, F.least(total("days") / seen_in_course, F.lit(1.0))),
        "student_messages": total("student_messages"),
        "instructor_messages": total("instructor_messages"),
    }
    for span in SPANS:
        # Days before a course opens are known to be empty; only uncovered days within it are made up for.
        to_span = F.try_divide(F.least(elapsed, F.lit(span)), F.least(seen, F.lit(span)))
        to_span = F.greatest(to_span, F.lit(1.0))
        inputs[f"views_{span}d"] = total(f"views_{span}") * to_span
        inputs[f"active_days_{span}d"] = F.least(total(f"days_{span}") * to_span, F.lit(span))

    in_use = F.avg((total("days_14") > 0).cast("int")).over(Window.partitionBy("course", "as_of")) >= LEAST_CLASS_USE
    known = (seen > 0) & (in_use | (F.col("class_size") < SMALLEST_CLASS_JUDGED))
    from_clicks = {item.name for item in INPUTS if item.from_clicks}
    return {name: F.when(known, value) if name in from_clicks else value for name, value in inputs.items()}
