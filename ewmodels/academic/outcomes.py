"""Works out how enrolments ended, and from which day that was known."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.attempts import ATTEMPT, left_early, with_sessions
from ewmodels.academic.clock import local_day

ENDINGS = ("pass", "fail", "withdrawn")
BEFORE_START, ADD_DROP, MOVED = NO_ATTEMPT = ("left before the start", "left within add/drop", "changed section")
REINSTATED = "reinstated"


def lms_results(taken: DataFrame, zone: str, pass_mark: float, add_drop_days: int) -> DataFrame:
    """Return what `enrollments` says of each enrolment's ending, from each day on which that changed.

    `taken` comes from `attempts`. An `outcome` is one of `ENDINGS` or of `NO_ATTEMPT`, or `REINSTATED`.
    """
    left_on, end, outcome = F.col("left_on"), F.col("end_date"), F.col("outcome")
    left = F.coalesce(left_on <= end, F.col("resumed_on") > end, F.lit(False))
    posted_on = F.coalesce(local_day("posted_at", zone), F.date_add(end, 1))
    # Work that was owed and never done counts as zero.
    undone = F.coalesce("undone_share", F.lit(0.0))
    score = F.when(undone == 1, 0.0).otherwise(F.col("final_score") * (1 - undone))
    # In a gradebook that was never used everyone has zero, and nobody has failed.
    gradebook_used_on = F.min(F.when(score > 0, posted_on)).over(Window.partitionBy("course_id"))
    rows = taken.withColumn("gradebook_used_on", gradebook_used_on)

    def result(known_on: Column, how: Column, percent: Column | None = None) -> Column:
        return F.struct(
            known_on.alias("known_on"), how.alias("outcome"), F.lit(percent).cast("double").alias("percent")
        )

    def departure(day: Column) -> Column:
        why = F.when(day < F.col("start_date"), BEFORE_START).otherwise(ADD_DROP)
        return F.when(day <= end, result(day, F.when(left_early(day, add_drop_days), why).otherwise("withdrawn")))

    by_score = F.when(score < pass_mark, "fail").otherwise("pass")
    final = (
        F.when(outcome == "withdrawn", F.when(~left, result(F.coalesce(left_on, posted_on), outcome)))
        .when(outcome.isNotNull(), F.when(~left | (outcome == "pass"), result(posted_on, outcome, score)))
        .when(
            ~left & score.isNotNull() & F.col("gradebook_used_on").isNotNull(),
            result(F.greatest(posted_on, "gradebook_used_on"), by_score, score),
        )
    )
    moved_on = F.col("moved_on")
    steps = (
        departure(F.col("paused_on")),
        F.when(F.col("resumed_on") <= end, result(F.col("resumed_on"), F.lit(REINSTATED))),
        F.when(~moved_on.eqNullSafe(left_on), departure(left_on)),
        F.when(moved_on.isNotNull(), result(moved_on, F.lit(MOVED))),
        F.when(moved_on.isNull(), final),
    )
    claims = rows.select(*ATTEMPT, "course_id", "end_date", F.inline(F.array(*steps))).where("outcome is not null")
    return claims.withColumn("session_end", end)


def registrar_results(grades: DataFrame, taken: DataFrame) -> DataFrame:
    """Return the transcript's grades that settle an attempt. `grades` come from `grade_versions`."""
    settled = with_sessions(
        grades.where("meaning != 'other' and known_on is not null and precedence is not null"), taken
    )
    return settled.select(
        *ATTEMPT,
        *("end_date", "known_on", "precedence"),
        F.coalesce("session_end", "end_date").alias("session_end"),
        F.col("meaning").alias("outcome"),
        (F.col("value") * 100).alias("percent"),
    )


def _weight() -> Column:
    """Return the key that orders an LMS's results. The later one counts, and on one day the better."""
    return F.struct("known_on", "percent", (F.col("outcome") == "pass").alias("passed"), "outcome")


def attempt_results(lms: DataFrame, registrar: DataFrame | None) -> DataFrame:
    """Return, for each attempt, the result that stood on the nights in (`known_on`, `until`].

    The registrar's result replaces the LMS's. Its `end_date` is the term's, so `course_end` is the LMS's where known.
    """
    lms = lms.withColumn("course_end", F.col("end_date"))
    claims = lms if registrar is None else lms.unionByName(registrar, allowMissingColumns=True)
    authority = F.lit(0) if registrar is None else F.col("precedence")
    claim = F.struct(authority.alias("authority"), _weight().alias("result"), "end_date", "session_end")
    in_order = Window.partitionBy(*ATTEMPT).orderBy("known_on", "outcome", "percent")
    so_far = in_order.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    return (
        claims.select(
            *ATTEMPT,
            "known_on",
            F.lead("known_on", 1, date.max.isoformat()).over(in_order).alias("until"),
            F.max(claim).over(so_far).alias("best"),
            F.max("course_end").over(so_far).alias("course_end"),
        )
        .select(
            *ATTEMPT,
            "known_on",
            "until",
            "best.result.outcome",
            "best.result.percent",
            "best.end_date",
            "best.session_end",
            F.coalesce("course_end", "best.session_end").alias("course_end"),
        )
        .where(F.col("outcome").isin(*ENDINGS))
    )


def enrollment_outcomes(taken: DataFrame, lms: DataFrame, registrar: DataFrame | None, as_of: date) -> DataFrame:
    """Return every enrolment with its `outcome` and `known_on` as of a date, or with why it was `no_attempt`.

    All three are empty while it is open.
    """
    known, enrollment = F.col("known_on") < F.lit(as_of), ["student_id", "course_id"]
    by_lms = lms.where(known).groupBy(*enrollment).agg(F.max(_weight()).alias("result"))
    rows = taken.select(*ATTEMPT, "course_id", "end_date").join(by_lms, enrollment, "left")
    if registrar is not None:
        by_registrar = registrar.where(known).groupBy(*ATTEMPT).agg(F.max_by(_weight(), "precedence").alias("official"))
        official = F.when(~F.col("result.outcome").eqNullSafe(MOVED), F.col("official"))
        rows = rows.join(by_registrar, list(ATTEMPT), "left").withColumn("result", F.coalesce(official, "result"))
    outcome = F.col("result.outcome")
    return rows.select(
        *ATTEMPT,
        *("course_id", "end_date"),
        *(F.when(outcome.isin(*ENDINGS), F.col(f"result.{name}")).alias(name) for name in ("outcome", "known_on")),
        F.when(outcome.isin(*NO_ATTEMPT), outcome).alias("no_attempt"),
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
        outcomes.where((F.col("end_date") < F.lit(as_of)) & F.isnull("no_attempt"))
        .withColumns({"graded": graded, "straggler": F.unix_date("known_on") > usual + 30})
        .where("graded and outcome is not null")
        .select(
            "student_id", "course_id", "term_id", (F.col("outcome") != "pass").alias("failed"), "known_on", "straggler"
        )
    )
