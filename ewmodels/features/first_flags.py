"""Sets each enrolment's outcome beside its first flag."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.features.clock import local_day

_KEY = ["student_id", "course_id"]


def first_flags(course_risk: DataFrame, stored: DataFrame, since: date) -> DataFrame:
    """Reads only the nights from `since`. What `stored` outcomes say of the nights before it still holds."""
    recent = course_risk.where(F.col("as_of") >= since).selectExpr(
        *_KEY, "term_id", "as_of as scored_on", "if(at_risk, struct(as_of, risk, reason_1, backfilled), null) as flag"
    )
    flag = "struct(first_flagged_on, first_flag_risk, first_flag_reason, first_flag_backfilled)"
    earlier = stored.where(F.col("first_scored_on") < since).selectExpr(
        *_KEY, "term_id", "first_scored_on", f"if(first_flagged_on < date'{since}', {flag}, null)"
    )
    firsts = ("min(term_id) as scored_term", "min(scored_on) as first_scored_on", "min(flag) as flag")
    return recent.union(earlier).groupBy(*_KEY).agg(*map(F.expr, firsts))


def enrollment_outcomes(outcomes: DataFrame, flags: DataFrame, calendar: DataFrame) -> DataFrame:
    """An enrolment that was scored and has since vanished from the exports stays, with no outcome."""
    ended_on = "if(outcome = 'withdrawn', least(known_on, end_date), end_date)"
    return (
        outcomes.select(*_KEY, "outcome", "known_on")
        .join(flags, _KEY, "full")
        .join(F.broadcast(calendar.select("course_id", "term_id", "end_date")), "course_id", "left")
        .selectExpr(
            *_KEY,
            "coalesce(term_id, scored_term) as term_id",
            "outcome",
            "outcome != 'pass' as failed",
            "known_on as outcome_known_on",
            "first_scored_on",
            "flag is not null as flagged",
            "flag.as_of as first_flagged_on",
            "flag.risk as first_flag_risk",
            "flag.reason_1 as first_flag_reason",
            "flag.backfilled as first_flag_backfilled",
            f"if(outcome is null, null, datediff({ended_on}, flag.as_of)) as days_of_warning",
        )
    )


def term_fingerprints(
    enrollments: DataFrame, calendar: DataFrame, grades: DataFrame, terms: DataFrame, zone: str, today: date
) -> DataFrame:
    """For each term with enrolments, its span and a hash of all that its outcomes depend on, the date included."""

    def hashed(rows: DataFrame, values: tuple[str, ...], instants: tuple[str, ...]) -> DataFrame:
        known = (F.coalesce(local_day(name, zone) < today, F.lit(False)) for name in instants)
        return rows.withColumn("hash", F.xxhash64(*values, *instants, *known))

    ended = F.date_add("end_date", 1) < today
    courses = calendar.withColumnRenamed("course_code", "class_code").withColumn("ended", ended)
    roster = hashed(
        enrollments.join(F.broadcast(courses), "course_id", "inner"),
        (*_KEY, "final_score", "outcome", "course_code", "class_code", "start_date", "end_date", "ended"),
        ("dropped_at", "posted_at"),
    )
    others = hashed(grades, ("student_id", "course_code", "grade"), ("posted_at",)).select("term_id", "hash")
    others = others.union(terms.select("term_id", F.xxhash64("end_date", ended)))
    return (
        roster.select("term_id", "hash", "start_date", "end_date")
        .unionByName(others, allowMissingColumns=True)
        .groupBy("term_id")
        .agg(F.bit_xor("hash").alias("hash"), F.min("start_date").alias("start"), F.max("end_date").alias("end"))
        .where("start is not null")
    )
