"""Works out how enrolments ended, and from which day that was known."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.roster import with_course

ATTEMPT = ("student_id", "term_id", "course_code")


def lms_results(enrollments: DataFrame, calendar: DataFrame, zone: str, pass_mark: float) -> DataFrame:
    """Return what `enrollments` says of each ending: a withdrawal, a final result, or one and then the other."""
    rows = with_course(enrollments, calendar)
    left_on, outcome, score = local_day("dropped_at", zone), F.col("outcome"), F.col("final_score")
    left = F.coalesce(left_on <= F.col("end_date"), F.lit(False))
    posted_on = F.coalesce(local_day("posted_at", zone), F.date_add("end_date", 1))
    # In a gradebook that was never used everyone has zero, and nobody has failed.
    gradebook_used_on = F.min(F.when(score > 0, posted_on)).over(Window.partitionBy("course_id"))
    rows = rows.withColumn("gradebook_used_on", gradebook_used_on)

    def result(known_on: Column, how: Column, percent: Column) -> Column:
        return F.struct(known_on.alias("known_on"), how.alias("outcome"), percent.cast("double").alias("percent"))

    withdrawal = F.when(left, result(left_on, F.lit("withdrawn"), F.lit(None)))
    by_score = F.when(score < pass_mark, "fail").otherwise("pass")
    final = (
        F.when(outcome == "withdrawn", F.when(~left, result(F.coalesce(left_on, posted_on), outcome, F.lit(None))))
        .when(outcome.isNotNull(), F.when(~left | (outcome == "pass"), result(posted_on, outcome, score)))
        .when(
            ~left & score.isNotNull() & F.col("gradebook_used_on").isNotNull(),
            result(F.greatest(posted_on, "gradebook_used_on"), by_score, score),
        )
    )
    return rows.select(
        "student_id",
        "course_id",
        "term_id",
        "course_code",
        "end_date",
        F.inline(F.array(withdrawal, final)),
    ).where("outcome is not null")


def registrar_results(grade_versions: DataFrame) -> DataFrame:
    """Return the transcript's grades that settle an attempt, in the shape of `lms_results`."""
    settled = grade_versions.where("meaning != 'other' and known_on is not null")
    return settled.select(
        *ATTEMPT, "end_date", "known_on", F.col("meaning").alias("outcome"), (F.col("value") * 100).alias("percent")
    )


def _weight() -> Column:
    """Return the key that orders one source's results.

    The later result counts. On one day a grade beats a code, and a better grade beats a worse.
    """
    return F.struct("known_on", "percent", (F.col("outcome") == "pass").alias("passed"), "outcome")


def attempt_results(lms: DataFrame, registrar: DataFrame) -> DataFrame:
    """Return, for each student, term and course code, the result that stood on the nights in (`known_on`, `until`].

    The registrar's result replaces the LMS's, and a later result an earlier one.
    """
    columns = (*ATTEMPT, "known_on", "outcome", "percent", "end_date")
    claims = lms.select(*columns, F.lit(0).alias("authority")).unionByName(
        registrar.select(*columns, F.lit(1).alias("authority"))
    )
    claim = F.struct("authority", _weight().alias("result"), "end_date")
    in_order = Window.partitionBy(*ATTEMPT).orderBy("known_on", "authority", "outcome", "percent")
    return claims.select(
        *ATTEMPT,
        "known_on",
        F.lead("known_on", 1, date.max.isoformat()).over(in_order).alias("until"),
        F.max(claim).over(in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)).alias("best"),
    ).select(*ATTEMPT, "known_on", "until", "best.result.outcome", "best.result.percent", "best.end_date")


def enrollment_outcomes(
    enrollments: DataFrame, calendar: DataFrame, lms: DataFrame, registrar: DataFrame, as_of: date
) -> DataFrame:
    """Return every enrolment with its `outcome` and `known_on` as of a date. Both are empty while it is open."""

    def latest(results: DataFrame, key: tuple[str, ...], name: str) -> DataFrame:
        known = results.where(F.col("known_on") < F.lit(as_of))
        return known.groupBy(*key).agg(F.max(_weight()).alias(name))

    return (
        with_course(enrollments.select("student_id", "course_id", "course_code"), calendar)
        .join(latest(lms, ("student_id", "course_id"), "by_lms"), ["student_id", "course_id"], "left")
        .join(latest(registrar, ATTEMPT, "by_registrar"), list(ATTEMPT), "left")
        .withColumn("result", F.coalesce("by_registrar", "by_lms"))
        .select(*ATTEMPT, "course_id", "end_date", "result.outcome", "result.known_on")
    )


def labels(outcomes: DataFrame, as_of: date) -> DataFrame:
    """Label the enrolments of courses that have finished and been graded. `failed` is failing or withdrawing.

    A `straggler` is a result that was entered a month after the rest. Learning from it would date a model after nights
    it could serve.
    """
    course = Window.partitionBy("course_id")
    stayed = ~F.col("outcome").eqNullSafe("withdrawn")
    # Until most grades are in, the known outcomes are nearly all withdrawals.
    graded = F.avg(F.when(stayed, F.col("outcome").isNotNull().cast("int"))).over(course) >= 0.5
    usual = F.greatest(F.unix_date("end_date"), F.median(F.when(stayed, F.unix_date("known_on"))).over(course))
    return (
        outcomes.where(F.col("end_date") < F.lit(as_of))
        .withColumns({"graded": graded, "straggler": F.unix_date("known_on") > usual + 30})
        .where("graded and outcome is not null")
        .select(
            "student_id", "course_id", "term_id", (F.col("outcome") != "pass").alias("failed"), "known_on", "straggler"
        )
    )
