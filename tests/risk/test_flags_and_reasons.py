import json
from datetime import date, timedelta

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from ewmodels.risk.flags import flagged
from ewmodels.risk.inputs import FACTORS
from ewmodels.risk.reasons import risk_reasons, with_top_reasons
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.warehouse.store import conform


def night(n):
    return date(2024, 1, 1) + timedelta(n)


def scores(spark, rows, knows_clicks=True):
    shared = {"course_id": "M", "as_of": night(0), "flag_threshold": 0.5, "model_version": "one", "run_id": "r"}
    shared |= {f"contribution_{factor}": 0.0 for factor in FACTORS}
    table = pa.Table.from_pylist([shared | row for row in rows], COURSE_RISK.arrow_schema())
    return spark.createDataFrame(table).withColumns(
        {"medium_threshold": F.lit(0.3), "knows_clicks": F.lit(knows_clicks)}
    )


def flags(spark, rows, published=(), capacity=None, by_starter=False, **model):
    new = scores(spark, rows, **model).drop("at_risk", "risk_band", "risk_change_7d")
    found = flagged(new, scores(spark, published), capacity, by_starter).select(
        "student_id", "as_of", "at_risk", "risk_band", "risk_change_7d"
    )
    return sorted(found.collect())


def path(*risks):
    return [{"student_id": "a", "as_of": night(n), "risk": risk} for n, risk in enumerate(risks)]


def test_a_flag_holds_until_the_risk_clearly_falls_or_a_week_passes(spark):
    risks = (0.49, 0.51, 0.49, 0.41, 0.39, 0.45, 0.5, *[0.45] * 8)
    assert "".join("x" if row.at_risk else "." for row in flags(spark, path(*risks))) == ".xxx..xxxxxxxx."


def test_one_night_after_published_ones_equals_a_backfill(spark):
    nights = path(0.25, 0.6, *[0.45] * 6)
    (last,) = flags(spark, nights[-1:], published=nights[:-1])
    assert last == flags(spark, nights)[-1]
    assert (last.at_risk, last.risk_band, round(last.risk_change_7d, 6)) == (True, "high", 0.2)


def test_a_new_model_starts_afresh(spark):
    nights = path(0.25, 0.6, *[0.45] * 6)
    (last,) = flags(spark, [nights[-1] | {"model_version": "two"}], published=nights[:-1])
    assert (last.at_risk, last.risk_band, last.risk_change_7d) == (False, "medium", None)


def test_capacity_flags_that_share_and_favours_those_already_flagged(spark):
    today = [
        {"student_id": s, "as_of": night(1), "risk": r}
        for s, r in zip("abcde", (0.9, 0.7, 0.66, 0.2, None), strict=True)
    ]
    found = flags(spark, today, published=[{"student_id": "c", "risk": 0.8}], capacity=0.4)
    assert [row.risk_band for row in found] == ["high", "medium", "high", "low", "unscored"]


def test_a_model_without_clicks_still_flags_the_student_who_went_quiet(spark):
    rows = [
        {"student_id": s, "risk": 0.1, "base_risk": 0.1, "days_silent": d, "norm_days_silent": 1}
        for s, d in (("a", 12), ("b", 2))
    ]
    assert [row.at_risk for row in flags(spark, rows, knows_clicks=False)] == [True, False]
    worded = with_top_reasons(scores(spark, [rows[0] | {"at_risk": True}], knows_clicks=False))
    assert worded.first().reason_1 == "12 days without activity (typical classmate: 1)"


def test_reasons_give_the_students_value_and_the_norm(spark):
    above, below = {"risk": 0.8, "base_risk": 0.3, "at_risk": True}, {"risk": 0.1, "base_risk": 0.3, "at_risk": False}
    rows = [
        above
        | {"student_id": "a", "contribution_missing_work": 0.4, "num_missing": 3, "norm_num_missing": 0}
        | {"missing_work": "from Quiz 1 (due 5 Sep) to Essay (due 1 Oct)"}
        | {"contribution_scores": 0.2, "norm_current_score": 71.6}
        | {"contribution_lateness": 0.1, "latest_lead_days": -14, "norm_latest_lead_days": 0.25}
        | {"contribution_history": 0.05, "contribution_activity": -0.25},
        above | {"student_id": "b", "contribution_activity": 0.5, "days_silent": 0, "norm_days_silent": 1},
        below | {"student_id": "c", "contribution_contact": -0.2, "student_messages": 1, "norm_student_messages": 0},
        below | {"student_id": "d", "risk": 0.3},
    ]
    found = with_top_reasons(scores(spark, rows)).select("reason_1", "reason_2", "reason_3").collect()
    assert [[reason for reason in row if reason] for row in found] == [
        [
            "3 assignments missing (most classmates: 0): from Quiz 1 (due 5 Sep) to Essay (due 1 Oct)",
            "no course score yet (typical classmate: 72%)",
            "latest work handed in at least 14 days late (typical classmate: 6 h early)",
        ],
        ["no single fact explains the difference from the typical classmate, whose risk is 30%"],
        ["1 message sent to instructors (most classmates: 0)"],
        ["much like the typical classmate, whose risk is 30%"],
    ]
    long = {row.factor: row for row in risk_reasons(conform(scores(spark, rows[:1]), COURSE_RISK)).collect()}
    assert set(long) == set(FACTORS)
    assert {factor for factor, row in long.items() if row.reason} == {"missing_work", "scores", "lateness"}
    assert (long["missing_work"].measure, long["missing_work"].student_value, long["missing_work"].course_norm) == (
        "num_missing",
        3,
        0,
    )


@pytest.mark.parametrize(
    ("calibrated", "capacity", "expected"),
    [(False, None, ["01", "02"]), (False, 0.5, ["01", "02"]), (False, 0.05, ["01"]), (True, None, ["01", "02", "03"])],
)
def test_the_starter_flags_on_a_stated_fact_and_without_a_level_at_most_a_tenth(spark, calibrated, capacity, expected):
    shared = {"model_version": "starter-1", "calibrated": calibrated, "base_risk": 0.2, "norm_num_missing": 0}
    rows = [
        shared | {"student_id": f"{n:02}", "risk": 0.89 - n / 10 if n < 4 else 0.3, "contribution_missing_work": 0.1}
        for n in range(20)
    ]
    # The highest risk rests on no fact.
    rows = [row | {"num_missing": 2 * (n > 0)} for n, row in enumerate(rows)]
    assert [row.student_id for row in flags(spark, rows, capacity=capacity, by_starter=True) if row.at_risk] == expected


def test_a_reason_names_the_signal_that_drives_its_factor(spark):
    def student(name, value, effect):
        signal = {"name": "l'attendance", "factor": "regularity", "value": value, "norm": 0.9, "effect": effect}
        seen = {"contribution_regularity": 0.3, "active_days_14d": 2, "norm_active_days_14d": 9}
        return {"student_id": name, "risk": 0.6, "base_risk": 0.3, "signals": json.dumps([signal]), **seen}

    rows = scores(spark, [student("a", 0.4, 0.2), student("b", 0.85, 0.01), student("c", None, 0.2)])
    rows = rows.unionByName(scores(spark, [student("equal", 0.9, 0.2)]))
    assert [row.reason_1 for row in with_top_reasons(rows).collect()] == [
        "l'attendance 0.4 (typical classmate: 0.9)",
        "active on 2 of the last 14 days (typical classmate: 9)",
        "l'attendance not recorded (typical classmate: 0.9)",
        "active on 2 of the last 14 days (typical classmate: 9)",
    ]
    long = risk_reasons(conform(rows, COURSE_RISK)).where("student_id = 'a' and factor = 'regularity'").first()
    assert (long.measure, long.student_value, long.course_norm) == (
        "l'attendance",
        pytest.approx(0.4),
        pytest.approx(0.9),
    )


def test_the_starter_starts_afresh_when_it_gains_a_level(spark):
    nights = [night | {"model_version": "starter-1", "calibrated": False} for night in path(0.25, *[0.45] * 7)]
    same, levelled = (flags(spark, [nights[-1] | {"calibrated": now}], nights[:-1])[0] for now in (False, True))
    assert (round(same.risk_change_7d, 6), levelled.risk_change_7d) == (0.2, None)


def test_a_reason_needs_a_real_difference_and_says_where_clicks_are_not_the_whole_story(spark):
    shared = {"risk": 0.8, "base_risk": 0.3, "contribution_activity": 0.5, "unbroken_days": 60, "day_of_course": 30}
    silent, few = {"days_silent": 9, "norm_days_silent": 1}, {"views_14d": 10, "norm_views_14d": 40}
    cases = [
        {"views_14d": 104, "norm_views_14d": 110, "views_7d": 20, "norm_views_7d": 50},
        few | {"unbroken_days": 13},
        few | {"unbroken_days": 14},
        silent | {"days_since_handed_in": 9},
        silent | {"days_since_handed_in": 10},
        {"risk": None, "base_risk": None, "contribution_activity": None, **silent},
    ]
    rows = scores(spark, [shared | case for case in cases])
    assert [row.reason_1 for row in with_top_reasons(rows).collect()] == [
        "20 page views in the last 7 days (typical classmate: 50)",
        "10 page views in the last 14 days, allowing for breaks and outages (typical classmate: 40)",
        "10 page views in the last 14 days (typical classmate: 40)",
        "9 days without activity, apart from handing in work (typical classmate: 1)",
        "9 days without activity (typical classmate: 1)",
        None,
    ]
