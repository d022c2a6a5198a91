"""Computes what a student had handed in, missed and been told before each cut."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.roster import enrollment_key
from ewmodels.academic.spells import SPELLS, was_in_class, with_spells
from ewmodels.academic.work import binds, set_work
from ewmodels.risk.inputs import LEAD_DAYS_COUNTED

LEAST_HANDED_IN = 0.1
"""The share of a class that must hand in a piece of work for it to count as missing for the rest.

With less, the work was taken in another way, or put off.
"""
SMALLEST_CLASS_JUDGED = 8
NAMED = ("first_missing", "last_missing", "next_work")
"""The pieces of work that reasons name. Each column holds an `assignment`, and NAME_due the day of its deadline."""
WORK_FACTS = (
    *(*NAMED, *(f"{name}_due" for name in NAMED)),
    *("grade_open", "missed_7d", "handed_in_7d", "scored_7d", "days_since_handed_in", "last_due"),
)
"""The columns of `work_totals` that are put into words, and that no model sees."""


def assigned_work(assignments: DataFrame, calendar: DataFrame, zone: str) -> DataFrame:
    """Return the work that was set in the calendar's courses. A mark for practice is no part of the course score."""
    added = {"assignment": F.xxhash64("assignment_id"), "points": F.when(~F.col("practice"), F.col("points"))}
    place = F.row_number().over(Window.partitionBy("course_id").orderBy("class_due_at", "title", "assignment_id"))
    return set_work(assignments, calendar, zone).withColumns(added | {"place": place})


def own_work(
    submissions: DataFrame, work: DataFrame, enrollments: DataFrame, calendar: DataFrame, zone: str, delay_days: int
) -> DataFrame:
    """Return each submission with the instant at which each of its facts became known."""
    courses = F.broadcast(calendar.select("course_id", "course", "start_date", "end_date"))
    not_always_there = (
        with_spells(enrollments, zone)
        .join(courses, "course_id")
        .where("joined_on >= start_date or paused_on is not null")
        .select("student_id", "course_id", *SPELLS)
    )
    due_at = F.coalesce("due_at", "class_due_at")
    course_over = F.to_utc_timestamp(F.date_add("end_date", 1).cast("timestamp"), zone)
    marked_at = F.coalesce("submitted_at", due_at, course_over) + F.make_dt_interval(F.lit(delay_days))
    # An LMS may give a zero for work that fell due before the student came.
    unfair = F.isnull("submitted_at") & (F.col("score") == 0) & ~was_in_class(due_at)
    return (
        submissions.join(F.broadcast(work), "assignment_id", "inner")
        .join(courses, "course_id", "inner")
        .join(F.broadcast(not_always_there), ["student_id", "course_id"], "left")
        .select(
            enrollment_key(),
            "course",
            "assignment",
            "start_date",
            due_at.alias("own_due_at"),
            F.when(binds(due_at), due_at).alias("binding_due_at"),
            "submitted_at",
            "status",
            "status_at",
            F.try_divide(F.when(unfair, None).otherwise(F.col("score")) * 100, "points").alias("percent"),
            F.coalesce("posted_at", marked_at).alias("posted_at"),
            F.try_divide(F.col("first_score") * 100, "points").alias("first_percent"),
            "first_posted_at",
        )
    )


def work_totals(roster: DataFrame, work: DataFrame, own: DataFrame, cuts: DataFrame, zone: str) -> DataFrame:
    """Return the inputs that come from assignments, for each enrolment of `roster` that has any, at each cut."""
    cuts = cuts.select(
        "course",
        "course_id",
        "as_of",
        "class_size",
        F.to_utc_timestamp(F.col("as_of").cast("timestamp"), zone).alias("cut"),
        F.to_utc_timestamp(F.date_sub("as_of", 7).cast("timestamp"), zone).alias("week_before"),
    )
    cut = F.col("cut")
    submitted = F.coalesce(F.col("submitted_at") < cut, F.lit(False))
    newest = F.col("posted_at") < cut
    percent = F.when(newest, F.col("percent")).when(F.col("first_posted_at") < cut, F.col("first_percent"))
    status = F.coalesce(F.when(F.coalesce(F.col("status_at") < cut, F.lit(True)), F.col("status")), F.lit(""))

    class_results = (
        own.join(F.broadcast(cuts), "course", "inner")
        .groupBy("assignment", "as_of")
        .agg(F.count_if(submitted).alias("class_handed_in"), F.avg(percent).alias("class_percent"))
    )
    size = F.col("class_size")
    taken_in = (size < SMALLEST_CLASS_JUDGED) | (F.coalesce("class_handed_in", F.lit(0)) >= LEAST_HANDED_IN * size)
    class_work = (
        work.join(F.broadcast(cuts), "course_id", "inner")
        .join(class_results, ["assignment", "as_of"], "left")
        .select(
            "course", "as_of", "cut", "assignment", "class_due_at", "weight", "for_everyone", "class_percent",
            "voluntary", "opened_at", "week_before", "place",
            (F.col("expected") & (taken_in | ~F.col("for_everyone"))).alias("expected"),
        )
    )  # fmt: skip
    own = own.drop("course", "start_date").withColumn("listed", F.lit(True)).repartition("enrollment")
    rows = (
        roster.select("enrollment", "course", "as_of", *SPELLS)
        .repartition("enrollment")
        .join(F.broadcast(class_work), ["course", "as_of"], "inner")
        .join(own.hint("shuffle_hash"), ["enrollment", "assignment"], "left")
        .where((F.col("for_everyone") | F.col("listed")) & (status != "excused"))
    )

    due_at = F.coalesce("own_due_at", "class_due_at")
    # A score above zero shows that the work was done, though not through the LMS.
    done = submitted | F.coalesce(percent > 0, F.lit(False))
    # Work that a student did without owing it counts as due, so that their share done stays comparable.
    due = F.coalesce(due_at < cut, F.lit(False)) & (F.col("expected") | (status == "missing"))
    due &= binds(due_at) | (done & (due_at >= F.col("opened_at")) & ~F.col("voluntary"))
    # A deadline from before the course began is left over from an earlier run, so the work is undated.
    ahead = F.coalesce((due_at >= cut) | (due_at < F.col("opened_at")), F.lit(True))
    still_open = ahead & ~done & percent.isNull() & ~F.col("voluntary")
    due_on = F.when(due_at >= F.col("opened_at"), local_day(due_at, zone))
    posted_at = F.when(newest, F.col("posted_at")).otherwise(F.col("first_posted_at"))
    due_at = F.when(binds(due_at) | F.col("voluntary") & (due_at >= F.col("opened_at")), due_at)
    lead = (F.unix_seconds(due_at) - F.unix_seconds("submitted_at")) / 86400
    rows = rows.select(
        "enrollment",
        "as_of",
        "weight",
        due.alias("due"),
        submitted.alias("submitted"),
        (due & ((status == "missing") | (~done & (status != "none")))).alias("missing"),
        (submitted & is_late(status, F.col("binding_due_at"))).alias("late"),
        (submitted & (due_at >= cut)).alias("ahead"),
        F.when(submitted & due_at.isNotNull(), _clip(lead, LEAD_DAYS_COUNTED)).alias("lead"),
        percent.alias("percent"),
        (percent - F.col("class_percent")).alias("gap"),
        F.unix_seconds("submitted_at").alias("submitted_second"),
        F.unix_seconds(posted_at).alias("posted_second"),
        F.datediff("as_of", local_day(due_at, zone)).alias("days_since_due"),
        "assignment",
        "place",
        due_on.alias("due_on"),
        still_open.alias("open"),
        F.when(submitted, F.datediff("as_of", local_day("submitted_at", zone))).alias("days_since_handed_in"),
        (percent.isNotNull() & (posted_at >= F.col("week_before"))).alias("just_scored"),
    )
    weight, scored = F.col("weight"), F.col("percent").isNotNull()

    def weight_where(condition: Column | str) -> Column:
        return F.sum(F.when(F.col(condition) if isinstance(condition, str) else condition, weight).otherwise(0.0))

    def days_since(condition: str) -> Column:
        return F.min(F.when(F.col(condition), F.col("days_since_due")))

    missing_share = F.try_divide(F.count_if("missing"), F.count_if("due"))
    return rows.groupBy("enrollment", "as_of").agg(
        F.count_if("due").alias("work_due"),
        F.count_if("submitted").alias("num_submissions"),
        F.count_if("missing").alias("num_missing"),
        F.count_if("late").alias("num_late"),
        F.count_if("ahead").alias("num_ahead"),
        missing_share.alias("missing_share"),
        F.coalesce(F.try_divide(weight_where("missing"), weight_where("due")), missing_share).alias("weight_missed"),
        F.when(days_since("missing") == days_since("due"), days_since("due")).alias("days_overdue"),
        F.avg("lead").alias("lead_days"),
        _latest("lead", "submitted_second").alias("latest_lead_days"),
        F.coalesce(F.try_divide(F.sum(weight * F.col("percent")), weight_where(scored)), F.avg("percent")).alias(
            "current_score"
        ),
        F.avg("percent").alias("avg_submission_score"),
        F.min("percent").alias("lowest_score"),
        _latest("percent", "posted_second").alias("latest_score"),
        F.avg("gap").alias("score_gap"),
        *_by_deadline("first_missing", "missing", first=True),
        *_by_deadline("last_missing", "missing", first=False),
        *_by_deadline("next_work", "open", first=True),
        F.round(F.try_divide(weight_where("open"), F.sum(weight)), 6).alias("grade_open"),
        F.count_if(F.col("missing") & (F.col("days_since_due") <= 7)).alias("missed_7d"),
        F.count_if(F.col("days_since_handed_in") <= 7).alias("handed_in_7d"),
        F.min("days_since_handed_in").alias("days_since_handed_in"),
        F.max("due_on").alias("last_due"),
        F.count_if("just_scored").alias("scored_7d"),
    )


def work_inputs() -> dict[str, Column]:
    """Return the coursework inputs, as columns over the roster joined to `work_totals`.

    With no assignments, counts are zero and the rest are unknown.
    """
    counts = ("work_due", "num_submissions", "num_missing", "num_late", "num_ahead", "days_overdue")
    count = {name: F.coalesce(name, F.lit(0)) for name in counts}
    return count | {
        "completion_rate": count["num_submissions"] / (count["work_due"] + 1),  # equation 1
        "early_warning_score": 2 * count["num_missing"] + count["num_late"],  # equation 2
    }


def is_late(status: Column, due_at: Column) -> Column:
    """Return whether handed-in work was late. A teacher's word overrides the clock."""
    after = F.coalesce(F.unix_seconds("submitted_at") > F.unix_seconds(due_at), F.lit(False))
    return (status == "late") | (after & (status == ""))


def _clip(value: Column, limit: int) -> Column:
    return F.least(F.greatest(value, F.lit(-limit)), F.lit(limit))


def _latest(name: str, second: str) -> Column:
    """Aggregate to the value with the latest time, ties going to the higher.

    Time and value are ordered as one number, so that Spark aggregates in a hash table.
    """
    order = F.col(second) * 2**20 + F.round(F.col(name) * 100).cast("long")
    return F.max_by(name, order)


def _by_deadline(name: str, condition: str, first: bool) -> tuple[Column, Column]:
    """Aggregate to the dated assignment that meets the condition and is due first, or last, and to its day."""
    day = F.when(F.col(condition), F.col("due_on"))
    order = F.unix_date(day).cast("long") * 2**32 + F.col("place")
    chosen, extreme = (F.min_by, F.min) if first else (F.max_by, F.max)
    return chosen("assignment", order).alias(name), extreme(day).alias(f"{name}_due")
