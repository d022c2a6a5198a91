"""Replays Moodle's grade history, to find which marks a student was shown and when.

A mark is seen while neither it nor its grade item is hidden. On both, `hidden` is 0, 1, or the time until which it is
hidden. Times here are Unix seconds.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.ingest.sources.lms import Export

HISTORY_DELETE = 3
FOREVER = 2**62
STORED_DECIMALS = 5
COLUMNS = [
    "itemid",
    "userid",
    "finalgrade",
    "rawgrademin",
    "rawgrademax",
    "hidden",
    "excluded",
    "overridden",
    "timemodified",
]


def grades(moodle: Export) -> DataFrame:
    """Return each grade's current version, marked `newest`, and its earlier ones.

    For a leaver only the history is left.
    """
    history = (
        moodle["grade_grades_history"]
        .where(F.col("action") != HISTORY_DELETE)
        .select(*COLUMNS, F.lit(0).alias("live"), F.col("id").alias("written"))
    )
    versions = moodle["grade_grades"].select(*COLUMNS, F.lit(1).alias("live"))
    order = Window.partitionBy("itemid", "userid").orderBy(
        F.desc("live"), F.desc("timemodified"), F.desc("written"), "finalgrade"
    )
    return versions.unionByName(history, allowMissingColumns=True).withColumn("newest", F.row_number().over(order) == 1)


def version() -> Column:
    """Return a row of `grades` as a struct that sorts from oldest to newest."""
    at = F.coalesce("timemodified", F.lit(0)).alias("at")
    return F.struct("newest", at, "written", "live", "finalgrade", "rawgrademin", "rawgrademax", "hidden", "excluded")


def with_shown_spans(items: DataFrame, moodle: Export) -> DataFrame:
    """Add `shown` to rows of `grade_items`: the spans, from `since` to `until`, in which the item was not hidden."""
    state = F.struct(F.col("timemodified").alias("at"), "id", F.coalesce("hidden", F.lit(0)).alias("hidden"))
    history = (
        moodle["grade_items_history"]
        .where("timemodified is not null")
        .groupBy(F.col("oldid").alias("id"))
        .agg(F.sort_array(F.collect_list(state)).alias("states"))
    )
    # Sites can turn history off. The item itself has the last word, from whichever time shows a student least.
    hidden, last_at = F.coalesce("hidden", F.lit(0)), F.try_element_at("states", F.lit(-1))["at"]
    changed_at = F.when(hidden == 0, F.greatest(last_at, "timemodified")).otherwise(last_at)
    now = F.array(F.struct(changed_at.alias("at"), "id", hidden.alias("hidden")))
    states = F.col("states")
    changes = F.filter(states, lambda state, i: ~state["hidden"].eqNullSafe(F.get(states, i - 1)["hidden"]))

    def span(state: Column, i: Column) -> Column:
        since = F.greatest(F.when(i > 0, state["at"]), state["hidden"])
        until = F.coalesce(F.get("changes", i + 1)["at"], F.lit(FOREVER))
        return F.when((state["hidden"] != 1) & (since < until), F.struct(since.alias("since"), until.alias("until")))

    return (
        items.join(history, "id", "left")
        .withColumn("states", F.coalesce(F.concat(states, now), now))
        .withColumn("changes", changes)
        .withColumn("shown", F.array_compact(F.transform("changes", span)))
        .drop("states", "changes")
    )


def with_marks(rows: DataFrame) -> DataFrame:
    """Add `marks`: each new `score` that the student was shown, with the time `at` which they first could see it.

    A row has a grade's sorted `versions`, and its item's `shown`, `lowest` and `points_possible`. Hiding a mark does
    not take back what was seen. If the teacher has erased the mark, the last entry is empty.
    """
    versions, lowest, points = F.col("versions"), F.col("lowest"), F.col("points_possible")
    newest = F.try_element_at(versions, F.lit(-1))

    def seen(grade: Column, i: Column) -> Column:
        # The current row has the time of marking, which is earlier than its last change if it was shown later.
        since = F.greatest(grade["at"], F.get(versions, i - 1)["at"], grade["hidden"])
        until = F.coalesce(F.get(versions, i + 1)["at"], F.lit(FOREVER))

        def start(span: Column) -> Column:
            first = F.greatest(since, span["since"])
            return F.when(first < F.least(until, span["until"]), first)

        at = F.array_min(F.transform("shown", start))
        # A mark from before the item's maximum changed keeps its percentage.
        low = F.coalesce(grade["rawgrademin"], lowest)
        rescaled = F.try_divide((grade["finalgrade"] - low) * points, grade["rawgrademax"] - low)
        is_current = (newest["live"] == 1) & grade["rawgrademax"].eqNullSafe(newest["rawgrademax"])
        score = F.round(F.coalesce(F.when(~is_current, rescaled), grade["finalgrade"] - lowest), STORED_DECIMALS)
        visible = grade["finalgrade"].isNotNull() & ~grade["hidden"].eqNullSafe(1)
        return F.struct(F.when(visible, at).alias("at"), score.alias("score"))

    marks = F.filter("seen", lambda mark, i: ~mark["score"].eqNullSafe(F.get("seen", i - 1)["score"]))
    erased = newest["finalgrade"].isNull() & (F.size("seen") > 0)
    nothing = F.array(F.lit(None).cast("struct<at: bigint, score: double>"))
    return (
        rows.withColumn("seen", F.filter(F.transform(versions, seen), lambda mark: mark["at"].isNotNull()))
        .withColumn("marks", F.when(erased, F.concat(marks, nothing)).otherwise(marks))
        .drop("seen")
    )
