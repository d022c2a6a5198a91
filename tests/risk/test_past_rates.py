from datetime import date

import numpy as np
import pandas as pd
import pytest

from ewmodels.risk.course_rates import SITE_WEIGHT, CourseRates
from ewmodels.risk.features.past_rates import past_rates

PAST_END, START, END = date(2023, 12, 1), date(2023, 12, 4), date(2024, 9, 1)
EARLY, LATE, BEFORE_GRADES = date(2024, 1, 10), date(2024, 4, 20), date(2023, 12, 5)


@pytest.fixture(scope="module")
def rates(spark):
    """Of 100 results, HARD has 10 early withdrawals, 20 fails and 20 passes, and EASY 50 passes."""
    graded, left = date(2023, 12, 10), date(2023, 10, 1)
    results = [("HARD", "withdrawn", left)] * 10 + [("HARD", "fail", graded), ("HARD", "pass", graded)] * 20
    results = pd.DataFrame(results + [("EASY", "pass", graded)] * 50, columns=["course_code", "outcome", "known_on"])
    results = spark.createDataFrame(results.assign(term_id="old", course_end=PAST_END, until=date(2200, 1, 1)))
    cuts = [(code, day, START, END, code) for code in ("HARD", "EASY", "NEW") for day in (EARLY, LATE, BEFORE_GRADES)]
    cuts = spark.createDataFrame(
        pd.DataFrame(cuts, columns=["course", "as_of", "start_date", "end_date", "course_code"])
    )
    calendar = spark.sql(f"select 'old' term_id, date '2023-09-01' start_date, date '{PAST_END}' end_date")
    return lambda *plausible: {
        (row.course, row.as_of): row for row in past_rates(cuts, results, calendar, plausible).collect()
    }


def test_the_expected_rate_is_the_courses_drawn_towards_the_sites_among_those_still_there(rates):
    found = rates(0.01, 0.8)
    assert [found[code, EARLY].course_fail_rate for code in ("HARD", "EASY", "NEW")] == [0.6, 0, None]
    assert [found[code, EARLY].expected_fail_rate for code in ("HARD", "EASY", "NEW")] == pytest.approx(
        [(30 + SITE_WEIGHT * 0.3) / (50 + SITE_WEIGHT), SITE_WEIGHT * 0.3 / (50 + SITE_WEIGHT), 0.3]
    )
    assert found["HARD", EARLY].course_difficulty == pytest.approx(np.log(39 / 41 / (3 / 7)))
    assert found["NEW", EARLY].course_difficulty is None
    # The late cut is half way through a course that is three times as long as the past one.
    assert found["NEW", LATE].expected_fail_rate == pytest.approx(20 / 90)
    assert found["HARD", BEFORE_GRADES][2:] == (None, None, None)


def test_an_implausible_rate_sets_no_level(rates):
    assert {row.expected_fail_rate for row in rates(0.4, 0.8).values()} == {None}


def test_a_training_rows_own_outcome_is_no_part_of_its_courses_rate():
    known = CourseRates.of(np.array([1, 1, 1, 2, 2]), np.array([*"aabcd"]), np.array([True, True, True, False, False]))
    rates = known.rates(np.array([1, 1, 2, 3]), np.array([*"azca"]))
    weight = SITE_WEIGHT
    assert rates == pytest.approx(
        [(1 + weight / 2) / (1 + weight), (2 + weight / 2) / (2 + weight), weight / 2 / (1 + weight), 0.5]
    )
