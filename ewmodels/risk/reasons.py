"""Puts each factor's contribution into words, with the student's value and the class's norm.

A factor gets words only from a fact that differs from the class, on the side that its contribution points to.
"""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.inputs import BY_NAME, FACTORS, LEAD_DAYS_COUNTED
from ewmodels.risk.rule import SILENT_DAYS
from ewmodels.risk.stored_model import WITHOUT_LEVEL
from ewmodels.risk.wording import WORDINGS, Wording

LEAST_CONTRIBUTION = 0.005
MUCH_LIKE = 0.05
"""How close to `base_risk` a student is called much like the typical classmate."""
SIGNAL_SHARE = 1 / 3
"""The share of its factor's contribution from which a signal is the one that the reason names."""
_NAMES = [wording.name for wording in WORDINGS]
_FACTOR_OF = [str(BY_NAME[name].factor) for name in _NAMES]
_SIGNAL = "struct<effect: double, name: string, factor: string, value: float, norm: float>"


def gone_quiet() -> Column:
    """Return the rule's inactivity flag, which stands in for the clicks that a model never learned from."""
    quiet = F.col("days_silent") - F.col("norm_days_silent") >= SILENT_DAYS
    return ~F.col("knows_clicks") & F.coalesce(quiet, F.lit(False))


def worse_on_a_fact() -> Column:
    """Return whether the risk is above the typical classmate's, through a factor that a plain fact can show."""
    facts = (
        f"contribution_{factor} >= {LEAST_CONTRIBUTION} and {_points(wording, '1')}"
        for wording, factor in zip(WORDINGS, _FACTOR_OF, strict=True)
    )
    return F.expr(f"coalesce(risk > base_risk and ({' or '.join(facts)}), false)")


def with_top_reasons(rows: DataFrame) -> DataFrame:
    """Add `reason_1` to `reason_3`: what raised the risk most or, for an unflagged student under the base, cut it."""

    def ranked(push: str, choice: str) -> str:
        return (
            f"struct({choice}.is_fact and {push} >= {LEAST_CONTRIBUTION} as said, {push} as push, {choice} as choice)"
        )

    silence = _chosen(_NAMES.index("days_silent"))
    reasons = [ranked(f"contribution_{factor} * upward", f"choice_{factor}") for factor in FACTORS]
    reasons.append(ranked("double(quiet)", "silence"))
    upward = F.when(F.col("at_risk") | (F.col("risk") >= F.col("base_risk")), 1).otherwise(-1)
    rows = _with_choices(rows).withColumns({"upward": upward, "quiet": gone_quiet(), "silence": F.expr(silence)})
    rows = rows.withColumn("top", F.expr(f"slice(sort_array(array({', '.join(reasons)}), false), 1, 3)"))
    worded = F.transform("top", lambda reason: F.when(reason["said"], _words(reason["choice"])))
    otherwise = F.expr(f"""
        case when abs(risk - base_risk) < {MUCH_LIKE} then 'much like the typical classmate'
             when risk is not null then 'no single fact explains the difference from the typical classmate' end
        || if({WITHOUT_LEVEL}, '', ', whose risk is ' || int(rint(100 * base_risk)) || '%')
    """)
    top = F.col("top")
    return rows.withColumn("top", worded).withColumns(
        {"reason_1": F.coalesce(top[0], otherwise), "reason_2": top[1], "reason_3": top[2]}
    )


def risk_reasons(course_risk: DataFrame) -> DataFrame:
    factors = (f"struct('{f}' as factor, contribution_{f} as contribution, choice_{f} as choice)" for f in FACTORS)
    kept, measure = ("as_of", "student_id", "course_id", "base_risk", "run_id"), F.col("choice.measure")
    signal = F.col("choice.signal")
    return (
        _with_choices(course_risk.where("risk is not null"))
        .selectExpr(*kept, "values", "norms", "provisos", "missing_work", f"inline(array({', '.join(factors)}))")
        .select(
            *kept,
            "factor",
            "contribution",
            F.coalesce(signal["name"], _texts(_NAMES)[measure]).alias("measure"),
            F.when(signal.isNull(), F.col("values")[measure]).otherwise(signal["value"]).alias("student_value"),
            F.when(signal.isNull(), F.col("norms")[measure]).otherwise(signal["norm"]).alias("course_norm"),
            F.when(F.col("choice.is_fact"), _words(F.col("choice"))).alias("reason"),
        )
    )


def _with_choices(rows: DataFrame) -> DataFrame:
    """Add `choice_FACTOR` for each factor, and `values`, `norms` and `provisos`, in the order of `WORDINGS`."""
    arrays = {
        "values": F.array(*_NAMES),
        "norms": F.array(*(f"norm_{name}" for name in _NAMES)),
        "provisos": F.expr(f"array({', '.join(wording.proviso for wording in WORDINGS)})"),
    }
    rows = rows.withColumns(arrays | {"own_signals": F.from_json("signals", f"array<{_SIGNAL}>")})
    return rows.selectExpr("*", *(f"{_choice(factor)} as choice_{factor}" for factor in FACTORS))


def _choice(factor: str) -> str:
    """Return SQL for what shows the factor best: a signal that drives it, or else a wording by its position.

    That wording is the factor's first that points the way its contribution does. If none does, `is_fact` is false.
    """
    own = {n: wording for n, wording in enumerate(WORDINGS) if _FACTOR_OF[n] == factor}
    way, size = f"signum(contribution_{factor})", f"abs(contribution_{factor})"
    driving = f"s.factor = '{factor}' and s.effect * {way} >= greatest({LEAST_CONTRIBUTION}, {size} * {SIGNAL_SHARE})"
    signals = f"filter(own_signals, s -> {driving} and not round(s.value, 2) <=> round(s.norm, 2))"
    cases = {
        f"array_size({signals}) > 0": _chosen(min(own), f"if({way} > 0, array_max({signals}), array_min({signals}))"),
        **{_points(wording, way): _chosen(n) for n, wording in own.items()},
    }
    if factor == "scores":
        cases[f"{way} > 0 and current_score is null and norm_current_score is not null"] = _chosen(min(own))
    branches = " ".join(f"when {case} then {chosen}" for case, chosen in cases.items())
    return f"case {branches} else {_chosen(min(own), is_fact=False)} end"


def _chosen(measure: int, signal: str = f"cast(null as {_SIGNAL})", is_fact: bool = True) -> str:
    return f"struct({is_fact} as is_fact, {measure} as measure, {signal} as signal)"


def _points(wording: Wording, way: str) -> str:
    """Return SQL for whether an input differs from its norm on the side that raises the risk, or with -1 cuts it."""
    own, norm = wording.name, f"norm_{wording.name}"
    excess = f"({own} - {norm})" if wording.riskier == "higher" else f"({norm} - {own})"
    least = f"greatest({wording.step}D, {wording.share}D * abs({norm}))" if wording.share else f"{wording.step}D"
    return f"{excess} * {way} >= {least}"


def _signal_words(signal: Column) -> Column:
    def number(value: Column) -> Column:
        return F.coalesce(F.call_function("format_number", value, F.lit("0.##")), F.lit("not recorded"))

    own, norm = number(signal["value"]), number(signal["norm"])
    return F.concat(signal["name"], F.lit(" "), own, F.lit(" (typical classmate: "), norm, F.lit(")"))


def _words(choice: Column) -> Column:
    measure = choice["measure"]
    value, norm = F.col("values")[measure], F.col("norms")[measure]
    unit = _texts(wording.unit for wording in WORDINGS)[measure]
    nouns = [("" if wording.unit in ("%", "share", "early", "") else f" {wording.unit}") for wording in WORDINGS]
    before, after = zip(*(wording.sentence.split("{}") for wording in WORDINGS), strict=True)
    endings = [
        noun + "s" * (plural and bool(noun)) + end for plural in (0, 1) for noun, end in zip(nouns, after, strict=True)
    ]
    ending = _texts(endings)[measure + F.when(F.rint(value) == 1, 0).otherwise(len(WORDINGS))]
    capped = measure == _NAMES.index("latest_lead_days")
    own = F.concat(_texts(before)[measure], _amount(value, unit, capped), ending)
    named = F.when(measure == _NAMES.index("num_missing"), F.concat(F.lit(": "), "missing_work"))
    built_in = F.concat(
        # The course score is the one value whose absence is a fact.
        F.coalesce(own, F.lit("no course score yet")),
        F.col("provisos")[measure],
        # A median count of zero does mean that most have none. Any other median says less.
        F.when((norm == 0) & (unit != "early"), " (most classmates: ").otherwise(" (typical classmate: "),
        _amount(norm, unit, capped),
        F.lit(")"),
        F.coalesce(named, F.lit("")),
    )
    return F.coalesce(_signal_words(choice["signal"]), built_in)


def _amount(value: Column, unit: Column, capped: Column) -> Column:
    """Format a value in its unit. The result is empty if the value is unknown."""
    days = F.abs(value)
    span = (
        F.when(days < 1.99, F.concat(_whole(days * 24), F.lit(" h")))
        .when(capped & (days >= LEAD_DAYS_COUNTED), f"at least {LEAD_DAYS_COUNTED} days")
        .otherwise(F.concat(_whole(days), F.lit(" days")))
    )
    return (
        F.when((unit == "early") & value.between(0, 1 / 48), "on time")
        .when((unit == "early") & value.between(-1 / 48, 0), "just late")
        .when(unit == "early", F.concat(span, F.when(value < 0, " late").otherwise(" early")))
        .when(unit == "share", F.concat(_whole(value * 100), F.lit("%")))
        .when(unit == "%", F.concat(_whole(value), F.lit("%")))
        .otherwise(_whole(value))
    )


def _whole(number: Column) -> Column:
    return F.rint(number).try_cast("long").cast("string")


def _texts(texts: Iterable[str]) -> Column:
    """Build a constant array of texts, in one call to the JVM."""
    return F.split(F.lit("|".join(texts)), r"\|")
