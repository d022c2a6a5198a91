from collections import Counter
from datetime import date, timedelta

import pytest

from ewmodels.ingest.freshness.shortfalls import DAY, share_of_roster_lost, shares_of_roster_gone, views_missing

MONDAY = date(2025, 9, 1)


def day(n):
    return MONDAY + timedelta(n)


def daily(value, days):
    return Counter({day(n): value for n in days})


def test_each_day_without_an_export_adds_its_usual_views():
    views, roster = daily(500, range(14)), daily(100, range(60))
    assert [views_missing(views, roster, day(n), ()) for n in (14, 15, 16)] == [0, 500, 1000]


def test_logs_from_the_night_on_change_nothing():
    views = daily(500, range(14)) + daily(9000, range(15, 30))
    assert views_missing(views, daily(100, range(60)), day(15), ()) == 500


def test_a_site_that_is_always_silent_at_weekends_misses_nothing_on_monday():
    views, roster = daily(500, [n for n in range(12) if n % 7 < 5]), daily(100, range(60))
    assert views_missing(views, roster, day(14), ()) == 0
    assert views_missing(views, roster, day(15), ()) == 500


def test_a_holiday_with_a_trickle_of_views_misses_nothing():
    views = daily(500, range(14)) + daily(3, range(14, 20))
    assert views_missing(views, daily(100, range(60)), day(20), ()) == 0


def test_a_gap_between_terms_is_not_counted_and_a_small_term_is_expected_to_be_small():
    roster = daily(1000, range(14)) + daily(20, range(40, 60))
    views = daily(2000, range(14))
    assert [views_missing(views, roster, day(n), ()) for n in (30, 40, 41)] == [0, 0, 40]


def test_a_day_that_the_settings_account_for_is_not_missed():
    assert views_missing(daily(500, range(14)), daily(100, range(60)), day(15), {day(14)}) == 0


def test_one_empty_day_deep_in_a_break_misses_little_but_a_second_misses_a_whole_day():
    views = daily(500, range(21)) + daily(3, range(21, 24))
    assert [views_missing(views, daily(100, range(60)), day(n), ()) for n in (25, 26)] == [3, 503]


def test_a_small_session_is_expected_to_keep_its_own_habits():
    roster = daily(1000, range(28)) + daily(20, range(28, 60))
    views = daily(9000, range(28)) + daily(10, [28])
    assert views_missing(views, roster, day(31), ()) == 20


def test_a_roster_that_halves_is_seen_however_long_ago_the_last_night_was():
    assert shares_of_roster_gone(daily(50, range(60)), Counter(), day(50), (day(10), 100)) == (0.5, 0)


def test_a_mass_withdrawal_is_still_seen_on_the_nights_after_it():
    roster = daily(100, range(11)) + daily(50, range(11, 60))
    assert shares_of_roster_gone(roster, daily(50, [10]), day(11), None) == (0, 0.5)
    assert shares_of_roster_gone(roster, daily(50, [10]), day(14), (day(10), 100)) == (0, 0.5)


def test_a_terms_steady_withdrawals_are_not_a_loss():
    roster = Counter({day(n): 100 - n for n in range(60)})
    assert shares_of_roster_gone(roster, daily(1, range(60)), day(50), (day(0), 100)) == (0, 0.07)


@pytest.mark.parametrize(
    ("left", "inferred", "lost"),
    [(0.35, False, 0.1), (0.35, True, 0.45), (0.5, False, 0.6)],
    ids=["a withdrawal deadline", "missing from a whole roster", "half the roster"],
)
def test_recorded_withdrawals_are_believed_up_to_half_of_the_roster(left, inferred, lost):
    assert share_of_roster_lost(0.1, left, inferred) == pytest.approx(lost)


def test_a_handful_of_students_is_never_judged():
    assert shares_of_roster_gone(daily(2, range(9)), Counter(), day(8), (day(7), 6)) == (0, 0)
    assert views_missing(daily(900, range(7)), daily(6, range(20)), day(12) + DAY, ()) == 0
