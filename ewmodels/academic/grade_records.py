"""Reads the registrar's grades, and says what each one means."""

from datetime import date
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.grade_counts import GradeCount
from ewmodels.academic.results import PASS_MARGIN, Result
from ewmodels.academic.scale_faults import scale_faults
from ewmodels.academic.standing import KEY, with_precedence
from ewmodels.errors import UserError
from ewmodels.settings.grades import GradeSettings

_MOST_COUNTED = 25_000  # Bounds what a column of student ids would bring to the driver.
_RESULTS = {
    "pass": Result.PASS,
    "fail": Result.FAIL,
    "withdrawn": Result.WITHDRAWN,
    "incomplete": Result.PENDING,
    "audit": Result.AUDIT,
    "transfer": Result.TRANSFER,
}
# Stricter than a cast, which reads "1F" and "NaN" as numbers.
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)$"


def grade_versions(grades: DataFrame, terms: DataFrame, scale: GradeSettings, zone: str) -> DataFrame:
    """Return a row for each version of a registration's grade, with its term's dates and:

    - `known_on`: the local day on which it became known, so it counts as of D when `known_on < D`
    - `registered_on`: the local day of `registered_at`
    - `result`: a `Result`; empty for an unknown code or a number off the scale
    - `value`: on 0-1 with 1 the best; empty unless it is a number or a letter
    - `meaning`: pass, fail, withdrawn or other
    - `precedence`: see `with_precedence`
    """
    text = F.upper(F.trim(F.translate(F.coalesce("grade", F.lit("")), "−–\u00a0", "-- ")))
    rows = grades.withColumn("grade", text).join(
        F.broadcast(terms.select("term_id", "start_date", "end_date")), "term_id", "left"
    )
    text = F.col("grade")
    codes = {code: int(_RESULTS[meaning]) for code, meaning in scale.known_codes().items()}
    rows = rows.withColumns(
        {
            "coded": _look_up(text, codes | {"": int(Result.PENDING)}),
            "number": F.coalesce(
                _look_up(text, scale.known_letters()),
                F.when(text.rlike(_NUMBER), F.translate(text, ",", ".").try_cast("double")),
            ),
        }
    )
    graded = F.col("coded").isNull() & F.col("number").between(scale.min, scale.max)
    result = F.coalesce("coded", F.when(graded, int(Result.GRADED)))
    value = F.when(graded, F.abs((F.col("number") - scale.worst) / scale.span))
    meaning = (
        F.when((value < scale.pass_share - PASS_MARGIN) | (result == int(Result.FAIL)), "fail")
        .when(result.isin(int(Result.GRADED), int(Result.PASS)), "pass")
        .when(result == int(Result.WITHDRAWN), "withdrawn")
        .otherwise("other")
    )
    rows = rows.select(
        *KEY,
        *("grade", "number", "credits", "posted_at", "delivered", "source_file", "start_date", "end_date"),
        F.coalesce(local_day("posted_at", zone), F.date_add("end_date", 1)).alias("known_on"),
        local_day("registered_at", zone).alias("registered_on"),
        result.alias("result"),
        value.alias("value"),
        meaning.alias("meaning"),
    )
    return with_precedence(rows, scale.resit)


def count_grades(versions: DataFrame, cut: date | Column) -> list[GradeCount]:
    """Count the rows of each grade that was known before `cut`, or whose term has no dates. It takes one Spark action.

    Numbers are counted to two decimals, however they were written.
    """
    undated = F.col("end_date").isNull()
    numeric = F.col("grade").rlike(_NUMBER) & F.coalesce(F.col("result") == int(Result.GRADED), F.lit(True))
    counts = (
        versions.where(undated | (F.col("known_on") < F.lit(cut)))
        .groupBy(
            F.when(~numeric, F.col("grade")).alias("text"),
            F.when(numeric | (F.col("result") == int(Result.GRADED)), F.round("number", 2)).alias("rounded"),
            "result",
            "meaning",
            F.when(undated, F.col("term_id")).alias("undated_term"),
        )
        .agg(F.count("*").alias("rows"), F.min("source_file").alias("file"))
        .orderBy(F.col("rows").desc(), "text", "rounded")
        .limit(_MOST_COUNTED)
    )
    return [
        GradeCount(row.text, row.rounded, _meaning(row.result, row.meaning), row.rows, row.file, row.undated_term)
        for row in counts.collect()
    ]


def refuse_unreadable(versions: DataFrame, cut: date | Column, scale: GradeSettings, zone: str = "UTC") -> None:
    """Refuse grades of which any cannot be read or would be misread. The site's `zone` helps to suggest a scale."""
    if (faults := scale_faults(count_grades(versions, cut), scale, zone)).sentences:
        raise UserError(str(faults))


def refuse_another_scale(versions: DataFrame, scale: GradeSettings, zone: str = "UTC") -> list[str]:
    """Refuse grades of which many would be misread, and return a warning if a few are. A stray code does neither."""
    faults = scale_faults(count_grades(versions, date.max), scale, zone)
    if faults.many_misread:
        raise UserError(str(faults))
    return [str(faults)] if faults.doubted else []


def _meaning(result: int | None, meaning: str) -> str | None:
    if result == Result.GRADED:
        return meaning
    return next((name for name, coded in _RESULTS.items() if coded == result), None)


def _look_up(text: Column, table: dict[str, Any]) -> Column:
    if not table:
        return F.lit(None)
    return F.try_element_at(F.create_map(*(F.lit(part) for entry in table.items() for part in entry)), text)
