"""Computes how often students failed or left in the terms that had finished by each cut."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.course_rates import LEAST_RATE, SITE_WEIGHT
from ewmodels.risk.features.history import stood_at_cut

FEWEST_FOR_A_RATE = 20
RECENT_DAYS = 5 * 365
"""How far back the results that set the starter's level may lie."""
_COUNTS = ("results", "not_passed", "graded", "gone")


def past_rates(cuts: DataFrame, results: DataFrame, calendar: DataFrame, plausible: tuple[float, float]) -> DataFrame:
    """Return `course_fail_rate`, `expected_fail_rate` and `course_difficulty` for each cut. Each may be unknown.

    The expected rate is the course's recent one, drawn towards the site's, among the students who were still there
    as far into it. It is unknown where the site's rate is not `plausible`, as when only passes are exported.
    """
    past = ("term_id as past_term", "course_end as past_end", "known_on", "until")
    sessions = calendar.groupBy("term_id", F.col("end_date").alias("course_end"))
    starts = sessions.agg(F.min("start_date").alias("past_start"))
    results = results.join(F.broadcast(starts), ["term_id", "course_end"], "left")
    results = results.selectExpr("course_code", "outcome", "past_start", *past)
    dates = ["as_of", "start_date", "end_date"]
    of_course = _finished(cuts.select("course", *dates, "course_code"), results, "course_code")
    of_site = _finished(cuts.select(*dates).distinct(), results)
    rows = (
        cuts.select("course", *dates)
        .join(of_course, ["course", *dates], "left")
        .join(of_site.selectExpr(*dates, "recent as site"), dates, "left")
    )

    def still_there(totals: str, count: str) -> Column:
        return F.coalesce(F.col(totals)[count] - F.col(totals)["gone"], F.lit(0))

    def rate(totals: str) -> Column:
        enough = F.col(totals)["results"] >= FEWEST_FOR_A_RATE
        return F.when(enough, F.try_divide(F.col(totals)["not_passed"], F.col(totals)["results"]))

    site_rate = F.try_divide(still_there("site", "not_passed"), still_there("site", "results"))
    expected = (still_there("recent", "not_passed") + SITE_WEIGHT * site_rate) / (
        still_there("recent", "results") + SITE_WEIGHT
    )
    usable = rate("site").between(*plausible)
    return rows.select(
        "course",
        "as_of",
        rate("ever").alias("course_fail_rate"),
        F.when(usable, expected).alias("expected_fail_rate"),
        F.when(usable & (F.col("recent.results") > 0), _logit(expected) - _logit(site_rate)).alias("course_difficulty"),
    )


def _logit(rate: Column) -> Column:
    rate = F.least(F.greatest(rate, F.lit(LEAST_RATE)), F.lit(1 - LEAST_RATE))
    return F.log(rate / (1 - rate))


def _finished(cuts: DataFrame, results: DataFrame, *shared: str) -> DataFrame:
    """Add to the cuts `ever` and `recent`, which count the results of finished terms that have their `shared` columns.

    `gone` counts those who had withdrawn when as much of their course had passed as of the cut's. A course that only a
    transcript tells of is taken to be as long as the cut's.
    """
    counts = results.groupBy(*shared, "past_term", "past_start", "past_end", "known_on", "until").agg(
        F.count("*").alias("results"),
        F.count_if(F.col("outcome") != "pass").alias("not_passed"),
        F.count_if(F.col("outcome") != "withdrawn").alias("graded"),
    )
    length = F.datediff("end_date", "start_date")
    past_length = F.coalesce(F.datediff("past_end", "past_start"), length)
    earlier = F.datediff("past_end", "known_on") * length > F.datediff("end_date", "as_of") * past_length
    # A term counts once its grades are in; before that, its only results are withdrawals.
    terms = (
        (cuts.join(counts, list(shared), "inner") if shared else counts.crossJoin(F.broadcast(cuts)))
        .where(stood_at_cut() & (F.col("past_end") < F.col("as_of")))
        .withColumn("gone", F.when(earlier, F.col("results") - F.col("graded")).otherwise(0))
        .groupBy(*cuts.columns, "past_term")
        .agg(*(F.sum(name).alias(name) for name in _COUNTS), F.max("past_end").alias("past_end"))
        .where("2 * graded >= results")
    )

    def totals(condition: Column) -> Column:
        return F.struct(*(F.sum(F.when(condition, F.col(name))).alias(name) for name in _COUNTS))

    recent = F.datediff("as_of", "past_end") <= RECENT_DAYS
    return terms.groupBy(*cuts.columns).agg(totals(F.lit(True)).alias("ever"), totals(recent).alias("recent"))
