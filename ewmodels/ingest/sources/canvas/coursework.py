"""Derives Canvas's assignments and submissions. Late and missing follow `Submission::Tardiness` in canvas-lms."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.sources.canvas.roster import LIVE, STUDENT
from ewmodels.ingest.sources.lms import Export, scoped

OFFLINE = ("", "none", "not_graded", "on_paper", "wiki_page", "external_tool")
QUIZ_GRACE_SECONDS = 60


def assignments(canvas: Export, source: str) -> DataFrame:
    """Return the published assignments.

    `weight` is a percentage of the course: of its points, or of its group's points and weight.
    """
    schemes = canvas["courses"].select(
        F.col("id").alias("context_id"), F.col("group_weighting_scheme").eqNullSafe("percent").alias("weighted")
    )
    groups = canvas["assignment_groups"].select(F.col("id").alias("assignment_group_id"), "group_weight")
    # A New Quiz is an external tool that does expect a submission, and only its submissions say so.
    new_quizzes = (
        canvas["submissions"]
        .where("cached_quiz_lti")
        .groupBy(F.col("assignment_id").alias("id"))
        .agg(F.lit(True).alias("new_quiz"))
    )
    counts = ~F.col("omit_from_final_grade").eqNullSafe(True) & ~F.col("grading_type").eqNullSafe("not_graded")
    points = F.when(counts & (F.col("points_possible") > 0), F.col("points_possible")).otherwise(0)
    in_group = F.sum(points).over(Window.partitionBy("context_id", "assignment_group_id"))
    course = Window.partitionBy("context_id")
    by_groups = F.col("weighted") & (F.max(F.when(points > 0, F.col("group_weight"))).over(course) > 0)
    share = F.when(by_groups, F.try_divide(F.col("group_weight") * points, in_group)).otherwise(points)
    return (
        _set_work(canvas)
        .join(schemes, "context_id")
        .join(groups, "assignment_group_id", "left")
        .join(new_quizzes, "id", "left")
        .withColumn("share", share)
        .select(
            scoped(source, "id").alias("assignment_id"),
            F.col("context_id").cast("string").alias("lms_course"),
            "due_at",
            F.greatest("points_possible", F.lit(0.0)).alias("points_possible"),
            F.coalesce(F.try_divide(100 * F.col("share"), F.sum("share").over(course)), F.lit(0.0)).alias("weight"),
            (_online() | F.col("new_quiz").isNotNull()).alias("expects_submission"),
            (~F.col("only_visible_to_overrides").eqNullSafe(True)).alias("for_everyone"),
            "title",
        )
    )


def submissions(versions: DataFrame, canvas: Export, source: str) -> DataFrame:
    """Return every version of the submissions that say something. Canvas also makes a placeholder for every student."""
    work = _set_work(canvas).select(
        F.col("id").alias("assignment_id"),
        F.col("context_id").alias("course_id"),
        F.col("due_at").alias("class_due_at"),
        F.col("only_visible_to_overrides").eqNullSafe(True).alias("for_some"),
        _online().alias("online"),
    )
    enrolled = (
        canvas["enrollments"]
        .where(STUDENT)
        .groupBy("user_id", "course_id")
        .agg(F.bool_or(F.col("workflow_state").isin(*LIVE, "completed")).alias("enrolled"))
    )
    rows = _with_status(versions.join(work, "assignment_id").join(enrolled, ["user_id", "course_id"]))
    submitted, due, state = F.col("submitted_at"), F.col("cached_due_date"), F.col("workflow_state")
    own_due = F.when(~due.eqNullSafe(F.col("class_due_at")), due)
    # A quiz that waits for a teacher has only the points of its automatically marked questions.
    visible = F.col("posted_at").isNotNull() & F.col("score").isNotNull() & ~state.eqNullSafe("pending_review")
    telling = submitted.isNotNull() | visible | own_due.isNotNull() | F.col("status").isNotNull() | F.col("for_some")
    # Work that was taken from a student who is still enrolled is no longer theirs.
    kept = F.col("newest") & telling & ~(state.eqNullSafe("deleted") & F.col("for_some") & submitted.isNull())
    return (
        rows.withColumn("kept", F.bool_or(kept).over(Window.partitionBy("id")))
        .where("kept")
        .select(
            scoped(source, "user_id").alias("lms_user"),
            scoped(source, "assignment_id").alias("assignment_id"),
            submitted,
            # Posting can come before marking, and a regrade leaves `posted_at` as it was.
            F.when(visible, F.greatest("posted_at", "graded_at")).alias("posted_at"),
            F.when(visible, F.col("score")).alias("score"),
            own_due.alias("due_at"),
            "status",
            "status_at",
            F.concat_ws(" ", "newest", "ts", "id").alias("delivered"),
        )
    )


def _with_status(versions: DataFrame) -> DataFrame:
    """Add each version's `status`, and `status_at`, since when that has held without a break.

    Canvas keeps no time for a status set by hand, so that is the `ts` of the version that brought it. One that the
    row's first version already has may be much older than the export, and is taken to have always held.
    """
    history = Window.partitionBy("id").orderBy("newest", "ts")
    so_far = history.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    submitted, due, by_hand = F.col("submitted_at"), F.col("cached_due_date"), F.col("late_policy_status")
    deleted, graded = F.col("workflow_state").eqNullSafe("deleted"), F.col("graded_at")
    grace = F.when(
        F.col("submission_type").eqNullSafe("online_quiz") | F.col("cached_quiz_lti"), QUIZ_GRACE_SECONDS
    ).otherwise(0)
    first = F.col("first_submitted_at")
    forgiven = (first > due) & (F.unix_micros(first) - F.unix_micros(due) < (grace + 1) * 1_000_000)
    expected = F.col("online") | F.col("cached_quiz_lti")

    def status(name: str, known_at: Column) -> Column:
        return F.struct(F.lit(name).alias("status"), known_at.alias("at"))

    noticed = F.col("noticed_at")
    verdict = (
        F.when(F.col("excused"), status("excused", F.coalesce(F.nullif(graded, F.col("graded_before")), noticed)))
        # Work that is no longer assigned to a student is deleted. Dropping a student deletes all their work.
        .when(deleted & F.col("enrolled"), status("excused", noticed))
        .when(F.col("custom_grade_status_id").isNotNull(), status("none", noticed))
        .when(by_hand == "late", status("late", F.coalesce(noticed, submitted, graded)))
        .when(by_hand == "missing", status("missing", noticed))
        .when(by_hand.isin("none", "extended"), status("none", noticed))
        # An override with no date lifts the deadline.
        .when(due.isNull() & F.col("class_due_at").isNotNull() & ~deleted, status("none", noticed))
        .when(forgiven, status("none", first))
        # A teacher's mark, even a zero, clears "missing". The automatic policy's zero has no grader.
        .when(submitted.isNull() & F.col("grader_id").isNotNull() & expected, status("none", graded))
    )
    earlier = {
        "first_submitted_at": F.min(submitted).over(so_far),
        "graded_before": F.lag(graded).over(history),
        "noticed_at": F.when(F.row_number().over(history) > 1, F.col("ts")),
    }
    changed = ~F.col("verdict.status").eqNullSafe(F.lag("verdict.status").over(history))
    return (
        versions.withColumns(earlier)
        .withColumn("verdict", verdict)
        .withColumn("change", F.when(changed, F.struct("verdict.at")))
        .withColumns(
            {"status": F.col("verdict.status"), "status_at": F.last("change", ignorenulls=True).over(so_far)["at"]}
        )
    )


def _set_work(canvas: Export) -> DataFrame:
    """Return the rows of `assignments` that are set to students.

    A discussion's checkpoints take its place, as its points are their sum, and follow it in whether and for whom they
    count. A graded peer review also has a parent, but its points are its own, so both stay.
    """
    family = Window.partitionBy(F.coalesce("parent_assignment_id", "id"))
    is_parent = F.col("parent_assignment_id").isNull()
    is_review = F.col("type").eqNullSafe("PeerReviewSubAssignment") | (_submission_types() == "peer_review")
    is_checkpoint, published = ~is_parent & ~is_review, F.col("workflow_state") == "published"

    def of_parent(value: Column) -> Column:
        return F.when(is_checkpoint, F.max(F.when(is_parent, value)).over(family))

    inherited = ("assignment_group_id", "omit_from_final_grade", "only_visible_to_overrides")
    replaced = is_parent & F.bool_or(is_checkpoint & published).over(family)
    is_set = published & F.coalesce(of_parent(published), F.lit(True)) & ~replaced
    return (
        canvas["assignments"]
        .withColumns({name: F.coalesce(of_parent(F.col(name)), name) for name in inherited} | {"is_set": is_set})
        .where("is_set and coalesce(context_type, 'Course') = 'Course'")
    )


def _online() -> Column:
    """Return whether an assignment is handed in online."""
    return ~_submission_types().isin(*OFFLINE)


def _submission_types() -> Column:
    """Return `submission_types` as a comma list. An export has that or a JSON array."""
    return F.regexp_replace(F.coalesce("submission_types", F.lit("")), r'[\[\]{}" ]', "")
