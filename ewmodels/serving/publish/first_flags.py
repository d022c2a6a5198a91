"""Sets each enrolment's outcome beside its first flag."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_KEY = ["student_id", "course_id"]


def first_flags(course_risk: DataFrame, stored: DataFrame, nights: list[date]) -> DataFrame:
    """Return each enrolment's first scored night and first flag.

    Only `nights` are read. What the `stored` outcomes say of any other night stays true, even if retention has deleted
    it.
    """
    recent = course_risk.where(F.col("as_of").isin(nights)).selectExpr(
        *_KEY, "term_id", "as_of as scored_on", "if(at_risk, struct(as_of, risk, reason_1, backfilled), null) as flag"
    )
    flag = F.struct("first_flagged_on", "first_flag_risk", "first_flag_reason", "first_flag_backfilled")
    scored_on = F.when(~F.col("first_scored_on").isin(nights), F.col("first_scored_on"))
    earlier = stored.where("first_scored_on is not null").select(
        *_KEY, "term_id", scored_on, F.when(~F.col("first_flagged_on").isin(nights), flag)
    )
    firsts = ("min(term_id) as scored_term", "min(scored_on) as first_scored_on", "min(flag) as flag")
    return recent.union(earlier).groupBy(*_KEY).agg(*map(F.expr, firsts))


def enrollment_outcomes(outcomes: DataFrame, flags: DataFrame, calendar: DataFrame) -> DataFrame:
    """Join each enrolment's outcome to its first flag.

    An enrolment that was scored and has since vanished from the exports stays, with no outcome.
    """
    ended_on = "if(outcome = 'withdrawn', least(known_on, end_date), end_date)"
    return (
        outcomes.select(*_KEY, "outcome", "known_on", "no_attempt")
        .join(flags, _KEY, "full")
        .join(F.broadcast(calendar.select("course_id", "term_id", "end_date")), "course_id", "left")
        .selectExpr(
            *_KEY,
            "coalesce(term_id, scored_term) as term_id",
            "outcome",
            "outcome != 'pass' as failed",
            "known_on as outcome_known_on",
            "no_attempt",
            "first_scored_on",
            "flag is not null as flagged",
            "flag.as_of as first_flagged_on",
            "flag.risk as first_flag_risk",
            "flag.reason_1 as first_flag_reason",
            "flag.backfilled as first_flag_backfilled",
            f"if(outcome is null, null, datediff({ended_on}, flag.as_of)) as days_of_warning",
        )
    )
