"""Decides which enrolments are attempts at a course, and to which attempt each of the registrar's grades belongs.

A student's enrolments under one term and course code are one attempt if their courses run at the same time, as two
sections do, or a lecture and its lab. A course that starts after another has ended is a later `session`.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.roster import with_course
from ewmodels.academic.spells import with_spells
from ewmodels.academic.standing import KEY

ATTEMPT = (*KEY, "session")
MOST_ADD_DROP_SHARE = 1 / 6
OVERLAP_DAYS = 3
"""The days by which one session's end may overlap the next one's start."""
EARLY_GRADE_DAYS = 7
"""How long before its course ends a final grade may be posted."""


def left_early(day: Column, add_drop_days: int) -> Column:
    """Return whether leaving on this day makes an enrolment no attempt, unless its own `outcome` says otherwise."""
    days = F.least(F.lit(add_drop_days), F.floor((F.datediff("end_date", "start_date") + 1) * MOST_ADD_DROP_SHARE))
    stated = F.col("outcome").isin("withdrawn", "fail")
    return F.coalesce(F.datediff(day, "start_date") < days, F.lit(False)) & ~F.coalesce(stated, F.lit(False))


def attempts(enrollments: DataFrame, calendar: DataFrame, zone: str, add_drop_days: int) -> DataFrame:
    """Return each enrolment with its course's dates, its spells, and:

    - `early`: whether the student left before the course began, or within the add/drop days
    - `session`: 0, or 1 for a second attempt in the same term, and so on
    - `moved_on`: the day from which it was known that the student carries on in another offering
    """
    rows = with_course(with_spells(enrollments, zone), calendar)
    rows = rows.withColumn("early", left_early(F.col("left_on"), add_drop_days))
    own = F.struct("start_date", "end_date", "joined_on", "left_on", "early")
    rows = rows.withColumn("peers", F.collect_list(own).over(Window.partitionBy(*KEY)))
    left = F.col("left_on")

    def came_before(peer: Column) -> Column:
        return (
            ~peer["early"]
            & (F.datediff(peer["end_date"], "start_date") < OVERLAP_DAYS)
            & (peer["start_date"] < F.col("start_date"))
        )

    def carries_on(peer: Column) -> Column:
        outlasts = (F.coalesce(peer["left_on"], peer["end_date"]) > left) & (left <= F.col("end_date"))
        return outlasts & (F.col("early") | (F.datediff("end_date", peer["start_date"]) >= OVERLAP_DAYS))

    ends = F.transform(F.filter("peers", came_before), lambda peer: peer["end_date"])
    moves = F.transform(F.filter("peers", carries_on), lambda peer: F.greatest(peer["joined_on"], left))
    return rows.withColumns({"session": F.size(F.array_distinct(ends)), "moved_on": F.array_min(moves)}).drop("peers")


def with_sessions(grades: DataFrame, taken: DataFrame) -> DataFrame:
    """Add to settled versions of grades their `session`, and its `session_end` if the student had several.

    `taken` comes from `attempts`. A withdrawal is of the session that the student left, and any other grade of the
    last that had ended. With no date to go by, a failure beside another result is the first session's.
    """
    retakes = taken.where("session > 0 and not early").select(*KEY)
    sessions = (
        taken.where("not early")
        .join(retakes, list(KEY), "left_semi")
        .groupBy(*ATTEMPT)
        .agg(
            F.min("start_date").alias("start"),
            F.max("end_date").alias("end"),
            F.bool_and(F.isnotnull("left_on")).alias("left"),
        )
        .groupBy(*KEY)
        .agg(F.collect_list(F.struct("session", "start", "end", "left")).alias("sessions"))
    )
    rows = grades.join(F.broadcast(sessions), list(KEY), "left")
    day, first = F.col("known_on"), F.array_min("sessions")
    begun = F.filter("sessions", lambda session: session["start"] <= day)
    ended = F.filter("sessions", lambda session: F.datediff(session["end"], day) <= EARLY_GRADE_DAYS)
    retaken = F.isnull("posted_at") & (F.count("*").over(Window.partitionBy(*KEY)) > 1) & (F.col("meaning") != "pass")
    was_left = F.array_max(F.filter(begun, lambda session: session["left"]))
    chosen = F.when(F.col("meaning") == "withdrawn", F.coalesce(was_left, F.when(~retaken, F.array_max(begun)))).when(
        ~retaken, F.array_max(ended)
    )
    chosen = F.coalesce(chosen, first)
    return rows.withColumns({"session": F.coalesce(chosen["session"], F.lit(0)), "session_end": chosen["end"]}).drop(
        "sessions"
    )
