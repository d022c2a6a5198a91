"""Derives Moodle's gradebook, deadlines and attempts. An assignment is a grade item."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export, scoped
from ewmodels.ingest.sources.moodle.tables import moment

WEIGHTED_MEAN, SIMPLE_WEIGHTED_MEAN, NATURAL = 10, 11, 13
HISTORY_DELETE = 3
DEEPEST_CATEGORY = 4
FIRST_OUTCOME_ITEM = 1000
ACTIVITY = ["itemmodule", "iteminstance"]
ATTEMPT = [*ACTIVITY, "userid"]
COLUMNS = ["itemid", "userid", "finalgrade", "rawgrademin", "rawgrademax", "hidden", "excluded", "timemodified"]


def grades(moodle: Export) -> DataFrame:
    """Return each grade's current version, marked `newest`, and its earlier ones.

    For a leaver only the history is left.
    """
    history = (
        moodle["grade_grades_history"].where(F.col("action") != HISTORY_DELETE).select(*COLUMNS, F.lit(0).alias("live"))
    )
    versions = moodle["grade_grades"].select(*COLUMNS, F.lit(1).alias("live")).unionByName(history)
    order = Window.partitionBy("itemid", "userid").orderBy(F.desc("live"), F.desc("timemodified"), "finalgrade")
    return versions.withColumn("newest", F.row_number().over(order) == 1)


def assignments(moodle: Export, source: str) -> DataFrame:
    return (
        _items(moodle)
        .join(_weights(moodle), "itemid", "left")
        .select(
            scoped(source, "itemid").alias("assignment_id"),
            F.col("courseid").cast("string").alias("lms_course"),
            moment("class_due").alias("due_at"),
            "points_possible",
            F.coalesce("weight", F.lit(0.0)).alias("weight"),
            F.coalesce("online", F.lit(False)).alias("expects_submission"),
            "for_everyone",
        )
    )


def submissions(moodle: Export, source: str) -> DataFrame:
    items = _items(moodle).select("itemid", *ACTIVITY, "lowest", "item_hidden", "class_due")
    student = ["itemid", "userid"]
    handed_in = _handed_in(moodle).join(items, ACTIVITY).select(*student, "submitted_at")
    deadlines = _own_deadlines(moodle).join(items, ACTIVITY).where("due != class_due").select(*student, "due")
    # `hidden` is 0, 1, or the time until which a grade is hidden.
    visible = F.col("finalgrade").isNotNull() & ~F.col("hidden").eqNullSafe(1) & ~F.col("item_hidden").eqNullSafe(1)
    excused = F.col("excluded") > 0
    rows = (
        moodle["grades"]
        .join(handed_in, student, "full")
        .join(deadlines, student, "full")
        .join(items, "itemid")
        .select(
            scoped(source, "userid").alias("lms_user"),
            scoped(source, "itemid").alias("assignment_id"),
            "submitted_at",
            F.when(visible, moment(F.greatest("timemodified", "hidden", "item_hidden"))).alias("posted_at"),
            F.when(visible, F.col("finalgrade") - F.col("lowest")).alias("score"),
            moment("due").alias("due_at"),
            F.when(excused, "excused").when(F.col("due") == 0, "none").alias("status"),
            F.when(F.col("excluded") > 1, moment("excluded")).alias("status_at"),
            F.concat_ws(" ", F.coalesce("newest", F.lit(True)), "timemodified").alias("delivered"),
        )
    )
    says = F.coalesce(
        *(F.col(name).cast("string") for name in ("submitted_at", "score", "due_at", "status"))
    ).isNotNull()
    kept = F.bool_or(says & F.col("delivered").startswith("true")).over(Window.partitionBy("lms_user", "assignment_id"))
    return rows.withColumn("kept", kept).where("kept").drop("kept")


def _items(moodle: Export) -> DataFrame:
    """Return the grade items that a student can work for."""
    activities = (
        moodle["assign"]
        .select(
            *_activity("assign", "id"),
            F.col("duedate").alias("class_due"),
            (~F.col("nosubmissions").eqNullSafe(1)).alias("online"),
        )
        .unionByName(
            moodle["quiz"].select(
                *_activity("quiz", "id"), F.col("timeclose").alias("class_due"), F.lit(True).alias("online")
            )
        )
    )
    placed = (
        moodle["course_modules"]
        .join(moodle["modules"].selectExpr("id as module", "name as itemmodule"), "module")
        .select(
            "itemmodule",
            F.col("instance").alias("iteminstance"),
            ((F.col("visible") == 0) | (F.col("deletioninprogress") == 1)).alias("withheld"),
            # Any restriction but a date may keep some students out.
            F.col("availability").rlike(r'"type" ?: ?"(?!date")').alias("restricted"),
        )
    )
    lowest = F.coalesce("grademin", F.lit(0.0))
    return (
        _graded(moodle)
        .where(F.col("itemtype").isin("mod", "manual"))
        .join(activities, ACTIVITY, "left")
        .join(placed, ACTIVITY, "left")
        .select(
            F.col("id").alias("itemid"),
            "courseid",
            *ACTIVITY,
            "class_due",
            "online",
            lowest.alias("lowest"),
            F.greatest(F.col("grademax") - lowest, F.lit(0.0)).alias("points_possible"),
            F.col("hidden").alias("item_hidden"),
            (~F.coalesce(F.col("withheld") | F.col("restricted"), F.lit(False))).alias("for_everyone"),
        )
    )


def _graded(moodle: Export) -> DataFrame:
    """Return the grade items that have a value or a scale, other than outcomes."""
    return moodle["grade_items"].where(
        f"coalesce(gradetype, 1) in (1, 2) and coalesce(itemnumber, 0) < {FIRST_OUTCOME_ITEM}"
    )


def _weights(moodle: Export) -> DataFrame:
    """Return each item's percentage of its course.

    That is its share of its category, times that category's share, and so on up.
    """
    categories = moodle["grade_categories"]
    is_category = F.col("itemtype") == "category"
    members = (
        _graded(moodle)
        .where("itemtype != 'course'")
        .join(categories.selectExpr("id as iteminstance", "parent"), "iteminstance", "left")
        .withColumn("within", F.when(is_category, F.col("parent")).otherwise(F.col("categoryid")))
        .join(categories.selectExpr("id as within", "aggregation"), "within", "left")
    )
    siblings, method = Window.partitionBy("courseid", "within"), F.coalesce("aggregation", F.lit(NATURAL))
    points = F.col("grademax") - F.coalesce("grademin", F.lit(0.0))
    claim = (
        F.when(method == WEIGHTED_MEAN, F.col("aggregationcoef"))
        # Under these two methods the first coefficient marks extra credit.
        .when(method.isin(NATURAL, SIMPLE_WEIGHTED_MEAN) & (F.col("aggregationcoef") > 0), 0)
        .when((method == NATURAL) & (F.max("aggregationcoef2").over(siblings) > 0), F.col("aggregationcoef2"))
        .when(method.isin(NATURAL, SIMPLE_WEIGHTED_MEAN), points)
        .otherwise(1)
    )
    shares = members.withColumn("claim", F.greatest(claim, F.lit(0))).select(
        F.col("id").alias("itemid"),
        F.when(is_category, F.col("iteminstance")).alias("category"),
        "courseid",
        "within",
        F.coalesce(F.try_divide("claim", F.sum("claim").over(siblings)), F.lit(0.0)).alias("share"),
    )
    # A course has few categories, so each item walks up a map of them rather than through a chain of joins.
    step = F.when(F.col("category").isNotNull(), F.struct("category", F.struct("within", "share")))
    tree = F.map_from_entries(F.collect_set(step).over(Window.partitionBy("courseid")))

    def climb(at: Column, _: Column) -> Column:
        above = F.try_element_at("tree", at["within"])
        return F.struct(
            above["within"].alias("within"), (at["share"] * F.coalesce(above["share"], F.lit(1.0))).alias("share")
        )

    top = F.aggregate(F.array_repeat(F.lit(0), DEEPEST_CATEGORY), F.struct("within", "share"), climb)
    return shares.withColumn("tree", tree).select("itemid", (100 * top["share"]).alias("weight"))


def _handed_in(moodle: Export) -> DataFrame:
    """Return when each student first handed each activity in. A team's row has user 0 and counts for every member."""
    members = moodle["groups_members"].selectExpr("groupid", "userid as member", "0 as userid")
    assigned = moodle["assign_submission"].where("status = 'submitted'").join(members, ["groupid", "userid"], "left")
    quizzes = moodle["quiz_attempts"].where("state in ('finished', 'submitted') and coalesce(preview, 0) = 0")
    return (
        assigned.select(
            *_activity("assign", "assignment"),
            F.coalesce("member", "userid").alias("userid"),
            F.col("timemodified").alias("at"),
        )
        .unionByName(quizzes.select(*_activity("quiz", "quiz"), "userid", F.col("timefinish").alias("at")))
        .groupBy(*ATTEMPT)
        .agg(F.min(moment("at")).alias("submitted_at"))
    )


def _own_deadlines(moodle: Export) -> DataFrame:
    """Return each student's own deadline for an activity, where they have one.

    An extension comes first, then a user's override, then a group's. 0 is no deadline, and empty is the class's. Of
    several groups, an assignment takes the first in sort order and a quiz the latest.
    """
    members = moodle["groups_members"].selectExpr("groupid", "userid as member")

    def ranked(rows: DataFrame, activity: list[Column], due: str, rank: Column, order: Column) -> DataFrame:
        return rows.select(
            *activity,
            "userid",
            F.struct(rank.alias("rank"), order.cast("bigint").alias("order"), F.col(due).alias("due")).alias("claim"),
        )

    def overrides(table: str) -> DataFrame:
        rows = moodle[table].join(members, "groupid", "left").withColumn("own", F.col("userid").isNotNull())
        return rows.withColumn("userid", F.coalesce("userid", "member")).where("userid is not null")

    rank = F.when(F.col("own"), 1).otherwise(2)
    extensions = moodle["assign_user_flags"].where("extensionduedate > 0")
    latest_first = F.when(F.col("timeclose") == 0, -(2**62)).otherwise(-F.col("timeclose"))
    return (
        ranked(extensions, _activity("assign", "assignment"), "extensionduedate", F.lit(0), F.lit(0))
        .unionByName(
            ranked(overrides("assign_overrides"), _activity("assign", "assignid"), "duedate", rank, F.col("sortorder"))
        )
        .unionByName(
            ranked(
                overrides("quiz_overrides").where("timeclose is not null"),
                _activity("quiz", "quiz"),
                "timeclose",
                rank,
                latest_first,
            )
        )
        .groupBy(*ATTEMPT)
        .agg(F.min("claim")["due"].alias("due"))
    )


def _activity(module: str, instance: str) -> list[Column]:
    return [F.lit(module).alias("itemmodule"), F.col(instance).alias("iteminstance")]
