from datetime import date, timedelta

import numpy as np
import pytest

from ewmodels.ingest.events.outages import share_of_day_missing
from ewmodels.ingest.freshness.shortfalls import days_cut

USUAL = [10, 10, 40, 60, 50, 30]
UNTIL_NOON = [10, 10, 40, 0, 0, 0]
EVENINGS = [0, 0, 0, 0, 25, 15]


def day(n):
    return date(2025, 9, 1) + timedelta(n)


def hours(*sessions):
    """Each session is its first day, then its blocks on every day until it ends."""
    rows = {}
    for first, days in sessions:
        for age, blocks in enumerate(days):
            rows.setdefault(day(first + age), []).append([age, len(days) - 1 - age, *blocks])
    return {when: np.array(listed) for when, listed in rows.items()}


def fortnight_then(*days):
    return hours((0, [USUAL] * 14 + list(days)))


@pytest.mark.parametrize(
    ("last_day", "missing"),
    [
        pytest.param(UNTIL_NOON, 0.7, id="cut at noon"),
        pytest.param([20, 20, 80, 0, 0, 1], 0.7, id="a busy morning and a straggler"),
        pytest.param([0, 0, 0, 60, 50, 30], 0.3, id="no morning"),
        pytest.param([10, 10, 40, 0, 50, 30], 0.3, id="a hole"),
        pytest.param([12, 12, 50, 0, 70, 40], 0.3, id="a hole that students make up for"),
        pytest.param([2, 2, 8, 12, 10, 6], 0, id="a holiday"),
        pytest.param([0, 0, 3, 0, 0, 0], 0, id="too few to tell"),
        pytest.param([75, 15, 5, 15, 15, 75], 0, id="mostly at night"),
        pytest.param([80, 40, 0, 0, 0, 80], 0, id="only at night"),
    ],
)
def test_empty_hours_count_by_their_usual_share_unless_the_activity_has_moved(last_day, missing):
    assert share_of_day_missing(fortnight_then(last_day), day(14)) == missing


def test_logs_with_no_time_of_day_are_never_partial():
    assert share_of_day_missing(hours((0, [[0, 0, 0, 900 - 100 * n, 0, 0] for n in range(8)])), day(7)) == 0


def test_hours_that_are_always_empty_on_that_weekday_are_not_missed():
    assert share_of_day_missing(hours((0, ([EVENINGS] + [USUAL] * 6) * 3)), day(14)) == 0


@pytest.mark.parametrize("first", [0, 10, 14])
def test_an_evening_session_is_not_held_to_the_hours_of_a_term_that_has_ended(first):
    both = hours((0, [USUAL] * 14), (first, [EVENINGS] * 21))
    assert [share_of_day_missing(both, day(n)) for n in (14, 15, 16)] == [0, 0, 0]


def test_cuts_add_up_only_while_they_follow_one_another():
    cut = fortnight_then(UNTIL_NOON, UNTIL_NOON, UNTIL_NOON, USUAL, UNTIL_NOON)
    assert [days_cut(cut, day(n), ()) for n in range(14, 20)] == pytest.approx([0, 0.7, 1.38, 2.05, 0, 0.65], abs=0.02)
    assert days_cut(cut, day(17), {day(15)}) == pytest.approx(0.67, abs=0.02)
