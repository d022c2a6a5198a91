"""Adds up chances and forecasts, with intervals that allow for results moving together."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.grades import USUAL_CLASS_SPREAD

Z = 1.2816
"""Half the width of an 80% interval, in deviations."""
RUNNING_CLASS_SPREAD = 0.15
"""How far a running class's log-odds of failing strays as a whole, as a deviation."""
WITHIN_A_STUDENT = 0.4
"""The correlation between the errors of one student's forecasts."""


def course_outlook(running: DataFrame, coming: DataFrame) -> DataFrame:
    """Return each course's expected failures. `running` are calibrated risks, and `coming` are grade forecasts.

    If a class's log-odds all shift by a deviation s, its count of failures gains a variance of (s times v) squared,
    where v is the variance that it would have if its students were independent.
    """
    course = ("as_of", "term_id", "course_code")
    rows = running.selectExpr(*course, "course_id", "risk as p", f"{RUNNING_CLASS_SPREAD}D as spread").unionByName(
        coming.selectExpr(*course, "fail_probability as p", f"coalesce(class_spread, {USUAL_CLASS_SPREAD}) as spread"),
        allowMissingColumns=True,
    )
    totals = ("count(*) as students", "sum(p) as expected_failures", "sum(p * (1 - p)) as v", "max(spread) as s")
    margin = f"{Z} * sqrt(v + pow(s * v, 2) * (1 - 1 / students))"
    return (
        rows.groupBy(*course, "course_id")
        .agg(*map(F.expr, totals))
        .selectExpr(
            "*",
            "if(course_id is null, 'coming', 'running') as stage",
            f"greatest(ceil(expected_failures - {margin} - 0.25), 0) as low",
            f"least(floor(expected_failures + {margin} + 0.25), students) as high",
        )
        .selectExpr(
            "*",
            "least(low, floor(expected_failures + 0.25)) as failures_low",
            "greatest(high, ceil(expected_failures - 0.25)) as failures_high",
        )
        .selectExpr(
            "*",
            "expected_failures / students as expected_share",
            "failures_low / students as share_low",
            "failures_high / students as share_high",
        )
    )


def term_expectations(forecasts: DataFrame) -> DataFrame:
    """Return each student's expected credits and mean grade, from their forecasts, which also have `credits`."""
    rho = WITHIN_A_STUDENT
    rows = forecasts.selectExpr(
        "*",
        "greatest(coalesce(credits, 1), 0.001) as w",
        # Swanson's rule gives a mean from the 10%, 50% and 90% points.
        "0.3 * grade_low + 0.4 * predicted_grade + 0.3 * grade_high as mean",
        "credits * sqrt(fail_probability * (1 - fail_probability)) as deviation",
    )
    totals = (
        "if(count(credits) = count(*), sum(credits), null) as registered_credits",
        "if(count(credits) = count(*), sum(credits * (1 - fail_probability)), null) as expected_credits",
        f"{Z} * sqrt({rho} * pow(sum(deviation), 2) + {1 - rho} * sum(pow(deviation, 2))) as margin",
        "sum(w * mean) / sum(w) as expected_gpa",
        "sum(w * grade_low) / sum(w) as lowest",
        "sum(w * grade_high) / sum(w) as highest",
        f"sqrt({rho} + {1 - rho} * sum(w * w) / pow(sum(w), 2)) as narrowing",
    )
    return (
        rows.groupBy("as_of", "student_id")
        .agg(*map(F.expr, totals))
        .selectExpr(
            *("as_of", "student_id", "registered_credits", "expected_credits", "expected_gpa"),
            "if(expected_credits is null, null, greatest(floor(expected_credits - margin), 0)) as credits_low",
            "if(expected_credits is null, null, least(ceil(expected_credits + margin), registered_credits))"
            " as credits_high",
            "expected_gpa - narrowing * (expected_gpa - lowest) as gpa_low",
            "expected_gpa + narrowing * (highest - expected_gpa) as gpa_high",
        )
    )
