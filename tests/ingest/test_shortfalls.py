from collections import Counter
from datetime import date, timedelta

import pytest

from ewmodels.ingest.freshness.shortfalls import DAY, share_of_day_missing, share_of_roster_lost, views_missing

MONDAY = date(2025, 9, 1)
USUAL_HOURS = Counter({0: 5, 1: 5, 2: 20, 3: 30, 4: 25, 5: 15})


def day(n):
    return MONDAY + timedelta(n)


def daily(value, days):
    return Counter({day(n): value for n in days})


def week_then(last):
    return {day(n): USUAL_HOURS for n in range(7)} | {day(7): Counter(last)}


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


@pytest.mark.parametrize(
    ("last_day", "missing"),
    [
        ({0: 5, 1: 5, 2: 20}, 0.7),
        ({0: 5, 1: 5, 2: 20, 5: 0.5}, 0.7),
        ({3: 30, 4: 25, 5: 15}, 0.3),
        ({0: 5, 1: 5, 2: 20, 4: 25, 5: 15}, 0.3),
        ({0: 1, 1: 1, 2: 4, 3: 6, 4: 5, 5: 3}, 0),
        ({2: 3}, 0),
    ],
    ids=["cut at noon", "a straggler", "no morning", "a hole", "a holiday", "too few to tell"],
)
def test_empty_hours_count_by_their_usual_share(last_day, missing):
    assert share_of_day_missing(week_then(last_day), day(7)) == pytest.approx(missing)


def test_logs_with_no_time_of_day_are_never_partial():
    assert share_of_day_missing({day(n): Counter({3: 900 - 100 * n}) for n in range(8)}, day(7)) == 0


def test_hours_that_are_always_empty_on_that_weekday_are_not_missed():
    evening = Counter({4: 25, 5: 15})
    assert share_of_day_missing(week_then(evening) | {day(0): evening}, day(7)) == 0


def test_a_roster_that_halves_is_seen_however_long_ago_the_last_night_was():
    assert share_of_roster_lost(daily(50, range(60)), Counter(), day(50), (day(10), 100)) == 0.5


def test_a_mass_withdrawal_is_still_seen_on_the_nights_after_it():
    roster = daily(100, range(11)) + daily(50, range(11, 60))
    assert share_of_roster_lost(roster, daily(50, [10]), day(11), None) == 0.5
    assert share_of_roster_lost(roster, daily(50, [10]), day(14), (day(10), 100)) == 0.5


def test_a_terms_steady_withdrawals_are_not_a_loss():
    roster = Counter({day(n): 100 - n for n in range(60)})
    assert share_of_roster_lost(roster, daily(1, range(60)), day(50), (day(0), 100)) == 0.07


def test_a_handful_of_students_is_never_judged():
    assert share_of_roster_lost(daily(2, range(9)), Counter(), day(8), (day(7), 6)) == 0
    assert views_missing(daily(900, range(7)), daily(6, range(20)), day(12) + DAY, ()) == 0
