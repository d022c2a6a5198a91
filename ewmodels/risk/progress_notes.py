"""Puts into words which work is missing, what changed in the last seven days, and what is still to come.

They rest on the night's own facts and on no earlier night, so they are there from a site's first night.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.features.work import NAMED

LONGEST_TITLE = 80
LEAST_VIEWS_CHANGE = 10
"""Page views are mentioned if they have halved or doubled, and by at least this many."""


def _dated(name: str) -> str:
    return f"{name} || ' (due ' || date_format({name}_due, 'd MMM') || ')'"


def _counted(count: str, noun: str) -> str:
    return f"int({count}) || ' {noun}' || if({count} = 1, '', 's')"


_MISSING_WORK = f"""
case when num_missing = 1 then {_dated("last_missing")}
     when first_missing = last_missing and first_missing_due = last_missing_due
          then 'including ' || {_dated("last_missing")}
     when num_missing = 2 then {_dated("first_missing")} || ' and ' || {_dated("last_missing")}
     else 'from ' || {_dated("first_missing")} || ' to ' || {_dated("last_missing")} end
"""
_EARLIER = "(views_14d - views_7d)"
_VIEWS_CHANGED = f"""
unbroken_days >= 14 and day_of_course >= 14 and abs(views_7d - {_EARLIER}) >= {LEAST_VIEWS_CHANGE}
and greatest(views_7d, {_EARLIER}) >= 2 * least(views_7d, {_EARLIER})
"""
_WHAT_CHANGED = f"""
nullif(concat_ws('; ',
    if(missed_7d > 0, 'missed ' || {_counted("missed_7d", "deadline")}, null),
    if(handed_in_7d > 0, 'handed in ' || {_counted("handed_in_7d", "assignment")}, null),
    if(scored_7d > 0, 'got a score of ' || try_cast(rint(latest_score) as long) || '%', null),
    if({_VIEWS_CHANGED}, 'page views ' || if(views_7d < {_EARLIER}, 'fell', 'rose')
       || ' from ' || bigint({_EARLIER}) || ' to ' || bigint(views_7d), null)
), '')
"""
# If no deadline lies in a course's last quarter, its teacher has probably more work to publish.
_WHOLE = "if(4 * datediff(end_date, last_due) <= datediff(end_date, start_date), 'the grade', 'the work set so far')"
_STILL_TO_COME = f"""
nullif(concat_ws('; ',
    case when grade_open >= 0.005 then int(rint(100 * grade_open)) || '% of ' || {_WHOLE} || ' is still open'
         when grade_open = 0 and next_work is null then 'no more work is listed' end,
    'next is ' || {_dated("next_work")}
), '')
"""
NOTES = {"missing_work": _MISSING_WORK, "what_changed": _WHAT_CHANGED, "still_to_come": _STILL_TO_COME}


def with_progress_notes(rows: DataFrame, work: DataFrame) -> DataFrame:
    """Add each of `NOTES` to rows of features. `work` has the assignments."""
    title = F.coalesce(F.nullif(F.trim("title"), F.lit("")), F.concat(F.lit("assignment "), "assignment_id"))
    titles = F.broadcast(work.select("assignment", F.left(title, F.lit(LONGEST_TITLE)).alias("title")))
    for name in NAMED:
        rows = rows.join(titles.toDF(name, "title"), name, "left").drop(name).withColumnRenamed("title", name)
    return rows.withColumns({name: F.expr(sql) for name, sql in NOTES.items()})
