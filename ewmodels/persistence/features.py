"""Computes what was known of each student of a regular term at each cut. Training and scoring share this one path."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.results import Result
from ewmodels.academic.standing import standing_grades

KEY = ["as_of", "student_id"]
_CUT = ("as_of", "own_term", "own_start", "own_end", "own_number")
_WITHDRAWN = int(Result.WITHDRAWN)

_BY_TERM = (
    "count(*) as courses",
    "collect_list(course_code) as codes",
    "sum(credits) as credits",
    "sum(value * weight) as points",
    "sum(if(value is null, null, weight)) as weight",
    "count_if(meaning = 'fail') as failed",
    f"count_if(result = {_WITHDRAWN}) as withdrawn",
    "count_if(meaning in ('pass', 'fail')) as finished",
)
# A term that runs beside the student's own, such as a half-term session, is part of it.
_NOW = "(start_date <= own_end and end_date > own_start + 14)"
_BEFORE = "(end_date <= own_start + 14)"


def _of(condition: str, total: str) -> str:
    return f"sum(if({condition}, {total}, null))"


def _previous(value: str) -> str:
    return f"max_by({value}, if(regular and {_BEFORE}, struct(start_date, term_id), null))"


_BY_STUDENT = (
    f"array_sort(flatten(collect_list(if({_NOW}, codes, null)))) as course_codes",
    f"try_divide({_of(_NOW, 'points')}, {_of(_NOW, 'weight')}) as term_grade",
    f"try_divide({_of(_BEFORE, 'points')}, {_of(_BEFORE, 'weight')}) as earlier_grade",
    "try_divide(sum(points), sum(weight)) as mean_grade",
    f"{_previous('try_divide(points, weight)')} as previous_grade",
    "min(try_divide(points, weight)) as worst_term",
    "try_divide(sum(failed), sum(finished)) as failed_share",
    f"try_divide({_of(_NOW, 'failed')}, {_of(_NOW, 'finished')}) as term_failed_share",
    "sum(withdrawn) / sum(courses) as withdrawn_share",
    f"try_divide({_of(_NOW, 'withdrawn')}, {_of(_NOW, 'courses')}) as term_withdrawn_share",
    f"{_of(_NOW, 'courses')} as courses",
    f"{_of(_NOW, 'credits')} as credits",
    f"{_previous('credits')} as previous_credits",
    "sum(credits) as total_credits",
    "size(collect_set(if(regular, number, null))) as terms",
    f"{_previous('number')} as previous_number",
    "min(if(regular, number, null)) as first_number",
    "count_if(not regular) as optional_terms",
    f"max_by(not regular, if({_BEFORE}, struct(start_date, term_id), null)) as after_optional",
    "min(start_date) as first_start",
)
_DERIVED = {
    "grade_change": "term_grade - earlier_grade",
    "credits_change": "credits - previous_credits",
    "mean_credits": "try_divide(total_credits, terms)",
    "terms_away": "own_number - previous_number - 1",
    "terms_skipped": "own_number - first_number + 1 - terms",
    "years": "datediff(own_start, first_start) / 365",
    "first_season": "dayofyear(first_start)",
    "season": "dayofyear(own_start)",
    "term_progress": "least(datediff(as_of, own_start) / (datediff(own_end, own_start) + 1), 1)",
}


def roster(versions: DataFrame, cuts: DataFrame, students: DataFrame) -> DataFrame:
    """Return the students of each cut's term who had not graduated by then, with what is known of their return.

    `cuts` have `_CUT`, `returns` and `next_start`. A student in two terms at once goes by the one that began last.
    `returned` and `graduated_on` lie in the future, and are for the label alone.
    """
    own = versions.selectExpr("student_id", "term_id", "course_code", "registered_on", "known_on", "result")
    attends = (
        f"coalesce(registered_on < as_of, true) and not coalesce(known_on < as_of and result > {_WITHDRAWN}, false)"
    )
    # A course that was given up before its term began, or is an audit or transfer credit, is no return.
    over_course = "over (partition by student_id, as_of, own_term, term_id, course_code)"
    given_up = {
        "cancelled": f"known_on < as_of and result >= {_WITHDRAWN}",
        "void": f"result > {_WITHDRAWN} or (result = {_WITHDRAWN} and known_on < next_start)",
    }
    rows = (
        own.join(F.broadcast(cuts), F.expr("term_id = own_term or array_contains(returns, term_id)"))
        .repartition("student_id")
        .withColumns({name: F.expr(f"bool_or(coalesce({sql}, false)) {over_course}") for name, sql in given_up.items()})
        .groupBy("student_id", *_CUT, "next_start")
        .agg(
            F.expr(f"bool_or(term_id = own_term and {attends}) as attends"),
            F.expr(f"bool_or(term_id = own_term and {attends} and registered_on is not null) as dated"),
            F.expr("count_if(term_id != own_term and registered_on < as_of and not cancelled) > 0 as registered"),
            F.expr("bool_or(term_id != own_term and not void) as returned"),
        )
        .where("attends")
        .withColumn("place", F.row_number().over(Window.partitionBy(*KEY).orderBy(F.desc("own_start"), "own_term")))
        .join(students.select("student_id", "graduated_on"), "student_id", "left")
        .where("place = 1 and not coalesce(graduated_on < as_of, false)")
    )
    # Where the registrar gives no dates, it is unknown who had registered by then.
    in_term = Window.partitionBy("as_of", "own_term")
    rows = rows.withColumn(
        "registered", F.when(F.avg(F.col("dated").cast("int")).over(in_term) >= 0.5, F.col("registered").cast("int"))
    )
    return rows.withColumn("share_registered", F.avg("registered").over(in_term))


def transcript_inputs(versions: DataFrame, students: DataFrame, terms: DataFrame) -> DataFrame:
    """Summarise each transcript as it stood. `students` come from `roster`; `terms` say which are `regular`."""
    begun = versions.join(students.select("student_id", *_CUT), "student_id").where("start_date < as_of")
    cells = standing_grades(begun, F.col("as_of"), *_CUT).where(f"result <= {_WITHDRAWN}")
    # Where credits are those earned, a row with none would give away a failure before it was known.
    usual = F.max("credits").over(Window.partitionBy("as_of", "course_code"))
    cells = cells.withColumn("credits", F.coalesce(F.nullif("credits", F.lit(0.0)), usual))
    return (
        cells.withColumn("weight", F.coalesce("credits", F.lit(1.0)))
        .repartition("student_id")
        .groupBy("student_id", *_CUT, "term_id", "start_date", "end_date")
        .agg(*map(F.expr, _BY_TERM))
        .join(F.broadcast(terms), "term_id")
        .groupBy("student_id", *_CUT)
        .agg(*map(F.expr, _BY_STUDENT))
        .withColumns({name: F.expr(sql) for name, sql in _DERIVED.items()})
        .drop(*_CUT[1:])
    )


def risk_inputs(scores: DataFrame) -> DataFrame:
    """Summarise the risks that are probabilities. The others' scale varies with whatever gave them."""
    return (
        scores.where("calibrated")
        .groupBy(*KEY)
        .agg(F.max("risk").alias("highest_risk"), F.avg("risk").alias("mean_risk"))
    )


def signal_inputs(values: DataFrame, students: DataFrame, count: int, zone: str) -> DataFrame:
    """Return `signal_N`: the mean of its latest values in this term's courses, or else the student's own latest."""
    of_course = F.isnotnull("signal_course")
    known = (local_day("counts_from", zone) < F.col("as_of")) & (~of_course | (F.col("dated") >= F.col("own_start")))
    latest = (
        students.select(*KEY, "own_start")
        .join(values, "student_id")
        .where(known)
        .groupBy(*KEY, "signal", "signal_course")
        .agg(F.max_by("value", F.struct("dated", "value")).alias("value"))
    )
    means = (
        F.coalesce(
            *(F.avg(F.when((F.col("signal") == n) & scope, F.col("value"))) for scope in (of_course, ~of_course))
        )
        for n in range(count)
    )
    return latest.groupBy(*KEY).agg(*(mean.alias(f"signal_{n}") for n, mean in enumerate(means)))
