"""Puts each factor's contribution into words, with the student's value and the class's norm."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.models.risk_inputs import BY_NAME, FACTORS
from ewmodels.models.risk_wording import WORDINGS, Wording
from ewmodels.scoring.flags import gone_quiet

LEAST_CONTRIBUTION = 0.005
_NAMES = [wording.name for wording in WORDINGS]


def with_top_reasons(rows: DataFrame) -> DataFrame:
    """Add `reason_1` to `reason_3`: what raised the risk most or, for an unflagged student under the base, lowered it."""
    upward = F.when(F.col("at_risk") | (F.col("risk") >= F.col("base_risk")), 1).otherwise(-1)
    pushes = [
        F.struct((F.col(f"contribution_{f}") * upward).alias("push"), _measure(f).alias("measure")) for f in FACTORS
    ]
    silence = F.struct(gone_quiet().cast("double").alias("push"), F.lit(_NAMES.index("days_silent")).alias("measure"))
    rows = _with_measures(rows).withColumn("top", F.slice(F.sort_array(F.array(silence, *pushes), asc=False), 1, 3))

    def words(reason: Column) -> Column:
        return F.when(reason["push"] >= LEAST_CONTRIBUTION, _words(reason["measure"]))

    rows = rows.withColumn("top", F.transform("top", words))
    typical = F.concat(
        F.lit("much like the typical classmate, whose risk is "),
        F.round(F.col("base_risk") * 100).cast("int"),
        F.lit("%"),
    )
    reasons = {
        "reason_1": F.coalesce(F.col("top")[0], typical),
        "reason_2": F.col("top")[1],
        "reason_3": F.col("top")[2],
    }
    return rows.withColumns(reasons).drop("top", "values", "norms")


def risk_reasons(course_risk: DataFrame) -> DataFrame:
    factors = [
        F.struct(
            F.lit(f).alias("factor"), F.col(f"contribution_{f}").alias("contribution"), _measure(f).alias("measure")
        )
        for f in FACTORS
    ]
    kept, measure = ("as_of", "student_id", "course_id", "base_risk", "run_id"), F.col("measure")
    return (
        _with_measures(course_risk.where("risk is not null"))
        .select(*kept, "values", "norms", F.inline(F.array(*factors)))
        .select(
            *kept,
            "factor",
            "contribution",
            _of("name", measure).alias("measure"),
            F.col("values")[measure].alias("student_value"),
            F.col("norms")[measure].alias("course_norm"),
            _words(measure).alias("reason"),
        )
    )


def _with_measures(rows: DataFrame) -> DataFrame:
    return rows.withColumns({"values": F.array(*_NAMES), "norms": F.array(*(f"norm_{name}" for name in _NAMES))})


def _measure(factor: str) -> Column:
    """The first of the factor's wordings that points the way its contribution does; else the first that differs."""
    own = {n: wording for n, wording in enumerate(WORDINGS) if BY_NAME[wording.name].factor == factor}
    way = F.signum(f"contribution_{factor}")

    def excess(wording: Wording) -> Column:
        sign = 1 if wording.riskier == "higher" else -1
        return (F.col(wording.name) - F.col(f"norm_{wording.name}")) * (sign / wording.step)

    def differs(wording: Wording) -> Column:
        return F.coalesce(F.abs(excess(wording)) >= 1, F.isnull(wording.name) != F.isnull(f"norm_{wording.name}"))

    pointing = [F.when(excess(wording) * way >= 1, n) for n, wording in own.items()]
    return F.coalesce(*pointing, *(F.when(differs(wording), n) for n, wording in own.items()), F.lit(min(own)))


def _of(field: str, measure: Column) -> Column:
    return F.split(F.lit("|".join(getattr(wording, field) for wording in WORDINGS)), r"\|")[measure]


def _words(measure: Column) -> Column:
    value, norm, unit = F.col("values")[measure], F.col("norms")[measure], _of("unit", measure)
    counted = ~unit.isin("%", "share", "early", "")
    noun = F.when(counted, F.concat(F.lit(" "), unit, F.when(F.rint(value) == 1, "").otherwise("s"))).otherwise("")
    own = F.replace(_of("sentence", measure), F.lit("{}"), F.concat(_amount(value, unit), noun))
    # A median count of zero does mean that most have none. Any other median says less.
    who = F.when((norm == 0) & (unit != "early"), " (most classmates: ").otherwise(" (typical classmate: ")
    return F.concat(
        F.coalesce(own, F.concat(_of("label", measure), F.lit(" unknown"))),
        who,
        F.coalesce(_amount(norm, unit), F.lit("unknown")),
        F.lit(")"),
    )


def _amount(value: Column, unit: Column) -> Column:
    """Empty if the value is unknown."""

    def whole(number: Column) -> Column:
        return F.rint(number).cast("long").cast("string")

    size = F.abs(value)
    hours, days = size < 1.99, whole(size)
    span = F.when(hours, F.concat(whole(size * 24), F.lit(" h"))).otherwise(F.concat(days, F.lit(" days")))
    return (
        F.when(unit == "early", F.concat(span, F.when(value < 0, " late").otherwise(" early")))
        .when(unit == "share", F.concat(whole(value * 100), F.lit("%")))
        .when(unit == "%", F.concat(whole(value), F.lit("%")))
        .otherwise(whole(value))
    )
