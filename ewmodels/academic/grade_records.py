"""Reads the registrar's grades, and says what each one means."""

from datetime import date
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.results import PASS_MARGIN, Result
from ewmodels.academic.standing import KEY, with_precedence
from ewmodels.errors import UserError
from ewmodels.settings.grades import GradeSettings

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
        result.alias("result"),
        value.alias("value"),
        meaning.alias("meaning"),
    )
    return with_precedence(rows, scale.resit)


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
