"""Computes what a student did in the LMS before each cut.

Time here runs on each course's covered days only: an outage or a break stops the clock instead of reading as silence.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import course_key, enrollment_key
from ewmodels.ingest.events.breaks import SMALLEST_CLASS_JUDGED
from ewmodels.ingest.events.clocks import LEAD_DAYS
from ewmodels.ingest.events.windows import SLOT_SECONDS
from ewmodels.risk.inputs import INPUTS

SPANS = (7, 14, 28)
LEAST_CLASS_USE = 0.3
"""The share of a class that must be active in 14 days.

With less, the course hardly uses the LMS and clicks are unknown.
"""


def _covered_before(day: Column) -> Column:
    """Return the number of covered days between the course's opening and `day`, from its `clock`."""
    return F.col("clock")[_place(day)]


def _place(day: Column) -> Column:
    return F.least(F.greatest(F.datediff(day, "start_date") + LEAD_DAYS, F.lit(0)), F.size("clock") - 1)


def activity_totals(windows: DataFrame, cuts: DataFrame, clocks: DataFrame) -> DataFrame:
    """Return raw sums for each enrolment and cut, which `activity_inputs` turns into inputs."""
    counts = ("page_views", "day_views", "active_slots", "student_messages", "instructor_messages")
    windows = (
        windows.select(enrollment_key(), course_key(), "day", *counts)
        .repartition("enrollment")
        .join(F.broadcast(clocks), "course", "inner")
    )
    cuts = cuts.select("course", "as_of", "start_date")
    day, start, views = F.col("day"), F.col("start_date"), F.col("page_views")
    active, begun = F.col("active_slots") > 0, day >= start
    recent = {span: F.col("age") <= span for span in SPANS}
    daily_views = F.when(begun, F.col("day_views"))
    return (
        windows.join(F.broadcast(cuts), "course", "inner")
        .where((day < F.col("as_of")) & (day >= F.date_sub(start, LEAD_DAYS)))
        .withColumn("age", _covered_before(F.col("as_of")) - _covered_before(day))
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


def with_covered_days(rows: DataFrame, clocks: DataFrame) -> DataFrame:
    """Add the clock's readings to the roster joined to `activity_totals`. The clock itself is too large to shuffle."""
    start = F.col("start_date")
    quiet_since = F.greatest(F.date_add("last_active_on", 1), start, F.date_add("enrolled_on", 1))
    days = {"covered_by_cut": F.col("as_of"), "covered_by_start": start, "covered_by_silence": quiet_since}
    readings = {name: _covered_before(day) for name, day in days.items()}
    readings["unbroken_days"] = F.col("unbroken")[_place(F.col("as_of"))]
    return rows.join(F.broadcast(clocks), "course", "left").withColumns(readings).drop("clock", "unbroken")


def activity_inputs() -> dict[str, Column]:
    """Return the activity inputs, as columns over the rows of `with_covered_days`."""

    def total(name: str) -> Column:
        return F.coalesce(f"sum_{name}", F.lit(0))

    seen, at_start = F.col("covered_by_cut"), F.col("covered_by_start")
    seen_in_course = seen - at_start
    elapsed = F.datediff("as_of", "start_date")
    # Totals are scaled up from the covered days to all days.
    to_course = F.coalesce(F.try_divide(elapsed, seen_in_course), F.lit(1.0))
    mean = F.try_divide("sum_views", "sum_days")
    deviation = F.sqrt(F.greatest(F.try_divide("sum_squares", "sum_days") - mean * mean, F.lit(0.0)))
    inputs = {
        "total_activity_time": total("slots") * SLOT_SECONDS * to_course,
        "views": total("views") * to_course,
        "views_before_start": F.when(at_start > 0, total("early_views")),
        "days_silent": seen - F.col("covered_by_silence"),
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
