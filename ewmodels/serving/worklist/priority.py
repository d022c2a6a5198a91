"""Ranks the flagged students, and decides which of them a contact has taken off the list.

The weights are set by judgement. They say what an advising office should do first, which no outcome can tune.
"""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.flags import HOLD_SHARE
from ewmodels.serving.advising_tables import FROM_THE_COURSE

OTHER_COURSES = 0.25
"""What the risk of each further course counts for, beside that of the main one."""
LEAVING = 0.5
"""What the chance of not returning next term counts for."""
RISE, MOST_RISE, NEWLY_FLAGGED = 0.5, 0.2, 0.03
"""A week's rise in risk counts again by half, up to a rise of 0.2. Crossing the flag's threshold adds a little more."""
CLOSING_DAYS, CLOSING = 14, 1.15
"""A course counts for more in the days before its withdrawal deadline."""
LAST_DAYS, TOO_LATE = 7, 0.6
"""It counts for less after that deadline, and in its own last days."""
LEAST_REST_DAYS = 4
WORSE_RISK, WORSE_IF_NEWLY_FLAGGED, WORSE_MISSING = 0.1, 0.05, 2
BASELINE_DAYS = 14
"""A contact holds a student off the list only if a night within this many days shows how they then stood."""

_TIME_TO_ACT = f"""
case when days_to_withdraw < 0 or days_to_end < {LAST_DAYS} then {TOO_LATE}D
     when days_to_withdraw < {CLOSING_DAYS} then {CLOSING}D else 1D end
"""
_CONCERN = f"""
{_TIME_TO_ACT} * (coalesce(if(for_silence, flag_threshold, risk), 0)
                 + {RISE} * least(greatest(risk_change_7d, 0), {MOST_RISE}) + if(newly_flagged, {NEWLY_FLAGGED}, 0))
"""
_WORSE = f"""
case when as_of < greatest(date_add(reached_on, {LEAST_REST_DAYS}), if(reached_on >= week, date_add(week, 7), null))
          then null
     when (was is null or not was.at_risk and was.risk is not null)
          and coalesce(rise >= {WORSE_IF_NEWLY_FLAGGED}, true) then 'flag'
     when rise >= {WORSE_RISK} then 'risk'
     when num_missing - was.num_missing >= {WORSE_MISSING} then 'missing' end
"""
_ABOUT_THE_COURSE = (
    *("course_id", "course_title", *FROM_THE_COURSE, "newly_flagged", "days_to_withdraw", "days_to_end"),
    *("worse", "rise", "more_missing", "reached_on", "for_silence", "start_date"),
)


def last_contacts(contacts: DataFrame, nights: Collection[date], published: Collection[date]) -> DataFrame:
    """Return, for each night, each student's latest `contact` and the day on which they were last reached.

    `baseline` is the published night that shows how they stood on that day.
    """
    later = F.filter(F.lit(sorted(published)), lambda night: night >= F.col("reached_on"))
    return (
        contacts.withColumn("as_of", F.explode(F.lit(sorted(nights))))
        .where("contacted_on < as_of")
        .groupBy("as_of", "student_id")
        .agg(
            F.max(F.struct("contacted_at", "reached", "contacted_on", "kind", "result")).alias("contact"),
            F.max(F.when(F.col("reached"), F.col("contacted_on"))).alias("reached_on"),
        )
        .withColumn("baseline", F.get(later, 0))
        .withColumn("baseline", F.expr(f"if(datediff(baseline, reached_on) <= {BASELINE_DAYS}, baseline, null)"))
    )


def ranked_students(scores: DataFrame, courses: DataFrame, contacts: DataFrame, history: DataFrame) -> DataFrame:
    """Return a row for each student and night of `scores`, which are rows of `course_risk`.

    They also have their `week`, and the student's `leave_probability` and `leave_at_risk`.

    A student is `eligible` for a place if they are flagged, and no contact covers every flagged course. `main` has the
    course that counts most. `contacts` come from `last_contacts`, and `history` has the scores of their baselines.
    """
    was = history.selectExpr(
        *("as_of as baseline", "student_id", "course_id"),
        "struct(risk, at_risk, num_missing, model_version, calibrated) as was",
    )
    # Two models' risks are on one scale only if both are probabilities.
    same_model = "model_version <=> was.model_version and coalesce(calibrated = was.calibrated, true)"
    comparable = f"{same_model} or calibrated and was.calibrated"
    # Under this risk no flag is held, so one that stands there is for a long silence.
    clear = f"{HOLD_SHARE} * flag_threshold"
    rows = (
        scores.join(F.broadcast(courses), "course_id", "left")
        .join(F.broadcast(contacts), ["as_of", "student_id"], "left")
        .join(was, ["baseline", "student_id", "course_id"], "left")
        .selectExpr(
            "*",
            "coalesce(title, course_id) as course_title",
            "if(withdrawal_deadline between start_date and end_date, datediff(withdrawal_deadline, as_of), null)"
            " as days_to_withdraw",
            "datediff(end_date, as_of) as days_to_end",
            f"coalesce(at_risk and risk - risk_change_7d < {clear} and risk >= {clear}, false) as newly_flagged",
            f"at_risk and coalesce(risk < {clear}, risk is null) as for_silence",
            "coalesce(baseline is not null and reached_on >= start_date, false) as covered",
            f"if({comparable}, risk - was.risk, null) as rise",
            "int(num_missing - was.num_missing) as more_missing",
        )
        .selectExpr("*", f"{_CONCERN} as concern", f"if(covered, {_WORSE}, null) as worse")
        .withColumn("eligible", F.expr("at_risk and (not covered or worse is not null)"))
    )
    totals = (
        "count(*) as courses",
        "array_sort(collect_list(if(at_risk, course_title, null))) as flagged_courses",
        "bool_or(eligible) as eligible",
        f"max(if(eligible, struct(concern, {', '.join(_ABOUT_THE_COURSE)}), null)) as main",
        "sum(concern) as concerns",
        *(
            f"max({name}) as {name}"
            for name in ("leave_probability", "leave_at_risk", "contact", "backfilled", "run_id")
        ),
    )
    # Rounding keeps the order of a floating-point sum from deciding between equal students.
    priority = f"round(main.concern + {OTHER_COURSES} * (concerns - main.concern)"
    priority += f" + {LEAVING} * coalesce(leave_probability, 0), 9)"
    return (
        rows.groupBy("week", "as_of", "student_id").agg(*map(F.expr, totals)).withColumn("priority", F.expr(priority))
    )
