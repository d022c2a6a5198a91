"""Classes of 40 whose turnout is 30 on a weekday and 20 at a weekend. Day 0 is a Monday."""

import numpy as np
import pytest

from ewmodels.ingest.events.breaks import days_away

DAYS = 84
BREAK = list(range(33, 42))


def turnout(classes=1, weekday=30, weekend=20):
    return np.tile(np.where(np.arange(DAYS) % 7 < 5, weekday, weekend), (classes, 1))


def away(active, size=40, thin=(), lost=()):
    thin, lost = (np.isin(np.arange(DAYS), days) for days in (thin, lost))
    verdicts = days_away(active, np.broadcast_to(size, active.shape), thin, lost)
    return [np.flatnonzero(row).tolist() for row in verdicts]


@pytest.mark.parametrize("length", [1, 9, 28])
def test_a_break_is_unknown_from_its_first_day_to_its_last(length):
    active = turnout()
    active[:, 30 : 30 + length] //= 4
    assert away(active) == [list(range(30, 30 + length))]


@pytest.mark.parametrize("resting", [1, 7])
def test_a_break_in_one_programme_leaves_the_others_clock_running(resting):
    active = turnout(8)
    active[:resting, BREAK] //= 4
    active[-1, 40] = 12
    assert away(active) == [BREAK] * resting + [[]] * (8 - resting)


def test_a_tiny_class_shares_its_sessions_break_but_has_none_of_its_own():
    active, size = np.r_[turnout(), turnout(1, 2, 2)], np.array([[40], [3]])
    active[1, 10:42] = 0
    assert away(active, size) == [[], []]
    active[0, BREAK] //= 4
    assert away(active, size) == [BREAK, BREAK]


def test_a_small_class_needs_several_low_days_to_rule_out_chance():
    active = turnout(1, 5, 5)
    active[:, BREAK] = 1
    assert away(active, size=10) == [BREAK[1:]]


def test_a_third_of_a_class_that_falls_silent_is_no_break():
    active = turnout(8)
    active[:, 33:] = active[:, 33:] * 2 // 3
    assert away(active) == [[]] * 8


def test_withdrawals_and_a_steady_decline_are_no_break():
    staying = np.where(np.arange(DAYS) < 33, 4, 1)
    assert away(turnout() * staying, size=40 * staying + 40) == [[]]
    assert away((turnout(1, 3000, 2000) * 0.96 ** np.arange(DAYS)).astype(int), size=4000) == [[]]


def test_a_course_that_meets_once_a_week_is_not_away_on_the_other_days():
    assert away(np.where(np.arange(DAYS) % 7 == 1, 35, 2)[None]) == [[]]


def test_a_lasting_fall_becomes_the_usual_after_four_weeks():
    active = turnout()
    active[:, 30:] //= 4
    assert away(active) == [list(range(30, 58))]


def test_a_small_session_is_covered_while_the_site_is_thin_unless_it_is_idle_too():
    active = turnout()
    active[:, [0, 3]] = 0
    assert away(active, thin=range(14)) == [[0, 3]]


def test_a_day_with_lost_logs_does_not_lower_what_is_usual():
    active = turnout()
    active[:, [7, 14]] = 0, 8
    assert away(active, lost=[7]) == [[14]]


def test_no_later_day_changes_a_verdict():
    rng = np.random.default_rng(0)
    active = rng.binomial(12, np.where(np.isin(np.arange(DAYS), BREAK), 0.2, 0.6), (6, DAYS))
    whole = away(active, size=12)
    assert all(whole)
    for cut in range(30, 45):
        changed = np.where(np.arange(DAYS) < cut, active, rng.integers(0, 13, active.shape))
        for days, others in zip(whole, away(changed, size=12), strict=True):
            assert [day for day in days if day < cut] == [day for day in others if day < cut]


def test_a_steady_turnout_in_a_class_that_keeps_growing_is_no_break():
    size, active = 150 + 40 * np.arange(DAYS), turnout(1, 130, 110)
    assert away(active, size=size) == [[]]
    active[:, BREAK] //= 4
    assert away(active, size=size) == [BREAK]
