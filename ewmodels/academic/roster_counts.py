"""Says of every enrolment whether a night has it, and if not, why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.faults import named
from ewmodels.academic.roster import each_night, with_course_dates
from ewmodels.academic.spells import away_since, with_spells

FIXES = {
    "the course is not in `courses`": "Add it, or correct its id.",
    "the course's term is not in `terms`": "Add the term, or give the course its own dates.",
    "the course ends before it starts": "Correct its dates.",
}
"""The faults that keep a whole course from being scored."""


def roster_counts(
    enrollments: DataFrame, courses: DataFrame, terms: DataFrame, nights: Sequence[date], zone: str
) -> list[Row]:
    """Count the enrolments by `as_of` and `reason`, which is empty for those that are current.

    Where the reason is a fault, they are counted by `course_id` too.
    """
    start, end, night = F.col("start_date"), F.col("end_date"), F.col("as_of")
    unknown, undated, backwards = FIXES
    fault = (
        F.when(F.col("term_id").isNull(), unknown)
        .when(start.isNull() | end.isNull(), undated)
        .when(start > end, backwards)
    )
    dates = ("joined_on", "paused_on", "resumed_on", "left_on")
    alike = (
        with_spells(enrollments, zone)
        .join(F.broadcast(with_course_dates(courses, terms)), "course_id", "left")
        .groupBy(
            fault.alias("fault"), F.when(fault.isNotNull(), F.col("course_id")).alias("course_id"), start, end, *dates
        )
        .count()
    )
    reason = (
        F.when(night > end, "the course has ended")
        .when(night < start, "the course has not begun")
        .when(F.col("joined_on") >= night, "the student has not joined yet")
        .when(away_since(night).isNotNull(), "the student has left")
    )
    counts = alike.withColumn("as_of", each_night(nights)).groupBy(
        "as_of", F.coalesce("fault", reason).alias("reason"), "course_id"
    )
    return counts.agg(F.sum("count").alias("enrollments")).collect()


def fault_sentences(counts: Sequence[Row]) -> Iterator[str]:
    """Yield a sentence for each fault in one night's `roster_counts`."""
    courses: dict[str, Counter[str]] = defaultdict(Counter)
    for count in counts:
        if count.reason in FIXES:
            courses[count.reason][count.course_id] = count.enrollments
    for fault, sizes in sorted(courses.items()):
        listed = named(sorted(sizes, key=lambda course: (-sizes[course], course)))
        # If not one id is a course's, the column may hold students' ids, which stay out of logs.
        if fault == next(iter(FIXES)) and sizes.total() == sum(count.enrollments for count in counts):
            listed = "every course"
        yield f"{sizes.total():,} enrolments cannot be scored, because {fault}: {listed}. {FIXES[fault]}"
