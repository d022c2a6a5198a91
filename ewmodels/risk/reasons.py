"""Puts each factor's contribution into words, with the student's value and the class's norm."""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.flags import gone_quiet
from ewmodels.risk.inputs import BY_NAME, FACTORS
from ewmodels.risk.wording import PATTERNS, WORDINGS, Wording

LEAST_CONTRIBUTION = 0.005
_NAMES = [wording.name for wording in WORDINGS]
_FACTOR_OF = [str(BY_NAME[name].factor) for name in _NAMES]


def with_top_reasons(rows: DataFrame) -> DataFrame:
    """Add `reason_1` to `reason_3`: what raised the risk most or, for an unflagged student under the base, cut it."""
    upward = F.when(F.col("at_risk") | (F.col("risk") >= F.col("base_risk")), 1).otherwise(-1)
    reasons = [
        F.struct((F.col(f"contribution_{factor}") * upward).alias("push"), _choice(factor).alias("choice"))
        for factor in FACTORS
    ]
    silence = F.struct(gone_quiet().cast("double").alias("push"), F.lit(_NAMES.index("days_silent")).alias("choice"))
    rows = _with_measures(rows).withColumn("top", F.slice(F.sort_array(F.array(silence, *reasons), asc=False), 1, 3))
    worded = F.transform("top", lambda reason: F.when(reason["push"] >= LEAST_CONTRIBUTION, _words(reason["choice"])))
    typical = F.concat(
        F.lit("much like the typical classmate, whose risk is "), _whole(F.col("base_risk") * 100), F.lit("%")
    )
    top = F.col("top")
    return (
        rows.withColumn("top", worded)
        .withColumns({"reason_1": F.coalesce(top[0], typical), "reason_2": top[1], "reason_3": top[2]})
        .drop("top", "values", "norms")
    )


def risk_reasons(course_risk: DataFrame) -> DataFrame:
    factors = [
        F.struct(F.lit(f).alias("factor"), F.col(f"contribution_{f}").alias("contribution"), _choice(f).alias("choice"))
        for f in FACTORS
    ]
    kept, measure = ("as_of", "student_id", "course_id", "base_risk", "run_id"), F.col("choice") % len(WORDINGS)
    return (
        _with_measures(course_risk.where("risk is not null"))
        .select(*kept, "values", "norms", F.inline(F.array(*factors)))
        .select(
            *kept,
            "factor",
            "contribution",
            _texts(_NAMES)[measure].alias("measure"),
            F.col("values")[measure].alias("student_value"),
            F.col("norms")[measure].alias("course_norm"),
            _words(F.col("choice")).alias("reason"),
        )
    )


def _with_measures(rows: DataFrame) -> DataFrame:
    return rows.withColumns({"values": F.array(*_NAMES), "norms": F.array(*(f"norm_{name}" for name in _NAMES))})


def _choice(factor: str) -> Column:
    """Return the position in `WORDINGS` of the factor's first wording that points the way its contribution does.

    Where none does and the factor matters, the factor's first is chosen with `len(WORDINGS)` added, which marks it as
    part of a wider pattern: alone, it would read as a reason for the opposite.
    """
    own = {n: wording for n, wording in enumerate(WORDINGS) if _FACTOR_OF[n] == factor}
    contribution = F.col(f"contribution_{factor}")

    def points(wording: Wording) -> Column:
        excess = (F.col(wording.name) - F.col(f"norm_{wording.name}")) * F.signum(contribution)
        return excess >= wording.step if wording.riskier == "higher" else excess <= -wording.step

    return F.coalesce(
        *(F.when(points(wording), n) for n, wording in own.items()),
        *(F.when(F.isnull(wording.name) != F.isnull(f"norm_{wording.name}"), n) for n, wording in own.items()),
        F.when(F.abs(contribution) >= LEAST_CONTRIBUTION, min(own) + len(WORDINGS)).otherwise(min(own)),
    )


def _words(choice: Column) -> Column:
    measure = choice % len(WORDINGS)
    value, norm = F.col("values")[measure], F.col("norms")[measure]
    unit = _texts(wording.unit for wording in WORDINGS)[measure]
    nouns = [("" if wording.unit in ("%", "share", "early", "") else f" {wording.unit}") for wording in WORDINGS]
    before, after = zip(*(wording.sentence.split("{}") for wording in WORDINGS), strict=True)
    endings = [
        noun + "s" * (plural and bool(noun)) + end for plural in (0, 1) for noun, end in zip(nouns, after, strict=True)
    ]
    ending = _texts(endings)[measure + F.when(F.rint(value) == 1, 0).otherwise(len(WORDINGS))]
    own = F.concat(_texts(before)[measure], _amount(value, unit), ending)
    return F.concat(
        _texts([""] * len(WORDINGS) + [f"{PATTERNS[factor]}; " for factor in _FACTOR_OF])[choice],
        F.coalesce(own, _texts(f"{wording.label} unknown" for wording in WORDINGS)[measure]),
        # A median count of zero does mean that most have none. Any other median says less.
        F.when((norm == 0) & (unit != "early"), " (most classmates: ").otherwise(" (typical classmate: "),
        F.coalesce(_amount(norm, unit), F.lit("unknown")),
        F.lit(")"),
    )


def _amount(value: Column, unit: Column) -> Column:
    """Format a value in its unit. The result is empty if the value is unknown."""
    days = F.abs(value)
    span = F.when(days < 1.99, F.concat(_whole(days * 24), F.lit(" h"))).otherwise(
        F.concat(_whole(days), F.lit(" days"))
    )
    return (
        F.when(unit == "early", F.concat(span, F.when(value < 0, " late").otherwise(" early")))
        .when(unit == "share", F.concat(_whole(value * 100), F.lit("%")))
        .when(unit == "%", F.concat(_whole(value), F.lit("%")))
        .otherwise(_whole(value))
    )


def _whole(number: Column) -> Column:
    return F.rint(number).try_cast("long").cast("string")


def _texts(texts: Iterable[str]) -> Column:
    """Build a constant array of texts, in one call to the JVM."""
    return F.split(F.lit("|".join(texts)), r"\|")
