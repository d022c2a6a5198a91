"""Derives each Moodle grade item's share of its course's total."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export

WEIGHTED_MEAN, SIMPLE_WEIGHTED_MEAN, MEAN_WITH_EXTRA_CREDIT, NATURAL = 10, 11, 12, 13
DEEPEST_CATEGORY = 8
FIRST_OUTCOME_ITEM = 1000


def is_graded() -> Column:
    """Return whether a grade item has a value or a scale, and is no outcome."""
    return F.expr(f"coalesce(gradetype, 1) in (1, 2) and coalesce(itemnumber, 0) < {FIRST_OUTCOME_ITEM}")


def weights(moodle: Export) -> DataFrame:
    """Return each item's percentage of its course.

    That is its share of its category, times that category's share, and so on up.
    """
    categories = moodle["grade_categories"]
    is_category = F.col("itemtype") == "category"
    members = (
        moodle["grade_items"]
        .where("itemtype != 'course'")
        .join(categories.selectExpr("id as iteminstance", "parent"), "iteminstance", "left")
        .withColumn("within", F.when(is_category, F.col("parent")).otherwise(F.col("categoryid")))
        .join(categories.selectExpr("id as within", "aggregation"), "within", "left")
    )
    siblings, method = Window.partitionBy("courseid", "within"), F.coalesce("aggregation", F.lit(NATURAL))
    points = F.col("grademax") - F.coalesce("grademin", F.lit(0.0))
    claim = (
        # A category whose total is not graded passes nothing up from its items.
        F.when(~is_graded(), 0)
        .when(method == WEIGHTED_MEAN, F.col("aggregationcoef"))
        # Under these methods the first coefficient marks extra credit.
        .when(method.isin(NATURAL, SIMPLE_WEIGHTED_MEAN, MEAN_WITH_EXTRA_CREDIT) & (F.col("aggregationcoef") > 0), 0)
        .when(
            (method == NATURAL) & (F.max(F.when(is_graded(), F.col("aggregationcoef2"))).over(siblings) > 0),
            F.col("aggregationcoef2"),
        )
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
