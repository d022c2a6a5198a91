"""Which of several coming terms are forecast, and which one the current tables hold."""

from dataclasses import replace
from datetime import date

import pytest

from ewmodels.academic.terms import Term, next_regular_terms
from tests.college import ANN, EVE, INPUTS, october, rows

LAST_SPRING = Term("last spring", date(2025, 1, 13), date(2025, 5, 9))
LAST_SUMMER = Term("last summer", date(2025, 5, 19), date(2025, 8, 15))
FALL = Term("fall", date(2025, 8, 25), date(2025, 12, 12))
WINTER = Term("winter", date(2026, 1, 2), date(2026, 1, 16))
SPRING = Term("spring", date(2026, 1, 20), date(2026, 5, 8))
SUMMER = Term("summer", date(2026, 5, 18), date(2026, 8, 14))
NEXT_FALL = Term("next fall", date(2026, 8, 24), date(2026, 12, 11))


@pytest.mark.parametrize(
    ("coming", "expected"),
    [
        ({WINTER: 900, SPRING: 1000}, ["spring"]),
        ({WINTER: 50}, ["winter"]),
        ({SUMMER: 100, NEXT_FALL: 1000}, ["next fall"]),
        ({SUMMER: 100, NEXT_FALL: 5}, ["next fall"]),
        ({WINTER: 50, SUMMER: 5}, ["summer"]),
        ({SPRING: 5, NEXT_FALL: 1000}, ["spring"]),
        ({replace(WINTER, optional=False): 1, SPRING: 1000}, ["winter"]),
        ({replace(SPRING, optional=True): 1000, NEXT_FALL: 1000}, ["next fall"]),
        (
            {SPRING: 1000, replace(SPRING, id="law"): 50, replace(SPRING, id="mini", end=date(2026, 2, 20)): 50},
            ["spring", "law"],
        ),
    ],
    ids=[
        "short",
        "alone",
        "small",
        "still filling",
        "none regular",
        "next one still filling",
        "said to be regular",
        "said to be optional",
        "same day",
    ],
)
def test_the_next_regular_term_is_chosen(coming, expected):
    sizes = {LAST_SPRING: 1000, LAST_SUMMER: 120, FALL: 1000} | coming
    chosen = next_regular_terms(list(coming), list(sizes), {term.id: size for term, size in sizes.items()})
    assert [term.id for term in chosen] == expected


@pytest.mark.slow
def test_every_coming_term_is_forecast_once_and_the_current_tables_hold_the_regular_one(own_college):
    winter = {"term_id": "2026WI", "start_date": date(2025, 12, 29), "end_date": date(2026, 1, 9)}
    registration = rows("student_id term_id course_code", (EVE, "2026WI", "JAN"))
    own_college.put(terms=[*INPUTS["terms"], winter], grades=INPUTS["grades"] + registration)
    own_college.ew("forecast", "--as-of", october(12))
    own_college.publish()
    made = "select term_id, count(*) from grade_forecast where as_of = '2025-10-12' group by 1 order by 1"
    assert own_college.pairs(made) == [("2026SP", 3), ("2026WI", 1)]
    assert own_college.pairs("select distinct term_id from grade_forecast_current") == [("2026SP",)]
    outlook = "select student_id, forecast_term_id, forecast_courses from student_risk_current where forecast_courses"
    assert sorted(own_college.pairs(outlook + " > 0")) == [(ANN, "2026SP", 2), (EVE, "2026SP", 1)]
    assert own_college.value(f"select term_ids from grade_matrices where student_id = '{EVE}'") == ["2026WI", "2026SP"]

    before = own_college.versions()
    own_college.ew("forecast", "--as-of", october(13))
    assert own_college.versions() | {"runs": 0} == before | {"runs": 0}
