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
    parents = (
        canvas["assignments"].where("workflow_state = 'published'").select(F.col("parent_assignment_id").alias("id"))
    )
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
        canvas["assignments"]
        .where("workflow_state = 'published' and coalesce(context_type, 'Course') = 'Course'")
        .join(parents, "id", "left_anti")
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
        )
    )


def submissions(versions: DataFrame, canvas: Export, source: str) -> DataFrame:
    """Return every version of the submissions that say something. Canvas also makes a placeholder for every student."""
    work = canvas["assignments"].select(
        F.col("id").alias("assignment_id"),
        F.col("context_id").alias("course_id"),
        F.col("due_at").alias("class_due_at"),
        F.col("only_visible_to_overrides").eqNullSafe(True).alias("for_some"),
    )
    enrolled = (
        canvas["enrollments"]
        .where(STUDENT)
        .groupBy("user_id", "course_id")
        .agg(F.bool_or(F.col("workflow_state").isin(*LIVE, "completed")).alias("enrolled"))
    )
    submitted, due, by_hand = F.col("submitted_at"), F.col("cached_due_date"), F.col("late_policy_status")
    deleted = F.col("workflow_state").eqNullSafe("deleted")
    grace = F.when(
        F.col("submission_type").eqNullSafe("online_quiz") | F.col("cached_quiz_lti"), QUIZ_GRACE_SECONDS
    ).otherwise(0)
    forgiven = (submitted > due) & (F.unix_micros(submitted) - F.unix_micros(due) < (grace + 1) * 1_000_000)

    def status(name: Column | str, known_at: Column | str) -> Column:
        return F.struct(F.lit(name).alias("status"), F.coalesce(known_at, F.lit(None).cast("timestamp")).alias("at"))

    undated = F.lit(None)
    verdict = (
        F.when(F.col("excused"), status("excused", "graded_at"))
        .when(by_hand == "late", status("late", F.coalesce(submitted, "graded_at")))
        .when(by_hand == "missing", status("missing", undated))
        .when(by_hand.isin("none", "extended"), status("none", undated))
        # An override with no date lifts the deadline. Dropping a student takes all their work away instead.
        .when(due.isNull() & F.col("class_due_at").isNotNull() & ~deleted, status("none", undated))
        .when(deleted & F.col("enrolled"), status("excused", undated))
        .when(forgiven, status("none", submitted))
        # A teacher's mark, even a zero, clears "missing". The automatic policy's zero has no grader.
        .when(submitted.isNull() & F.col("grader_id").isNotNull() & F.col("online"), status("none", "graded_at"))
    )
    own_due = F.when(~due.eqNullSafe(F.col("class_due_at")), due)
    visible = F.col("posted_at").isNotNull() & F.col("score").isNotNull()
    online = canvas["assignments"].select(F.col("id").alias("assignment_id"), _online().alias("online"))
    rows = (
        versions.join(work.join(online, "assignment_id"), "assignment_id")
        .join(enrolled, ["user_id", "course_id"])
        .withColumn("online", F.col("online") | F.col("cached_quiz_lti"))
        .withColumn("verdict", verdict)
    )
    telling = submitted.isNotNull() | visible | own_due.isNotNull() | F.col("verdict").isNotNull() | F.col("for_some")
    # Work that was taken from a student who is still enrolled is no longer theirs.
    kept = F.col("newest") & telling & ~(deleted & F.col("for_some") & submitted.isNull())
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
            F.col("verdict.status").alias("status"),
            F.col("verdict.at").alias("status_at"),
            F.concat_ws(" ", "newest", "ts", "id").alias("delivered"),
        )
    )


def _online() -> Column:
    """Return whether an assignment is handed in online. `submission_types` is a JSON array or a comma list."""
    types = F.regexp_replace(F.coalesce("submission_types", F.lit("")), r'[\[\]{}" ]', "")
    return ~types.isin(*OFFLINE)
