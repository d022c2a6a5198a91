"""Reads the registrar's grades: what each one means, and which of a registration's versions stood on a date."""

from datetime import date
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.results import PASS_MARGIN, Result
from ewmodels.errors import UserError
from ewmodels.settings.grades import GradeSettings

KEY = ("student_id", "term_id", "course_code")
MOST_OFF_SCALE = 0.05
MOST_NAMED, LONGEST_CODE = 50, 3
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
    - `result`: a `Result`; empty for an unknown code or a number off the scale
    - `value`: on 0-1 with 1 the best; empty unless it is a number or a letter
    - `meaning`: pass, fail, withdrawn or other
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
    return rows.select(
        *KEY,
        *("grade", "number", "posted_at", "delivered", "source_file", "start_date", "end_date"),
        F.coalesce(local_day("posted_at", zone), F.date_add("end_date", 1)).alias("known_on"),
        result.alias("result"),
        value.alias("value"),
        meaning.alias("meaning"),
    )


def standing_grades(versions: DataFrame, cut: date | Column) -> DataFrame:
    """Return each registration's grade as it stood at `cut`, or PENDING with no `known_on` if none was known.

    Any result beats an incomplete, and a later one an earlier. Among undated repeats a grade beats a code, then the
    later delivery wins, then the better grade.
    """
    settled = (F.col("known_on") < F.lit(cut)) & (F.col("result") != int(Result.PENDING))
    known = versions.select(
        *KEY,
        *("start_date", "end_date", "delivered"),
        *(F.when(settled, F.col(name)).alias(name) for name in ("known_on", "posted_at", "value")),
        F.when(settled, F.col("result")).otherwise(int(Result.PENDING)).alias("result"),
        F.when(settled, F.col("meaning")).otherwise("other").alias("meaning"),
    )
    best_first = Window.partitionBy(*KEY).orderBy(
        F.col("known_on").desc_nulls_last(),
        F.col("posted_at").desc_nulls_last(),
        F.col("value").isNull(),
        F.col("result").isin(int(Result.PASS), int(Result.FAIL)).desc(),
        F.col("delivered").desc(),
        F.col("value").desc(),
        F.col("result"),
    )
    return (
        known.withColumn("place", F.row_number().over(best_first))
        .where(F.col("place") == 1)
        .select(*KEY, "start_date", "end_date", "known_on", "result", "value", "meaning")
    )


def refuse_unreadable(versions: DataFrame, cut: date | Column, scale: GradeSettings) -> None:
    """Refuse grades that cannot be read, naming the terms without dates, unknown codes and numbers off the scale.

    It takes one Spark action.
    """
    undated = F.col("end_date").isNull()
    cause = F.when(undated, "term").when(F.col("number").isNull(), "code").otherwise("number")
    problems = (
        versions.where(undated | (F.col("result").isNull() & (F.col("known_on") < F.lit(cut))))
        .groupBy(cause.alias("cause"))
        .agg(
            F.count("*").alias("rows"),
            F.min("source_file").alias("file"),
            F.slice(
                F.sort_array(F.collect_set(F.when(undated, F.col("term_id")).otherwise(F.col("grade")))), 1, MOST_NAMED
            ).alias("texts"),
            F.min("number").alias("lowest"),
            F.max("number").alias("highest"),
        )
        .collect()
    )
    messages = []
    for problem in sorted(problems):
        where = f"{problem.file}: {problem.rows:,} grade row{' has' if problem.rows == 1 else 's have'}"
        # So many different texts may be another column's, perhaps the student ids. A short one cannot be an id.
        many = len(problem.texts) == MOST_NAMED
        shown = [text[:24] for text in problem.texts if not many or len(text) <= LONGEST_CODE]
        named = ", ".join(shown + [f"{MOST_NAMED} or more in all"] * many)
        messages.append(
            {
                "term": f"{where} a term that `terms` lacks ({named}). Add its dates to `terms` and run `ew ingest`.",
                "code": f"{where} an unknown code ({named}). Give each a meaning in grades.codes (pass, fail, "
                "withdrawn, incomplete, audit or transfer) or a number in grades.letters.",
                "number": f"{where} a number outside the scale of {scale.min:g} to {scale.max:g} (from "
                f"{problem.lowest or 0:g} to {problem.highest or 0:g}). Set grades.max and grades.pass_mark, "
                "or give the number a meaning in grades.codes.",
            }[problem.cause]
        )
    if messages:
        raise UserError(" ".join(messages))


def refuse_another_scale(versions: DataFrame, scale: GradeSettings) -> None:
    """Refuse grades that seem to be on another scale.

    A stray number is merely unknown. Where many are off the scale, those on it are being misread too.
    """
    numbers = versions.where("number is not null")
    ((off_scale,),) = numbers.agg(F.avg(F.col("result").isNull().cast("int"))).collect()
    if (off_scale or 0) > MOST_OFF_SCALE:
        refuse_unreadable(numbers, date.max, scale)


def _look_up(text: Column, table: dict[str, Any]) -> Column:
    if not table:
        return F.lit(None)
    return F.try_element_at(F.create_map(*(F.lit(part) for entry in table.items() for part in entry)), text)
