"""Decides the term and dates of an LMS's course: by the registrar's word, else by its start and its deadlines."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

LONGER_THAN_A_TERM = 200
DEFAULT_LENGTH = 330
"""The days from which an LMS's end date is taken for a default. Moodle's is a year after the start."""
USUAL_LENGTH, FIRST_WEEKS, LAST_WEEKS = 120, 21, 14
"""A usual term's days, and about how many of them come before the first deadline and after the last."""
OPENS_EARLY = 60
YEAR, LEFT_OVER = 366, 250
"""A year's days, and how many before a course's later deadlines one must be to be left over from an earlier run."""


def placed(courses: DataFrame, terms: DataFrame, keep_undated: bool, has_terms: bool) -> DataFrame:
    """Give each course its term, code and dates, or the reason why it is left out.

    `terms` are the registrar's. Besides a gradebook's columns, `courses` has the registrar's `mapped_term`,
    `mapped_code`, `listed_start` and `listed_end`, the LMS's `term_start` and `term_end`, and its sorted `deadlines`.
    The term is the first of these that exists: the mapped term, the course's own term if the registrar has it, the
    registrar's term in which it was taught, and the course's own term.
    """
    calendar = terms.agg(F.collect_list(F.struct("start_date", "end_date", "term_id")).alias("calendar"))
    begins, ends = F.col("begins"), F.col("ends")
    rows = courses.crossJoin(F.broadcast(calendar)).withColumns(
        {"begins": F.coalesce("start_date", "term_start"), "ends": F.coalesce("end_date", "term_end")}
    )
    # A copied course keeps last year's deadlines, which say nothing of this run.
    own = F.filter("deadlines", lambda day: (day >= begins) & F.coalesce(day <= ends, F.lit(True)))
    rows = rows.withColumn("deadlines", F.coalesce(own, F.array().cast("array<date>")))

    def lasts_over(days: int) -> Column:
        return F.coalesce(F.datediff(ends, begins) > days, F.lit(True))

    def deadline(share: float) -> Column:
        return F.get("deadlines", F.floor((F.size("deadlines") - 1) * share).cast("int"))

    # A term of over a year does not say where this run began, so its later deadlines do.
    unbounded = F.isnull("start_date") & lasts_over(YEAR)
    recent = F.filter("deadlines", lambda day: F.datediff(deadline(0.75), day) < LEFT_OVER)
    rows = rows.withColumn("deadlines", F.when(unbounded, recent).otherwise(F.col("deadlines")))

    is_long = lasts_over(LONGER_THAN_A_TERM)
    middle = F.date_add(begins, (F.datediff(ends, begins) / 2).cast("int"))
    taught_on = F.when(is_long, F.coalesce(deadline(0.25), begins + FIRST_WEEKS)).otherwise(middle)
    unmapped = F.isnull("mapped_term") & (F.isnotnull("term_start") | F.lit(keep_undated))

    def could_be(term: Column) -> Column:
        return unmapped & taught_on.between(
            term["start_date"] - F.when(is_long, OPENS_EARLY).otherwise(0), term["end_date"]
        )

    def fit(term: Column) -> Column:
        gaps = [
            term["start_date"] > taught_on,
            F.abs(F.datediff(term["start_date"], begins)),
            F.abs(F.datediff(term["end_date"], ends)),
        ]
        return F.struct(*(gap.alias(f"gap_{n}") for n, gap in enumerate(gaps)), term.alias("term"))

    by_id = F.get(F.filter("calendar", lambda term: term["term_id"] == F.col("term_id")), 0)
    by_dates = F.array_min(F.transform(F.filter("calendar", could_be), fit))["term"]
    # With no term of the registrar's to bound it, a default end gives way to the deadlines.
    last_work = F.when(deadline(1).isNotNull(), F.greatest(deadline(1) + LAST_WEEKS, begins + USUAL_LENGTH))
    own_end = F.when(lasts_over(DEFAULT_LENGTH), F.least(ends, last_work)).otherwise(ends)
    rows = rows.withColumns({"official": F.coalesce(by_id, by_dates), "by_id": by_id.isNotNull(), "own_end": own_end})

    official, registered = F.col("official"), F.isnotnull("official")
    # Beside a registrar's calendar, a course of an LMS with no terms that fits none of them is not taught for credit.
    may_stand_alone = F.lit(keep_undated) & (F.lit(has_terms) | (F.size("calendar") == 0))
    alone = ~registered & F.isnull("term_start") & may_stand_alone & (F.col("start_date") <= F.col("own_end"))
    term_start = F.coalesce(official["start_date"], "term_start", F.when(alone, F.col("start_date")))
    term_end = F.coalesce(official["end_date"], "term_end", F.when(term_start.isNotNull(), F.col("own_end")))
    # An LMS's dates are when students have access, so within the registrar's term they only narrow it.
    opens, closes = (
        F.when(F.col("by_id"), F.col(name)).otherwise(any_)
        for name, any_ in (("start_date", begins), ("end_date", ends))
    )
    runs_on = is_long & (deadline(0.75) > term_end + 2 * LAST_WEEKS)
    within_term = F.least(closes, F.when(runs_on, deadline(1) + LAST_WEEKS).otherwise(term_end))
    start = F.when(registered, F.greatest(opens, term_start)).otherwise(begins)
    end = F.least(F.when(registered, within_term).otherwise(F.col("own_end")), "closed_on")
    sound = start <= end
    by_month = F.when(alone, F.coalesce("mapped_term", F.date_format("start_date", "yyyy-MM")))
    return rows.select(
        "lms_course",
        "course_id",
        F.coalesce(official["term_id"], by_month, "term_id").alias("term_id"),
        F.coalesce("mapped_code", "course_code").alias("course_code"),
        F.coalesce("listed_start", F.when(sound, start), term_start).alias("start_date"),
        F.coalesce("listed_end", F.when(sound, end), term_end).alias("end_date"),
        "title",
        "department",
        registered.alias("registered"),
        term_start.alias("term_start"),
        term_end.alias("term_end"),
        deadline(1).alias("last_deadline"),
        F.coalesce("left_out", F.when(term_start.isNull() | term_end.isNull(), "no dated term")).alias("left_out"),
    )
