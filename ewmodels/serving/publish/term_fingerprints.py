"""Shows which terms' outcomes may have changed, without working them out."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day


def term_fingerprints(
    enrollments: DataFrame, calendar: DataFrame, grades: DataFrame, terms: DataFrame, zone: str, today: date
) -> DataFrame:
    """Return, for each term with enrolments, its span and a hash of all that its outcomes depend on.

    The date is part of the hash.
    """

    def hashed(rows: DataFrame, values: tuple[str, ...], instants: tuple[str, ...]) -> DataFrame:
        known = (F.coalesce(local_day(name, zone) < today, F.lit(False)) for name in instants)
        return rows.withColumn("hash", F.xxhash64(*values, *instants, *known))

    ended = F.date_add("end_date", 1) < today
    courses = calendar.withColumnRenamed("course_code", "class_code").withColumn("ended", ended)
    roster = hashed(
        enrollments.join(F.broadcast(courses), "course_id", "inner"),
        (
            "student_id",
            "course_id",
            "final_score",
            "undone_share",
            "outcome",
            "course_code",
            "class_code",
            "start_date",
            "end_date",
            "ended",
        ),
        ("enrolled_at", "first_dropped_at", "dropped_at", "posted_at"),
    )
    others = hashed(grades, ("student_id", "course_code", "grade", "credits"), ("posted_at",)).select("term_id", "hash")
    others = others.union(terms.select("term_id", F.xxhash64("end_date", ended)))
    return (
        roster.select("term_id", "hash", "start_date", "end_date")
        .unionByName(others, allowMissingColumns=True)
        .groupBy("term_id")
        .agg(F.bit_xor("hash").alias("hash"), F.min("start_date").alias("start"), F.max("end_date").alias("end"))
        .where("start is not null")
    )
