"""What a site gets before it has trained: the starter, or by choice the rule."""

from datetime import date

import pytest

from ewmodels.risk.starter import shipped
from tests.campus import FIRST_NIGHT, SECOND_NIGHT, STUDENTS


def test_with_no_past_grades_the_starter_gives_an_order_that_nothing_adds_up(first_night):
    assert first_night.sql("select distinct method, model_version, calibrated from course_risk_current") == [
        {"method": "cr-node", "model_version": shipped.starter().version, "calibrated": False}
    ]
    flagged = first_night.sql("select student_id, reason_1 from course_risk_current where at_risk")
    assert 0 < len(flagged) <= len(STUDENTS) / 10
    assert all(STUDENTS.index(row["student_id"]) % 8 < 3 and "pattern" not in row["reason_1"] for row in flagged)
    for table in ("course_summary", "department_summary"):
        assert first_night.value(f"select mean_risk from {table}") is None
    assert first_night.value("select count(*) from model_metrics where metric = 'mean_risk'") == 0
    explained = first_night.ew("explain", flagged[0]["student_id"], "--details").out
    assert "only orders students" in explained and "OULAD" in explained


def test_transcripts_alone_set_the_level_of_the_enrollments_that_are_scored(campus):
    campus.deliver("enrollments_1.csv", "student_id,course_id", [("00123", "BIO-FA")])
    campus.deliver("events/late.csv", "student_id,course_id,occurred_at", [("123", "BIO-FA", "2025-10-30T10:00")])
    campus.deliver("terms_1.csv", "term_id,start_date,end_date", [("SP", "2025-01-13", "2025-05-09")])
    grades = [(f"old{n}", "SP", "BIO", "F" if n < 20 else "B") for n in range(50)]
    campus.deliver("grades.csv", "student_id,term_id,course_code,grade", grades)
    campus.deliver_day(FIRST_NIGHT)
    assert "at the level of your past grades" in campus.ew("run", "--as-of", SECOND_NIGHT).out
    assert campus.value("select method from course_risk_current where student_id = '00123'") == "id mismatch"
    assert campus.value("select bool_and(calibrated) from course_risk_current")
    assert campus.value(f"select mean_risk from course_summary where as_of = '{SECOND_NIGHT}'") == pytest.approx(
        0.4, 1e-3
    )


def test_a_site_may_choose_the_rule(campus):
    campus.add_settings("risk.starter = false")
    campus.ew("run", "--as-of", FIRST_NIGHT)
    assert campus.sql("select distinct method, model_version, calibrated from course_risk_current") == [
        {"method": "rule", "model_version": None, "calibrated": False}
    ]


def test_the_starter_never_meets_a_term_that_it_learned_from(spark):
    def calendar(code, term):
        return spark.sql("select :code as course_code, :term as term_id", {"code": code, "term": term})

    oulad, nights = calendar("BBB", "2013J"), [date(2014, 3, 1), date(2014, 10, 29)]
    assert shipped.unlearned(oulad, nights) == nights[1:]
    assert shipped.unlearned(calendar("BIO", "2013J"), nights) == nights
    assert [shipped.may_join(oulad, terms) for terms in (["2013B"], ["2013B", "2013J", "2014B"])] == [False, True]
    assert shipped.may_join(calendar("BIO", "2013J"), ["2013B"])
