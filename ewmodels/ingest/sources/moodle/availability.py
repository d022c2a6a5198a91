"""Decides which students Moodle's access restrictions let into an activity.

A restriction is a tree of conditions, stored as JSON. Each node is judged `YES`, `NO` or `UNKNOWN`. With these numbers
"and" is the least, "or" is the greatest and "not" changes the sign, so an unknown matters only where it would decide.
"""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export
from ewmodels.ingest.sources.moodle.tables import ACTIVITY

YES, UNKNOWN, NO = 1, 0, -1
DEEPEST_RESTRICTION = 5
"""How deep sets of conditions are followed, counting the set that joins an activity's to its section's."""


def placements(moodle: Export) -> DataFrame:
    """Return each activity's `restriction`, and whether it is `withheld` from every student.

    The restriction joins the activity's own to its section's and, in a subsection, to those of what holds that.
    """
    # A condition may name the activity's own grouping in place of an id.
    grouping = F.concat(F.lit('"id":'), F.coalesce("groupingid", F.lit(0)).cast("string"))
    own = F.regexp_replace("availability", F.lit(r'"activity"\s*:\s*true'), grouping)
    sections = moodle["course_sections"].select(
        F.col("id").alias("section"),
        F.col("availability").alias("of_section"),
        F.when(F.col("component") == "mod_subsection", F.col("itemid")).alias("subsection"),
    )
    placed = (
        moodle["course_modules"]
        .join(moodle["modules"].selectExpr("id as module", "name as itemmodule"), "module", "inner")
        .join(sections, "section", "left")
        .select(
            "itemmodule",
            F.col("instance").alias("iteminstance"),
            "subsection",
            (F.col("visible").eqNullSafe(0) | F.col("deletioninprogress").eqNullSafe(1)).alias("withheld"),
            _listed(own, F.col("of_section")).alias("trees"),
        )
    )
    holders = placed.where("itemmodule = 'subsection'").selectExpr("iteminstance as subsection", "trees as above")
    trees = F.concat(F.lit('{"op":"&","c":['), _listed(F.col("trees"), F.col("above")), F.lit("]}"))
    return placed.join(holders, "subsection", "left").select(
        *ACTIVITY, "withheld", F.from_json(trees, _node_schema(DEEPEST_RESTRICTION)).alias("restriction")
    )


def with_groups(rows: DataFrame, moodle: Export) -> DataFrame:
    """Add the columns that `admits_student` needs to rows that have a `userid`."""
    memberships = (
        moodle["groups_members"]
        .join(moodle["groups"].selectExpr("id as groupid", "courseid"), "groupid", "left")
        .join(moodle["groupings_groups"], "groupid", "left")
    )
    of_user = memberships.groupBy("userid").agg(
        F.collect_list(F.struct("groupid", "groupingid", "courseid", "timeadded")).alias("memberships")
    )
    # Without these tables everybody would seem to be outside every group, and to meet "must not belong".
    exported = memberships.agg(
        (F.count("groupid") > 0).alias("has_groups"), (F.count("groupingid") > 0).alias("has_groupings")
    )
    return rows.join(of_user, "userid", "left").crossJoin(F.broadcast(exported))


def admits_everyone(due: Column) -> Column:
    """Return whether the row's `restriction` had let every student in by `due`."""
    return _judge(F.col("restriction"), F.lit(YES), due, lambda _: F.lit(UNKNOWN), DEEPEST_RESTRICTION) == YES


def admits_student(due: Column) -> Column:
    """Return whether the row's `restriction` is known to have let its student in by `due`."""

    def belongs(condition: Column) -> Column:
        kind, wanted = condition["type"], condition["id"].try_cast("bigint")

        def through(membership: Column) -> Column:
            matches = (
                F.when(kind == "grouping", membership["groupingid"].eqNullSafe(wanted))
                .when(wanted > 0, membership["groupid"] == wanted)
                .otherwise(membership["courseid"] == F.col("courseid"))
            )
            joined_later = F.coalesce(membership["timeadded"] > due, F.lit(False))
            return F.when(~matches, NO).when(matches & ~joined_later, YES).otherwise(UNKNOWN)

        known = ((kind == "group") & F.col("has_groups")) | ((kind == "grouping") & F.col("has_groupings"))
        return F.when(known, F.coalesce(F.array_max(F.transform("memberships", through)), F.lit(NO))).otherwise(UNKNOWN)

    return _judge(F.col("restriction"), F.lit(YES), due, belongs, DEEPEST_RESTRICTION) == YES


def _judge(node: Column, sign: Column, due: Column, personal: Callable[[Column], Column], depth: int) -> Column:
    """Judge a node, negated if `sign` is `NO`. `personal` judges the conditions that differ between students."""
    # A date keeps a student from their work only if it opens the activity after the deadline.
    opens = (node["d"] == ">=") == (sign == YES)
    by_date = F.when(opens & (node["t"].try_cast("bigint") > due), NO).otherwise(YES)
    verdict = F.when(node["type"] == "date", by_date).when(node["type"].isNotNull(), sign * personal(node))
    if depth:
        inner = sign * F.when(node["op"].startswith("!"), NO).otherwise(YES)
        # The greatest of some numbers is minus the least of their negatives.
        flip = inner * F.when(node["op"].endswith("&"), YES).otherwise(NO)
        children = F.transform(node["c"], lambda child: flip * _judge(child, inner, due, personal, depth - 1))
        verdict = verdict.when(F.size(node["c"]) == 0, YES).otherwise(flip * F.array_min(children))
    return F.coalesce(verdict, F.lit(UNKNOWN))


def _node_schema(depth: int) -> str:
    children = f", op: string, c: array<{_node_schema(depth - 1)}>" if depth else ""
    return f"struct<type: string, id: string, d: string, t: string{children}>"


def _listed(*trees: Column) -> Column:
    """Join the JSON texts that are not empty with commas."""
    return F.concat_ws(",", *(F.nullif(tree, F.lit("")) for tree in trees))
