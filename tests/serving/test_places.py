from collections import Counter
from datetime import date, timedelta

import pytest

from ewmodels.serving.worklist.places import Places
from ewmodels.settings.worklist import WorklistSettings

MONDAY, TUESDAY = date(2025, 10, 6), date(2025, 10, 7)
RANKED = [f"s{n:02}" for n in range(1, 41)]


def places(seed=1, **settings):
    return Places(WorklistSettings(**settings), seed)


def test_the_highest_get_the_places_and_ten_on_each_side_of_the_edge_are_recorded():
    week = places()
    drawn = week.fill(MONDAY, RANKED)
    assert list(week.listed_on) == RANKED[:15]
    assert [(one.rank, one.listed, one.chance) for one in drawn] == [(n, n <= 15, None) for n in range(6, 26)]
    assert (week.fill(TUESDAY, RANKED[::-1]), list(week.listed_on)) == ([], RANKED[:15])


def test_spare_places_are_filled_later_in_the_week_behind_those_already_given():
    week = places(size=3)
    assert week.fill(MONDAY, ["b", "a"]) == []
    week.fill(TUESDAY, ["x", "y", "a"])
    assert list(week.listed_on.items()) == [("b", MONDAY), ("a", MONDAY), ("x", TUESDAY)]


def test_a_lottery_gives_five_of_the_next_ten_a_place_fairly_and_the_same_on_a_rerun():
    wins = Counter()
    for n in range(400):
        week, again, night = places(lottery=True), places(lottery=True), MONDAY + timedelta(7 * n)
        drawn = week.fill(night, RANKED)
        assert drawn == again.fill(night, RANKED)
        assert [(one.rank, one.chance) for one in drawn] == [(rank, 0.5) for rank in range(11, 21)]
        assert list(week.listed_on) == [*RANKED[:10], *(one.student_id for one in drawn if one.listed)]
        assert len(week.listed_on) == 15
        wins.update(one.rank for one in drawn if one.listed)
    assert all(160 < wins[rank] < 240 for rank in range(11, 21))


@pytest.mark.parametrize(("size", "flagged", "chances"), [(15, 15, set()), (15, 17, {5 / 7}), (3, 40, {0.3})])
def test_a_lottery_records_the_true_chance_when_students_or_places_are_few(size, flagged, chances):
    week = places(size=size, lottery=True)
    assert {one.chance for one in week.fill(MONDAY, RANKED[:flagged])} == chances
    assert len(week.listed_on) == size


def test_the_list_that_advisers_saw_last_wins_over_one_backfilled_before_it():
    week = places(size=3)
    week.recall([(student, MONDAY) for student in "abc"])
    week.recall([(student, TUESDAY) for student in "xby"])
    assert set(week.listed_on) == set("xby")


@pytest.mark.parametrize(("starts", "first"), [("monday", 6), ("sunday", 5), ("tuesday", 7), ("wednesday", 1)])
def test_a_week_starts_on_the_sites_day(starts, first):
    assert WorklistSettings(week_starts=starts).week_of(TUESDAY) == date(2025, 10, first)
